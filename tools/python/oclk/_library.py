"""liboclk through ctypes: its structs, its errors, and the lives of its handles.

ctypes lets go of the interpreter lock for every call, so compiling and waiting never hold up other threads. No function
has `argtypes`, which would double the cost of a call: pass handles and sizes as ctypes objects.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, ClassVar, NoReturn

MAX_RANK = 8
SCALAR, ARRAY = 1, 2
IN, OUT, INOUT = 1, 2, 3

# ---- Errors ----


class Error(Exception):
    """A failure of oclk or of the driver. `line` and `column` count from 1, and are 0 where no place applies."""

    __module__ = "oclk"
    line = column = opencl_code = 0


class ArgumentError(Error, TypeError, ValueError):
    """An argument has the wrong name, type, shape or value."""

    __module__ = "oclk"


class SourceError(Error, ValueError):
    """The kernel's text is not valid."""

    __module__ = "oclk"


# By oclk_status.
_EXCEPTIONS: dict[int, type[Error]] = {1: ArgumentError, 2: SourceError, 3: ArgumentError}

# ---- Structs ----


class CError(ctypes.Structure):
    _fields_ = [
        *[(name, c_int32) for name in ("status", "opencl_code", "line", "column")],
        ("reserved", c_uint64 * 4),
        ("message", ctypes.c_char * 2000),
    ]

    def exception(self) -> Error:
        error = _EXCEPTIONS.get(self.status, Error)(self.message.decode(errors="replace"))
        error.line, error.column, error.opencl_code = self.line, self.column, self.opencl_code
        return error


class Arg(ctypes.Structure):
    _fields_ = [
        *[(name, c_int32) for name in ("kind", "type", "rank", "flags")],
        ("buffer", c_void_p),
        ("offset", c_int64),
        ("extents", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("value", ctypes.c_ubyte * 16),
        ("reserved", c_uint64 * 4),
    ]


# A warm call joins its arguments as bytes, which is several times faster than filling an array of Arg.
pack_array = struct.Struct("4iPq8q8q48x").pack
pack_scalar = struct.Struct(f"2i{Arg.value.offset - 8}x16s32x").pack
NO_ARG = bytes(ctypes.sizeof(Arg))


class CParameter(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("type_name", c_char_p),
        *[(name, c_int32) for name in ("type", "role", "rank")],
        ("reserved", c_int32 * 5),
    ]


class Binding(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("value", c_int64)]


class Sized(ctypes.Structure):
    """A struct that starts with its own size."""

    _fields_: ClassVar[list[Any]] = [("struct_size", c_size_t)]

    def __init__(self, **fields: Any) -> None:
        super().__init__(struct_size=ctypes.sizeof(self), **fields)


class ContextOptions(Sized):
    _fields_ = [
        ("flags", c_uint64),
        ("cache_dir", c_char_p),
        ("binary_cache_bytes", c_uint64),
        ("record_file", c_char_p),
    ]


class Range(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("least", c_int64), ("greatest", c_int64)]


class PlanOptions(Sized):
    _fields_ = [("setting", c_char_p), ("ranges", ctypes.POINTER(Range)), ("range_count", c_size_t)]


class DescribeOptions(Sized):
    _fields_ = [("setting", c_char_p), ("target", c_char_p)]


class CProgress(ctypes.Structure):
    _fields_ = [
        ("elapsed_seconds", c_double),
        ("budget_seconds", c_double),
        ("candidates", c_int32),
        ("setting", c_char_p),
        ("seconds", c_double),
        ("failure", c_char_p),
        ("best_setting", c_char_p),
        ("best_seconds", c_double),
        ("default_seconds", c_double),
    ]


ProgressCallback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(CProgress), c_void_p)


class TuneOptions(Sized):
    _fields_ = [("budget_seconds", c_double), ("progress", ProgressCallback), ("progress_data", c_void_p)]


class CTuneResult(Sized):
    _fields_ = [("seconds", c_double), ("default_seconds", c_double), ("candidates", c_int32), ("was_stopped", c_int32)]


class ConvolveOptions(Sized):
    _fields_ = [
        ("groups", c_int64),
        *[(name, c_int64 * 3) for name in ("stride", "dilation", "padding", "extra_padding")],
    ]


