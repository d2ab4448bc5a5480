"""Faults that other libraries' reductions, scans and histograms have had, and bad input, in both styles.

Oclgrind reports any access outside a buffer, so no sentinels are needed. huge.c has the arrays past 2^31 elements, and
tests/emit/collectives.c the barriers under conditions that PoCL has miscompiled.
"""

import numpy as np
import pytest
from devices import run_checked

NAN, INF = np.nan, np.inf
SETTINGS = {
    "extremes": {
        "cpu": ["", "width=1", "width=4,vectors=4,split=3"],
        "gpu": ["", "group=64,team=64,width=4,split=3", "group=12,team=3,width=1"],
    },
    "scan": {"cpu": "width=4,split=3", "gpu": "group=5,team=5,width=1,vectors=1,split=3"},
}
EXTREMES = """kernel k(x: f32[M, N], out first: i64[M], out least: i64[M], out top: f32[M], out real_top: f32[M]) {
    (first[i], least[i], top[i], real_top[i]) = (argmax(x[i, j] for j in N), argmin(x[i, j] for j in N),
                                                 max(x[i, j] for j in N), fmax(x[i, j] for j in N));
}"""


@pytest.fixture(params=["cpu", "gpu"])
def style(request):
    return request.param


@pytest.fixture
def run(oclk, style):
    def call(kernel, *words, setting="", **values):
        name = oclk.kernel(kernel) if "{" in kernel else kernel
        return run_checked(oclk, [name, *words, *oclk.save(**values)], f"style={style},{setting}".rstrip(","))

    return call


def test_a_group_larger_than_the_work_stays_inside_it(run, rng):
    source = "kernel k(n: i32, x: f64[N], inout y: f64[N]) { y[i] = 2 * x[i] + y[i] for i in n; }"
    x, y = rng.integers(-9, 9, (2, 72)).astype("f8")
    result = run(source, setting="group=128,vectors=4", n=64, x=x, y=y)["y"]
    np.testing.assert_array_equal(result, np.r_[2 * x[:64] + y[:64], y[64:]])


