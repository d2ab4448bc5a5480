"""Reductions, scans, sorting, counting and random numbers, with NumPy's names and conventions."""

import builtins
import operator
from collections.abc import Sequence
from ctypes import c_double, c_uint64
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._array import Array, axis_of, integers, to_device
from ._library import ArgumentError
from ._operation import Operation, scalar

SUM, PROD, MIN, MAX, ARGMIN, ARGMAX = range(1, 7)
ASCENDING, DESCENDING = 1, 2
UNIFORM, NORMAL = 1, 2

Axes = int | Sequence[int] | None

# The edges are rounded, so a value on one may be guessed a bin too high or too low. They then decide, as in NumPy.
BIN_BY_EDGES = b"""kernel bin_by_edges<T, E>(x: T[N], edge: E[B + 1], out count: i64[B]) {
    let guess[i in N] = clamp(i64((x[i] / 2 - edge[0] / 2) / (edge[B] / 2 - edge[0] / 2) * B), 0, B - 1);
    count[min(guess[i] - (x[i] < edge[guess[i]]) + (x[i] >= edge[guess[i] + 1]), B - 1)] += 1
        for i in N if edge[0] <= x[i] && x[i] <= edge[B];
}"""


def _along(op: Operation, axis: int | None) -> tuple[Array, int]:
    """The first input and an axis of it. With no axis, the input is flattened."""
    x = op.views[0]
    return (op.flat(x), 0) if axis is None else (x, axis_of(axis, x.ndim))


def _summed(op: Operation, x: Array, dtype: DTypeLike | None) -> tuple[Array, DTypeLike]:
    """The terms of a sum or a product, and the type of its result. Integers gather in 64 bits."""
    if dtype is not None:
        return op.converted(x, np.dtype(dtype)), dtype
    return x, {"b": np.int64, "i": np.int64, "u": np.uint64}.get(x.dtype.kind, x.dtype)


def _reduce(fold: int, a: Any, axis: Axes, dtype: DTypeLike | None, out: Any, keepdims: bool) -> Any:
    with Operation(out, a=a) as op:
        [x] = op.views
        axes = list(range(x.ndim)) if axis is None else [axis_of(each, x.ndim) for each in integers(axis)]
        if len(set(axes)) < len(axes):
            raise ArgumentError(f"'axis' is {axis}, which names an axis twice")
        if fold >= MIN and not all(x.shape[k] for k in axes):
            raise ArgumentError("argument 'a' has no elements along an axis, so it has no least or greatest one")
        kept = tuple(1 if k in axes else extent for k, extent in enumerate(x.shape))
        x, dtype = _summed(op, x, dtype) if fold < MIN else (x, x.dtype if fold < ARGMIN else np.int64)
        y = op.result(kept if keepdims else tuple(n for k, n in enumerate(x.shape) if k not in axes), dtype)
        if fold >= ARGMIN and kept == x.shape:
            # The library reads the axis off the extents, so one of extent 1 has to be told apart.
            op.run("reduce", fold, x[..., None]._broadcast((*kept, 2), "a"), y.reshape(*kept, 1))
        elif fold >= ARGMIN and axis is None:
            op.run("reduce", fold, op.flat(x), y.reshape(1))
        else:
            op.run("reduce", fold, x, y.reshape(kept))
    return op.returned()


def sum(a: Any, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None, keepdims: bool = False) -> Any:
    """As numpy.sum."""
    return _reduce(SUM, a, axis, dtype, out, keepdims)


def prod(a: Any, axis: Axes = None, dtype: DTypeLike | None = None, out: Any = None, keepdims: bool = False) -> Any:
    """As numpy.prod."""
    return _reduce(PROD, a, axis, dtype, out, keepdims)


def min(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
    """As numpy.min."""
    return _reduce(MIN, a, axis, None, out, keepdims)


def max(a: Any, axis: Axes = None, out: Any = None, keepdims: bool = False) -> Any:
    """As numpy.max."""
    return _reduce(MAX, a, axis, None, out, keepdims)


def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """As numpy.argmin."""
    return _reduce(ARGMIN, a, axis, None, out, keepdims)


def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    """As numpy.argmax."""
    return _reduce(ARGMAX, a, axis, None, out, keepdims)


def _scan(fold: int, a: Any, axis: int | None, dtype: DTypeLike | None, out: Any) -> Any:
    with Operation(out, a=a) as op:
        x, axis = _along(op, axis)
        x, dtype = _summed(op, x, dtype)
        op.run("scan", fold, axis, x, op.result(x.shape, dtype))
    return op.returned()


def cumsum(a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None) -> Any:
    """As numpy.cumsum."""
    return _scan(SUM, a, axis, dtype, out)


def cumprod(a: Any, axis: int | None = None, dtype: DTypeLike | None = None, out: Any = None) -> Any:
    """As numpy.cumprod."""
    return _scan(PROD, a, axis, dtype, out)


def sort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None, descending: bool = False
) -> Any:
    """As numpy.sort, for real types. It is stable whatever `kind` and `stable` say, and NaNs come last."""
    with Operation(a=a) as op:
        x, axis = _along(op, axis)
        op.run("sort", DESCENDING if descending else ASCENDING, axis, x, op.result(x.shape, x.dtype))
    return op.returned()


