"""The count of emitted work tells a linear kernel from a quadratic one."""

import pytest
from work import assert_work_grows

SIZES = {"small": ["N=32"], "large": ["N=256"]}
SCAN = "kernel k(x: f32[N], out y: f32[N]) { y[i] = sum(x[k] for k in i + 1); }"
PAIRS = "kernel k(x: f32[N], out y: f32[N]) { y[i] = sum(abs(x[k] - x[i]) for k in i + 1); }"


def test_a_scan_is_linear(oclk):
    assert_work_grows(oclk, SCAN, **SIZES, promised=8)


def test_all_pairs_are_not(oclk):
    assert_work_grows(oclk, PAIRS, **SIZES, promised=64)
    with pytest.raises(AssertionError, match="the work grew"):
        assert_work_grows(oclk, PAIRS, **SIZES, promised=8)
