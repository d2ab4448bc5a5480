"""The calls of <oclk/ops.h>, against NumPy. Those marked `long` need a program each for a rarer case."""

import ctypes as c
import itertools

import numpy as np
import pytest
from library import (
    ARGMAX,
    ARGMIN,
    COLUMN_MAJOR,
    MAX,
    MIN,
    NO_TRANSPOSE,
    PROD,
    ROW_MAJOR,
    SUM,
    TRANSPOSE,
    Library,
    Refused,
    nans,
    rare,
)
from numpy import float32 as f32
from numpy.testing import assert_allclose, assert_array_equal
from oclk._library import Arg, AttentionOptions, ConvolveOptions

long = pytest.mark.long


def stored(memory, order, transpose, rows, columns, offset, leading):
    """The matrix that BLAS's arguments describe."""
    lines, width = (rows, columns) if transpose == NO_TRANSPOSE else (columns, rows)
    if order == ROW_MAJOR:
        matrix = memory[offset:][: lines * leading].reshape(lines, leading)[:, :width]
    else:
        matrix = memory[offset:][: width * leading].reshape(width, leading)[:, :lines].T
    return matrix if transpose == NO_TRANSPOSE else matrix.T


FORMS = list(itertools.product([ROW_MAJOR, COLUMN_MAJOR], *[[NO_TRANSPOSE, TRANSPOSE]] * 2))


@pytest.mark.parametrize("form", [form if form == FORMS[6] else rare(form) for form in FORMS])
def test_gemm_as_blas_describes_it(op, whole, form):
    order, first, second = form
    memories = [whole(400) for _ in range(3)]
    shapes = [(order, first, 7, 13, 1, 14), (order, second, 13, 5, 2, 15), (order, NO_TRANSPOSE, 7, 5, 3, 9)]
    wanted = memories[2].copy()
    a, b, c = map(lambda memory, shape: stored(memory, *shape), [*memories[:2], wanted], shapes)
    c[:] = 2 * a @ b - 3 * c
    a, b, c = map(lambda memory, shape: op.blas_matrix(memory, *shape), memories, shapes)
    op("gemm", f32(2), a, b, f32(-3), c)
    assert_array_equal(memories[2], wanted)


@pytest.mark.parametrize("dtype", [f32, rare(np.float16), rare(np.float64), rare(np.complex64)])
def test_a_batch_may_share_a_matrix(op, whole, dtype):
    memory, b = whole(3, 6, 7, dtype=dtype), whole(7, 9, dtype=dtype)
    a = op.oclk.oclk_batch(op.arg(memory[0, :5]), c.c_int64(3), c.c_int64(42))
    assert_array_equal(op("gemm", f32(1), a, b, f32(0), nans(3, 5, 9, dtype=dtype)), memory[:, :5] @ b)


def test_gemm_has_the_rules_of_blas_for_zeros(op):
    threes = np.full((4, 5), 3, f32)
    assert_array_equal(op("gemm", f32(-0.0), nans(4, 6), nans(6, 5), f32(2), threes.copy()), 6)
    assert_array_equal(op("gemm", f32(0), nans(4, 6), nans(6, 5), f32(0), nans(4, 5)), 0)
    assert_array_equal(op("gemm", f32(np.inf), nans(4, 0), nans(0, 5), f32(2), threes.copy()), 6)
    a, b = op.arg(nans(4, 6)), op.arg(nans(6, 5))
    a.buffer = b.buffer = None
    assert_array_equal(op("gemm", np.int32(0), a, b, f32(1), threes.copy()), 3)


@long
def test_an_imaginary_alpha_is_not_zero_and_empty_products_give_an_event(op, whole):
    x, y = whole(9, dtype=np.complex64), whole(9, dtype=np.complex64)
    assert_array_equal(op("axpy", np.complex64(2j), x, y.copy()), 2j * x + y)
    op("gemm", f32(1), nans(0, 6), nans(6, 5), f32(0), nans(0, 5))


