"""Devices. A Context is an oclk_context with an in-order queue; most programs only ever use the default one."""

import atexit
import ctypes
import os
import threading
import weakref
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

from ._library import (
    ContextHandle,
    ContextOptions,
    Handle,
    KernelHandle,
    Process,
    Queue,
    c,
    c_string,
    check,
    check_opencl,
)

CL_DEVICE_TYPE, CL_DEVICE_MAX_MEM_ALLOC_SIZE, CL_DEVICE_NAME = 0x1000, 0x1010, 0x102B
CL_DEVICE_TYPE_CPU = 2
NO_BINARY_CACHE, NO_SETTING_CACHE = 1, 2

Path = str | os.PathLike[str]


def _device_info(device: c_void_p, query: int, result: Any) -> Any:
    check_opencl(
        c.clGetDeviceInfo(device, query, c_size_t(ctypes.sizeof(result)), byref(result), None),
        "asking about a device",
    )
    return result.value


def _device_name(device: c_void_p) -> str:
    return str(_device_info(device, CL_DEVICE_NAME, ctypes.create_string_buffer(1024)).decode(errors="replace"))


def devices() -> list[str]:
    """The names of all OpenCL devices. A position in this list, or part of a name, chooses one for a Context."""
    Process.has_used_opencl = True
    count = c_size_t()
    check(c.oclk_device_list, None, c_size_t(0), byref(count))
    found = (c_void_p * count.value)()
    check(c.oclk_device_list, found, c_size_t(len(found)), byref(count))
    return [_device_name(c_void_p(device)) for device in found]


class Context:
    """One device, with its compiled programs, its tuned settings and a queue on which calls run in order.

    `device` is a position in `devices()` or part of a name; by default $OCLK_DEVICE, or else the first GPU, or else the
    first device. `cache_dir` holds programs and settings between runs, unless `cache` is false. `record` names a file
    in which to log the calls made, for `oclk tune --workload`.
    """

    __module__ = "oclk"

    def __init__(
        self,
        device: int | str | None = None,
        *,
        cache: bool = True,
        cache_dir: Path | None = None,
        record: Path | None = None,
    ) -> None:
        Process.has_used_opencl = True
        options = ContextOptions(
            flags=0 if cache else NO_BINARY_CACHE | NO_SETTING_CACHE,
            cache_dir=c_string(cache_dir, "cache_dir"),
            record_file=c_string(record, "record"),
        )
        choice = c_string(None if device is None else str(device), "device")
        self._handle, self._queue = ContextHandle(), Queue()
        check(c.oclk_context_open, choice, byref(options), byref(self._handle), byref(self._queue))
        self._learn_device()

    def _learn_device(self) -> None:
        device = c_void_p(c.oclk_context_device(self._handle))
        self._opencl = c_void_p(c.oclk_context_opencl(self._handle))
        self._shares_host_memory = bool(_device_info(device, CL_DEVICE_TYPE, c_uint64()) & CL_DEVICE_TYPE_CPU)
        self._largest_buffer: int = _device_info(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE, c_uint64())
        self._kernels: dict[bytes, KernelHandle] = {}  # the package's own, by their text
        self.device: str = _device_name(device)
        _open_contexts.add(self)

    def __repr__(self) -> str:
        return f"<oclk.Context on {self.device}>"

    def finish(self) -> None:
        """Waits for all the calls made so far."""
        if self._queue:
            check_opencl(c.clFinish(self._queue), "running the queue's work")

    def load_cache(self, path: Path) -> None:
        """Adds shipped tunings: a file from `oclk cache export`, or a copy of a whole cache folder."""
        check(c.oclk_cache_load, self._handle, c_string(path, "path"))

    def save_programs(self) -> None:
        """Writes all the programs that have run to the cache now. On PoCL, a context that dies saves only a few."""
        self.finish()
        c.oclk_cache_save_programs(self._handle)


_open_contexts: weakref.WeakSet[Context] = weakref.WeakSet()
_borrowed: weakref.WeakValueDictionary[tuple[int, int], Context] = weakref.WeakValueDictionary()
_default: Context | None = None
_opening_default = threading.Lock()


def default_context() -> Context:
    """The context of all that is not given one. It is opened at its first use."""
    global _default
    Process.refuse_if_forked()
    with _opening_default:
        if _default is None:
            _default = Context()
        return _default


def borrowed_context(opencl: int, device: int) -> Context:
    """A Context on another library's cl_context, with no queue. It retains that, so its address is not reused."""
    if known := _borrowed.get((opencl, device)):
        return known
    Process.has_used_opencl = True
    context = Context.__new__(Context)
    context._handle, context._queue = ContextHandle(), Queue()
    check(c.oclk_context_create, c_void_p(opencl), c_void_p(device), None, byref(context._handle))
    context._learn_device()
    return _borrowed.setdefault((opencl, device), context)


@atexit.register
def _settle() -> None:
    """Ends the work in flight and releases the contexts, which saves programs, while the driver is still whole.

    Nothing else is released from here on, since the process is about to end.
    """
    if not Process.is_forked:
        Handle.may_release = False
        for context in list(_open_contexts):
            context.finish()
            handle, context._handle = context._handle, ContextHandle()
            c.oclk_context_release(handle)
