#!/usr/bin/env python3
"""What the Python package adds to a warm call. Needs the package and a C compiler; PyOpenCL adds a case.

The peer is a C loop over oclk_enqueue(), in this process and with the same kernel and buffers. The queue is held while
each side enqueues, so that only the host's work is timed. The two take turns, and the figure is the median difference.
"""

import contextlib
import ctypes
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import oclk
from oclk._library import Event, c, check_opencl
from oclk._types import scalar_arg

# PyOpenCL waits once an array has more than a dozen events, so the queue is held for fewer calls than that.
CALLS, ROUNDS, TARGET_MICROSECONDS = 10, 201, 20
SOURCE = """
kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }
kernel mix(a: f32, x: f32[N], b: f32, u: f32[N], v: f32[N], n: i32, out y: f32[N]) {
    y[i] = a * x[i] + b * u[i] * v[i] + n;
}"""
C_LOOP = """#include <stddef.h>
typedef int enqueue(void *, void *, const void *, size_t, unsigned, const void *, void *, void *);
int loop(enqueue *call, void *kernel, void *queue, const void *args, size_t count, int calls)
{
    int status = 0;
    while (calls--)
        status |= call(kernel, queue, args, count, 0, NULL, NULL, NULL);
    return status;
}"""


def build_loop() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "loop.so")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", path], input=C_LOOP, text=True, check=True)
        return ctypes.CDLL(str(path)).loop


def microseconds(work: Callable[[], object]) -> float:
    """Of this thread's own time, for each call."""
    context = oclk.default_context()
    c.clCreateUserEvent.restype = ctypes.c_void_p
    gate = Event(c.clCreateUserEvent(context._opencl, None))
    check_opencl(c.clEnqueueMarkerWithWaitList(context._queue, 1, ctypes.byref(gate), None), "holding the queue")
    start = time.thread_time()
    work()
    seconds = time.thread_time() - start
    c.clSetUserEventStatus(gate, 0)
    context.finish()
    return seconds / CALLS * 1e6


def race(name: str, loop: Any, kernel: oclk.Kernel, args: list[Any], python_args: list[Any], wanted: Any) -> bool:
    packed = b"".join(arg._arg if isinstance(arg, oclk.Array) else scalar_arg(arg, "scalar")[1] for arg in args)

    def from_c() -> None:
        if loop(c.oclk_enqueue, kernel._own_handle, kernel.context._queue, packed, ctypes.c_size_t(len(args)), CALLS):
            raise RuntimeError("oclk_enqueue() failed")

    def from_python() -> None:
        for _ in range(CALLS):
            kernel(*python_args)

    from_c()
    np.testing.assert_array_equal(args[-1], wanted)
    args[-1][:] = np.zeros_like(wanted)
    result = kernel(*python_args)
    np.testing.assert_array_equal(result if isinstance(result, oclk.Array) else result.get(), wanted)
    times = np.empty((ROUNDS, 2))
    for row in times:
        for array in (arg for arg in python_args if hasattr(arg, "events")):
            array.finish()
        row[:] = microseconds(from_c), microseconds(from_python)
    added = float(np.median(times[:, 1] - times[:, 0]))
    print("{:<44} C {:5.1f}, Python {:5.1f}: {:5.1f} microseconds more".format(name, *np.median(times, 0), added))
    return added <= TARGET_MICROSECONDS


def race_host_arrays(twice: oclk.Kernel) -> None:
    """On a CPU a ratio near 1 shows that nothing is copied, since a copy each way would treble the traffic."""
    x = np.random.default_rng(0).random(1 << 25, np.float32)
    host, device = [x, twice(x)], [oclk.to_device(x), twice(oclk.to_device(x))]

    def seconds(args: list[Any]) -> float:
        start = time.perf_counter()
        twice(*args)
        twice.context.finish()
        return time.perf_counter() - start

    np.testing.assert_array_equal([host[1], device[1].numpy()], [2 * x] * 2)
    ratio = np.median([seconds(host) / seconds(device) for _ in range(15)])
    print(f"128 MiB of NumPy's take {ratio:.2f} times as long as the same on the device")


def main() -> int:
    loop, twice, mix = build_loop(), oclk.Kernel(SOURCE, "twice"), oclk.Kernel(SOURCE, "mix")
    host = np.arange(64, dtype=np.float32)
    x, y = oclk.to_device(host), oclk.empty(64, np.float32)
    seven = [2.0, x, 0.5, x, x, 3, y]
    met = [
        race("two arrays", loop, twice, [x, y], [x, y], 2 * host),
        race("the same, with the output made by the call", loop, twice, [x, y], [x], 2 * host),
        race("four arrays and three scalars", loop, mix, seven, seven, 2 * host + 0.5 * host * host + 3),
    ]
    with contextlib.suppress(ImportError):
        import pyopencl.array

        queue = pyopencl.CommandQueue.from_int_ptr(twice.context._queue.value or 0)
        theirs = [pyopencl.array.to_device(queue, host) for _ in range(2)]
        met.append(race("two of PyOpenCL's arrays", loop, twice, [x, y], theirs, 2 * host))
    race_host_arrays(twice)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
