"""The benchmark's peers that live in Python. python_peer.c starts this program and talks to it.

It first sends one byte that says whether the peer is installed, and receives each input as a .npy file. Then each
request is one byte: RUN is answered with a call's seconds as a double, and RESULT with that call's output.
"""

import socket
import struct
import sys
import time
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

CHANNEL = 3
RUN, RESULT = b"r", b"o"
Call = Callable[[], Any]


def einsum(inputs: list[Any], subscripts: str) -> Call:
    import numpy

    return lambda: numpy.asarray(numpy.einsum(subscripts, *inputs, optimize=True), order="C")


def sorting(inputs: list[Any], kind: str) -> Call:
    """NumPy's top 50 are not in order. Ordering them is left to `Top`, outside the time."""
    import numpy

    class Top(NamedTuple):
        positions: Any

        def tobytes(self) -> Any:
            return numpy.sort(numpy.take_along_axis(x, self.positions[:, -50:], 1))[:, ::-1].tobytes()

    x = inputs[0]
    calls: dict[str, Call] = {
        "sort": lambda: numpy.sort(x),
        "argsort": lambda: numpy.argsort(x, kind="stable"),
        "top": lambda: Top(numpy.argpartition(x, -50)),
    }
    return calls[kind]


def csr(inputs: list[Any], _: str) -> Call:
    from scipy.sparse import csr_matrix

    row, column, value, x = inputs
    matrix = csr_matrix((value, column, row), shape=(len(row) - 1, len(x)))
    return lambda: matrix @ x


def pyopencl_fold(inputs: list[Any], fold: str) -> Call:
    import pyopencl.array
    import pyopencl.scan

    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    x = pyopencl.array.to_device(queue, inputs[0])
    y = pyopencl.array.empty_like(x)
    scan = pyopencl.scan.InclusiveScanKernel(queue.context, x.dtype, "a+b", "0") if fold == "cumsum" else None

    def call() -> Any:
        result = scan(x, y, queue=queue) if scan else pyopencl.array.sum(x)
        queue.finish()
        return result

    return call


PEERS = {"numpy": einsum, "scipy": csr, "pyopencl": pyopencl_fold}


def read_array(stream: BinaryIO) -> Any:
    import numpy

    numpy.lib.format.read_magic(stream)
    shape, is_column_major, dtype = numpy.lib.format.read_array_header_1_0(stream)
    array = numpy.empty(shape, dtype, "F" if is_column_major else "C")
    array.ravel("K")[:] = numpy.frombuffer(stream.read(array.nbytes), dtype)
    return array


def main(package: str, detail: str, input_count: str) -> None:
    channel = socket.socket(fileno=CHANNEL)
    requests, answer = channel.makefile("rb"), channel.sendall

    try:
        __import__(package)
    except ImportError:
        return answer(b"\0")
    answer(b"\1")
    peer = sorting if detail in ("sort", "argsort", "top") else PEERS[package]
    call = peer([read_array(requests) for _ in range(int(input_count))], detail)
    result: Any = None
    while request := requests.read(1):
        if request == RUN:
            start = time.perf_counter()
            result = call()
            answer(struct.pack("d", time.perf_counter() - start))
        elif request == RESULT:
            answer((result.get() if package == "pyopencl" else result).tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
