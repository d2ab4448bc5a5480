"""Ranges with a `step`, against Python's `range`."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from work import assert_work_grows

# Folding digits with this spells out the order in which they came.
APPEND = "op append(a: u64, b: u64; c: u64, d: u64) neutral (1, 0) { return (a * c, b * c + d); }\n"


def appended(values):
    total = 0
    for value in values:
        total = (total * 31 + int(value)) % 2**64
    return total


def test_loaded_steps_in_folds_and_fns(either):
    triples = list(itertools.product([-7, -1, 0, 2, 9], [-6, -1, 0, 1, 8], [-9, -2, -1, 0, 1, 3, 2**31 - 1]))
    lo, hi, s = np.array(triples, np.int32).T.copy()
    source = """
    fn walk(lo: i64, hi: i64, s: i64) -> u64 {
        var total = u64(0);
        repeat k in lo..hi step s { total = total * 31 + u64(k); }
        return total;
    }
    kernel k(lo: i32[N], hi: i32[N], s: i32[N], out folded: u64[N], out walked: u64[N]) {
        (_, folded[i]) = append((31, k) for k in lo[i]..hi[i] step s[i]);
        walked[i] = walk(lo[i], hi[i], s[i]);
    }"""
    results = either.run(APPEND + source, lo=lo, hi=hi, s=s)
    wanted = [appended(range(*triple)) if triple[2] else 0 for triple in triples]
    assert results["folded"].tolist() == results["walked"].tolist() == wanted


def test_several_ranges_keep_their_order(reference):
    ranges = [(0, 3, 1), (4, -1, -1), (1, 8, 3), (7, -2, -2), (0, 3, -1)]
    pairs = list(itertools.product(ranges, repeat=2))
    line = "(_, y[{}]) = append((31, 10 * i + j) for i in {}..{} step {}, j in {}..{} step {});"
    body = "\n".join(line.format(k, *a, *b) for k, (a, b) in enumerate(pairs))
    y = reference.run(f"{APPEND}kernel k(out y: u64[{len(pairs)}]) {{ {body} }}")["y"]
    assert y.tolist() == [appended(10 * i + j for i in range(*a) for j in range(*b)) for a, b in pairs]


@pytest.mark.parametrize("s", [-3, 2])
def test_statements_and_searches(either, rng, s):
    x = rng.integers(0, 4, 301).astype(np.int32)
    source = """
    kernel k(x: i32[N], s: i32, out y: i32[N], out best: i64[3], inout total: u64[]) {
        let (lo, hi) = s > 0 ? (1, N) : (N - 2, -1);
        y[i] = x[i] + 1 for i in lo..hi step s;
        best[0] = argmax(x[k] for k in lo..hi step s);
        best[1] = argmax(x[k] for k in N - 1..-1 step -1);
        best[2] = argmin(x[k] for k in 0..N step -1);
        repeat k in 5..-1 step -1 { total[] = total[] * 31 + u64(k); }
        repeat k in lo..hi step 40 * s { total[] = total[] * 31 + u64(k); }
    }"""
    results = either.run(source, x=x, s=s, total=np.zeros((), np.uint64))
    taken = range(1, 301, s) if s > 0 else range(299, -1, s)
    assert_array_equal(results["y"], np.where(np.isin(np.arange(301), taken), x + 1, 0))
    assert results["best"].tolist() == [taken[np.argmax(x[taken])], 300 - np.argmax(x[::-1]), -1]
    assert results["total"] == appended([*range(5, -1, -1), *taken[::40]])


BACKWARD_SCANS = """
kernel k(x: u64[N], out suffix: u64[N], out prefix: u64[N]) {
    (_, suffix[i]) = append((31, x[k]) for k in N - 1..i - 1 step -1);
    (_, prefix[i]) = append((31, x[k]) for k in i..-1 step -1) for i in N - 1..-1 step -1;
}"""


def test_backward_scans(either, rng):
    x = rng.integers(0, 100, 70).astype(np.uint64)
    results = either.run(APPEND + BACKWARD_SCANS, x=x)
    assert results["suffix"].tolist() == [appended(x[i:][::-1]) for i in range(70)]
    assert results["prefix"].tolist() == [appended(x[i::-1]) for i in range(70)]


def test_backward_scans_take_linear_work(oclk):
    assert_work_grows(oclk, APPEND + BACKWARD_SCANS, small=["N=64"], large=["N=512"], promised=8)


def test_a_launch_refuses_a_step_of_zero(oclk):
    source = "kernel k(s: i32, out y: i32[N]) { y[i] = 1 for i in N step s - 2; }"
    done = oclk("check", oclk.kernel(source), "N=4", "s=2", status=1)
    assert "requires that the step of `i` is not 0 (line 1), which is false, s = 2" in done.stderr
