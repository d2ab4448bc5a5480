"""A `let` has one value, and a long sum keeps its digits, in both styles. These run on the device, which fuses."""

import numpy as np
import pytest

EPSILON = 2.0**-23


@pytest.fixture(params=["cpu", "gpu"])
def run(request, oclk):
    """The interpreter is not asked, since it would take most of the time."""

    def call(source, *words, setting="", **values):
        setting = f"style={request.param},{setting}".rstrip(",")
        oclk("run", oclk.kernel(source), *words, *oclk.save(**values), "--setting", setting, "--out", "results")
        return oclk.load("results")

    return call


SOFTMAXES = {
    "let": """let s[i in N] = x[i] * c; let top = max(s[i] for i in N); let total = sum(exp(s[i] - top) for i in N);
              y[i] = exp(s[i] - top) / total;""",
    "respelt": """let top = max(x[i] * c for i in N); let total = sum(exp(c * x[i] - top) for i in N);
                  y[i] = exp(x[i] * c - top) / total;""",
    "affine": """let s[i in N] = x[i] * c + x[i] * x[i]; let top = max(s[i] for i in N);
                 y[i] = exp(s[i] - top) / sum(exp(s[k] - top) for k in N);""",
}


@pytest.mark.parametrize("spelling", SOFTMAXES)
def test_a_softmax_of_large_products_is_finite(run, spelling):
    source = f"kernel k(x: f32[N], c: f32, out y: f32[N]) {{ {SOFTMAXES[spelling]} }}"
    np.testing.assert_array_equal(run(source, x=np.array([0.1, 0.7], "f4"), c=1e10)["y"], [0, 1])


def test_a_let_equals_itself_wherever_it_is_read(run, rng):
    source = """fn none(a: f32, b: f32) -> f32 { let p = a * b; return p - p; }
    kernel k(x: f32[M, N], c: f32, out own: f32[M, N], out inner: f32[M, N], out row: f32[M, N], out first: f32[M]) {
        let s[i in M, j in N] = x[i, j] * c;
        own[i, j] = s[i, j] - s[i, j];
        inner[i, j] = none(x[i, j], c);
        let e[i in M, j in N] = exp(x[i, j]);
        row[i, j] = e[i, j];
        first[i] = sum(e[i, j] - row[i, j] for j in 1) + (e[i, 1] - row[i, 1]);
    }"""
    x = rng.uniform(-9, 9, (3, 37)).astype("f4")
    x[:, 5] = -100  # its neighbours in a vector must not get other bits for it
    results = run(source, x=x, c=1e10)
    for name in ("own", "inner", "first"):
        assert not results[name].any(), name


def test_a_let_that_is_read_once_still_fuses_into_a_product(oclk):
    source = """kernel k(a: f32[M, K], b: f32[K, N], out c: f32[M, N]) {
        let p[i in M, j in N, k in K] = a[i, k] * b[k, j]; c[i, j] = sum(p[i, j, k] for k in K); }"""
    group = oclk("emit", oclk.kernel(source), "--target", "cpu-avx2", "--stage", "group").stdout
    assert "contract" in group and "pinned" not in group


def assert_sums(found, terms, term):
    """Within the manual's 128 epsilons."""
    np.testing.assert_allclose(found, terms * np.float64(np.float32(term)), rtol=128 * EPSILON)


TALL = "kernel k(x: f32[M, N], out y: f32[N]) { y[j] = sum(x[i, j] for i in M); }"
PRODUCT = "kernel k(a: f32[M, K], b: f32[K, N], out y: f32[M, N]) { y[i, j] = sum(a[i, k] * b[k, j] for k in K); }"


@pytest.mark.parametrize("setting", ["", "split=1"])
def test_a_tall_sum(run, setting):
    assert_sums(run(TALL, setting=setting, x=np.full((2**20, 16), 0.1, "f4"))["y"], 2**20, 0.1)


@pytest.mark.parametrize("setting", ["", "split=1,tile=8x16x512,reg=4x8"])
def test_a_deep_product(run, setting):
    a, b = np.full((9, 2**17), 0.1, "f4"), np.ones((2**17, 17), "f4")
    assert_sums(run(PRODUCT, setting=setting, a=a, b=b)["y"], 2**17, 0.1)


@pytest.mark.parametrize("shape", [(2**22, 1), (2**19, 8)])
def test_a_long_scan(run, shape):
    source = "kernel k(x: f32[M, N], out y: f32[M, N]) { y[i, j] = sum(x[k, j] for k in i + 1); }"
    found = run(source, setting="split=1", x=np.full(shape, 0.1, "f4"))["y"]
    assert_sums(found[:, -1], np.arange(1, shape[0] + 1), 0.1)


def test_a_sum_that_is_merged_with_searches(run):
    source = """kernel k(x: f32[N], ix: u8[N], n: i32[], out p: i64[], out y: f32[], out q: i64[]) {
        p[] = argmin(x[ix[i]] for i in n[]); y[] = sum(x[ix[i]] for i in n[]); q[] = argmax(x[ix[i]] for i in n[]); }"""
    count = 2**24 + 2**20
    results = run(source, x=np.ones(count, "f4"), ix=np.zeros(count, "u1"), n=np.array(count, "i4"))
    assert (results["p"], results["y"], results["q"]) == (0, count, 0)


def test_an_update_over_a_loaded_range(run):
    source = "kernel k(key: u8[N], n: i32[], out y: f32[B]) { y[key[i]] += 1.0 for i in n[]; }"
    count = 2**24 + 2**20
    results = run(source, "B=4", key=np.ones(count + 5, "u1"), n=np.array(count, "i4"))
    np.testing.assert_array_equal(results["y"], [0, count, 0, 0])


def test_an_infinite_total_leaves_no_remainder(run):
    x = np.ones((5000, 3), "f4")
    x[700, 0], x[700:702, 1] = np.inf, 3e38
    np.testing.assert_array_equal(run(TALL, setting="split=1", x=x)["y"], [np.inf, np.inf, 5000])
