"""The narrow floats against ml_dtypes and NumPy, on the host and on the device."""

import ml_dtypes
import numpy as np
import pytest

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
}
CONVERT = "kernel convert<From, To>(x: From[N], out y: To[N]) { y[i] = x[i]; }"

pytestmark = [pytest.mark.parametrize("type", TYPES), pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def every_value(type):
    width = np.dtype(TYPES[type]).itemsize
    return np.arange(256**width).astype(f"u{width}").view(TYPES[type])


def assert_same_bits(found, wanted):
    """Any NaN will do for a NaN."""
    is_nan = np.isnan(wanted.astype(np.float32))
    assert np.array_equal(np.isnan(found.view(wanted.dtype).astype(np.float32)), is_nan)
    np.testing.assert_array_equal(found.view(f"u{found.itemsize}")[~is_nan], wanted.view(f"u{found.itemsize}")[~is_nan])


def midpoints(type):
    """Between each two neighbours, and past the largest, in f64."""
    values = every_value(type).astype(np.float64)
    values = np.unique(np.abs(values[np.isfinite(values)]))
    values = np.append(values, 2 * values[-1] - values[-2])
    return values[:-1], (values[:-1] + values[1:]) / 2, values[1:]


def test_every_bit_pattern_loads(either, type):
    x = every_value(type)
    saved = x if type == "f16" else x.view(f"u{x.itemsize}")
    assert_same_bits(either.run(CONVERT, From=type, To="f32", x=saved)["y"], x.astype(np.float32))


def test_stores_round_to_nearest_even(either, rng, type):
    """Every value, every tie, the f32 on either side of each tie, and random bits."""
    ties = midpoints(type)[1].astype(np.float32)
    near = np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, np.float32(np.inf))])
    noise = rng.integers(0, 2**32, 50000, np.uint32).view(np.float32)
    x = np.concatenate([every_value(type).astype(np.float32), near, -near, noise])
    assert_same_bits(either.run(CONVERT, To=type, x=x)["y"], x.astype(TYPES[type]))


def test_an_f64_is_rounded_once(either, type):
    """Just beside a tie, rounding through f32 would land on it."""
    below, ties, above = midpoints(type)
    x = np.concatenate([np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    wanted = np.concatenate([below, above]).astype(np.float32).astype(TYPES[type])
    assert_same_bits(either.run(CONVERT, To=type, x=x)["y"], wanted)
