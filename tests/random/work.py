"""Counts the instructions that a call executes, so that a test sees an accidental O(N^2) with no clock.

Oclgrind runs the emitted OpenCL C unoptimised and prints a histogram for each launch. A test makes the same call at
two sizes, and compares the growth of the total with the growth that the language promises:

    assert_work_grows(oclk, source, "M=3", small=["N=64"], large=["N=512"], promised=8)
"""

import re

COUNTER = ["oclgrind", "--inst-counts", "--build-options", "-cl-opt-disable"]
# The two sizes may get different schedules, with different constants. Sizes 8 times apart leave room for this, since a
# wrong exponent then costs 8 times more.
SLACK = 3


def count_in(histograms):
    return sum(int(count.replace(",", "")) for count in re.findall(r"^ +([\d,]+) - ", histograms, re.MULTILINE))


def excess_growth(small, large, promised):
    """Says how the counts break the promise; empty if they keep it."""
    if large <= SLACK * promised * small:
        return ""
    return f"the work grew from {small} to {large} instructions, where the language promises {promised} times"


def count_work(oclk, source, *words):
    """The instructions of one `oclk run` of kernel text. `oclk` is the fixture."""
    count = count_in(oclk("run", oclk.kernel(source), *words, prefix=COUNTER).stdout)
    assert count > 0, "Oclgrind counted nothing"
    return count


def assert_work_grows(oclk, source, *words, small, large, promised):
    """Runs with `words` and `small`, and then with `words` and `large`. The work may grow `promised` times."""
    excess = excess_growth(*(count_work(oclk, source, *words, *sizes) for sizes in (small, large)), promised)
    assert not excess, excess
