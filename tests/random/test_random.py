"""A quick slice of the random tester, and tests of the tester itself."""

from collections import Counter

import pytest
from cases import DEFAULT_WORK, make_case
from dice import Dice
from tester import Outcome, Tester, Worker, run_seeds, shrink

from kernels import SHAPES


def assert_all_pass(oclgrind, seeds, **options):
    counts = Counter()
    with Tester(oclgrind) as tester:
        for seed, outcome, report in run_seeds(tester, seeds, shrink_seconds=20, **options):
            assert not report, f"seed {seed}: {report}"
            counts += outcome.counts
    assert counts["calls"] >= len(seeds)
    assert counts["values unjudged"] < counts["values compared"] / 2


@pytest.mark.parametrize("family", SHAPES)
def test_on_the_device(family):
    first = 100 * list(SHAPES).index(family)
    assert_all_pass(False, range(first, first + 1 + SHAPES[family][1] // 2), family=family, work=50_000)


@pytest.mark.parametrize("family", SHAPES)
def test_under_oclgrind(family):
    first = 100 * list(SHAPES).index(family) + 50
    assert_all_pass(True, range(first, first + 4), family=family)


# Most of these kernels were wrong, endless or quadratic in release 6768dc8.
PROMISES = {
    "shared": [3, 5, 7, 8, 9, 13],
    "guarded": [4, 5, 6, 8, 9, 10, 11, 12],
    "linear": [3, 4, 5, 11, 49],
    "long": [9, 23, 28, 189],
}


@pytest.mark.parametrize("family", PROMISES)
def test_a_promise_is_kept_on_the_device(family):
    assert_all_pass(False, PROMISES[family], family=family, work=DEFAULT_WORK if family == "long" else 20_000)


@pytest.mark.parametrize("family", ["shared", "guarded"])
def test_a_promise_is_kept_under_oclgrind(family):
    assert_all_pass(True, range(50, 54), family=family)


@pytest.mark.parametrize("family", ["in_place", "maps"])
def test_dependences_are_kept_under_oclgrind(family):
    assert_all_pass(True, range(24), family=family)


@pytest.mark.parametrize("style", ["cpu", "gpu"])
def test_loops_keep_their_dependences(style):
    assert_all_pass(False, range(40, 48), family="loops", setting=f"style={style}")
    assert_all_pass(True, range(8), family="loops", setting=f"style={style}", work=2000)


def test_a_witness_that_is_not_zero_fails():
    case = make_case(Dice(0, {(): 0}), family="shared")
    with Tester(oclgrind=True) as tester:
        assert not tester.run(case).kind
        assert tester.run({**case, "source": case["source"].replace(") > 0);", ") >= 0);")}).kind == "two values"


def test_more_work_than_is_promised_fails():
    case = {**make_case(Dice(0, {(): 0}), family="linear"), "calls": []}
    with Tester() as tester:
        assert tester.run(case).counts["growths counted"] == len(case["growths"]) > 0
        assert tester.run({**case, "growths": [{**each, "degree": 0} for each in case["growths"]]}).kind == "work"


def test_a_failure_shrinks():
    def run(case):
        is_wide = any(extent > 9 for each in case["calls"][0]["arguments"] for extent in each.get("extents", []))
        return Outcome("wrong" if is_wide and "max(" in case["source"] else "")

    seed = next(seed for seed in range(999) if len((case := make_case(Dice(seed)))["source"]) > 900 and run(case).kind)
    small, outcome = shrink(make_case, seed, run, Outcome("wrong"), seconds=600)
    assert outcome.kind == "wrong" and len(small["source"]) < len(case["source"]) / 3
    assert max(small["calls"][0]["buffers"]) < 100


def test_a_crash_costs_one_case():
    case = make_case(Dice(0, {(): 0}))
    with Worker() as worker:
        worker.start()
        worker.process.kill()
        assert worker.run(case).kind == "crash"
        assert worker.run(case).counts["calls"] > 0


def test_structures_that_are_rewritten_under_oclgrind():
    assert_all_pass(True, range(30), family="structured")


def test_a_team_does_not_overwrite_in_place_what_its_members_share():
    source = """kernel tested(x: f32[M, 3], q: f32[N, 3], out y: f32[M, 3]) {
        y[i, c] = sum(sum(x[i, d] * q[j, d] for d in 3) * q[j, c] for j in N);
    }"""
    arguments = [
        dict(name=name, type="f32", data="small", offset=0, extents=[rows, 3], strides=[3, 1], buffer=buffer)
        for name, rows, buffer in [("x", 5, 0), ("q", 90, 1), ("y", 5, 0)]
    ]
    call = dict(seed=1, buffers=[15, 270], arguments=arguments)
    with Tester(oclgrind=True) as tester:
        outcome = tester.run(dict(source=source, setting="style=gpu", walk=0, calls=[call]))
    assert not outcome.kind and "team=" in outcome.setting and outcome.counts["calls"] == 1, outcome.message
