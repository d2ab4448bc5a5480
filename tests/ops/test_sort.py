"""Sorting and compaction against NumPy's stable sort, bit for bit."""

import re

import numpy as np
import pytest
from library import Refused, nans, rare
from numpy.testing import assert_array_equal

ASCENDING, DESCENDING = 1, 2
RACES = ("oclgrind", "--data-races", "--build-options", "-cl-opt-disable")


def keys(rng, shape, dtype):
    """Any bit pattern, with many ties and all the special values."""
    dtype, count = np.dtype(dtype), int(np.prod(shape))
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    x = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    facts = np.iinfo(dtype) if dtype.kind != "f" else np.finfo(dtype)
    special = [0, 1, facts.min, facts.max] + ([-0.0, np.inf, -np.inf, np.nan, -np.nan] if dtype.kind == "f" else [])
    ties = rng.random(count) < 0.3
    x[ties] = rng.choice(np.array(special, dtype), ties.sum())
    return x.reshape(shape)


def order_of(x, direction, axis=-1):
    with np.errstate(invalid="ignore"):
        return np.argsort(x if direction == ASCENDING else -x if x.dtype.kind == "f" else ~x, axis, stable=True)


def assert_same_bits(found, wanted):
    assert_array_equal(*(each.view(f"u{each.itemsize}") for each in (found, wanted)))


@pytest.mark.parametrize(
    ("shape", "axis", "dtype", "direction"),
    [
        ((70001,), 0, "f4", ASCENDING),
        ((3, 37, 5), 1, "i2", DESCENDING),
        rare((2, 2200003), 1, "f4", DESCENDING),
        rare((1100001,), 0, "i8", ASCENDING),
        rare((4200000,), 0, "f2", ASCENDING),
        rare((40, 300), -1, "f8", DESCENDING),
        rare((20011, 3), 0, "i8", ASCENDING),
        rare((2, 50000), 1, "u1", DESCENDING),
        rare((5, 129), 1, "f2", ASCENDING),
        rare((1000,), 0, "?", DESCENDING),
        rare((128, 9), 0, "u8", DESCENDING),
        rare((2, 2, 2, 3, 2, 2, 2, 2), 3, "u4", ASCENDING),
        rare((4, 1), 1, "f4", ASCENDING),
        rare((4, 0), 1, "f4", ASCENDING),
        rare((0, 500), 1, "f4", ASCENDING),
    ],
)
def test_sort_and_argsort(op, rng, shape, axis, dtype, direction):
    x = keys(rng, shape, dtype)
    order = order_of(x, direction, axis)
    wanted = np.take_along_axis(x, order, axis)
    assert_array_equal(op("argsort", direction, axis, x, np.full(shape[::-1], -1).T), order)
    assert_same_bits(op("sort", direction, axis, x, x), wanted)


@pytest.mark.parametrize(
    ("shape", "k", "dtype", "direction"),
    [
        ((3, 40000), 50, "f4", DESCENDING),
        rare((1, 300007), 1000, "f8", ASCENDING),
        rare((7, 1000), 1, "i1", DESCENDING),
        rare((7, 1000), 700, "u4", ASCENDING),
        rare((2, 20000), 20000, "f2", DESCENDING),
        rare((100, 20), 3, "i4", ASCENDING),
    ],
)
def test_top_k_takes_the_first_of_equals(op, rng, shape, k, dtype, direction):
    for x in (keys(rng, shape, dtype), rng.normal(0, 40, shape).astype("i4").astype(dtype), np.ones(shape, dtype)):
        y, order = np.zeros((shape[0], k), dtype), order_of(x, direction)[:, :k]
        assert_array_equal(op("top_k", direction, 1, x, y, np.full(y.shape, -1, np.int32)), order)
        assert_same_bits(y, np.take_along_axis(x, order, 1))


@pytest.mark.parametrize(
    ("shape", "k", "dtype", "setting", "prefix"),
    [
        ((2, 500), 500, "i2", "group=32", RACES),
        ((2, 300), 9, "f2", "group=16", RACES),
        rare((1, 20000), 20000, "f4", "group=256", ()),
        rare((1, 17000), 17000, "u1", "group=64", RACES),
        rare((3, 40000), 300, "f8", "group=128", ()),
        rare((50, 30), 30, "i8", "group=64", RACES),
        rare((2, 700), 700, "f4", "group=1", ()),
    ],
)
def test_gpu_style(oclk, rng, shape, k, dtype, setting, prefix):
    x = keys(rng, shape, dtype)
    words = oclk.save(descending=1, x=x, y=np.zeros((shape[0], k), dtype), at=np.zeros((shape[0], k), np.int32))
    assert (
        oclk("run", "sort", *words, "--setting", f"style=gpu,{setting}", "--out", "results", prefix=prefix).stderr == ""
    )
    order, results = order_of(x, DESCENDING)[:, :k], oclk.load("results")
    assert_array_equal(results["at"], order)
    assert_same_bits(results["y"], np.take_along_axis(x, order, 1))


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia-sm90", "mobile"])
@pytest.mark.parametrize(("values", "positions"), [(1, 0), (0, 1), (1, 1)])
def test_scratch_is_within_twice_the_keys_and_positions_and_a_gpu_reads_whole_sectors(oclk, target, values, positions):
    length = 10**7
    sizes = f"U=i32 descending=0 M=1 N={length} K={values * length} L={positions * length}"
    said = oclk("explain", "sort", *sizes.split(), "--target", target, "--full").stdout
    assert 0 < int(re.search(r"scratch +(\d+) bytes", said)[1]) <= 2 * 4 * length * (1 + positions)
    sectors = re.findall(r"(\d+) sectors for each warp \((\d+) at best", said)
    assert bool(sectors) == (target != "cpu-avx2") and all(used == best for used, best in sectors)


def test_compact(op, rng):
    x, keep = rng.normal(size=(3, 1000)).astype("f4"), rng.random((3, 1000)) < [[0], [0.3], [0.9]]
    y = nans(3, 500)
    assert_array_equal(op("compact", x, keep, y, np.zeros(3, np.int64)), keep.sum(1))
    for row in range(3):
        assert_array_equal(y[row], np.append(x[row, keep[row]], nans(500))[:500])


REFUSALS = {
    "complex, so it has no order": lambda op: op("sort", ASCENDING, 0, nans(2, dtype="c8"), nans(2, dtype="c8")),
    "not an oclk_direction": lambda op: op("sort", 0, 0, nans(2), nans(2)),
    "no axis 0, since 'x' has rank 0": lambda op: op("sort", ASCENDING, 0, nans(), nans()),
    "'y' has the extent 1, but needs 2": lambda op: op("sort", ASCENDING, 0, nans(2), nans(1)),
    "but needs 2 or less": lambda op: op("top_k", ASCENDING, 0, nans(2), nans(3), np.zeros(3, "i4")),
    "'positions' must hold integers of 32": lambda op: op("argsort", ASCENDING, 0, nans(2), np.zeros(2, "i2")),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_wrong_call_is_refused_by_name(op, words):
    with pytest.raises(Refused, match=words):
        REFUSALS[words](op)


def test_a_sort_with_another_signature_is_refused(oclk):
    source = "group kernel f(x: f32[N], inout y: f32[N]) { sort; }"
    assert "a sort expected a `bool`" in oclk("check", oclk.kernel(source), status=1).stderr