def test_vector_calls(op, whole):
    a, x, y = whole(9, 20), whole(20), whole(9)
    assert_array_equal(op("gemv", f32(2), a, x, f32(3), y.copy()), 2 * a @ x + 3 * y)
    assert_array_equal(op("gemv", f32(0), nans(9, 20), nans(20), f32(3), y.copy()), 3 * y)
    assert_array_equal(op("axpy", f32(3), op.blas_vector(x, 9, 1, -2), y.copy()), 3 * x[17::-2] + y)
    assert_array_equal(op("axpy", f32(0), nans(9), y.copy()), y)
    results = nans(3)
    op("dot", a[0], x, results[1:2])
    assert_array_equal(results, [np.nan, a[0] @ x, np.nan])


@pytest.mark.parametrize("dtype", [f32, rare(np.float64), rare(np.complex64), rare(np.float16)])
def test_nrm2_neither_overflows_nor_underflows(op, rng, dtype):
    facts = np.finfo(dtype)
    unit = rng.uniform(0.5, 1, 100) * (0.6 + 0.8j if dtype == np.complex64 else 1)
    for exponent in range(facts.minexp + 2, facts.maxexp - 4, 1 + facts.maxexp // 64):
        x = (unit * 2.0**exponent).astype(dtype)
        wanted = np.sqrt(np.sum(np.abs(x.astype(np.clongdouble)) ** 2))
        assert_allclose(op("nrm2", x, nans(dtype=facts.dtype)), wanted, rtol=8 * facts.eps)
    for values, wanted in [([0], 0), ([np.inf, 1], np.inf), ([1, np.nan], np.nan), ([facts.max, 1], facts.max)]:
        x = np.zeros(100, dtype)
        x[: len(values)] = values
        assert_array_equal(op("nrm2", x, nans(dtype=facts.dtype)), wanted)


def axes_of(*axes):
    return (c.c_int * len(axes))(*axes)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((3, 1, 4, 5, 2, 6), (4, 2, 3, -1, 1, 0)),
        rare((2,) * 8, (7, 5, 3, 1, 6, 4, 2, 0)),
        rare((), ()),
        rare((3, 0, 2), (2, 0, 1)),
    ],
)
def test_permute_keeps_every_bit(op, rng, shape, axes):
    x = rng.integers(0x7000, 0x8000, shape, np.uint16)
    y = op("permute", axes_of(*axes), x.view(np.float16), nans(*x.transpose(axes).shape, dtype=np.float16))
    assert_array_equal(y.view(np.uint16), x.transpose(axes))


@long
def test_permute_converts_and_works_in_place(op, whole):
    x = whole(6, 6)
    assert_array_equal(op("permute", None, x[::-1], np.zeros((6, 6), np.int8)), x[::-1])
    assert_array_equal(x.T.copy(), op("permute", axes_of(1, 0), x, x))


def einsum(op, subscripts, operands, y):
    return op(
        "einsum", subscripts.encode(), (Arg * len(operands))(*map(op.arg, operands)), c.c_size_t(len(operands)), y
    )


def test_einsum_tells_broadcast_operands_from_others(op, whole):
    for rows in (4, 1, 4):
        a, b = whole(4, 5), whole(rows, 5)
        assert_array_equal(einsum(op, "ij,ij->ij", [a, b], nans(4, 5)), a * b)


def test_a_context_outlives_more_expressions_than_it_keeps(op, whole):
    for first, second in itertools.permutations("abcdefghijklmnopqr", 2):
        with pytest.raises(Refused, match="'y'"):
            einsum(op, f"{first},{second}", [whole(2), whole(3)], nans(2, 3, 1))
    x = whole(4, 5)
    assert_array_equal(einsum(op, "ij,ij->ij", [x, x], nans(4, 5)), x * x)


@pytest.mark.parametrize(
    ("fold", "function", "axes", "dtype"),
    [
        (SUM, np.sum, (0, 2), np.int8),
        (ARGMAX, np.argmax, 1, f32),
        rare(PROD, np.prod, 3, f32),
        rare(MIN, np.min, (1, 2), np.uint8),
        rare(MAX, np.max, None, f32),
        rare(ARGMIN, np.argmin, 0, np.int32),
        rare(SUM, np.sum, (), f32),
    ],
)
def test_reduce(op, whole, fold, function, axes, dtype):
    x = whole(5, 6, 7, 4, dtype=dtype)
    wanted = np.asarray(function(x, axes, keepdims=axes is not None))
    assert_array_equal(op("reduce", fold, x, np.full_like(wanted, 99)), wanted)