class AttentionOptions(Sized):
    _fields_ = [("scale", c_double), ("causal", c_int64), ("window", c_int64), ("bias", ctypes.POINTER(Arg))]


# ---- Functions ----


class Functions:
    """The functions of liboclk and of OpenCL, by their C names."""

    # Of those that do not return an int.
    RESULTS: ClassVar[dict[str, Any]] = {
        "clCreateBuffer": c_void_p,
        "oclk_context_device": c_void_p,
        "oclk_context_opencl": c_void_p,
        "oclk_kernel_name": c_char_p,
        "oclk_kernel_parameters": c_size_t,
        "oclk_plan_scratch_bytes": c_size_t,
        "oclk_plan_setting": c_char_p,
        "oclk_version": c_char_p,
    }

    def __init__(self) -> None:
        suffix = {"win32": "dll", "darwin": "dylib"}.get(sys.platform, "so")
        path = os.environ.get("OCLK_LIBRARY") or str(Path(__file__).with_name(f"liboclk.{suffix}"))
        try:
            self._oclk = ctypes.CDLL(path)
        except OSError as error:
            raise ImportError(f"cannot load {path}, which needs an OpenCL loader and driver: {error}") from None
        # Elsewhere, a library's handle also finds the symbols of those that it links.
        self._opencl = ctypes.CDLL("OpenCL") if sys.platform == "win32" else self._oclk

    def __getattr__(self, name: str) -> Any:
        Process.refuse_if_forked()
        function = getattr(self._opencl if name.startswith("cl") else self._oclk, name)
        function.restype = self.RESULTS.get(name, ctypes.c_int)
        setattr(self, name, function)
        return function

    def forget(self) -> None:
        """Makes the next use of each function look it up again."""
        self.__dict__ = {"_oclk": self._oclk, "_opencl": self._opencl}


def check(function: Any, *args: Any) -> None:
    """Calls a function of liboclk whose last parameter is the error."""
    error = CError()
    if function(*args, byref(error)):
        raise error.exception()


def check_opencl(code: int, doing: str) -> None:
    if code:
        error = Error(f"{doing} failed with OpenCL's error {code}")
        error.opencl_code = code
        raise error


def c_string(value: "str | os.PathLike[str] | None", name: str) -> bytes | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike):
        raise ArgumentError(f"'{name}' must be a str, but is of type {type(value).__name__}")
    encoded = os.fspath(value).encode(errors="surrogateescape")
    if b"\0" in encoded:
        raise ArgumentError(f"'{name}' has a NUL character")
    return encoded


def c_array(element: Any, values: Iterable[Any]) -> Any:
    items = list(values)
    return (element * len(items))(*items)


# ---- Handles ----


class Process:
    """A driver's threads do not survive fork(), so a child that called the driver would wait for ever."""

    has_used_opencl = False
    is_forked = False

    @classmethod
    def note_fork(cls) -> None:
        if cls.has_used_opencl:
            cls.is_forked = True
            Handle.may_release = False
            c.forget()

    @classmethod
    def refuse_if_forked(cls) -> None:
        if cls.is_forked:
            raise Error(
                "oclk cannot be used after fork() in a process that had opened a device: start workers with "
                "multiprocessing's 'spawn' or 'forkserver', or make kernels and arrays only after forking"
            )


class Handle(c_void_p):
    """Owns one reference. The library and OpenCL count references, so handles may die in any order."""

    release: ClassVar[str]
    may_release: ClassVar[bool] = True  # not after a fork, nor once exit has begun

    def __del__(self) -> None:
        if self.may_release and self.value:
            getattr(c, self.release)(self)

    def __reduce__(self) -> NoReturn:
        raise TypeError("oclk's objects belong to one process, and cannot be pickled or deep-copied")


class ContextHandle(Handle):
    release = "oclk_context_release"


class KernelHandle(Handle):
    release = "oclk_kernel_release"


class PlanHandle(Handle):
    release = "oclk_plan_release"


class Text(Handle):
    release = "oclk_text_release"


class Queue(Handle):
    release = "clReleaseCommandQueue"


class Buffer(Handle):
    release = "clReleaseMemObject"


class Event(Handle):
    release = "clReleaseEvent"


c = Functions()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Process.note_fork)