@pytest.mark.parametrize("length, choice", [(8, 1), (33, 2), (1000, 0), (1000, 1), (1000, 2), (5000, 0)])
def test_ties_nans_and_infinities(run, style, length, choice):
    x = np.zeros((5, length), "f4")
    x[0, [3, min(64, length - 2), length - 1]] = 7
    x[1, [0, 1, length - 3, length - 1]] = 1, NAN, 5, NAN
    x[2] = -INF
    x[3, [2, length // 2, length - 1]] = -INF, INF, INF
    x[4] = NAN
    results = run(EXTREMES, setting=SETTINGS["extremes"][style][choice], x=x)
    np.testing.assert_array_equal(results["first"], [3, 1, 0, length // 2, 0])
    np.testing.assert_array_equal(results["least"], [0, 1, 0, 2, 0])
    np.testing.assert_array_equal(results["top"], [7, NAN, -INF, INF, NAN])
    np.testing.assert_array_equal(results["real_top"], [7, 5, -INF, INF, NAN])


@pytest.mark.parametrize("length", [4, 5, 6, 11, 15, 26, 257])
def test_an_exclusive_scan_at_the_ends_of_its_blocks(run, style, length):
    result = run("exclusive_cumsum", setting=SETTINGS["scan"][style], x=np.ones(length, "i8"))["y"]
    np.testing.assert_array_equal(result, np.arange(length))


@pytest.mark.parametrize("repeats", [1, 400])
def test_keys_out_of_range_are_dropped(run, repeats):
    key = np.tile(np.array([-1, 0, 3, 4, 2**31 - 1, -(2**31)], "i4"), repeats)
    np.testing.assert_array_equal(run("bincount", "BINS=4", key=key)["count"], [repeats, 0, 0, repeats])


def test_the_top_edge_is_in_the_last_bin(run):
    top = 747.0564541606117
    count = run("range_histogram", "BINS=10", "S=f64", "U=u32", x=np.array([top, 0, NAN, 748]), low=0, high=top)[
        "count"
    ]
    np.testing.assert_array_equal(count, [1, *[0] * 8, 1])


def test_empty_inputs_give_the_neutral_element(run):
    source = """
    op affine(a: i32, b: i32; c: i32, d: i32) neutral (1, 0) { return (a * c, b * c + d); }
    kernel k(x: f32[M, N], key: i32[N], out folds: f32[5, M], out where: i64[M], out scale: i32[],
             out prefix: f32[M, N], out lowest: i32[3]) {
        (folds[0, i], folds[1, i]) = (sum(x[i, j] for j in N), prod(x[i, j] for j in N));
        (folds[2, i], folds[3, i]) = (max(x[i, j] for j in N), min(x[i, j] for j in N));
        (folds[4, i], where[i]) = (fmax(x[i, j] for j in N), argmax(x[i, j] for j in N));
        (scale[], _) = affine((key[j], key[j]) for j in N);
        prefix[i, j] = sum(x[i, k] for k in j + 1);
        lowest[key[j]] min= key[j] for j in N;
    }"""
    for rows in (0, 2):
        results = run(source, x=np.zeros((rows, 0), "f4"), key=np.zeros(0, "i4"))
        np.testing.assert_array_equal(results["folds"].T, np.tile([0, 1, -INF, INF, NAN], (rows, 1)))
        assert [*results["where"]] == [-1] * rows and results["prefix"].shape == (rows, 0)
        assert results["scale"] == 1 and [*results["lowest"]] == [2**31 - 1] * 3


def test_the_sum_of_a_long_row_does_not_stall(oclk, style):
    source = "kernel k(x: f32[], n: i32, out r: f32[]) { r[] = sum(x[] for i in n); }"
    words = [oclk.kernel(source), *oclk.save(x=np.ones((), "f4"), n=20_000_000)]
    oclk("run", *words, "--setting", f"style={style},split=1,width=1,group=1", "--out", "results")
    assert oclk.load("results")["r"] == 20_000_000


def test_values_kept_across_barriers_cannot_overflow_a_drivers_stack(oclk):
    words = ["gemm", "M=600", "N=600", "K=9", "--setting", "style=gpu,tile=512x512x4,reg=16x16"]
    said = oclk("explain", *words, "--target", "cpu-avx2", status=1).stderr
    assert "1048576 bytes of private memory for each group, and the target allows 262144" in said


def test_compare_and_swap_on_local_memory_beside_barriers(oclk, rng):
    key, x = rng.integers(0, 3, 5000).astype("i4"), rng.integers(-9, 9, 5000).astype("f4")
    words = ["scatter_add", *oclk.save(key=key, x=x, y=np.ones(3, "f4"))]
    result = run_checked(oclk, words, "style=gpu,group=10,copies=1,split=1", on_device=True)["y"]
    np.testing.assert_array_equal(result, 1 + np.bincount(key, x))


def test_an_update_gathers_the_part_that_it_does_not_store(run):
    source = """
    commutative op best(a: i32, i: i64; b: i32, j: i64) neutral (-2147483648, -1) {
        return a > b || (a == b && i < j) ? (a, i) : (b, j);
    }
    kernel k(x: i32[N], out at: i64[3]) { (_, at[i % 2]) best= (x[i], i) for i in N; }"""
    assert [*run(source, x=np.array([9, 8, 1, 2], "i4"))["at"]] == [0, 1, -1]


@pytest.mark.parametrize("width", [4, 8, 16])
@pytest.mark.parametrize("dtype, tolerance", [(np.float32, 4e-6), (np.float64, 1e-14)])
def test_every_lane_of_a_power(oclk, rng, width, dtype, tolerance):
    a, b = (rng.uniform(-end, end, 1 << 16).astype(dtype) for end in (2, 5))
    a[::7], b[::5], b[::3] = 0, 0, b[::3].round()
    source = "kernel k<T>(a: T[N], b: T[N], out y: T[N]) { y[i] = pow(a[i], b[i]); }"
    oclk("run", oclk.kernel(source), *oclk.save(a=a, b=b), "--setting", f"width={width}", "--out", "results")
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(oclk.load("results")["y"], a**b, rtol=tolerance)


def test_an_update_after_a_serial_fold_is_applied_once(oclk, style):
    """PoCL 7 applied it twice. all-drivers runs this there; on other drivers only the test of the text can fail."""
    source = "kernel k(x: f32[N], inout y: f32[N]) { let t = prod(x[i] for i in N); y[i] -= x[i] / t; }"
    x = np.array([2, *[1] * 10], "f4")
    words = [oclk.kernel(source), *oclk.save(x=x, y=np.zeros(11, "f4"))]
    np.testing.assert_array_equal(run_checked(oclk, words, f"style={style}", on_device=True)["y"], -x / 2)
    if style == "cpu":
        assert "if (!OCLK_IN_GROUP(1))" in oclk("emit", words[0], "N=11", "--target", "cpu-avx2").stdout
