"""BLAS with flags and batches, and the factorisations, against NumPy. What a call must not read is NaN."""

import numpy as np
import pytest
from library import (
    CONJUGATE,
    CONJUGATE_TRANSPOSE,
    HERMITIAN,
    LOWER,
    NO_TRANSPOSE,
    SYMMETRIC,
    TRANSPOSE,
    UNIT_DIAGONAL,
    UPPER,
    Library,
    Refused,
    nans,
    rare,
)
from numpy import complex64 as c64
from numpy import complex128 as c128
from numpy import float32 as f32
from numpy import float64 as f64
from numpy.testing import assert_allclose, assert_array_equal

long = pytest.mark.long
LAPACK_THRESHOLD = 30  # its testers allow a scaled residual up to this


@pytest.fixture
def normal(rng):
    def make(*shape, dtype):
        imaginary = 1j * rng.normal(size=shape) if np.dtype(dtype).kind == "c" else 0
        return np.array(rng.normal(size=shape) + imaginary, dtype)

    return make


def by_columns(a):
    return a.mT.copy().mT


def spread(a):
    """The same values, with a gap between neighbours and the rows backwards."""
    return np.repeat(a[..., ::-1, :], 2, -1)[..., ::-1, ::2]


def triangle(size, flags):
    return np.tri(size, dtype=bool) if flags & LOWER else np.tri(size, dtype=bool).T


def structured(a, flags):
    """What memory holds for these flags, and the matrix that it stands for."""
    if not flags & (LOWER | UPPER):
        return a, a.conj() if flags & CONJUGATE else a
    kept, diagonal = triangle(a.shape[-1], flags), np.eye(a.shape[-1], dtype=bool)
    stored, meant = np.where(kept, a, np.nan), np.where(kept & ~diagonal, a, 0)
    if flags & (SYMMETRIC | HERMITIAN):
        meant = meant + (meant.mT.conj() if flags & HERMITIAN else meant.mT)
    meant = meant + diagonal * (1 if flags & UNIT_DIAGONAL else a.real if flags & HERMITIAN else a)
    if flags & UNIT_DIAGONAL:
        stored[..., diagonal] = np.nan
    if flags & HERMITIAN and a.dtype.kind == "c":
        stored.imag[..., diagonal] = np.nan
    return stored, meant.conj() if flags & CONJUGATE else meant


def assert_near(found, wanted):
    assert_allclose(found, wanted, rtol=0, atol=200 * np.finfo(found.dtype).eps * np.nanmax(abs(wanted), initial=0))


@pytest.mark.parametrize(
    ("left", "right", "dtype", "layout", "batch", "rows", "columns"),
    [
        (UPPER | HERMITIAN, CONJUGATE, c64, by_columns, (2,), 37, 21),
        (0, LOWER | UNIT_DIAGONAL, f32, np.copy, (), 50, 70),
        rare(CONJUGATE, CONJUGATE, c128, spread, (2, 3), 9, 40),
        rare(0, UPPER | SYMMETRIC, f64, np.copy, (), 130, 301),
        rare(LOWER | SYMMETRIC | CONJUGATE, 0, c64, spread, (), 67, 3),
        rare(LOWER | CONJUGATE, 0, c128, by_columns, (3,), 200, 77),
        rare(UPPER, 0, f64, spread, (), 515, 129),
    ],
)
def test_products_of_structured_operands(op, normal, left, right, dtype, layout, batch, rows, columns):
    depth = rows if left & (LOWER | UPPER) else columns
    a, a_meant = structured(normal(*batch, rows, depth, dtype=dtype), left)
    b, b_meant = structured(normal(depth, columns, dtype=dtype), right)
    c, alpha, beta = normal(*batch, rows, columns, dtype=dtype), normal(dtype=dtype)[()], normal(dtype=dtype)[()]
    found = op("gemm", alpha, op.flagged(layout(a), left), op.flagged(layout(b), right), beta, layout(c))
    assert_near(found, alpha * a_meant @ b_meant + beta * c)


@pytest.mark.parametrize(
    ("flags", "dtype", "layout", "size"),
    [
        (LOWER | SYMMETRIC, f32, np.copy, 300),
        rare(UPPER | HERMITIAN, c128, np.copy, 1031),
        rare(UPPER | SYMMETRIC, f64, by_columns, 2500),
        rare(LOWER | HERMITIAN | CONJUGATE, c64, spread, 77),
        rare(UPPER | UNIT_DIAGONAL, f64, by_columns, 700),
        rare(LOWER, f32, np.copy, 513),
        rare(UPPER, f64, np.copy, 2503),
        rare(CONJUGATE, c64, by_columns, 129),
    ],
)
def test_a_structured_matrix_times_a_batch_of_vectors_in_place(op, normal, flags, dtype, layout, size):
    a, meant = structured(normal(size, size, dtype=dtype), flags)
    x = normal(2, size, dtype=dtype)
    wanted = 2 * x @ meant.T
    assert_near(op("gemv", f32(2), op.flagged(layout(a), flags), x, f32(0), x), wanted)


