"""Arrays that stay on the device: strided views of OpenCL buffers, which index and reshape as NumPy's do."""

import functools
import math
import operator
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._context import Context, default_context
from ._library import ARRAY, MAX_RANK, Arg, ArgumentError, Buffer, c, check, check_opencl, pack_array
from ._types import check_conversion, dtype_of, type_of

Shape = tuple[int, ...]
_PADDING = [(0,) * (MAX_RANK - rank) for rank in range(MAX_RANK + 1)]


def row_major(shape: Shape) -> Shape:
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= extent or 1
    return tuple(strides[::-1])


def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The least and the greatest offset of an element from the first one, in an array that is not empty."""
    low = high = 0
    for extent, stride in zip(shape, strides, strict=True):
        if stride < 0:
            low += (extent - 1) * stride
        else:
            high += (extent - 1) * stride
    return low, high


def axis_of(axis: int, rank: int) -> int:
    """From 0, where `axis` may count from the end."""
    axis = operator.index(axis)
    if not -rank <= axis < rank:
        raise getattr(np, "exceptions", np).AxisError(axis, rank)
    return axis % rank


def integers(values: Any) -> Shape:
    """From one integer, or a sequence of them."""
    return tuple(map(operator.index, values if np.ndim(values) else [values]))


def _reshaped_strides(old: Shape, old_strides: Shape, new: Shape) -> Shape | None:
    """Cuts the new axes, from the last, out of the runs of old axes that are evenly spaced."""
    runs: list[list[int]] = []
    for extent, stride in zip(old, old_strides, strict=True):
        if extent != 1 and runs and runs[-1][1] == extent * stride:
            runs[-1] = [runs[-1][0] * extent, stride]
        elif extent != 1:
            runs.append([extent, stride])
    strides, left, stride = [], 1, 1
    for extent in reversed(new):
        if left == 1 and extent != 1:
            left, stride = runs.pop()
        if left % extent:
            return None
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return tuple(strides[::-1])


class Array:
    """An array on a device, from `to_device`, `empty`, `zeros`, or a call that was given one.

    Calls on such arrays return at once, and run in order. Reading one, with `numpy()`, waits for them.
    """

    __module__ = "oclk"
    __slots__ = ("_arg", "_buffer", "_form", "_offset", "_strides", "context", "shape")

    def __init__(self, context: Context, buffer: c_void_p, type: int, shape: Shape, strides: Shape, offset: int = 0):
        """For the package alone. `strides` and `offset` count elements."""
        if len(shape) > MAX_RANK:
            raise ArgumentError(f"an array has {len(shape)} axes, and the limit is {MAX_RANK}")
        self.context, self.shape = context, shape
        self._buffer, self._strides, self._offset = buffer, strides, offset
        # A warm call needs only these two: what decides its outputs, and the packed oclk_arg.
        self._form = type, shape
        padding = _PADDING[len(shape)]
        self._arg = pack_array(
            ARRAY, type, len(shape), 0, buffer.value or 0, offset, *shape, *padding, *strides, *padding
        )

    def _view(self, shape: Shape, strides: Shape, shift: int = 0) -> "Array":
        return Array(self.context, self._buffer, self._form[0], shape, strides, self._offset + shift)

    def _by_value(self) -> Arg:
        return Arg.from_buffer_copy(self._arg)

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self._form[0])

    @property
    def strides(self) -> Shape:
        """In bytes, as NumPy's are."""
        return tuple(stride * self.dtype.itemsize for stride in self._strides)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array of rank 0 has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<oclk.Array of {self.dtype}, shape {self.shape}, on {self.context.device}>"

    # ---- Views ----

    def __getitem__(self, key: Any) -> "Array":
        """A view, by integers, slices, None and an ellipsis."""
        keys = list(key) if isinstance(key, tuple) else [key]
        unnamed = self.ndim - sum(each is not None and each is not ... for each in keys)
        if unnamed < 0:
            raise IndexError(f"too many indices for an array of rank {self.ndim}")
        ellipsis = next((k for k, each in enumerate(keys) if each is ...), len(keys))
        keys[ellipsis : ellipsis + 1] = [slice(None)] * unnamed
        axes, kept, shift = zip(self.shape, self._strides, strict=True), [], 0
        for each in keys:
            if each is None:
                kept.append((1, 0))
            elif isinstance(each, slice):
                extent, stride = next(axes)
                taken = range(extent)[each]
                kept.append((len(taken), stride * taken.step if len(taken) > 1 else stride))
                shift += taken.start * stride if taken else 0
            elif isinstance(each, int | np.integer) and not isinstance(each, bool):
                extent, stride = next(axes)
                if not -extent <= each < extent:
                    raise IndexError(f"index {each} is outside an axis of extent {extent}")
                shift += int(each) % extent * stride
            else:
                raise IndexError("a device array takes only integers, slices, None and one ellipsis as indices")
        return self._view(tuple(extent for extent, _ in kept), tuple(stride for _, stride in kept), shift)

    def transpose(self, *axes: Any) -> "Array":
        order = [axis_of(axis, self.ndim) for axis in integers(axes[0] if len(axes) == 1 else axes)]
        order = order or list(range(self.ndim))[::-1]
        if sorted(order) != list(range(self.ndim)):
            raise ArgumentError(f"{tuple(order)} is not an order of {self.ndim} axes")
        return self._view(tuple(self.shape[k] for k in order), tuple(self._strides[k] for k in order))

    @property
    def T(self) -> "Array":
        return self.transpose()

    def reshape(self, *shape: Any) -> "Array":
        """Always a view: where NumPy would copy, this raises ArgumentError."""
        new = integers(shape[0] if len(shape) == 1 else shape)
        if new.count(-1) == 1 and 0 not in new:
            new = tuple(self.size // -math.prod(new) if extent == -1 else extent for extent in new)
        if math.prod(new) != self.size or min(new, default=0) < 0:
            raise ArgumentError(f"cannot reshape an array of shape {self.shape} to {shape}")
        strides = _reshaped_strides(self.shape, self._strides, new) if self.size else row_major(new)
        if strides is None:
            raise ArgumentError(f"no view of these strides has the shape {new}: copy() the array first")
        return self._view(new, strides)

    def view(self, dtype: DTypeLike) -> "Array":
        """The same bytes as another type. If its size differs, the last axis must be contiguous, and changes."""
        new_type = type_of(np.dtype(dtype), "dtype")
        old, new = self.dtype.itemsize, np.dtype(dtype).itemsize
        if old == new:
            return Array(self.context, self._buffer, new_type, self.shape, self._strides, self._offset)
        counts = (self._offset, *self._strides[:-1], *self.shape[-1:])
        if not self.shape or (self._strides[-1] != 1 and self.shape[-1] > 1) or any(n * old % new for n in counts):
            raise ArgumentError(f"the last axis is not a contiguous, aligned run of {np.dtype(dtype)}")
        offset, *strides, last = (count * old // new for count in counts)
        return Array(self.context, self._buffer, new_type, (*self.shape[:-1], last), (*strides, 1), offset)

    def _broadcast(self, shape: Shape, name: str) -> "Array":
        added = len(shape) - self.ndim
        if added < 0 or any(own not in (1, wanted) for own, wanted in zip(self.shape, shape[added:], strict=True)):
            raise ArgumentError(f"argument '{name}' has the shape {self.shape}, which does not broadcast to {shape}")
        strides = (0 if extent == 1 else stride for extent, stride in zip(self.shape, self._strides, strict=True))
        return self._view(shape, (*[0] * added, *strides))

    # ---- Copies ----

    def _copy_to(self, target: "Array") -> "Array":
        if target.context is not self.context:
            raise ArgumentError("the two arrays belong to different contexts")
        views = self._by_value(), target._by_value()
        check(c.oclk_permute, self.context._handle, self.context._queue, None, *views, 0, None, None)
        return target

    def astype(self, dtype: DTypeLike) -> "Array":
        """A row-major copy on the device, converted as a kernel's store would."""
        return self._copy_to(empty(self.shape, dtype, self.context))

    def copy(self) -> "Array":
        return self.astype(self.dtype)

    def _transfer(self, function: Any, first: int, host: NDArray[Any]) -> None:
        """Reads or writes as many elements as `host` has, from the buffer's element `first`, and waits."""
        if host.size:
            place = c_size_t(first * host.itemsize), c_size_t(host.nbytes), c_void_p(host.ctypes.data)
            check_opencl(function(self.context._queue, self._buffer, 1, *place, 0, None, None), "copying an array")

    def numpy(self) -> NDArray[Any]:
        """Waits for the calls made so far, and returns a copy on the host."""
        low, high = reach(self.shape, self._strides)
        if not self.size or self._strides == row_major(self.shape):
            result = np.empty(self.shape, self.dtype)
            self._transfer(c.clEnqueueReadBuffer, self._offset, result)
            return result
        # Reading the gaps too saves compiling a copy, unless they are most of a large buffer.
        if high - low > 4 * self.size + (1 << 20):
            return self.copy().numpy()
        span = self._view((high - low + 1,), (1,), low).numpy()
        return np.ndarray(self.shape, self.dtype, span.view(np.uint8), -low * span.itemsize, self.strides).copy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a device array cannot become a NumPy array without a copy")
        return np.asarray(self.numpy(), dtype)

    def item(self) -> Any:
        """The only element, as a Python number."""
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __setitem__(self, key: Any, value: "ArrayLike | Array") -> None:
        """Broadcasts `value` into a view. An array of a wider type is refused."""
        target = self[key]
        source = value if isinstance(value, Array) else np.asarray(value)
        is_number = type(value) in (bool, int, float, complex)
        if not np.can_cast(source.dtype, self.dtype) and not (is_number and _kind(source) <= _kind(self)):
            raise ArgumentError(f"the value is of type {source.dtype}, which {self.dtype} cannot hold: convert it")
        if not isinstance(source, Array):
            if is_number:
                check_conversion(value, self._form[0], "value")
            source = np.asarray(value, self.dtype, order="C")
            if source.shape == target.shape and target._strides == row_major(target.shape):
                return target._transfer(c.clEnqueueWriteBuffer, target._offset, source)
            source = to_device(source, self.context)
        source._broadcast(target.shape, "value")._copy_to(target)


def _kind(array: "Array | NDArray[Any]") -> int:
    """Booleans, integers, floats and complex numbers, in that order."""
    return {"b": 0, "i": 1, "u": 1, "c": 3}.get(array.dtype.kind, 2)


@functools.lru_cache(maxsize=256)
def _dense_layout(type: int, shape: Shape) -> tuple[c_size_t, Shape]:
    """The bytes and the strides of a row-major array."""
    size = math.prod(shape) * c.oclk_type_size(type)
    if c_size_t(size).value != size:
        raise ArgumentError(f"an array of shape {shape} is too large")
    return c_size_t(size), row_major(shape)


def allocate(context: Context, type: int, shape: Shape, data: NDArray[Any] | None = None) -> Array:
    """A row-major array in a buffer of its own. `data` is dense, and has as many bytes."""
    (size, strides), buffer = _dense_layout(type, shape), Buffer()
    source = None if data is None else c_void_p(data.ctypes.data)
    check(c.oclk_buffer_create, context._handle, size, source, byref(buffer))
    return Array(context, buffer, type, shape, strides)


def empty(shape: int | Sequence[int], dtype: DTypeLike = float, context: Context | None = None) -> Array:
    """A device array whose elements may be anything."""
    extents = integers(shape)
    if min(extents, default=0) < 0:
        raise ArgumentError(f"'shape' is {extents}, and has a negative extent")
    return allocate(context or default_context(), type_of(np.dtype(dtype), "dtype"), extents)


def zeros(shape: int | Sequence[int], dtype: DTypeLike = float, context: Context | None = None) -> Array:
    """A device array of zeros."""
    array = empty(shape, dtype, context)
    if array.size:
        zero = bytes(array.dtype.itemsize)
        sizes = map(c_size_t, (len(zero), 0, array.size * len(zero)))
        check_opencl(
            c.clEnqueueFillBuffer(array.context._queue, array._buffer, zero, *sizes, 0, None, None), "filling an array"
        )
    return array


def to_device(array: ArrayLike, context: Context | None = None) -> Array:
    """A row-major copy of a host array, on the device."""
    host = np.asarray(array)
    type = type_of(host.dtype, "array")
    return allocate(context or default_context(), type, host.shape, np.asarray(host, dtype_of(type), order="C"))