@pytest.mark.parametrize(
    ("fold", "function", "axis"), [(SUM, np.add, 1), rare(PROD, np.multiply, 0), rare(MIN, np.minimum, -1)]
)
def test_scan(op, whole, fold, function, axis):
    x = whole(3, 21, 5)
    assert_array_equal(op("scan", fold, axis, x, nans(3, 21, 5)), function.accumulate(x, axis))


def test_an_exclusive_maximum_starts_at_the_least_value_of_its_type(op):
    x = np.array([-5, -9, 3, 1], np.int8)
    assert_array_equal(op("exclusive_scan", MAX, 0, x, x), [-128, -5, -5, 3])


def test_counts_stay_inside_their_bins(op):
    counts = np.full(6, 77, np.uint32)
    op("bincount", np.array([[-1, 0, 3], [4, 2**31 - 1, 3]], np.int32), counts[1:5])
    assert_array_equal(counts, [77, 1, 0, 0, 2, 77])
    top = 747.0564541606117
    x = np.array([top, 0, -1e-9, np.nan, np.inf, np.nextafter(top, 1000), 100, 700])
    counts = np.full(12, 77, np.int64)
    op("histogram", 0.0, top, x, counts[1:11])
    assert_array_equal(counts, [77, *np.histogram(x, 10, (0, top))[0], 77])


def test_softmax_along_a_middle_axis(op, rng):
    x = (1000 + rng.normal(size=(3, 10, 4))).astype(f32)
    powers = np.exp(x.astype(float) - 1000)
    assert_allclose(op("softmax", 1, x, nans(3, 10, 4)), powers / powers.sum(1, keepdims=True), rtol=1e-5)


def test_layer_norm_keeps_an_epsilon_that_its_type_could_not(op, whole):
    x, gain, bias = whole(2, 3, 20, dtype=np.float16), whole(20, dtype=np.float16), whole(20, dtype=np.float16)
    x[0, 0] = 0
    wide = x.astype(float)
    wanted = (wide - wide.mean(-1, keepdims=True)) / np.sqrt(wide.var(-1, keepdims=True) + 1e-12) * gain + bias
    y = op("layer_norm", -1, 1e-12, x, gain, bias, nans(2, 3, 20, dtype=np.float16))
    assert_allclose(y, wanted, rtol=1e-3, atol=1e-5)


def convolved(x, w, groups=1, stride=(1, 1, 1), dilation=(1, 1, 1), padding=(0, 0, 0), extra_padding=(0, 0, 0)):
    """Pads x, then adds up one shifted copy of it for each tap of the filter."""
    spatial = range(x.ndim - 2)
    x = np.pad(x, [(0, 0), (0, 0), *[(padding[k], padding[k] + extra_padding[k]) for k in spatial]])
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    y = 0
    for tap in np.ndindex(w.shape[3:]):
        ends = [x.shape[3 + k] - (w.shape[3 + k] - 1 - tap[k]) * dilation[k] for k in spatial]
        window = x[(..., *[slice(tap[k] * dilation[k], ends[k], stride[k]) for k in spatial])]
        y = y + np.einsum("bgc...,gfc->bgf...", window, w[(..., *tap)])
    return y.reshape(len(x), -1, *y.shape[3:])


def convolve(op, x, w, y, **options):
    return op("convolve", options_of(**options), x, w, y)


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "layout", "options"),
    [
        (
            (2, 4, 9, 11),
            (6, 2, 3, 2),
            channels_last,
            dict(groups=2, stride=(2, 1), dilation=(1, 3), padding=(1, 2), extra_padding=(1, 0)),
        ),
        rare((2, 3, 9, 11), (4, 3, 3, 3), np.copy, dict(stride=(2, 2), padding=(1, 1))),
        rare((2, 3, 9, 11), (4, 3, 3, 3), channels_last, dict(dilation=(2, 2))),
        rare((2, 5, 9, 11), (5, 1, 3, 3), np.copy, dict(groups=5, padding=(1, 1))),
        rare((2, 5, 9, 11), (10, 1, 3, 3), channels_last, dict(groups=5, padding=(1, 1))),
        rare((2, 3, 30), (4, 3, 5), np.copy, dict(stride=(3,), padding=(4,))),
        rare((1, 2, 5, 6, 7), (3, 2, 2, 3, 1), np.copy, dict(stride=(1, 2, 3), padding=(1, 0, 2), dilation=(2, 1, 1))),
    ],
)
def test_convolve(op, whole, x_shape, w_shape, layout, options):
    x, w = whole(*x_shape), whole(*w_shape)
    wanted = convolved(x, w, **options)
    assert_array_equal(convolve(op, layout(x), layout(w), layout(nans(*wanted.shape)), **options), wanted)