@pytest.mark.parametrize(
    ("name", "flags", "dtype", "size", "depth"),
    [
        ("gemm", UPPER | HERMITIAN, c64, 45, 11),
        ("syr2k", LOWER | SYMMETRIC, f64, 70, 33),
        rare("gemm", LOWER, f32, 333, 100),
        rare("gemm", LOWER | SYMMETRIC, f64, 600, 1),
        rare("syr2k", UPPER | HERMITIAN, c128, 150, 300),
        rare("syr2k", UPPER | SYMMETRIC, f32, 401, 1),
    ],
)
def test_updates_of_a_triangle_leave_the_other(op, normal, name, flags, dtype, size, depth):
    a, b = normal(2, size, depth, dtype=dtype), normal(2, depth, size, dtype=dtype)
    c, meant = structured(normal(2, size, size, dtype=dtype), flags)
    alpha, kept = normal(dtype=dtype)[()], triangle(size, flags)
    product = alpha * a @ b.conj()
    if name == "syr2k":
        product = product + (product.mT.conj() if flags & HERMITIAN else product.mT)
    c[..., ~kept] = 77
    op(name, alpha, a, op.flagged(b, CONJUGATE), f32(3), op.flagged(c, flags))
    assert_near(c, np.where(kept, structured(product + 3 * meant, flags)[1], 77))


def scaled_residual(difference, *factors):
    """As LAPACK's testers scale it."""
    norms = [np.linalg.norm(each, 1, (-2, -1)) for each in (difference, *factors)]
    return np.max(norms[0] / np.prod(norms[1:], 0) / max(difference.shape[-2], 1) / np.finfo(factors[0].dtype).eps)


def wide(a):
    return a.astype(c128 if a.dtype.kind == "c" else f64)


def ill_conditioned(normal, batch, rows, columns, dtype, is_definite=False):
    """Its singular values fall evenly in their logarithms, to a tenth of the way from 1 to rounding error."""
    rank = min(rows, columns)
    u, v = (np.linalg.qr(wide(normal(*batch, size, rank, dtype=dtype)))[0] for size in (rows, columns))
    values = np.geomspace(1, np.finfo(dtype).eps * (10 * rank if is_definite else 10), rank)
    return ((u * values) @ (u if is_definite else v).mT.conj()).astype(dtype)


@pytest.mark.parametrize(
    ("flags", "dtype", "layout", "batch", "size", "columns"),
    [
        (UPPER | UNIT_DIAGONAL, f64, by_columns, (), 300, 37),
        rare(LOWER, f32, np.copy, (), 1000, 513),
        rare(LOWER | CONJUGATE, c64, spread, (3,), 131, 5),
        rare(UPPER | CONJUGATE, c128, np.copy, (2, 2), 257, 64),
        rare(LOWER, f64, by_columns, (), 1500, 1),
        rare(UPPER, f32, np.copy, (), 777, 1),
        rare(LOWER | UNIT_DIAGONAL | CONJUGATE, c64, np.copy, (2,), 1301, 1),
        rare(UPPER | CONJUGATE, c128, by_columns, (), 600, 1),
        rare(UPPER, f32, np.copy, (1000,), 5, 3),
    ],
)
def test_trsm_is_backward_stable(op, normal, flags, dtype, layout, batch, size, columns):
    r = np.linalg.qr(ill_conditioned(normal, batch, size, size, dtype))[1]
    a, meant = structured(r if flags & UPPER else r.mT, flags)
    b = (meant @ normal(*batch, size, columns, dtype=dtype)).astype(dtype)
    x = op("trsm", f32(2), op.flagged(layout(a), flags), layout(b))
    assert scaled_residual(wide(meant) @ x - 2 * b, x, meant) < LAPACK_THRESHOLD / size**0.5


def test_a_solve_with_alpha_0_reads_nothing(op):
    assert_array_equal(op("trsm", f32(0), op.flagged(nans(4, 4), LOWER), nans(4)), 0)


