"""What the standard operations share: a Call that runs the functions of <oclk/ops.h> on views."""

from ctypes import byref, c_size_t
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._array import Array, Shape, allocate
from ._call import Call
from ._library import IN, OUT, Arg, ArgumentError, KernelHandle, c, check
from ._types import scalar_arg, type_of


def scalar(value: Any, name: str) -> Arg:
    return Arg.from_buffer_copy(scalar_arg(value, name)[1])


def flagged(view: Array, flags: int) -> Arg:
    arg = view._by_value()
    arg.flags = flags
    return arg


def float_type(*views: Array) -> np.dtype[Any]:
    """The common type, in which NumPy takes integers as float64."""
    return np.result_type(*[float if view.dtype.kind in "biu" else view.dtype for view in views])


class Operation(Call):
    """`views` has one for each input. `out` is the caller's array for the result, or None to make one."""

    def __init__(self, out: Any = None, **inputs: Any) -> None:
        operands = [(name, IN, value) for name, value in inputs.items()]
        super().__init__(operands if out is None else [*operands, ("out", OUT, out)])
        self._out = None if out is None else (out, self.views.pop())
        self._results: list[Any] = []

    def __enter__(self) -> "Operation":
        return self

    def run(self, name: str, *args: Any) -> None:
        values = [arg._by_value() if isinstance(arg, Array) else arg for arg in args]
        self.enqueue(getattr(c, f"oclk_{name}"), self.context._handle, self.queue, *values)

    def run_text(self, source: bytes, *views: Array) -> None:
        """Runs one of the package's own kernels."""
        kernel = self.context._kernels.get(source)
        if kernel is None:
            kernel = KernelHandle()
            check(c.oclk_kernel_parse, self.context._handle, source, None, byref(kernel))
            self.context._kernels[source] = kernel
        self.enqueue(c.oclk_enqueue, kernel, self.queue, b"".join(view._arg for view in views), c_size_t(len(views)))

    def temporary(self, shape: Shape, dtype: DTypeLike) -> Array:
        return allocate(self.context, type_of(np.dtype(dtype), "dtype"), shape)

    def copy(self, source: Array, target: Array) -> Array:
        self.run("permute", None, source, target)
        return target

    def converted(self, view: Array, dtype: DTypeLike) -> Array:
        return view if view.dtype == dtype else self.copy(view, self.temporary(view.shape, dtype))

    def flat(self, view: Array) -> Array:
        """In row-major order, by a copy if no view has that."""
        try:
            return view.reshape(view.size)
        except ArgumentError:
            return self.copy(view, self.temporary(view.shape, view.dtype)).reshape(view.size)

    def result(self, shape: Shape, dtype: DTypeLike) -> Array:
        """The view of the next array to return."""
        made, view = self._out or self.output("out", type_of(np.dtype(dtype), "dtype"), shape)
        if (view.shape, view.dtype) != (shape, dtype):
            raise ArgumentError(
                f"argument 'out' is {view.dtype} of shape {view.shape}, but the result is {np.dtype(dtype)} of shape "
                f"{shape}"
            )
        self._results.append(made)
        return view

    def returned(self) -> Any:
        """After the `with` statement. As in NumPy, a new host array of rank 0 becomes a scalar."""
        is_new_host = not (self._out or self.is_on_device)
        results = [each[()] if is_new_host and not each.shape else each for each in self._results]
        return results[0] if len(results) == 1 else tuple(results)
