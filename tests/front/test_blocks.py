"""`for` blocks and `while` in kernels, against NumPy and plain Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

STYLES = pytest.mark.parametrize("style", ["cpu", "gpu"])


def collatz_steps(n, limit):
    steps = 0
    while steps < limit and n > 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def test_small_systems_are_solved(either, rng):
    a, rhs = rng.random((70, 4, 4)) + 4 * np.eye(4), rng.random((70, 4))
    source = """
    kernel solve(a: f64[B, 4, 4], rhs: f64[B, 4], out y: f64[B, 4]) {
        for n in B {
            var m: f64[4, 5];
            m[i, j] = j < 4 ? a[n, i, j] : rhs[n, i];
            repeat p in 4 {
                let pivot = m[p, p];
                m[i, j] = i == p ? m[p, j] / pivot : m[i, j] - m[i, p] * m[p, j] / pivot;
            }
            y[n, i] = m[i, 4];
        }
    }"""
    assert_allclose(either.run(source, a=a, rhs=rhs)["y"], np.linalg.solve(a, rhs[..., None])[..., 0], atol=1e-12)


@STYLES
def test_each_point_leaves_a_while_for_good(oclk, style):
    source = """
    kernel k(limit: i32, inout x: i64[N], out steps: i32[N], out late: i32[N]) {
        for n in N {
            repeat t in limit while x[n] > 1 { x[n] = x[n] % 2 ? 3 * x[n] + 1 : x[n] / 2; steps[n] += 1; }
            repeat t in 9 while t != n % 4 { late[n] += 1; }
        }
    }"""
    results = oclk.run(source, "--setting", f"style={style}", limit=40, x=np.arange(100))
    assert results["steps"].tolist() == [collatz_steps(n, 40) for n in range(100)]
    assert_array_equal(results["late"], np.arange(100) % 4)


@STYLES
def test_a_failed_while_ends_a_huge_repeat(oclk, style):
    """Two billion rounds, even idle ones, would outlast the test."""
    source = """
    kernel k(limit: i32, inout x: i32[N], out rounds: i32[2]) {
        repeat t in limit while max(x[i] for i in N) > 0 {
            repeat u in limit while u < t % 3 { rounds[1] += 1; }
            x[i] = x[i] - 1;
            rounds[0] += 1;
        }
    }"""
    results = oclk.run(source, "--setting", f"style={style}", limit=2 * 10**9, x=np.arange(300, dtype=np.int32))
    assert results["rounds"].tolist() == [299, sum(t % 3 for t in range(299))]
    assert_array_equal(results["x"], np.arange(300) - 299)


@STYLES
def test_bounds_are_loaded_once_and_points_advance_by_round(oclk, rng, style):
    lo, count = rng.integers(-3, 9, 40).astype(np.int32), rng.integers(-2, 7, 40).astype(np.int32)
    source = """
    kernel k(inout lo: i32[N], inout hi: i32[N], inout seen: i64[N]) {
        for n in N {
            repeat p in lo[n]..hi[n] {
                seen[n] = 3 * seen[n + 1] + p;
                (lo[n], hi[n]) = (50, 60);
            }
        }
    }"""
    wanted = np.zeros(41, np.int64)
    for number in range(7):
        wanted[:-1] = np.where(number < count, 3 * wanted[1:] + lo + number, wanted[:-1])
    results = oclk.run(source, "--setting", f"style={style}", lo=lo, hi=lo + count, seen=np.zeros(40, np.int64))
    assert_array_equal(results["seen"], wanted[:-1])


def test_a_let_with_loaded_bounds_is_evaluated_where_it_stands(either, rng):
    row, x = np.array([0, 3, 3, 8, 9], np.int32), rng.integers(1, 9, 9).astype(np.int32)
    source = """
    kernel k(row: i32[R + 1], inout x: i32[Z], out total: i64[R]) {
        for r in R {
            let twice[p in row[r]..row[r + 1]] = 2 * x[p];
            for p in row[r]..row[r + 1] { let old = x[p]; x[p] = 0; x[p] += old + r; }
            total[r] = sum(twice[p] for p in Z);
        }
    }"""
    results = either.run(source, row=row, x=x, R=4)
    assert results["total"].tolist() == [2 * x[a:b].sum() for a, b in zip(row[:-1], row[1:], strict=True)]
    assert_array_equal(results["x"], x + np.repeat(np.arange(4), np.diff(row)))


def test_triangles_windows_and_shared_targets(either, rng):
    x = rng.integers(1, 9, 7).astype(np.float64)
    source = """
    kernel k(x: f64[N], out y: f64[N, N], out z: f64[N], inout q: f64[]) {
        for i in N, j in i + 1 {
            var t: f64[];
            t[] = 0;
            let window[k in j..i] = x[k];
            repeat k in j..i + 1 { t[] = 2 * t[] + window[k] + k; }
            y[i, j] = t[];
            z[i] += x[j];
        }
        for i in N - 1..-1 step -2 { q[] /= x[i]; }
    }"""
    results = either.run(source, x=x, q=np.array(64.0))
    wanted = [[sum(2 ** (i - k) * ((k < i) * x[k] + k) for k in range(j, i + 1)) for j in range(7)] for i in range(7)]
    assert_array_equal(results["y"], wanted)
    assert_array_equal(results["z"], np.cumsum(x))
    assert_allclose(results["q"], 64 / x[::2].prod())


def test_a_block_adds_to_the_eight_axes(either):
    source = """
    kernel k(x: i32[N], out y: i32[2, 3]) {
        for m in 2 { for n in 3 {
            var v: i32[N, 1, 1, 1, 1, 1, 1, 2];
            var s: i64[1];
            v[a, 0, 0, 0, 0, 0, 0, h] = x[a] * m + n * h;
            let pairs[z in 1, a in N] = i64(sum(v[a, 0, 0, 0, 0, 0, 0, h] for h in 2));
            row_sums(pairs, s);
            y[m, n] = s[0];
        } }
    }"""
    assert either.run(source, x=np.arange(5, dtype=np.int32))["y"].tolist() == [[0, 5, 10], [20, 25, 30]]