@pytest.mark.parametrize(
    ("flags", "dtype", "layout", "batch", "size"),
    [
        (LOWER, f64, by_columns, (2,), 300),
        rare(UPPER, c64, np.copy, (), 129),
        rare(LOWER, c128, spread, (2, 3), 40),
        rare(UPPER, f32, by_columns, (), 1001),
        rare(UPPER, c64, np.copy, (3000,), 7),
        rare(LOWER, f32, np.copy, (), 1),
    ],
)
def test_cholesky_meets_lapacks_bounds(op, normal, flags, dtype, layout, batch, size):
    stored, a = structured(ill_conditioned(normal, batch, size, size, dtype, True), flags | HERMITIAN)
    stored, kept = layout(stored), triangle(size, flags)
    assert_array_equal(op("cholesky", op.flagged(stored, flags), np.full(batch, 9, np.int32)), 0)
    assert np.isnan(stored[..., ~kept]).all()
    factor = wide(np.where(kept, stored, 0))
    product = factor @ factor.mT.conj() if flags & LOWER else factor.mT.conj() @ factor
    assert scaled_residual(product - a, a.astype(dtype)) < LAPACK_THRESHOLD
    b = normal(*batch, size, 1 if size > 1000 else 3, dtype=dtype)
    x = op("cholesky_solve", op.flagged(stored, flags), b.copy())
    assert scaled_residual(wide(a) @ x - b, x, a) < LAPACK_THRESHOLD


@pytest.mark.parametrize(
    ("dtype", "layout", "batch", "rows", "columns", "transpose"),
    [
        (f64, by_columns, (2,), 300, 300, NO_TRANSPOSE),
        (f32, np.copy, (3000,), 8, 8, TRANSPOSE),
        rare(c64, np.copy, (), 131, 131, CONJUGATE_TRANSPOSE),
        rare(c128, spread, (2, 3), 40, 40, TRANSPOSE),
        rare(f32, np.copy, (), 1001, 1001, NO_TRANSPOSE),
        rare(f64, np.copy, (), 700, 150, None),
        rare(f32, by_columns, (2,), 150, 400, None),
        rare(c64, by_columns, (2000,), 3, 5, None),
        rare(f64, np.copy, (), 1, 1, NO_TRANSPOSE),
    ],
)
def test_lu_meets_lapacks_bounds(op, normal, dtype, layout, batch, rows, columns, transpose):
    a, rank = ill_conditioned(normal, batch, rows, columns, dtype), min(rows, columns)
    factors, pivots = layout(a), np.full((*batch, rank), -1, np.int32)
    assert_array_equal(op("lu", factors, pivots, np.full(batch, 9, np.int32)), 0)
    lower, exchanged = np.tril(factors, -1)[..., :rank] + np.eye(rows, rank), a.copy()
    assert abs(lower).max() <= (2**0.5 if a.dtype.kind == "c" else 1)
    for n in np.ndindex(batch):
        for k, pivot in enumerate(pivots[n]):
            exchanged[n][[k, pivot]] = exchanged[n][[pivot, k]]
    assert scaled_residual(wide(lower) @ np.triu(factors)[..., :rank, :] - exchanged, a) < LAPACK_THRESHOLD
    if transpose:
        b, meant = normal(*batch, rows, dtype=dtype), {NO_TRANSPOSE: a, TRANSPOSE: a.mT}.get(transpose, a.mT.conj())
        x = op("lu_solve", transpose, factors, pivots, b.copy())[..., None]
        assert scaled_residual(wide(meant) @ x - b[..., None], x, a) < LAPACK_THRESHOLD


@pytest.mark.parametrize(("count", "size", "dtype"), [(2, 300, f64), rare(3000, 8, f32)])
def test_a_bad_matrix_sets_its_own_status_and_no_other(op, normal, count, size, dtype):
    good = normal(count, size, size, dtype=dtype)
    good = good @ good.mT + np.eye(size, dtype=dtype)
    fault, wanted = size - 3, np.zeros(count)
    wanted[0] = fault + 1
    for value in (-1, 0, np.nan):
        a = by_columns(good)
        a[0, fault, :], a[0, fault, fault] = 0, value
        assert_array_equal(op("cholesky", a, np.zeros(count, np.int32)), wanted)
        assert_allclose(np.tril(a[1:]), np.linalg.cholesky(good[1:]), atol=1e-3)
    a, whole, pivots = by_columns(good), by_columns(good), np.zeros((count, size), np.int32)
    a[0, :, fault] = a[0, :, -1] = 0
    assert_array_equal(op("lu", a, pivots, np.zeros(count, np.int32)), wanted)
    op("lu", whole, pivots, np.zeros(count, np.int32))
    assert np.isfinite(a).all() and np.array_equal(a[1:], whole[1:])


@long
@pytest.mark.parametrize("name", ["lu", "cholesky"])
def test_several_panels_in_gpu_style(oclk, normal, name):
    a = normal(2, 270, 270, dtype=f64)
    a = a @ a.mT + np.eye(270) if name == "cholesky" else a
    words = oclk.save(a=a) + (["by_columns=1"] if name == "lu" else [])
    oclk("run", name, *words, "--out", "cpu")
    oclk("run", name, *words, "--setting", "style=gpu", "--out", "gpu")
    for key, wanted in oclk.load("cpu").items():
        assert_allclose(oclk.load("gpu")[key], wanted, atol=1e-8)