@long
@pytest.mark.parametrize(
    ("name", "x_shape", "w_shape"),
    [
        ("conv1d", (2, 3, 20), (4, 3, 3)),
        ("conv3d", (1, 2, 6, 7, 8), (3, 2, 2, 3, 2)),
        ("depthwise_conv2d", (2, 3, 8, 9), (3, 1, 3, 2)),
    ],
)
def test_the_other_standard_convolutions(oclk, whole, name, x_shape, w_shape):
    x, w = whole(*x_shape), whole(*w_shape)
    wanted = convolved(x, w, x_shape[1] // w_shape[1], stride=(2, 2, 2), padding=(1, 1, 1), dilation=(2, 2, 2))
    sizes = [f"{size}={extent}" for size, extent in zip("QPO", wanted.shape[:1:-1], strict=False)]
    oclk("run", name, *oclk.save(x=x, w=w.squeeze(), stride=2, pad=1, dilation=2), *sizes, "--out", "results")
    assert_array_equal(oclk.load("results")["y"], wanted)


GEOMETRIES = [
    ((2, 4, 9, 11), (6, 2, 3, 2), dict(groups=2, stride=(2, 3), dilation=(1, 2), padding=(1, 2), extra_padding=(1, 0))),
    rare((2, 3, 20), (4, 3, 5), dict(padding=(4,))),
    rare((3, 16, 14, 14), (24, 16, 3, 3), dict(stride=(2, 2), padding=(1, 1))),
    rare((1, 2, 5, 6, 7), (3, 2, 2, 3, 1), dict(stride=(1, 2, 3), padding=(1, 0, 2), dilation=(2, 2, 1))),
]


def options_of(**options):
    return c.byref(ConvolveOptions(**options))


@pytest.mark.parametrize(("x_shape", "w_shape", "options"), GEOMETRIES)
def test_a_bias_and_both_gradients(op, whole, x_shape, w_shape, options):
    x, w, bias = whole(*x_shape), whole(*w_shape), whole(w_shape[0])
    y = convolved(x, w, **options)
    given, dy = options_of(**options), whole(*y.shape)
    assert_array_equal(op("convolve_bias", given, x, w, bias, nans(*y.shape)), (y.T + bias[:, None]).T)
    dx = op("convolve_input_gradient", given, dy, w, channels_last(nans(*x_shape)))
    dw = op("convolve_filter_gradient", given, x, dy, nans(*w_shape))
    # A convolution is linear in each operand, so its gradient is its adjoint.
    for _ in range(5):
        x_step, w_step = whole(*x_shape, dtype=float), whole(*w_shape, dtype=float)
        assert np.vdot(dx, x_step) == np.vdot(dy, convolved(x_step, w, **options))
        assert np.vdot(dw, w_step) == np.vdot(dy, convolved(x, w_step, **options))


@pytest.mark.parametrize(
    ("pooling", "function", "padding"), [(1, np.nanmax, np.nan), (2, np.nanmean, np.nan), rare(3, np.mean, 0)]
)
@pytest.mark.parametrize(
    ("shape", "window"), [((2, 3, 9, 12), (3, 2)), rare((2, 3, 40), (4,)), rare((1, 2, 5, 6, 7), (2, 3, 2))]
)
def test_pool(op, whole, pooling, function, padding, shape, window):
    x, n = whole(*shape) - 5, len(window)
    stride, dilation = (2, 3, 1)[:n], (1, 2, 1)[:n]
    padded = np.pad(x, [(0, 0)] * 2 + [(1, 1)] * n, constant_values=padding)
    spans = [d * (size - 1) + 1 for d, size in zip(dilation, window, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, range(2, 2 + n))
    wanted = function(windows[(..., *[slice(None, None, step) for step in stride + dilation])], tuple(range(-n, 0)))
    options = options_of(stride=stride, dilation=dilation, padding=(1,) * n)
    assert_allclose(op("pool", pooling, (c.c_int64 * n)(*window), options, x, nans(*wanted.shape)), wanted, rtol=1e-6)


def attention(op, *arrays, bias=None, **options):
    bias = None if bias is None else c.pointer(op.arg(bias))
    return op("attention", c.byref(AttentionOptions(bias=bias, **options)), *arrays)


@pytest.mark.parametrize(
    ("batch", "queries", "keys", "options", "biased"),
    [
        ((2,), 19, 45, dict(causal=1, window=20), True),
        rare((), 70, 70, dict(causal=1), False),
        rare((2, 3), 1, 300, dict(scale=0.5), False),
        rare((), 33, 17, dict(), True),
    ],
)
def test_attention(op, rng, batch, queries, keys, options, biased):
    q, k, v = (rng.normal(size=(*batch, *shape)).astype(f32) for shape in [(6, queries, 8), (2, keys, 8), (2, keys, 5)])
    bias = np.broadcast_to(rng.normal(size=(6, 1, keys)).astype(f32), (6, queries, keys)) if biased else None
    scores = q.astype(float) @ k.repeat(3, -3).mT * options.get("scale", 8**-0.5) + (bias if biased else 0)
    back = np.arange(queries)[:, None] + keys - queries - np.arange(keys)
    weights = np.exp(scores) * (back < options.get("window", np.inf)) * ((back >= 0) | ("causal" not in options))
    wanted = weights @ v.repeat(3, -3) / weights.sum(-1, keepdims=True)
    assert_allclose(attention(op, q, k, v, nans(*wanted.shape), bias=bias, **options), wanted, atol=1e-5)


def fill(op, distribution, a, b, y, seed=7, first=0):
    return op("random", distribution, c.c_uint64(seed), c.c_uint64(first), a, b, y)


def test_random_words_are_philox_and_follow_positions_and_not_strides(op):
    every = np.uint32(0), np.uint32(2**32 - 1)
    words = fill(op, 1, *every, np.zeros((5, 8), np.uint32)[:, ::2].T, seed=0)
    assert words[0, 0] == 0x6627E8D5  # the published answer for a key and a counter of zeros
    assert_array_equal(words.ravel()[6:], fill(op, 1, *every, np.zeros(14, np.uint32), seed=0, first=6))


def test_random_floats_have_their_distribution(op):
    halves = fill(op, 1, f32(2), f32(3), nans(50000, dtype=np.float16))
    assert halves.min() == 2 and 2.99 < halves.max() < 3 and abs(halves.mean(dtype=float) - 2.5) < 0.01
    parts = fill(op, 2, f32(1), f32(3), nans(25000, dtype=np.complex64)).view(f32)
    assert_allclose([parts.mean(), parts.std(), np.mean(abs(parts - 1) < 3) * 5], [1, 3, 0.6827 * 5], atol=0.05)


@long
def test_random_ranges_reach_their_ends_and_do_not_overflow(op):
    assert set(fill(op, 1, np.int32(-3), np.int32(2), np.zeros(500, np.int8))) == set(range(-3, 3))
    wide = fill(op, 1, f32(-3e38), f32(3e38), nans(500))
    assert np.isfinite(wide).all() and wide.min() < -2e38 and wide.max() > 2e38


ONE = f32(1)
REFUSALS = {
    "'a' has the leading dimension 4, but needs at least 5": lambda op: op(
        "gemv", ONE, op.blas_matrix(nans(99), ROW_MAJOR, NO_TRANSPOSE, 3, 5, 0, 4), nans(5), ONE, nans(3)
    ),
    "'a' has the order 101 and the transpose 114": lambda op: op(
        "gemv", ONE, op.blas_matrix(nans(99), ROW_MAJOR, 114, 3, 5, 0, 5), nans(5), ONE, nans(3)
    ),
    "'b' has the extent 4, but needs 3": lambda op: op("gemm", f32(0), nans(2, 3), nans(4, 5), ONE, nans(2, 5)),
    "'a' must have rank 2": lambda op: op("gemm", ONE, nans(1, 2, 3), nans(3, 5), ONE, nans(2, 5)),
    "'alpha' must be a scalar": lambda op: op("axpy", nans(1), nans(3), nans(3)),
    "'x' reach past the end": lambda op: op("axpy", ONE, op.blas_vector(nans(3), 3, 0, -(2**63)), nans(3)),
    "'y' is of type f64": lambda op: op("dot", nans(3), nans(3, dtype=float), nans()),
    "'r' has the extent 2, but needs 1": lambda op: op("nrm2", nans(3), nans(2)),
    "'x' must hold floats": lambda op: op("softmax", 0, np.zeros(3, np.int32), np.zeros(3, np.int32)),
    "names axis 1 twice": lambda op: op("permute", axes_of(1, -1), nans(2, 2), nans(2, 2)),
    "no axis -3, since 'x' has rank 2": lambda op: op("scan", SUM, -3, nans(2, 2), nans(2, 2)),
    "'fold' is 6": lambda op: op("scan", ARGMAX, 0, nans(2), nans(2)),
    "complex, so it has no max": lambda op: op("reduce", MAX, nans(2, dtype=np.complex64), nans()),
    "or 1 to reduce that axis": lambda op: op("reduce", SUM, nans(4, 3), nans(2, 3)),
    "reduce several": lambda op: op("reduce", ARGMAX, nans(4, 3), nans()),
    "'key' must hold integers": lambda op: op("bincount", nans(3), nans(3)),
    "'low' must be below 'high'": lambda op: op("histogram", 1.0, 1 + 1e-12, nans(3), nans(3)),
    "'gain' has the extent 3, but needs 2": lambda op: op(
        "layer_norm", 0, 0.0, nans(2, 3), nans(3), nans(3), nans(2, 3)
    ),
    "'dy' has the extent 5, but needs 3": lambda op: op(
        "convolve_input_gradient", None, nans(1, 1, 5), nans(1, 1, 3), nans(1, 1, 5)
    ),
    "'window' has the value 0": lambda op: op("pool", 1, (c.c_int64 * 1)(0), None, nans(1, 1, 5), nans(1, 1, 5)),
    "the 3 heads of 'q' must divide among the 2": lambda op: attention(
        op, nans(3, 4, 5), nans(2, 4, 5), nans(2, 4, 5), nans(3, 4, 5)
    ),
    "'b' is below the bound 'a'": lambda op: fill(op, 1, ONE, f32(0), nans(3)),
    "'high' is 300": lambda op: fill(op, 1, np.int32(0), np.int32(300), np.zeros(3, np.uint8)),
    "only linear algebra takes its flags": lambda op: op("softmax", 0, op.flagged(nans(2, 2), 2), nans(2, 2)),
    "'subscripts' is NULL": lambda op: op("einsum", None, None, c.c_size_t(0), nans()),
    "1 to 3 spatial axes": lambda op: convolve(op, nans(2, 3), nans(2, 3), nans(2, 2)),
    "divide into 2 groups": lambda op: convolve(op, nans(1, 3, 5), nans(2, 1, 1), nans(1, 2, 5), groups=2),
    "'stride' has the value -1": lambda op: convolve(op, nans(1, 1, 5), nans(1, 1, 1), nans(1, 1, 5), stride=(-1,)),
    "'y' has the extent 5, but needs 3": lambda op: op("convolve", None, nans(1, 1, 5), nans(1, 1, 3), nans(1, 1, 5)),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_wrong_call_is_refused_by_name(op, words):
    with pytest.raises(Refused, match=words):
        REFUSALS[words](op)


def test_a_call_runs_what_the_command_tunes_and_is_recorded_for_it(oclk, monkeypatch):
    monkeypatch.setenv("OCLK_RECORD", str(oclk.folder / "calls.jsonl"))
    monkeypatch.setenv("OCLK_CACHE_DIR", str(oclk.folder / "cache"))
    op = Library()
    x = np.ones(5000, f32)
    assert_array_equal(op("scan", SUM, 0, x, nans(5000)), np.cumsum(x))
    op.close()
    monkeypatch.delenv("OCLK_RECORD")
    oclk("tune", "--workload", "calls.jsonl", "--budget", 0.01)
    assert "(tuned)" in oclk("explain", "cumsum", "N=5000").stdout
