"""The calls of <oclk/ops.h> as C has them, through the Python package's binding, with NumPy arrays as views."""

import ctypes as c

import numpy as np
import pytest
from oclk import Array, Context, to_device
from oclk import _library as binding
from oclk._operation import scalar
from oclk._types import type_of

SUM, PROD, MIN, MAX, ARGMIN, ARGMAX = range(1, 7)
ROW_MAJOR, COLUMN_MAJOR, NO_TRANSPOSE, TRANSPOSE, CONJUGATE_TRANSPOSE = 101, 102, 111, 112, 113
CONJUGATE, LOWER, UPPER, UNIT_DIAGONAL, SYMMETRIC, HERMITIAN = (1 << bit for bit in range(6))


Refused = binding.Error


def rare(*values):
    """A case that needs a program of its own, and is left to the long tests."""
    return pytest.param(*values, marks=pytest.mark.long)


def nans(*shape, dtype=np.float32):
    return np.full(shape, np.nan, dtype)


def owner_of(array):
    return owner_of(array.base) if array.base is not None else array


class Library:
    def __init__(self, **options):
        self.oclk = binding.c
        for name in ("blas_matrix", "blas_vector", "batch", "flagged"):
            getattr(self.oclk, f"oclk_{name}").restype = binding.Arg
        self.context = Context(**options)
        self.copies = {}

    def close(self):
        del self.context

    def buffer(self, owner):
        """A copy of all the memory that an array owns, gaps included, which the next call copies back."""
        if id(owner) not in self.copies:
            memory = owner.ravel("K")
            self.copies[id(owner)] = memory, to_device(memory, self.context)
        return self.copies[id(owner)][1]._buffer

    def arg(self, value):
        if isinstance(value, np.generic):
            return scalar(value, "value")
        if isinstance(value, float):
            return c.c_double(value)
        if not isinstance(value, np.ndarray):
            return value
        owner, size = owner_of(value), value.itemsize
        place = tuple(stride // size for stride in value.strides), (value.ctypes.data - owner.ctypes.data) // size
        return Array(self.context, self.buffer(owner), type_of(value.dtype, "value"), value.shape, *place)._by_value()

    def flagged(self, array, flags):
        return self.oclk.oclk_flagged(self.arg(array), flags)

    def blas_matrix(self, memory, order, transpose, *sizes):
        return self.oclk.oclk_blas_matrix(
            self.buffer(memory), type_of(memory.dtype, "memory"), order, transpose, *map(c.c_int64, sizes)
        )

    def blas_vector(self, memory, *sizes):
        return self.oclk.oclk_blas_vector(self.buffer(memory), type_of(memory.dtype, "memory"), *map(c.c_int64, sizes))

    def __call__(self, name, *values):
        """Runs an operation, and returns its last argument."""
        event, where = c.c_void_p(1), (self.context._handle, self.context._queue)
        try:
            binding.check(getattr(self.oclk, f"oclk_{name}"), *where, *map(self.arg, values), 0, None, c.byref(event))
            assert self.oclk.clWaitForEvents(1, c.byref(event)) == self.oclk.clReleaseEvent(event) == 0
        except Refused:
            assert not event
            raise
        finally:
            for memory, copy in self.copies.values():
                memory[:] = copy.numpy()
            self.copies.clear()
        return values[-1]
