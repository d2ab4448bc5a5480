"""The checker passes every result that the language allows, and refuses those that are slightly wrong."""

import re

import numpy as np
import pytest

F32 = np.float32
PRODUCT = """kernel product(a: f32[M, K], b: f32[K, N], out c: f32[M, N]) {
    c[i, j] = sum(a[i, k] * b[k, j] for k in K);
}"""
SUM = "kernel total(x: f32[N], out y: f32[]) { y[] = sum(x[i] for i in N); }"


def nudged(values, ulps):
    return (values.view(np.int32) + ulps).view(F32)


def compared(report):
    return tuple(map(int, re.search(r"(\d+) of (\d+) values compared", report).groups()))


def test_a_sum_may_be_grouped_in_any_way(reference, rng):
    x = rng.random(4000, F32)
    for total in (x.sum(), x.cumsum()[-1], x[::-1].cumsum()[-1], x.reshape(-1, 16).sum(0).sum()):
        reference.judge(SUM, {"y": np.array(total)}, x=x)


def test_like_terms_may_arrive_one_by_one(reference):
    source = "kernel gather(key: i32[N], x: f32[N], out y: f32[1]) { y[key[i]] += x[i] for i in N; }"
    x, key = np.full(38000, 1.1545, F32), np.zeros(38000, np.int32)
    serial = x.cumsum()[-1:]
    assert abs(serial[0] - 38000 * float(x[0])) > 2
    reference.judge(source, {"y": serial}, key=key, x=x)
    reference.judge(source, {"y": serial * F32(0.998)}, status=1, key=key, x=x)


def test_one_dropped_term_in_thousands_is_caught(reference, rng):
    x = rng.uniform(0.5, 1, 8000).astype(F32)
    report = reference.judge(SUM, {"y": np.array(np.delete(x, x.argmin()).sum())}, status=1, x=x)
    assert re.search(r"y\[\] is [\d.]+, but should be [\d.]+ to within 0\.\d+", report)


def test_a_dropped_term_shows_through_an_epilogue_and_a_narrow_store(reference, rng):
    source = PRODUCT.replace("c: f32", "c: f16").replace("sum(", "tanh(0.01 * sum(").replace("K);", "K));")
    a, b = rng.uniform(-1, 1, (2, 8, 3000)).astype(F32)
    reference.judge(source, {"c": np.tanh(F32(0.01) * (a @ b.T)).astype(np.float16)}, a=a, b=b.T)
    reference.judge(source, {"c": np.tanh(F32(0.01) * (a[:, 1:] @ b.T[1:])).astype(np.float16)}, 1, a=a, b=b.T)


@pytest.mark.parametrize(
    "expression, function, allowed, refused",
    [("x[i] + 0.1", lambda x: x + F32(0.1), 0, 1), ("x[i] * 0.1", lambda x: x * F32(0.1), 0, 1)]
    + [("exp(x[i])", np.exp, 3, 12), ("1 / x[i]", np.reciprocal, 2, 10), ("sin(x[i])", np.sin, 4, 14)],
)
def test_each_operation_has_its_own_bound(reference, rng, expression, function, allowed, refused):
    source = f"kernel one(x: f32[N], out y: f32[N]) {{ y[i] = {expression}; }}"
    x = rng.uniform(0.1, 3, 50).astype(F32)
    y = function(x if allowed == 0 else x.astype(np.float64)).astype(F32)
    reference.judge(source, {"y": nudged(y, -allowed)}, x=x)
    assert "50 of the 50" in reference.judge(source, {"y": nudged(y, refused)}, status=1, x=x)


def test_a_product_may_be_fused_with_a_sum(reference, rng):
    source = "kernel residue(x: f32[N], z: f32[N], out y: f32[N]) { y[i] = x[i] * x[i] - z[i]; }"
    x = rng.uniform(1, 2, 100).astype(F32)
    fused = (x.astype(np.float64) ** 2 - x * x).astype(F32)
    reference.judge(source, {"y": fused}, x=x, z=x * x)
    reference.judge(source, {"y": np.zeros(100, F32)}, x=x, z=x * x)
    reference.judge(source, {"y": 3 * fused}, status=1, x=x, z=x * x)


