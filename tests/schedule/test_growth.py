"""Work, scratch and code grow no faster than the job. Work is counted in instructions, so no test reads a clock."""

import re

import numpy as np
import pytest
from devices import run_checked
from work import count_work, excess_growth


@pytest.fixture(params=["cpu", "gpu"])
def style(request):
    return f"style={request.param}"


def ragged(n):
    return {"x": np.arange(3 * n).reshape(3, n) % 7, "len": np.array([n, n // 2, 0], "i4")}


def segmented(n):
    return {"x": np.arange(n) % 7, "start": np.array([0, 3, 3, n // 2, n], "i4")}


def by_segment(x, start, scan):
    return np.concatenate([scan(each) for each in np.split(x, start[1:-1])])


# Each has its parameters, its body, its inputs for a size, and its result.
LINEAR = {
    "scan of scans": (
        "x: i64[M, N], out y: i64[M, N]",
        "y[i, j] = sum(sum(x[p, q] for q in j + 1) for p in i + 1);",
        lambda n: {"x": np.arange(20 * n).reshape(n, 20) % 7},
        lambda x: x.cumsum(0).cumsum(1),
    ),
    "scan of two ranges": (
        "x: i64[M, N], out y: i64[M, N]",
        "y[i, j] = sum(x[p, q] for p in i..M, q in j + 1);",
        lambda n: {"x": np.arange(20 * n).reshape(20, n) % 7},
        lambda x: x[::-1].cumsum(0)[::-1].cumsum(1),
    ),
    "ragged scan": (
        "x: i64[M, N], len: i32[M], out y: i64[M, N]",
        "y[r, i] = sum(x[r, k] for k in i + 1) for r in M, i in len[r];",
        ragged,
        lambda x, len: x.cumsum(1) * (np.arange(x.shape[1]) < len[:, None]),
    ),
    "segmented scan": (
        "x: i64[N], start: i32[S], out y: i64[N]",
        "y[i] = sum(x[k] for k in start[s]..i + 1) for s in S - 1, i in start[s]..start[s + 1];",
        segmented,
        lambda x, start: by_segment(x, start, np.cumsum),
    ),
    "segmented scan backwards": (
        "x: i64[N], start: i32[S], out y: i64[N]",
        "y[i] = sum(x[k] for k in i + 1..start[s + 1]) for s in S - 1, i in start[s]..start[s + 1];",
        segmented,
        lambda x, start: by_segment(x, start, lambda each: each.sum() - each.cumsum()),
    ),
    "fold of a scan": (
        "x: i64[N], out y: i64[]",
        "y[] = max(sum(x[k] for k in i + 1) for i in N);",
        lambda n: {"x": np.arange(n) % 7 - 3},
        lambda x: x.cumsum().max(),
    ),
    "fold across scans": (
        "x: f32[M, N], out y: f32[N]",
        "let t[i in M, j in N] = max(x[i, k] for k in j..N); y[j] = max(t[i, j] for i in M);",
        lambda n: {"x": np.float32(np.arange(20 * n).reshape(20, n) * 5 % 997)},
        lambda x: np.maximum.accumulate(x.max(0)[::-1])[::-1],
    ),
    "the same with no let": (
        "x: f32[M, N], out y: f32[N]",
        "y[j] = max(max(x[i, k] for k in j..N) for i in M);",
        lambda n: {"x": np.float32(np.arange(20 * n).reshape(20, n) * 5 % 997)},
        lambda x: np.maximum.accumulate(x.max(0)[::-1])[::-1],
    ),
    "scan that uses a fold": (
        "x: i64[M, N], out y: i64[M, N]",
        "y[i, j] = sum(x[p, j] - max(x[k, j] for k in M) - min(x[0, k] for k in N) for p in i + 1);",
        lambda n: {"x": np.arange(20 * n).reshape(n, 20) % 7},
        lambda x: (x - x.max(0) - x[0].min()).cumsum(0),
    ),
    "invariant inner fold": (
        "x: i64[M, N], out y: i64[M]",
        "y[r] = sum(x[r, i] * sum(x[k, i] for k in M) for i in N);",
        lambda n: {"x": np.arange(20 * n).reshape(n, 20) % 7},
        lambda x: x @ x.sum(0),
    ),
}


@pytest.mark.parametrize("case", LINEAR)
def test_work_is_linear(oclk, style, case):
    parameters, body, inputs, expected = LINEAR[case]
    source = f"kernel k({parameters}) {{ {body} }}"
    small, large = (count_work(oclk, source, *oclk.save(**inputs(n)), "--setting", style) for n in (100, 800))
    assert not excess_growth(small, large, 8)
    results = run_checked(oclk, [oclk.kernel(source), *oclk.save(**inputs(100))], style)
    np.testing.assert_array_equal(results["y"], expected(**inputs(100)))


def explain(oclk, source, *words):
    return oclk("explain", "--full", oclk.kernel(source), *words, "--target", "cpu-avx2").stdout


def test_explain_counts_an_inner_fold_each_time_it_runs(oclk):
    source = """kernel k(x: f32[N, N], row: i32[M + 1], out y: f32[M]) {
        y[r] = sum(sum(x[k, p] for k in N) for p in row[r]..row[r + 1]); }"""
    operations = sum(map(int, re.findall(r"about (\d+) operations", explain(oclk, source, "N=512", "M=512"))))
    assert operations > 512 * 512 * 8


def scratch_bytes(oclk, source, *words):
    return int(re.search(r"^scratch +(\d+) bytes", explain(oclk, source, *words), re.MULTILINE)[1])


SMOOTH = "x[i, j] = (x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1]) / 4;"


def test_statements_in_place_share_their_scratch_and_their_code(oclk):
    source = f"kernel k(inout x: f32[N, N]) {{ {SMOOTH * 50} }}"
    assert scratch_bytes(oclk, source, "N=8000") == 4 * 8000**2
    assert oclk("emit", oclk.kernel(source), "N=8000", "--target", "cpu-avx2").stdout.count("reqd_work_group") == 2


def test_scratch_that_a_repeat_needs_outlives_its_rounds(oclk, style, rng):
    source = """kernel k(x: i32[N], inout y: i32[N]) {
        var t: i32[N]; t[i] = 2 * x[i];
        repeat n in 3 { y[i] = y[i - 1] + t[N - 1 - i]; y[i] = y[i + 1] - sum(y[k] for k in i + 1); }
    }"""
    x, y = rng.integers(0, 9, (2, 50), "i4")
    found = run_checked(oclk, [oclk.kernel(source), *oclk.save(x=x, y=y)], style)["y"]
    for _ in range(3):
        y = np.r_[0, y[:-1]] + 2 * x[::-1]
        y = np.r_[y[1:], 0] - y.cumsum()
    np.testing.assert_array_equal(found, y)
    apart = ["--setting", "map:step=4"]  # or else the two copies would share a launch, and so could not share memory
    assert scratch_bytes(oclk, source, "N=1024", *apart) == 2 * 4 * 1024


def test_too_much_scratch_is_refused_with_its_total(oclk):
    source = """kernel k(x: f32[N], out y: f32[N]) {
        var a: f32[N, N, N]; var b: f32[N, N, N];
        a[i, j, k] = x[i]; b[i, j, k] = a[k, j, i]; y[i] = a[i, 0, i] + b[i, i, 0]; }"""
    assert f"{2 * 4 * 8192**3} bytes in all" in oclk("run", oclk.kernel(source), "N=8192", status=1).stderr


def test_a_statement_of_many_folds_is_cut_into_pieces_that_share_code(oclk, style, rng):
    terms = " + ".join(f"sum(x[i, j] % {k + 2} for j in N)" for k in range(40))
    source = f"kernel k(x: i32[M, N], out y: i32[M]) {{ y[i] = {terms}; }}"
    x = rng.integers(0, 99, (3, 20), "i4")
    found = run_checked(oclk, [oclk.kernel(source), *oclk.save(x=x)], style)["y"]
    np.testing.assert_array_equal(found, sum((x % (k + 2)).sum(1) for k in range(40)))
    assert explain(oclk, source).count("  step ") == 3


TABLE = "kernel k<T>(ix: i32[B], g: f32[B, D], inout t: T[V, D]) { t[ix[b], d] += g[b, d] for b in B if g[b, 0] != 7; }"


def test_an_update_of_a_narrow_table_costs_what_it_touches(oclk):
    assert scratch_bytes(oclk, TABLE, "T=f16", "B=32", "V=100000", "D=256") < 2 * 4 * 32 * 256
    assert scratch_bytes(oclk, TABLE, "T=f16", "B=1024", "V=100000", "D=256") < 2 * 4 * 1024 * 256


@pytest.mark.parametrize("rows", [60, 500], ids=["by a table", "by a search"])
def test_an_update_of_a_narrow_table_rounds_once(oclk, style, rows):
    ix = np.array([5, 9, 5, -1, 5, rows, 9, 5, 0, 3, 3, 5], "i4")
    g = np.ones((len(ix), 6), "f4")
    g[[0, 8], 0] = 7
    t = np.full((rows, 6), 2048, "f2")  # to which 1 at a time would add nothing
    found = run_checked(oclk, [oclk.kernel(TABLE), *oclk.save(ix=ix, g=g, t=t)], style)["t"]
    t[[3, 5, 9]] += np.array([[2], [4], [2]], "f2")
    np.testing.assert_array_equal(found, t)
