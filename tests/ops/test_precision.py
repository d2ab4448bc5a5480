"""Scalars, bins and running sums keep the precision that the manual promises, at the ends of their types' ranges."""

import re
from fractions import Fraction

import numpy as np
import pytest
from library import Refused
from numpy import float16 as f16
from numpy import float32 as f32
from numpy.testing import assert_allclose, assert_array_equal
from programs import ROOT

long = pytest.mark.long


def outputs(oclk, name, *words, **values):
    oclk("run", name, *words, *oclk.save(**values), "--check", "--out", "results")
    return oclk.load("results")


def test_a_tiny_alpha_scales_a_half_product(op):
    a = np.full((8, 4096), 64, f16)
    assert_array_equal(op("gemm", f32(1e-8), a, a.T, f32(0), np.zeros((8, 8), f16)), f16(0.16777216))
    assert_array_equal(op("gemm", f16(2**-20), a, a.T, f16(0.5), np.full((8, 8), 2, f16)), 17)


def test_a_tiny_beta_scales_a_half_vector(op):
    a, y = np.zeros((3, 4), f16), np.full(3, 60000, f16)
    assert_array_equal(op("gemv", f32(1), a, a[0], np.float64(1e-8), y), f16(6e-4))


def test_a_huge_alpha_scales_a_half_vector(op):
    x = np.full(5, 0.01, f16)
    assert_array_equal(op("axpy", f32(1e5), x, np.zeros(5, f16)), 1000)


def test_the_standard_layer_norm_keeps_a_tiny_epsilon(oclk):
    x = np.zeros((2, 8), f16)
    assert_array_equal(outputs(oclk, "layer_norm", x=x, gain=x[0] + 1, bias=x[0], epsilon=1e-12)["y"], 0)


@pytest.mark.parametrize("type", ["f16", "bf16", "f8e4m3", "f8e5m2"])
def test_no_standard_kernel_has_a_narrow_scalar(oclk, type):
    sources = "".join(path.read_text() for path in ROOT.glob("kernels/*.oclk"))
    names = re.findall(r"^kernel (\w+)<T(?:, \*\w)?>\([^{]*: T[,)]", sources, re.MULTILINE)
    assert len(names) >= 6
    for name in names:
        signature = oclk("emit", name, f"T={type}", "--stage", "array", "--target", "cpu-avx2").stdout.split("{")[0]
        assert f"{type}[" in signature and not re.search(rf"{type}\b(?!\[)", signature)


def test_a_users_scalar_is_rounded_to_its_type(oclk):
    source = "kernel axpy<T>(alpha: T, x: T[N], inout y: T[N]) { y[i] = alpha * x[i] + y[i]; }"
    x = np.full(3, 1000, f16)
    assert_array_equal(oclk.run(source, alpha=1.0004, x=x, y=-x)["y"], 0)


@pytest.mark.parametrize("type, value", [("f32", "1e99"), ("f16", "-7e4"), ("f8e4m3", "500"), ("c64", "1+4e38j")])
def test_the_command_refuses_a_scalar_that_overflows(oclk, type, value):
    kernel = oclk.kernel("kernel k<T>(a: T, out y: T[]) { y[] = a; }")
    assert (
        f"a={value}: that is too large for the type {type}"
        in oclk("check", kernel, f"T={type}", f"a={value}", status=2).stderr
    )


@pytest.mark.parametrize(
    "value, warns",
    [("1e-99", True), ("16777217", True), *((each, False) for each in ["0.1", "0e5", "-inf", "16777216"])],
)
def test_the_command_warns_of_a_scalar_that_is_rounded_away(oclk, value, warns):
    kernel = oclk.kernel("kernel k(a: f32, out y: f32[]) { y[] = a; }")
    assert (f"warning: a={value}: the type f32 cannot hold" in oclk("check", kernel, f"a={value}").stderr) == warns


def exact_counts(x, low, high, bins):
    low, high = Fraction(low), Fraction(high)
    places = [
        min(int((value - low) * bins / (high - low)), bins - 1)
        for value in map(Fraction, x.tolist())
        if low <= value <= high
    ]
    return np.bincount(np.array(places, int), minlength=bins)


