"""The standard operations against NumPy's functions of the same names: values, shapes, types and errors."""

import numpy as np
import oclk
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RNG = np.random.default_rng(1)


def whole(*shape, dtype=np.float32):
    return RNG.integers(-4, 5, shape).astype(dtype)


def dominant(*batch, dtype=np.float64):
    a = RNG.normal(size=(*batch, 5, 5)) * (1 + 0.5j if dtype is complex else 1)
    return (a @ a.conj().swapaxes(-1, -2) + np.eye(5)).astype(dtype)


def case(name, *args, long=False, **options):
    return pytest.param(name, args, options, id=name, marks=[pytest.mark.long] * long)


CASES = [
    case("einsum", "ij,jk", whole(3, 4), whole(4, 5, dtype=np.float64)),
    case("matmul", whole(2, 1, 3, 4), whole(5, 4, 2)),
    case("matmul", whole(4, dtype=np.int8), whole(4, dtype=np.uint8), long=True),
    case("matmul", whole(4), whole(2, 4, 3), long=True),
    case("dot", whole(2, 3, 4), whole(5, 4, 2), long=True),
    case("dot", np.float32(2), whole(3), long=True),
    case("vdot", 1j * whole(2, 3), whole(3, 2) + 1j, long=True),
    case("sum", whole(3, 4, 5, dtype=np.int8), axis=(0, -1)),
    case("sum", np.float32([2**24, 1, 1]), dtype=np.float64, long=True),
    case("sum", whole(0, 3), axis=0, long=True),
    case("sum", whole(3, 4) > 0, keepdims=True, long=True),
    case("prod", whole(3, 4, dtype=np.uint8) % 5, axis=1, long=True),
    case("min", whole(3, 4), long=True),
    case("max", whole(3, 4) > 3, axis=0, long=True),
    case("argmax", whole(4, 5).T),
    case("argmin", whole(3, 1, 4), axis=1, long=True),
    case("argmin", whole(3, 4), axis=0, keepdims=True, long=True),
    case("cumsum", whole(3, 4, dtype=np.int16)),
    case("cumprod", whole(3, 4), axis=0, long=True),
    case("sort", np.float32([[3, np.nan, -1], [0, 2, -np.inf]])),
    case("argsort", whole(6, 5), axis=0, kind="stable", long=True),
    case("extract", whole(4, 5) > 0, whole(4, 5), long=True),
    case("bincount", np.int32([3, 0, 3]), minlength=2, long=True),
    case("histogram", whole(50, dtype=np.int32), bins=3, long=True),
    case("histogram", RNG.normal(size=50), range=(-1, 1), long=True),
    case("histogram", np.arange(-5, 106) / 100, bins=20, range=(0, 1)),
    case("histogram", np.float32(np.arange(100).reshape(10, 10).T / 10), bins=33, long=True),
    case("norm", whole(3, 4, dtype=np.int32), axis=0, keepdims=True, long=True),
    case("norm", whole(3, 4), keepdims=True, long=True),
    case("norm", whole(3, 4) + 1j, long=True),
    case("cholesky", dominant(2)),
    case("cholesky", dominant(dtype=complex), upper=True, long=True),
    case("solve", dominant(2), whole(5)),
    case("solve", dominant(2, 1), whole(3, 5, 2, dtype=np.int32), long=True),
    case("inv", dominant(), long=True),
]


@pytest.mark.parametrize(("name", "args", "options"), CASES)
def test_as_numpy(name, args, options):
    wanted = (getattr(np, name, None) or getattr(np.linalg, name))(*args, **options)
    got = getattr(oclk, name)(*args, **options)
    assert type(got) is type(wanted)
    on_device = getattr(oclk, name)(*[arg if isinstance(arg, str) else oclk.to_device(arg) for arg in args], **options)
    if name == "histogram":
        assert_array_equal(got[1], wanted[1])
        wanted, got, on_device = wanted[0], got[0], on_device[0]
    for result in (got, on_device.numpy()):
        assert_allclose(result, wanted, rtol=1e-6 if name == "norm" else 1e-10, atol=1e-12, strict=True)


def test_out_is_filled_and_returned():
    a, b, out = whole(3, 4), whole(4, 5, dtype=np.float64), np.empty((3, 5))
    assert oclk.einsum("ij,jk", a, b, out=out) is out
    assert_array_equal(out, a @ b)


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (np.linalg.LinAlgError, r"at \[1\] is not positive", lambda: oclk.cholesky(dominant(2) * [[[1]], [[-1]]])),
        (np.linalg.LinAlgError, r"at \[0\] is singular", lambda: oclk.solve(np.zeros((2, 5, 5)), whole(5))),
        (np.linalg.LinAlgError, "square", lambda: oclk.inv(whole(2, 3))),
        (np.exceptions.AxisError, "axis 2", lambda: oclk.sort(whole(2, 3), 2)),
        (ValueError, "no product", lambda: oclk.matmul(whole(2, 1), whole(3, 2))),
        (ValueError, "no least or greatest", lambda: oclk.max(whole(0))),
        (ValueError, "'out' is float16", lambda: oclk.sum(whole(3), out=np.empty((), np.float16))),
    ],
)
def test_errors_are_numpys(error, words, call):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.long
def test_solves_from_factors():
    a, b = dominant() + np.triu(whole(5, 5), 1), RNG.normal(size=(5, 2))
    assert_allclose(a.T @ oclk.lu_solve(oclk.lu_factor(a), b, trans=1), b)
    assert_allclose(np.tril(a) @ oclk.solve_triangular(a, b, lower=True), b)
    a = dominant()
    assert_allclose(a @ oclk.cho_solve((oclk.cholesky(a), True), b[:, 0]), b[:, 0])


@pytest.mark.long
def test_those_that_numpy_lacks():
    x = whole(2, 3, 9)
    order = np.argsort(-x, stable=True)[..., :4]
    assert_array_equal(oclk.top_k(x, 4), [np.take_along_axis(x, order, -1), order])
    assert_allclose(oclk.softmax(x, 1), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    normal = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    assert_allclose(oclk.layer_norm(x, x[0, 0], x[0, 1]), normal * x[0, 0] + x[0, 1], atol=1e-5)
    w, bias = whole(4, 3, 2), whole(4)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 2, 2)[:, :, ::3]
    assert_array_equal(oclk.conv(x, w, bias, 3, 1), np.einsum("bcit,fct->bfi", windows, w) + bias[:, None])
    scores = np.tril(np.exp(x @ x.swapaxes(1, 2) / 3 + x[0, 0, :3]))
    wanted = scores / scores.sum(-1, keepdims=True) @ x
    assert_allclose(oclk.attention(x, x, x, bias=x[0, 0, :3], causal=True), wanted, atol=1e-4)
    draws = oclk.uniform(2, 4, 10000, seed=5)
    assert 2 <= draws.min() < 2.01 and 3.99 < draws.max() < 4
    assert_array_equal(oclk.uniform(2, 4, seed=5, first=9000, out=oclk.empty(1000)), draws[9000:])
    assert oclk.normal(1, 3, 10000, seed=5).std() == pytest.approx(3, rel=0.05)
