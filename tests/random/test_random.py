"""A quick slice of the random tester, and tests of the tester itself."""

from collections import Counter

import pytest
from cases import make_case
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