def around_each_edge(dtype, low, high, bins):
    """The integers next to each edge, and the ends of the type."""
    limits = np.iinfo(dtype)
    edges = [Fraction(low) + (Fraction(high) - Fraction(low)) * k / bins for k in range(bins + 1)]
    values = [int(edge) + step for edge in edges for step in (-1, 0, 1)] + [limits.min, limits.max, 0]
    return np.array([value for value in values if limits.min <= value <= limits.max], dtype)


@pytest.mark.parametrize("width", [600, 60])
def test_timestamps_are_binned_evenly(op, width):
    x = np.arange(1_700_000_000, 1_700_000_000 + width, dtype=np.int32)
    assert_array_equal(op("histogram", 1.7e9, 1.7e9 + width, x, np.zeros(10, np.uint32)), width // 10)


RANGES = [(0, 256), (-0.5, 255.5), (-7, 93), (0, 65535), (-(2**31), 2**31), (0.25, 0.75), (2.5, 3.5), (-1000, -999)]
RANGES += [(1.7e18, 1.7e18 + 86400 * 2**30), (-(2**63), 2**40 - 2**63), (2**64 - 2**30, 2**64), (0, 2**64)]


@pytest.mark.parametrize(
    "dtype", ["i8", "u1", *(pytest.param(each, marks=long) for each in "i1 i2 u2 i4 u4 u8".split())]
)
def test_integers_on_and_beside_an_edge_fall_in_the_right_bin(op, dtype):
    for low, high in RANGES:
        for bins in (7, 10) if high - low < 2**50 else (1,):
            x = around_each_edge(dtype, low, high, bins)
            found = op("histogram", float(low), float(high), x, np.zeros(bins, np.uint32))
            assert_array_equal(found, exact_counts(x, low, high, bins), f"{bins} bins from {low} to {high}")


def test_integers_in_the_widest_range(op):
    x = np.array([-(2**63), -1, 5, 2**63 - 1])
    assert_array_equal(op("histogram", -1.7e308, 1.7e308, x, np.zeros(7, np.uint32)), [0, 0, 0, 4, 0, 0, 0])


@pytest.mark.parametrize("dtype, top", [(f32, 1e38), (f32, 3.4e38), pytest.param(float, 1.7e308, marks=long)])
def test_a_range_may_be_as_wide_as_its_type(op, dtype, top):
    for low in (0.0, -top):
        share = (np.arange(100) + 0.5) / 100
        x = (low * (1 - share) + top * share).astype(dtype)
        assert_array_equal(op("histogram", low, top, x, np.zeros(100, np.uint32)), 1)


def test_the_standard_histogram_does_not_overflow(oclk):
    x = ((np.arange(100) + 0.5) * 1e36).astype(f32)
    assert_array_equal(outputs(oclk, "range_histogram", "U=u32", "BINS=100", x=x, low=0, high=1e38)["count"], 1)
    x = np.array([-(2**31), -1, 0, 2**31 - 1], np.int32)
    counts = outputs(oclk, "range_histogram", "S=i32", "U=u32", "BINS=2", x=x, low=x[0], high=x[-1])["count"]
    assert_array_equal(counts, [2, 2])
    words = ["T=i64", "S=i64", "BINS=100", "low=0", f"high={2**62}"]
    assert "9.2e18" in oclk("check", "range_histogram", *words, status=1).stderr


@pytest.mark.parametrize("low, high", [(3.0, 3.0), (0.0, np.inf), (np.nan, 1.0)])
def test_a_range_of_integers_must_be_finite_and_in_order(op, low, high):
    with pytest.raises(Refused, match="'low' must be below 'high', and both must be finite$"):
        op("histogram", low, high, np.zeros(3, np.int32), np.zeros(3, np.uint32))


def manual_kernel(name):
    return re.search(rf"^kernel {name}\(.*?^}}", (ROOT / "docs/language.md").read_text(), re.S | re.M)[0]


@pytest.mark.parametrize("name", ["sampling_table", "rising_cumsum"])
def test_the_manuals_running_sums_never_fall(oclk, rng, name):
    w = (rng.random(100_000) ** 8 * rng.integers(0, 2, 100_000)).astype(f32)
    cdf = oclk.run(manual_kernel(name), w=w)["cdf"]
    steps = np.diff(cdf, prepend=0)
    assert steps.min() == 0 and not steps[w == 0].any()
    assert_allclose(cdf / cdf[-1], np.cumsum(w, dtype=float) / w.sum(dtype=float), atol=2e-5)
