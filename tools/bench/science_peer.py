"""Serves one case of the package `science` to science.c: its kernels, its inputs, its peer and its judge.

It first sends texts, each after its length: the name of what is not installed, or an empty one; the peer's name; the
assignments; and a label and a kernel for each spelling, up to an empty text. Then each request is one byte: RUN is
answered with the seconds of a call of the peer, as a double, and JUDGE, which the outputs follow, with a text that is
empty if they are right.
"""

import ctypes
import functools
import importlib.util
import os
import re
import shlex
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO, NamedTuple

CHANNEL = 3
RUN, JUDGE = b"r", b"j"
TYPES = {
    "f64": ("float64", "double"),
    "f32": ("float32", "float"),
    "i32": ("int32", "int"),
    "i64": ("int64", "long"),
    "c128": ("complex128", "double _Complex"),
}
C_HEAD = """#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define PICK_(x, op, y, n) ({ __auto_type x_##n = (x); __auto_type y_##n = (y); x_##n op y_##n ? x_##n : y_##n; })
#define PICK(x, op, y, n) PICK_(x, op, y, n)
#define MIN(x, y) PICK(x, <, y, __COUNTER__)
#define MAX(x, y) PICK(x, >, y, __COUNTER__)
"""
C_FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp"]


class Parameter(NamedTuple):
    mode: str  # "out", "inout" or ""
    name: str
    type: str
    dimensions: list[str] | None  # None for a scalar


def parameters_of(kernel: str) -> list[Parameter]:
    signature = re.findall(r"kernel \w+\((.*?)\)\s*\{", kernel, re.S)[0]
    return [
        Parameter(mode, name, kind, [d.strip() for d in shape[1:-1].split(",") if d] if shape else None)
        for mode, name, kind, shape in re.findall(r"(?:(out|inout) )?(\w+): (\w+)(\[.*?\])?", signature)
    ]


class Call:
    """A case's arguments, in memory and in files."""

    def __init__(self, case: Any, folder: Path) -> None:
        import numpy as np

        self.case, self.folder = case, folder
        self.parameters = parameters_of(case.kernel)
        self.outputs = [p for p in self.parameters if p.mode]
        self.given = case.make(np.random.default_rng(1))
        self.sizes = {n: v for n, v in self.given.items() if all(p.name != n for p in self.parameters)}
        words = dict(self.given)
        for p in self.parameters:
            if p.dimensions is not None and p.name in self.given:
                array = self.given[p.name] = np.array(self.given[p.name], order="C")
                self.sizes |= {d: n for d, n in zip(p.dimensions, array.shape, strict=True) if d.isidentifier()}
                words[p.name] = folder / f"{p.name}.npy"
                np.save(words[p.name], array)
        self.assignments = " ".join(f"{name}={value}" for name, value in words.items())
        self.peer = case.peer if callable(case.peer) else self.compile_peer()
        self.expected = self.results(case.reference or self.peer)
        self.arguments = self.fresh()

    def fresh(self) -> SimpleNamespace:
        import numpy as np

        values = self.sizes | self.given
        for p in self.outputs:
            shape = [eval(d, {}, self.sizes) for d in p.dimensions or []]
            values[p.name] = np.zeros(shape, TYPES[p.type][0]) if p.mode == "out" else values[p.name].copy()
        return SimpleNamespace(**values)

    def compile_peer(self) -> Callable[[Any], None]:
        import numpy as np

        declared = [f"long {n}" for n in self.sizes]
        for p in self.parameters:
            axes = "" if p.dimensions is None else "[restrict " + "][".join(p.dimensions or ["1"]) + "]"
            declared.append(f"{TYPES[p.type][1]} {p.name}{axes}")
        (self.folder / "peer.c").write_text(f"{C_HEAD}void peer({', '.join(declared)})\n{{{self.case.peer}\n}}\n")
        compiler = shlex.split(os.environ.get("CC", "gcc"))
        # Linking with -ffast-math would make the whole process flush subnormals.
        subprocess.run([*compiler, *C_FLAGS, "-c", "-fPIC", "peer.c"], cwd=self.folder, check=True)
        subprocess.run(
            [*compiler, "-shared", "-fopenmp", "peer.o", "-o", "peer.so", "-lm"], cwd=self.folder, check=True
        )
        os.environ.setdefault("OMP_PROC_BIND", "true")
        function = ctypes.CDLL(str(self.folder / "peer.so")).peer
        function.restype = None

        def argument(p: Parameter, value: Any) -> Any:
            if p.dimensions is None:
                return np.ctypeslib.as_ctypes_type(TYPES[p.type][0])(value)
            return ctypes.c_void_p(value.ctypes.data)

        sizes = [ctypes.c_long(n) for n in self.sizes.values()]
        return lambda v: function(*sizes, *[argument(p, getattr(v, p.name)) for p in self.parameters])

    def results(self, function: Callable[[Any], Any]) -> dict[str, Any]:
        v = self.fresh()
        return {p.name: getattr(v, p.name) for p in self.outputs} | dict(function(v) or {})

    def fault(self, got: dict[str, Any]) -> str:
        import numpy as np

        view = self.case.view or (lambda outputs: outputs)
        seen = view(got)
        for name, wanted in view(self.expected).items():
            error = np.max(np.abs(seen[name] - wanted)) / np.max(np.abs(wanted))
            if not error <= self.case.tolerance:
                return f"{name} is off by {error:.3g} of its largest value"
        return ""

    def judge(self, stream: BinaryIO) -> str:
        import numpy as np

        models = {p.name: getattr(self.arguments, p.name) for p in self.outputs}
        return self.fault(
            {n: np.frombuffer(stream.read(a.nbytes), a.dtype).reshape(a.shape) for n, a in models.items()}
        )

    def time_peer(self) -> float:
        for p in self.outputs:
            if p.mode == "inout":
                getattr(self.arguments, p.name)[...] = self.given[p.name]
        start = time.perf_counter()
        self.peer(self.arguments)
        return time.perf_counter() - start


def send_text(channel: socket.socket, text: str) -> None:
    channel.sendall(struct.pack("N", len(text.encode())) + text.encode())


def is_installed(name: str) -> bool:
    if not name.endswith(".so"):
        return importlib.util.find_spec(name) is not None
    # In another process, since OpenMP reads its settings as it is loaded.
    return not subprocess.run(
        [sys.executable, "-c", f"import ctypes; ctypes.CDLL({name!r})"], capture_output=True
    ).returncode


def serve(channel: socket.socket, call: Call) -> None:
    send = functools.partial(send_text, channel)
    if fault := call.fault(call.results(call.peer)):
        sys.exit(f"the peer of {call.case.name} is wrong: {fault}")
    send(call.case.peer_name)
    send(call.assignments)
    for label, kernel in {call.case.name: call.case.kernel, **call.case.spellings}.items():
        send(label)
        send(kernel)
    send("")
    requests = channel.makefile("rb")
    while (request := requests.read(1)) in (RUN, JUDGE):
        if request == RUN:
            channel.sendall(struct.pack("d", call.time_peer()))
        else:
            send(call.judge(requests))


def main(name: str) -> None:
    channel = socket.socket(fileno=CHANNEL)
    if not is_installed("scipy"):
        return send_text(channel, "scipy")
    from science import CASES

    if CASES[name].needs and not is_installed(CASES[name].needs):
        return send_text(channel, CASES[name].needs)
    send_text(channel, "")
    with tempfile.TemporaryDirectory() as folder:
        serve(channel, Call(CASES[name], Path(folder)))


if __name__ == "__main__":
    main(*sys.argv[1:])