@pytest.mark.parametrize("expression", ["{} < 1 ? 0 : 1", "floor({})", "i32({})", "{} >= 1", "bits[i32({})]"])
def test_a_decision_within_the_error_may_go_either_way(reference, expression):
    source = f"""kernel decide(x: f32[M, N], bits: f32[3], out y: f32[M]) {{
        let total[i in M] = sum(x[i, j] for j in N);
        y[i] = {expression.format("total[i]")};
    }}"""
    inputs = {"x": np.array([[0.1] * 10, [0.099] * 10], F32), "bits": np.array([0, 1, 0], F32)}
    for close in (0, 1):
        reference.judge(source, {"y": np.array([close, 0], F32)}, **inputs)
    assert "y[1] is 1" in reference.judge(source, {"y": np.array([1, 1], F32)}, status=1, **inputs)


def test_a_key_on_a_boundary_may_land_in_either_bin(reference):
    source = "kernel bins(x: f32[N], out count: i32[4]) { count[i32(x[i] / 3)] += 1 for i in N; }"
    x = np.array([3, 10], F32)
    reference.judge(source, {"count": np.array([0, 1, 0, 1], np.int32)}, x=x)
    reference.judge(source, {"count": np.array([1, 0, 0, 1], np.int32)}, x=x)
    reference.judge(source, {"count": np.array([0, 1, 0, 0], np.int32)}, status=1, x=x)


@pytest.mark.parametrize("left, status", [(10, 0), (30, 0), (20, 1), (0, 1)])
def test_colliding_writes_leave_one_of_their_values(reference, left, status):
    source = "kernel put(key: i32[N], v: f32[N], out y: f32[2]) { y[key[i]] = v[i] for i in N; }"
    key, v = np.array([0, 1, 0], np.int32), np.array([10, 20, 30], F32)
    reference.judge(source, {"y": np.array([left, 20], F32)}, status, key=key, v=v)


@pytest.mark.parametrize("y", [[0, np.inf, 1], [np.nan, -np.inf, 1], [np.nan, np.inf, np.nan], [np.nan, 3e38, 1]])
def test_nans_and_infinities_must_match(reference, y):
    source = "kernel rows(x: f32[M, N], out y: f32[M]) { y[i] = sum(x[i, j] for j in N); }"
    x = np.array([[1, np.nan], [np.inf, 1], [0.5, 0.5]], F32)
    reference.judge(source, {"y": x.sum(1)}, x=x)
    reference.judge(source, {"y": np.array(y, F32)}, status=1, x=x)


def test_elements_that_nothing_assigns_are_compared(reference):
    source = "kernel upper(inout y: i32[N, N]) { y[i, j] = 7 if j > i; }"
    before, after = np.ones((2, 2), np.int32), np.array([[1, 7], [1, 1]], np.int32)
    reference.judge(source, {"y": after}, y=before)
    assert "y[1, 0] is 7, but should be 1" in reference.judge(source, {"y": np.maximum(after, after.T)}, 1, y=before)


def test_a_large_output_is_sampled_with_its_corners_and_edges(reference, rng):
    a, b = rng.uniform(-1, 1, (2, 700, 700)).astype(F32)
    right = a @ b
    some, every = compared(reference.judge(PRODUCT, {"c": right}, a=a, b=b))
    assert 1000 < some < every / 10
    for place in [(0, 0), (-1, 0), (-1, -1), (slice(300, 310), -1), (slice(320, 352), slice(320, 352))]:
        wrong = right.copy()
        wrong[place] += 0.01
        reference.judge(PRODUCT, {"c": wrong}, status=1, a=a, b=b)


