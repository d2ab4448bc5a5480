"""`/=`, the gamma functions, functions of complex numbers and random numbers, against NumPy and known answers."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

FLOATS = [("f32", np.float32), ("f64", np.float64)]


def test_division_in_place_rounds_once(either, rng):
    source = """
    fn halved(n: i32) -> i32 { var m = n; m /= 2; return m; }
    kernel k(d: f32[N], key: u8[N], inout y: f32[N], out inverse: f32[N], inout bins: c64[3], out n: i32[]) {
        y[i] /= d[i] for i in 1..N;
        inverse[i] /= d[i] if i != 2;
        bins[key[i]] /= complex(0, 2) for i in N;
        n[] = halved(-7);
    }"""
    d, y = rng.uniform(1, 9, (2, 40)).astype(np.float32)
    key, bins = np.uint8([0] * 3 + [1] + [9] * 36), np.complex64([8, 6, complex(np.inf, 1)])
    results = either.run(source, d=d, key=key, y=y, bins=bins)
    assert_array_equal(results["y"], [y[0], *(y / d)[1:]])
    assert_array_equal(results["inverse"], np.where(np.arange(40) == 2, 1, 1 / d))
    assert_array_equal(results["bins"], [1j, -3j, complex(np.inf, 1)])
    assert results["n"] == -3


@pytest.mark.parametrize("type, dtype", FLOATS)
def test_gamma_functions(reference, type, dtype):
    x = np.array([0.5, 1, 2, 5, 30.25, -0.5, -2.75, 1e-6], dtype)
    source = (
        f"kernel k(x: {type}[N], out y: {type}[N], out z: {type}[N]) {{ (y[i], z[i]) = (tgamma(x[i]), lgamma(x[i])); }}"
    )
    results, tolerance = reference.run(source, x=x), 16 * np.finfo(dtype).eps
    assert_allclose(results["y"], [math.gamma(each) for each in x], rtol=tolerance)
    assert_allclose(results["z"], [math.lgamma(each) for each in x], rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_functions(either, dtype):
    limits = np.finfo(dtype)
    sizes = [0.0, limits.tiny, 1e-5, 0.6, 0.8, 1.0, 1.00001, 3.0, math.log(limits.max) + 0.1, limits.max]
    parts = [*sizes, *(-size for size in sizes)]
    z = np.array([complex(x, y) for x in parts for y in parts], dtype)
    source = (
        "kernel k<T>(z: T[N], out w: T[3, N]) { (w[0, i], w[1, i], w[2, i]) = (exp(z[i]), log(z[i]), sqrt(z[i])); }"
    )
    results = either.run(source, z=z)["w"]
    with np.errstate(all="ignore"):
        for function, got in zip([np.exp, np.log, np.sqrt], results, strict=True):
            wanted = function(z.astype(np.clongdouble))
            rounded = wanted.astype(dtype)
            fits = np.isfinite(rounded)
            assert (abs(got - wanted) <= 8 * limits.eps * abs(wanted) + limits.tiny)[fits].all(), function
            assert_array_equal(np.isinf(got), np.isinf(rounded))
            assert_array_equal(np.signbit(got.imag), np.signbit(rounded.imag))


def philox(counter, key):
    """Philox4x32-10 as Salmon et al. define it."""
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * counter[0], 2**32), divmod(0xCD9E8D57 * counter[2], 2**32)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def test_the_model_gives_the_known_answers_of_random123():
    assert philox([0] * 4, [0] * 2) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert philox([2**32 - 1] * 4, [2**32 - 1] * 2) == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]
    digits_of_pi = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
    assert philox(*digits_of_pi) == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("type, dtype", FLOATS)
def test_random_numbers_follow_their_formulas(either, rng, type, dtype):
    seed, n = rng.integers(-(2**63), 2**63, (2, 100))
    seed[0] = n[0] = 0
    source = f"""kernel k(seed: i64[N], n: i64[N], out bits: u32[N + 1], out u: {type}[N], out g: {type}[N]) {{
        (bits[i], u[i], g[i]) = (random_bits(seed[i], n[i]), uniform(seed[i], n[i]), normal(seed[i], n[i])) for i in N;
        bits[N] = random_bits(-1, 0xffffffffffffffff);
    }}"""
    results, digits = either.run(source, seed=seed, n=n), np.finfo(dtype).nmant + 1

    def block(seed, n, third):
        return philox(
            [int(n) % 2**32, (int(n) >> 32) % 2**32, third, 0], [int(seed) % 2**32, (int(seed) >> 32) % 2**32]
        )

    def fraction(words):
        return ((words[0] << 32 | words[1]) >> (64 - digits)) / 2**digits

    plain, other = ([block(*pair, third) for pair in zip(seed, n, strict=True)] for third in (0, 1))
    assert results["bits"].tolist() == [words[0] for words in [*plain, block(-1, -1, 0)]]
    assert results["bits"][0] == 0x6627E8D5
    assert results["u"].tolist() == [fraction(words) for words in plain]
    wanted = [math.sqrt(-2 * math.log(1 - fraction(w))) * math.cos(2 * math.pi * fraction(w[2:])) for w in other]
    assert_allclose(results["g"], wanted, rtol=0, atol=40 * np.finfo(dtype).eps)


def test_normal_numbers_are_standard(reference):
    count = 20000
    g = np.sort(reference.run(f"kernel k(out g: f32[{count}]) {{ g[i] = normal(7, i); }}")["g"])
    distance = abs((1 + np.vectorize(math.erf)(g / math.sqrt(2))) / 2 - (np.arange(count) + 0.5) / count).max()
    assert distance < 1.63 / math.sqrt(count)  # Kolmogorov's test, at 1%
