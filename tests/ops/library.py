"""The shared library through ctypes, with NumPy arrays as its views."""

import ctypes as c

import numpy as np
import pytest
from programs import BUILD

TYPES = dict(f8=1, f4=2, f2=3, i8=7, u8=8, i4=9, u4=10, i2=11, u2=12, i1=13, u1=14, b1=15, c8=16, c16=17)
SUM, PROD, MIN, MAX, ARGMIN, ARGMAX = range(1, 7)
ROW_MAJOR, COLUMN_MAJOR, NO_TRANSPOSE, TRANSPOSE, CONJUGATE_TRANSPOSE = 101, 102, 111, 112, 113
CONJUGATE, LOWER, UPPER, UNIT_DIAGONAL, SYMMETRIC, HERMITIAN = (1 << bit for bit in range(6))


class Arg(c.Structure):
    _fields_ = [
        *[(name, c.c_int32) for name in ("kind", "type", "rank", "flags")],
        ("buffer", c.c_void_p),
        ("offset", c.c_int64),
        ("extents", c.c_int64 * 8),
        ("strides", c.c_int64 * 8),
        ("rest", c.c_uint64 * 6),
    ]


class Error(c.Structure):
    _fields_ = [("status", c.c_int32), ("rest", c.c_char * 44), ("message", c.c_char * 2000)]


class ConvolveOptions(c.Structure):
    _fields_ = [
        ("struct_size", c.c_size_t),
        ("groups", c.c_int64),
        *[(name, c.c_int64 * 3) for name in ("stride", "dilation", "padding", "extra_padding")],
    ]


class ContextOptions(c.Structure):
    _fields_ = [("struct_size", c.c_size_t), ("flags", c.c_uint64)]


class Refused(Exception):
    pass


def rare(*values):
    """A case that needs a program of its own, and is left to the long tests."""
    return pytest.param(*values, marks=pytest.mark.long)


def nans(*shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


def type_of(array):
    return TYPES[array.dtype.str[1:]]


def owner_of(array):
    return owner_of(array.base) if array.base is not None else array


class Library:
    def __init__(self):
        self.oclk = c.CDLL(str(BUILD / "liboclk/install/liboclk.so"))
        self.opencl = c.CDLL("libOpenCL.so.1")
        for name in ("scalar", "blas_matrix", "blas_vector", "batch", "flagged"):
            getattr(self.oclk, f"oclk_{name}").restype = Arg
        self.context, self.queue = c.c_void_p(), c.c_void_p()
        no_binary_cache = ContextOptions(c.sizeof(ContextOptions), 1)
        self.check("context_open", None, c.byref(no_binary_cache), c.byref(self.context), c.byref(self.queue))
        self.buffers = {}

    def close(self):
        self.opencl.clReleaseCommandQueue(self.queue)
        self.oclk.oclk_context_release(self.context)

    def check(self, name, *args):
        error = Error()
        if getattr(self.oclk, f"oclk_{name}")(*args, c.byref(error)):
            raise Refused(error.message.decode())

    def buffer(self, owner):
        """A copy of all the memory that an array owns, which the next call copies back."""
        if id(owner) not in self.buffers:
            made = c.c_void_p()
            self.check("buffer_create", self.context, c.c_size_t(owner.nbytes), owner.ctypes, c.byref(made))
            self.buffers[id(owner)] = owner, made
        return self.buffers[id(owner)][1]

    def arg(self, value):
        if isinstance(value, np.generic):
            return self.oclk.oclk_scalar(type_of(value), value.tobytes())
        if isinstance(value, float):
            return c.c_double(value)
        if not isinstance(value, np.ndarray):
            return value
        owner = owner_of(value)
        view = Arg(2, type_of(value), value.ndim, 0, self.buffer(owner))
        view.offset = (value.ctypes.data - owner.ctypes.data) // value.itemsize
        view.extents[: value.ndim] = value.shape
        view.strides[: value.ndim] = [stride // value.itemsize for stride in value.strides]
        return view

    def flagged(self, array, flags):
        return self.oclk.oclk_flagged(self.arg(array), flags)

    def blas_matrix(self, memory, order, transpose, *sizes):
        return self.oclk.oclk_blas_matrix(
            self.buffer(memory), type_of(memory), order, transpose, *map(c.c_int64, sizes)
        )

    def blas_vector(self, memory, *sizes):
        return self.oclk.oclk_blas_vector(self.buffer(memory), type_of(memory), *map(c.c_int64, sizes))

    def __call__(self, name, *values):
        """Runs an operation, and returns its last argument."""
        event = c.c_void_p(1)
        try:
            self.check(name, self.context, self.queue, *map(self.arg, values), 0, None, c.byref(event))
            assert self.opencl.clWaitForEvents(1, c.byref(event)) == self.opencl.clReleaseEvent(event) == 0
        except Refused:
            assert not event
            raise
        finally:
            for owner, buffer in self.buffers.values():
                self.check("buffer_read", self.queue, buffer, c.c_size_t(owner.nbytes), owner.ctypes)
                self.opencl.clReleaseMemObject(buffer)
            self.buffers.clear()
        return values[-1]
