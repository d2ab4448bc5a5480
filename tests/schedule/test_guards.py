"""A loop that ends only under its condition is run only under it. A failure here is a call that never returns."""

import numpy as np
import pytest
from devices import run_checked

STEPS = """fn steps(start: i64) -> i64 {
    var v = start; var count = i64(0);
    repeat n in 1000000000000 while v != 1 { v = v % 2 == 0 ? v / 2 : 3 * v + 1; count = count + 1; }
    return count;
}"""


def collatz(v):
    """0 where the loop would not end."""
    count = 0
    while v > 1:
        v, count = v // 2 if v % 2 == 0 else 3 * v + 1, count + 1
    return count


@pytest.fixture(params=["cpu", "gpu"])
def run(request, oclk):
    def call(parameters, body, **values):
        words = [oclk.kernel(f"{STEPS} kernel k({parameters}) {{ {body} }}"), *oclk.save(**values)]
        return run_checked(oclk, words, f"style={request.param}", on_device=True)

    return call


def test_every_kind_of_condition(run):
    x = np.arange(100)
    results = run(
        "x: i64[N], out arm: i64[N], out kept: i64[N], out both: bool[N], out either: bool[N], out total: i64[]",
        """arm[i] = x[i] > 0 ? steps(x[i]) : 0;
           kept[i] = steps(x[i]) if x[i] > 0;
           both[i] = x[i] > 0 && steps(x[i]) > 20;
           either[i] = x[i] <= 0 || steps(x[i]) > 20;
           total[] = sum(steps(x[i]) for i in N if x[i] > 0);""",
        x=x,
    )
    counts = np.vectorize(collatz)(x)
    np.testing.assert_array_equal(results["arm"], counts)
    np.testing.assert_array_equal(results["kept"], counts)
    np.testing.assert_array_equal(results["both"], counts > 20)
    np.testing.assert_array_equal(results["either"], (counts > 20) | (x == 0))
    assert results["total"] == counts.sum()


def test_triangles(run):
    x = np.tril(np.arange(1, 401).reshape(20, 20))
    results = run(
        "x: i64[N, N], out y: i64[N, N], out z: i64[N, N]",
        """y[i, j] = steps(x[i, j]) for i in N, j in i + 1;
           z[i, j] = sum(steps(x[i, k]) * x[k, j] for k in i + 1);""",
        x=x,
    )
    counts = np.vectorize(collatz)(x)
    np.testing.assert_array_equal(results["y"], counts)
    np.testing.assert_array_equal(results["z"], counts @ x)


def test_a_loop_that_does_not_vary_with_its_condition(run):
    x, mask = np.array([27, 0, 6]), np.zeros((3, 40), bool)
    mask[0, 7] = mask[2, 39] = True
    results = run("x: i64[M], m: bool[M, N], out y: i64[M, N]", "y[r, i] = m[r, i] ? steps(x[r]) : 0;", x=x, m=mask)
    np.testing.assert_array_equal(results["y"], mask * np.array([[111], [0], [8]]))


def test_a_loop_whose_result_is_tested_and_used(run):
    body = "y[i] = x[i] > 0 && steps(x[i]) > 5 ? steps(steps(x[i]) - 5) : -1;"
    expected = [collatz(collatz(v) - 5) if collatz(v) > 5 else -1 for v in range(40)]
    np.testing.assert_array_equal(run("x: i64[N], out y: i64[N]", body, x=np.arange(40))["y"], expected)


def test_a_fold_whose_loaded_bound_is_huge(run):
    x, lengths = np.ones(64, "f4"), np.array([4, 2**62, 32])
    body = "y[r, i] = len[r] < N ? x[i] / sum(x[k] for k in len[r]) : 0;"
    results = run("x: f32[N], len: i64[M], out y: f32[M, N]", body, x=x, len=lengths)
    np.testing.assert_array_equal(results["y"], np.outer([1 / 4, 0, 1 / 32], x))


def test_a_scan_that_stops_where_its_row_does(run):
    x, lengths = np.array([[3, 5, 0, 0], [7, 9, 11, 0]]), np.array([2, 3], "i4")
    body = "y[r, i] = sum(steps(x[r, k]) for k in i + 1) for r in M, i in len[r];"
    results = run("x: i64[M, N], len: i32[M], out y: i64[M, N]", body, x=x, len=lengths)
    np.testing.assert_array_equal(results["y"], np.vectorize(collatz)(x).cumsum(1) * (x > 0))