@long
def test_recorded_calls_with_constants_can_be_tuned(oclk, monkeypatch):
    monkeypatch.setenv("OCLK_RECORD", str(oclk.folder / "calls.jsonl"))
    op = Library()
    op("trsm", f32(1), op.flagged(np.eye(8, dtype=f32), UPPER), np.ones((8, 3), f32))
    op("sort", 1, 1, np.ones((2, 9, 3), f32), nans(2, 9, 3))
    op.close()
    monkeypatch.delenv("OCLK_RECORD")
    assert (oclk.folder / "calls.jsonl").read_text().count('"source"') == 2
    oclk("tune", "--workload", "calls.jsonl", "--budget", 0.01)


@long
def test_empty_matrices_succeed(op):
    assert op("cholesky", nans(0, 0), np.full((), 9, np.int32)) == 0
    assert op("lu", nans(0, 4), np.zeros(0, np.int32), np.full(1, 9, np.int32)) == 0
    op("lu_solve", NO_TRANSPOSE, nans(0, 3, 3), np.zeros((0, 3), np.int32), nans(0, 3))


@long
def test_the_first_level_takes_batches(op, normal):
    x, y = normal(3, 2, 41, dtype=c64), normal(3, 2, 41, dtype=c64)
    magnitudes = abs(x.real) + abs(x.imag)
    assert_near(op("dot", op.flagged(x, CONJUGATE), y[0, 0], nans(3, 2, dtype=c128)), wide(x).conj() @ y[0, 0])
    assert_near(op("nrm2", x, nans(3, 2)), np.linalg.norm(x, axis=-1))
    assert_near(op("asum", x, nans(3, 2)), magnitudes.sum(-1))
    assert_array_equal(op("iamax", x, np.zeros((3, 2), np.int32)), magnitudes.argmax(-1))
    assert_near(op("axpy", c64(2j), x[0, 0], y.copy()), 2j * x[0, 0] + y)
    assert_array_equal(op("scal", f32(2), np.array([complex(np.inf, 1)], c64)), [complex(np.inf, 2)])
    assert_array_equal(op("swap", x.copy()[..., ::-1], y.copy()), x[..., ::-1])
    c, s, lengths = nans(3, 2), nans(3, 2, dtype=c64), x[..., 0].copy()
    op("rotg", lengths, y[..., 0], c, s)
    op("rot", c, s, x, y)
    assert_near(x[..., 0], lengths)
    assert abs(y[..., 0]).max() < 1e-6


ONE, STATUS = f32(1), np.zeros(1, np.int32)
REFUSALS = {
    "'a' has both OCLK_LOWER and OCLK_UPPER": lambda op: op(
        "trsm", ONE, op.flagged(nans(2, 2), LOWER | UPPER), nans(2)
    ),
    "must be flagged OCLK_LOWER or OCLK_UPPER": lambda op: op("trsm", ONE, nans(2, 2), nans(2)),
    "OCLK_SYMMETRIC, which this call does not take": lambda op: op(
        "trsm", ONE, op.flagged(nans(2, 2), LOWER | SYMMETRIC), nans(2)
    ),
    "so it needs OCLK_LOWER or OCLK_UPPER too": lambda op: op(
        "gemv", ONE, op.flagged(nans(2, 2), HERMITIAN), nans(2), ONE, nans(2)
    ),
    "'a' and 'c' are both flagged": lambda op: op(
        "gemm", ONE, op.flagged(nans(2, 2), LOWER), nans(2, 2), ONE, op.flagged(nans(2, 2), LOWER)
    ),
    "'c' must be flagged as a triangle": lambda op: op("syr2k", ONE, nans(2, 3), nans(3, 2), ONE, nans(2, 2)),
    "needs 2 to be square": lambda op: op("cholesky", nans(2, 3), STATUS),
    "'a' must hold floats": lambda op: op("cholesky", np.zeros((2, 2), np.int32), STATUS),
    "'info' has the extent 1, but needs 4 for the batch": lambda op: op("cholesky", nans(4, 2, 2), STATUS),
    "'pivots'": lambda op: op("lu", nans(2, 3), np.zeros(3, np.int32), STATUS),
    "'b' has the extent 3, but needs 2": lambda op: op("cholesky_solve", nans(2, 2), nans(3, 1)),
    "not an oclk_transpose": lambda op: op("lu_solve", 0, nans(1, 1), STATUS, nans(1)),
    "'r' is of type f16, but needs that of 'x'": lambda op: op("dot", nans(2), nans(2), nans(dtype=np.float16)),
    "'r' must hold integers of 32 or 64 bits": lambda op: op("iamax", nans(2), nans()),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_wrong_call_is_refused_by_name(op, words):
    with pytest.raises(Refused, match=words):
        REFUSALS[words](op)