def test_a_sample_computes_only_the_lets_that_it_needs(reference):
    """The whole `let` has 10^12 terms."""
    source = """kernel lazy(x: i32[N], out y: i32[N]) {
        let wide[i in N, j in N] = sum(x[k] * (i + j) for k in N);
        y[i] = wide[i, N - 1 - i] + i;
    }"""
    x, y = np.ones(10000, np.int32), (10000 * 9999 + np.arange(10000)).astype(np.int32)
    reference.judge(source, {"y": y}, x=x)
    reference.judge(source, {"y": y + 1}, status=1, x=x)


def test_a_let_is_evaluated_where_it_stands(reference):
    source = """kernel stands(inout x: i32[N], out y: i32[N]) {
        let old[i in N] = x[i];
        x[i] = old[i] + 1;
        y[i] = old[N - 1 - i];
    }"""
    x = np.arange(100, dtype=np.int32)
    assert compared(reference.judge(source, {"x": x + 1, "y": x[::-1].copy()}, x=x)) == (200, 200)


def test_a_sampled_scan_is_right_in_any_order(reference, rng):
    source = "kernel scan(x: i32[N], out y: i32[N]) { y[i] = sum(x[k] for k in i..N); }"
    x = rng.integers(-9, 10, 3_000_000, np.int32)
    some, every = compared(reference.judge(source, {"y": x[::-1].cumsum(dtype=np.int32)[::-1].copy()}, x=x))
    assert 1000 < some < every


def test_strays_are_counted_by_line(reference):
    source = """kernel strays(x: f32[N], out y: f32[N], out z: f32[N]) {
        y[i] = x[i - 1]
             + x[i + 3]
             + (i + 1 < N ? x[i + 1] : 0) + (i > 1 && x[i - 2] > 9);
        z[i + 2] = sum(x[k - 1] for k in i) for i in N;
    }"""
    x = np.zeros(100, F32)
    lines = reference.judge(source, {"y": x, "z": x}, x=x).splitlines()
    assert lines[:-1] == [
        "line 2: 1 read outside 'x' gave 0",
        "line 3: 3 reads outside 'x' gave 0",
        "line 5: 1 read outside 'x' gave 0",
        "line 5: 2 writes outside 'z' dropped",
    ]


RECURRENCE = """op affine(a: f32, b: f32; c: f32, d: f32) neutral (1, 0) { return (a * c, b * c + d); }
kernel recurrence(p: f32[N], q: f32[N], out y: f32[N]) { (_, y[i]) = affine((p[k], q[k]) for k in i + 1); }"""


def scanned_in_pairs(p, q):
    """The recurrence's last element when the terms after the first are joined before it."""
    a, b = F32(1), F32(0)
    with np.errstate(all="ignore"):
        for c, d in zip(p[1:], q[1:], strict=True):
            a, b = a * c, b * c + d
        return q[0] * a + b


@pytest.mark.parametrize(
    "p, q, exact",
    [([1e-30, 1e30, 1e30], [0, 0, 1], [0, 0, 1]), ([1, 1e-25, 1e-25], [1e30, 0, 0], [1e30, 1e5, 1e-20])],
    ids=["overflow", "underflow"],
)
def test_a_run_of_an_operators_terms_may_leave_the_range_of_floats(reference, p, q, exact):
    p, q, exact = (np.array(each, F32) for each in (p, q, exact))
    regrouped = np.append(exact[:2], scanned_in_pairs(p, q))
    assert not np.isclose(regrouped[2], exact[2], atol=0)
    reference.judge(RECURRENCE, {"y": exact}, p=p, q=q)
    reference.judge(RECURRENCE, {"y": regrouped}, p=p, q=q)
    reference.judge(RECURRENCE, {"y": np.array([exact[0], np.nan, exact[2]], F32)}, status=1, p=p, q=q)


def test_large_factors_excuse_nothing_where_no_run_overflows(reference):
    p, q = np.array([1e30, 1e-30] * 50, F32), np.zeros(100, F32)
    q[1] = 1
    y = reference.run(RECURRENCE, p=p, q=q)["y"]
    for spoilt in (np.nan, y[-1] * 1.001):
        reference.judge(RECURRENCE, {"y": np.append(y[:-1], F32(spoilt))}, status=1, p=p, q=q)
