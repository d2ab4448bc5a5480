"""The layers of neural networks. NumPy has no such functions, so these take PyTorch's order of axes."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_double
from typing import Any

from ._array import axis_of, integers
from ._library import ArgumentError, AttentionOptions, ConvolveOptions
from ._operation import Operation


def softmax(x: Any, axis: int = -1, *, out: Any = None) -> Any:
    """exp(x), divided by its sum along an axis."""
    with Operation(out, x=x) as op:
        [view] = op.views
        op.run("softmax", axis_of(axis, view.ndim), view, op.result(view.shape, view.dtype))
    return op.returned()


def layer_norm(x: Any, gain: Any, bias: Any, axis: int = -1, *, epsilon: float = 1e-5, out: Any = None) -> Any:
    """(x - mean) / sqrt(variance + epsilon) * gain + bias, along an axis."""
    with Operation(out, x=x, gain=gain, bias=bias) as op:
        view = op.views[0]
        op.run("layer_norm", axis_of(axis, view.ndim), c_double(epsilon), *op.views, op.result(view.shape, view.dtype))
    return op.returned()


def _for_each_axis(value: int | Sequence[int], count: int, name: str, least: int) -> tuple[int, ...]:
    values = integers(value)
    if len(values) not in (1, count) or min(values) < least:
        raise ArgumentError(f"'{name}' is {value}, and must be one integer or {count}, each at least {least}")
    return values * (count // len(values))


def conv(
    x: Any,
    w: Any,
    bias: Any = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    *,
    out: Any = None,
) -> Any:
    """Cross-correlates x[batch, channel, ...] with w[filter, channel within its group, ...], on 1 to 3 axes."""
    with Operation(out, x=x, w=w, **({} if bias is None else {"bias": bias})) as op:
        image, filters = op.views[:2]
        count = image.ndim - 2
        if not 1 <= count <= 3 or filters.ndim != image.ndim:
            raise ArgumentError(f"'x' and 'w' need one rank from 3 to 5, but have {image.ndim} and {filters.ndim}")
        strides, pads = _for_each_axis(stride, count, "stride", 1), _for_each_axis(padding, count, "padding", 0)
        gaps = _for_each_axis(dilation, count, "dilation", 1)
        extents = [
            max((image.shape[2 + k] + 2 * pads[k] - gaps[k] * (filters.shape[2 + k] - 1) - 1) // strides[k] + 1, 0)
            for k in range(count)
        ]
        options = ConvolveOptions(groups=groups, stride=strides, padding=pads, dilation=gaps)
        y = op.result((image.shape[0], filters.shape[0], *extents), image.dtype)
        op.run("convolve" if bias is None else "convolve_bias", byref(options), *op.views, y)
    return op.returned()


def attention(
    q: Any, k: Any, v: Any, *, bias: Any = None, causal: bool = False, window: int = 0, out: Any = None
) -> Any:
    """softmax(q k' / sqrt(E) + bias) v, for q[..., H, L, E], k[..., G, S, E] and v[..., G, S, F].

    Each run of H / G heads shares keys and values. The last query lines up with the last key, and with a `window` it
    sees only that many.
    """
    with Operation(out, q=q, k=k, v=v, **({} if bias is None else {"bias": bias})) as op:
        queries, keys, values = op.views[:3]
        if min(queries.ndim, keys.ndim, values.ndim) < 3:
            raise ArgumentError("'q', 'k' and 'v' each need an axis of heads, one of positions and one of features")
        options = AttentionOptions(causal=causal, window=window)
        if bias is not None:
            scores = (*queries.shape[:-1], keys.shape[-2])
            options.bias = ctypes.pointer(op.views[3]._broadcast(scores, "bias")._by_value())
        y = op.result((*queries.shape[:-1], values.shape[-1]), queries.dtype)
        op.run("attention", byref(options), queries, keys, values, y)
    return op.returned()