def argsort(
    a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None, descending: bool = False
) -> Any:
    """The positions that `sort` would take its elements from."""
    with Operation(a=a) as op:
        x, axis = _along(op, axis)
        op.run("argsort", DESCENDING if descending else ASCENDING, axis, x, op.result(x.shape, np.int64))
    return op.returned()


def top_k(a: Any, k: int, axis: int | None = -1, *, largest: bool = True) -> Any:
    """The k largest or smallest values along an axis, in order, and their positions."""
    with Operation(a=a) as op:
        x, axis = _along(op, axis)
        if not 0 <= k <= x.shape[axis]:
            raise ArgumentError(f"'k' is {k}, but the axis has {x.shape[axis]} elements")
        shape = (*x.shape[:axis], operator.index(k), *x.shape[axis + 1 :])
        results = op.result(shape, x.dtype), op.result(shape, np.int64)
        op.run("top_k", DESCENDING if largest else ASCENDING, axis, x, *results)
    return op.returned()


def extract(condition: Any, arr: Any) -> Any:
    """As numpy.extract, for two arrays of one size. It waits, since the result's shape depends on the data."""
    with Operation(condition=condition, arr=arr) as op:
        keep, x = map(op.flat, op.views)
        kept, count = op.temporary(x.shape, x.dtype), op.temporary((), np.int64)
        op.run("compact", x, keep, kept, count)
        kept = kept[: op.read(count).item()]
        op.copy(kept, op.result(kept.shape, kept.dtype))
    return op.returned()


def _extremes(op: Operation, x: Array) -> list[Any]:
    both = op.temporary((2,), x.dtype)
    op.run("reduce", MIN, x, both[0])
    op.run("reduce", MAX, x, both[1])
    return list(op.read(both))


def bincount(x: Any, *, minlength: int = 0) -> Any:
    """As numpy.bincount, with no weights. It waits, since the result's shape depends on the data."""
    with Operation(x=x) as op:
        [keys] = op.views
        if keys.ndim != 1 or keys.dtype.kind not in "biu":
            raise ArgumentError(f"argument 'x' must be a vector of integers, but is {keys.dtype} of shape {keys.shape}")
        keys = op.converted(keys, np.uint8) if keys.dtype == bool else keys
        least, greatest = _extremes(op, keys) if keys.size else (0, -1)
        if least < 0 or minlength < 0:
            raise ArgumentError("neither argument 'x' nor 'minlength' may be negative")
        op.run("bincount", keys, op.result((builtins.max(int(greatest) + 1, minlength),), np.int64))
    return op.returned()


def histogram(a: Any, bins: int = 10, range: tuple[float, float] | None = None) -> tuple[Any, Any]:
    """As numpy.histogram, for equal bins. The edges are a NumPy array. With no `range`, it waits to find one."""
    if not isinstance(bins, int | np.integer):
        raise ArgumentError("'bins' must be a number of equal bins")
    with Operation(a=a) as op:
        [x] = op.views
        extremes = _extremes(op, x) if range is None and x.size else []
        edges = np.histogram_bin_edges(np.array(extremes, x.dtype), bins, range)
        counts = op.result((int(bins),), np.int64)
        if x.dtype.kind == "f":
            op.run_text(BIN_BY_EDGES, op.flat(x), to_device(edges, op.context), counts)
        else:
            op.run("histogram", c_double(edges[0]), c_double(edges[-1]), x, counts)
    return op.returned(), edges


def _random(kind: int, a: float, b: float, size: Any, seed: int, first: int, dtype: DTypeLike, out: Any) -> Any:
    with Operation(out) as op:
        y = op.result(integers(size), dtype) if out is None else op.result(out.shape, out.dtype)
        if y.dtype.kind in "biu":
            raise ArgumentError(f"the result must hold floats, and not {y.dtype}")
        op.run("random", kind, c_uint64(seed), c_uint64(first), scalar(float(a), "a"), scalar(float(b), "b"), y)
    return op.returned()


def uniform(
    low: float = 0,
    high: float = 1,
    size: int | Sequence[int] = (),
    *,
    seed: int,
    first: int = 0,
    dtype: DTypeLike = float,
    out: Any = None,
) -> Any:
    """Floats from `low` up to `high`. Element n takes draw number `first` + n of the seed. `out` may be on a device."""
    return _random(UNIFORM, low, high, size, seed, first, dtype, out)


def normal(
    loc: float = 0,
    scale: float = 1,
    size: int | Sequence[int] = (),
    *,
    seed: int,
    first: int = 0,
    dtype: DTypeLike = float,
    out: Any = None,
) -> Any:
    """The same as `uniform`, for a mean and a standard deviation."""
    return _random(NORMAL, loc, scale, size, seed, first, dtype, out)
