"""The interpreter against NumPy and plain Python. Where the device is named too, it must give the same."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def floats(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def run_table(runner, type, table, **inputs):
    """One output row for each expression, which is over x, y and z."""
    rows = "".join(f"    r[{k}, i] = {text} for i in N;\n" for k, text in enumerate(table))
    for name in inputs:
        rows = rows.replace(f"${name}", f"{name}[i]")
    declared = "".join(f"{name}: {type}[N], " for name in inputs)
    source = f"kernel table({declared}out r: {type}[{len(table)}, N]) {{\n{rows}}}"
    return dict(zip(table, runner.run(source, **inputs)["r"], strict=True))


FLOAT_FUNCTIONS = {
    **{f"{name}($x)": getattr(np, name) for name in "abs floor ceil rint trunc sqrt exp exp2 expm1 log".split()},
    **{f"{name}($x)": getattr(np, name) for name in "log2 log1p sin cos tan tanh isnan isinf".split()},
    "rsqrt($x)": lambda x: 1 / np.sqrt(x),
    "round($x)": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "erf($x)": np.vectorize(math.erf),
    **{f"{name}($x)": getattr(np, name) for name in "sinh cosh cbrt log10 sign".split()},
    **{f"a{name}($x)": getattr(np, f"arc{name}") for name in "sin cos tan sinh cosh tanh".split()},
    "erfc($x)": np.vectorize(math.erfc),
    "clamp($x, -1, 2)": lambda x: np.clip(x, -1, 2),
}
FLOAT_OPERATORS = {
    "$x + $y": np.add,
    "$x - $y": np.subtract,
    "$x * $y": np.multiply,
    "$x / $y": np.divide,
    "$x % $y": np.fmod,
    "min($x, $y)": np.minimum,
    "max($x, $y)": np.maximum,
    "fmin($x, $y)": np.fmin,
    "fmax($x, $y)": np.fmax,
    "pow($x, $y)": np.power,
    "atan2($x, $y)": np.arctan2,
    "hypot($x, $y)": np.hypot,
    "copysign($x, $y)": np.copysign,
    "$x < $y": np.less,
    "$x >= $y": np.greater_equal,
    "$x != $y": np.not_equal,
    "$x > 0 ? $y : 3": lambda x, y: np.where(x > 0, y, 3),
}


@pytest.mark.parametrize("type, dtype", [("f32", np.float32), ("f64", np.float64)])
def test_float_operations(reference, type, dtype):
    values = np.array([0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 0.1, 3, 9.75, np.inf, -np.inf, np.nan], dtype)
    x, y = (grid.ravel() for grid in np.meshgrid(values, values))
    results = run_table(reference, type, [*FLOAT_FUNCTIONS, *FLOAT_OPERATORS], x=x, y=y)
    x, y = x.astype(np.float64), y.astype(np.float64)
    with np.errstate(all="ignore"):
        wanted = {text: f(x) for text, f in FLOAT_FUNCTIONS.items()} | {t: f(x, y) for t, f in FLOAT_OPERATORS.items()}
    for text, result in results.items():
        assert_allclose(result, wanted[text].astype(dtype), rtol=4 * np.finfo(dtype).eps, err_msg=text)


def truncated(a, b):
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("type, dtype", [("i32", np.int32), ("u32", np.uint32), ("i64", np.int64), ("u64", np.uint64)])
def test_integer_operations(reference, type, dtype):
    bits, limits = 8 * np.dtype(dtype).itemsize, np.iinfo(dtype)
    table = {
        "$x + $y": lambda a, b: a + b,
        "$x - $y": lambda a, b: a - b,
        "$x * $y": lambda a, b: a * b,
        "$x / $y": truncated,
        "$x % $y": lambda a, b: b and a - truncated(a, b) * b,
        "floordiv($x, $y)": lambda a, b: b and a // b,
        "mod($x, $y)": lambda a, b: b and a % b,
        "$x << $y": lambda a, b: a << (b % bits),
        "$x >> $y": lambda a, b: a >> (b % bits),
        "($x & $y) ^ (~$x | 5)": lambda a, b: (a & b) ^ (~a | 5),
        "mulhi($x, $y)": lambda a, b: a * b >> bits,
        "min($x, $y)": min,
        "abs($x)": lambda a, _: abs(a),
        "sign($x)": lambda a, _: (a > 0) - (a < 0),
        "popcount($x)": lambda a, _: (a % 2**bits).bit_count(),
        "clz($x)": lambda a, _: bits - (a % 2**bits).bit_length(),
        "$x < $y": lambda a, b: a < b,
    }
    values = [0, 1, 2, 7, 33, 65, limits.max, limits.max - 1, limits.min] + [-1, -7, -64] * (limits.min < 0)
    pairs = [(a, b) for a in values for b in values]
    x, y = (np.array(side, dtype) for side in zip(*pairs, strict=True))
    for text, result in run_table(reference, type, table, x=x, y=y).items():
        assert [int(value) % 2**bits for value in result] == [table[text](a, b) % 2**bits for a, b in pairs], text


def test_stores_saturate_floats_and_wrap_integers(either):
    source = """kernel stores(x: f32[N], n: i32[N], out a: i8[N], out b: u32[N], out c: u8[N], out d: bool[N]) {
        (a[i], b[i], c[i], d[i]) = (x[i], x[i], n[i], x[i]);
    }"""
    x = np.array([-1.9, 300, np.nan, 1e20, -np.inf, 0], np.float32)
    out = either.run(source, x=x, n=np.array([-1, 256, 257, 5, -256, 0], np.int32))
    assert out["a"].tolist() == [-1, 127, 0, 127, -128, 0]
    assert out["b"].tolist() == [0, 300, 0, 2**32 - 1, 0, 0]
    assert out["c"].tolist() == [255, 0, 1, 5, 0, 0]
    assert out["d"].tolist() == [True] * 5 + [False]


@pytest.mark.parametrize("type, dtype", [("f32", np.float32), ("f64", np.float64), ("c64", np.complex64)])
def test_gemm_in_mixed_orders(reference, rng, type, dtype):
    a, b, c = (
        (floats(rng, *shape) + (1j * floats(rng, *shape) if type == "c64" else 0)).astype(dtype)
        for shape in [(7, 13), (13, 5), (7, 5)]
    )
    reference("gemm", *reference.save(alpha=0.5, a=np.asfortranarray(a), b=b, beta=-2, c=np.asfortranarray(c)))
    assert_allclose(reference.load("results")["c"], 0.5 * a @ b - 2 * c, atol=1e-5)


def test_only_the_chosen_arm_counts(reference):
    ones, spoiled = np.ones((3, 3), np.float32), np.full((3, 3), np.nan, np.float32)
    reference("gemm", *reference.save(alpha=1, a=ones, b=ones, beta=0, c=spoiled))
    assert_array_equal(reference.load("results")["c"], 3 * ones)


def test_softmax(either, rng):
    source = """kernel softmax(x: f32[M, N], out y: f32[M, N]) {
        let top[i in M] = max(x[i, j] for j in N);
        let total[i in M] = sum(exp(x[i, j] - top[i]) for j in N);
        y[i, j] = exp(x[i, j] - top[i]) / total[i];
    }"""
    x = 20 * floats(rng, 5, 37)
    exponentials = np.exp(x.astype(np.float64))
    assert_allclose(either.run(source, x=x)["y"], exponentials / exponentials.sum(1, keepdims=True), rtol=1e-5)


def test_padded_convolution(either, rng):
    source = """kernel conv(x: f32[B, C, H, W], w: f32[F, C, 3, 3], out y: f32[B, F, H, W]) {
        y[b, f, i, j] = sum(x[b, c, i + r - 1, j + s - 1] * w[f, c, r, s] for c in C, r in 3, s in 3);
    }"""
    x, w = floats(rng, 2, 3, 5, 7), floats(rng, 4, 3, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
    assert_allclose(either.run(source, x=x, w=w)["y"], np.einsum("bcijrs,fcrs->bfij", windows, w), atol=1e-5)


def test_folds(either):
    source = """kernel folds(x: f32[M, N], out y: f32[7, M], out empty: f32[7]) {
        (y[0, i], y[1, i], y[2, i], y[3, i], y[4, i], y[5, i], y[6, i]) = (
            max(x[i, j] for j in N), fmin(x[i, j] for j in N), argmax(x[i, j] for j in N), argmin(x[i, j] for j in N),
            prod(x[i, j] for j in N if j != 1), any(x[i, j] > 6 for j in N), all(x[i, j] > 0 for j in N));
        (empty[0], empty[1], empty[2], empty[3], empty[4], empty[5], empty[6]) = (
            max(x[0, j] for j in N..0), fmin(x[0, j] for j in N..0), argmax(x[0, j] for j in N..0),
            sum(x[0, j] for j in N..0), prod(x[0, j] for j in N..0), any(true for j in N..0), all(false for j in N..0));
    }"""
    x = np.array([[1, np.nan, 5, np.nan], [7, 2, 7, 2], [-np.inf] * 4, [3, 1, 2, 1]], np.float32)
    out = either.run(source, x=x)
    wanted = [
        x.max(1),
        np.nanmin(x, 1),
        x.argmax(1),
        x.argmin(1),
        x[:, [0, 2, 3]].prod(1),
        (x > 6).any(1),
        (x > 0).all(1),
    ]
    assert_array_equal(out["y"], np.array(wanted, np.float32))
    assert_array_equal(out["empty"], [-np.inf, np.nan, -1, 0, 1, 0, 1])


def test_long_sum_does_not_stall(reference):
    source = "kernel ones(n: i64, out y: f32[]) { y[] = sum(k < 1 ? 16777216.0 : 1.0 for k in n); }"
    assert reference.run(source, n=100001)["y"] == 2**24 + 100000


def test_scans_are_linear_along_any_axis_and_in_both_directions(reference, rng):
    """At this length, quadratic time would be hours."""
    source = """kernel scans(x: i32[M, N], out down: i32[M, N], out both: i32[M, N]) {
        down[i, j] = sum(x[k, j] for k in i);
        both[i, j] = max(x[k, j] for k in i..M) + sum(x[i, k] for k in j + 1);
    }"""
    x = rng.integers(-1000, 1000, (150000, 2), np.int32)
    out = reference.run(source, x=x)
    assert_array_equal(out["down"], x.cumsum(0) - x)
    assert_array_equal(out["both"], np.maximum.accumulate(x[::-1])[::-1] + x.cumsum(1))


def test_operators_keep_their_order(either, rng):
    source = """op affine(a: u32, b: u32; c: u32, d: u32) neutral (1, 0) { return (a * c, b * c + d); }
    kernel recurrences(p: u32[N], q: u32[N], out prefix: u32[N], out suffix: u32[N]) {
        (_, prefix[i]) = affine((p[k], q[k]) for k in i + 1);
        (_, suffix[i]) = affine((p[k], q[k]) for k in i..N);
    }"""
    p, q = rng.integers(0, 2**32, (2, 100), np.uint32) | 1

    def recur(start, stop):
        value = 0
        for k in range(start, stop):
            value = (value * int(p[k]) + int(q[k])) % 2**32
        return value

    out = either.run(source, p=p, q=q)
    assert out["prefix"].tolist() == [recur(0, i + 1) for i in range(100)]
    assert out["suffix"].tolist() == [recur(i, 100) for i in range(100)]


def test_updates_drop_strays_and_convert_once(either):
    source = """kernel updates(key: i32[N], v: f32[N], out count: u8[B], out top: f32[B], inout total: f16[B]) {
        count[key[i]] += 1 for i in N;
        top[key[i]] max= v[i] for i in N;
        total[key[i]] += v[i] for i in N;
    }"""
    key = np.array([-1, 4, 2**31 - 1, 3] + [0] * 300, np.int32)
    out = either.run(source, key=key, v=np.ones(304, np.float32), total=np.full(4, 2048, np.float16))
    assert out["count"].tolist() == [300 % 256, 0, 0, 1]
    assert out["top"].tolist() == [1, -np.inf, -np.inf, 1]
    assert out["total"].tolist() == [2348, 2048, 2048, 2048]


def test_ranges_loaded_from_memory(either, rng):
    source = """kernel csr(row: i32[R + 1], column: i32[Z], value: f32[Z], x: f32[C], out y: f32[R]) {
        y[r] = sum(value[p] * x[column[p]] for p in row[r]..row[r + 1]);
    }"""
    dense, x = floats(rng, 9, 11) * (rng.random((9, 11)) < 0.3), floats(rng, 11)
    rows, columns = dense.nonzero()
    row = np.searchsorted(rows, np.arange(10)).astype(np.int32)
    out = either.run(source, R=9, row=row, column=columns.astype(np.int32), value=dense[rows, columns], x=x)
    assert_allclose(out["y"], dense @ x, atol=1e-6)


def test_statements_read_before_they_write(either):
    source = """kernel shuffle(inout x: i32[N]) {
        let old[i in 2..N] = 10 * x[i];
        x[i] = x[i - 1] + x[N - 1 - i];
        var halves: i32[N];
        halves[i / 2] += x[i] for i in N;
        x[i] = halves[i] + old[i] if i != 3;
    }"""
    x = np.array([1, 2, 4, 8, 16], np.int32)
    mixed = np.append(0, x[:-1]) + x[::-1]
    wanted = np.bincount(np.arange(5) // 2, mixed, 5) + 10 * x * (np.arange(5) >= 2)
    wanted[3] = mixed[3]
    assert_array_equal(either.run(source, x=x)["x"], wanted)


def test_repeat(either, rng):
    source = "kernel paths(inout d: f32[N, N]) { repeat k in N { d[i, j] = min(d[i, j], d[i, k] + d[k, j]); } }"
    wanted = d = rng.integers(1, 50, (9, 9)).astype(np.float32)
    for k in range(9):
        wanted = np.minimum(wanted, wanted[:, k, None] + wanted[k])
    assert_array_equal(either.run(source, d=d)["d"], wanted)


def test_loop_in_a_function(either):
    source = """fn collatz(start: i32) -> i32 {
        var n = start; var steps = 0;
        repeat round in 100 while n != 1 { (n, steps) = (n % 2 == 0 ? n / 2 : 3 * n + 1, steps + 1); }
        return steps;
    }
    kernel lengths(x: i32[N], out y: i32[N]) { y[i] = collatz(x[i]); }"""
    assert either.run(source, x=np.array([1, 2, 3, 6, 7, 27], np.int32))["y"].tolist() == [0, 1, 7, 8, 16, 100]
