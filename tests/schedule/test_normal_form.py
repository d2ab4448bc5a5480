"""The rewrites that only large calls get: that each applies, and that its results are NumPy's."""

import numpy as np
import pytest


def described(oclk, command, source, *words, target="cpu-avx2"):
    stage = ["--stage", "steps"] if command == "emit" else ["--full"]
    return oclk(command, oclk.kernel(source), *words, "--target", target, *stage).stdout


def whole(rng, *shape, dtype=np.float32):
    """Small whole numbers, whose sums are exact in any order."""
    return rng.integers(-3, 4, shape).astype(dtype)


def test_a_symmetric_product_is_computed_once(oclk, rng):
    source = """kernel k(x: f32[K, N], inout g: f32[N, N]) {
        g[i, j] = sum(x[k, i] * x[k, j] for k in K) + 2 * g[i, j];
    }"""
    assert "triangle[j, i]" in described(oclk, "emit", source, "K=200", "N=131")
    assert "triangle" not in described(oclk, "emit", source.replace("x[k, j]", "x[k + 1, j]"), "K=200", "N=131")
    x, g = whole(rng, 200, 131), whole(rng, 131, 131)
    assert np.array_equal(oclk.run(source, x=x, g=g)["g"], x.T @ x + 2 * g)


@pytest.mark.parametrize(("style", "room"), [("cpu", 150_001), ("gpu", 1000), ("cpu", 200_000)])
def test_a_compaction_fills_its_own_target(oclk, rng, style, room):
    source = """kernel k(x: f32[N], out y: f32[R], out count: i64[]) {
        let place[i in N] = sum(x[k] > 0 for k in i);
        y[place[i]] = x[i] for i in N if x[i] > 0;
        count[] = sum(x[i] > 0 for i in N);
    }"""
    x = whole(rng, 150_001)
    steps = described(oclk, "emit", source, f"N={len(x)}", f"R={room}")
    assert steps.count("sum(") == 1 and ("fill" in steps) == (room > len(x))
    results = oclk.run(source, "--setting", f"style={style}", x=x, R=room)
    assert np.array_equal(results["y"], np.r_[x[x > 0], np.zeros(room)][:room]) and results["count"] == (x > 0).sum()


GRADIENTS = {
    "remainders": """dx[c, i] = sum(dy[o, (i - r + 1) / 2] * w[o, c, r] for o in O, r in 3 if (i - r + 1) % 2 == 0);""",
    "update": "dx[c, 2 * p + r - 1] += dy[o, p] * w[o, c, r] for o in O, p in P, r in 3;",
}


@pytest.mark.parametrize("spelling", GRADIENTS)
def test_a_strided_gradient_tests_no_remainder(oclk, rng, spelling):
    source = f"kernel k(w: f32[O, C, 3], dy: f32[O, P], out dx: f32[C, W]) {{ {GRADIENTS[spelling]} }}"
    steps = described(oclk, "emit", source, "O=20", "C=9", "P=50", "W=99")
    assert steps.count("sum(") == 2 and "mod" not in steps
    w, dy, padded = whole(rng, 20, 9, 3), whole(rng, 20, 50), np.zeros((9, 102))
    for r in range(3):
        padded[:, r : r + 100 : 2] += w[:, :, r].T @ dy
    assert np.array_equal(oclk.run(source, w=w, dy=dy, W=99)["dx"], padded[:, 1:100])


@pytest.mark.parametrize("fields", [2, 3, 4, 6, 9])
def test_interleaved_fields_are_shuffled(oclk, rng, fields):
    source = f"""kernel k(x: f32[N, {fields}], out y: f32[N, {fields}]) {{
        let t[i in N] = sum(x[i, c] * x[i, c] for c in {fields});
        y[i, c] = x[i, ({fields} - 1) - c] * t[i];
    }}"""
    assert "load_strided" not in oclk("emit", oclk.kernel(source), "N=5003", "--target", "cpu-avx2").stdout
    x = whole(rng, 5003, fields)
    assert np.array_equal(oclk.run(source, x=x)["y"], x[:, ::-1] * (x * x).sum(1, keepdims=True))


def test_an_update_of_rows_costs_what_it_touches(oclk, rng):
    source = "kernel k(t: i64[S], dy: f32[S, D], inout dw: f32[V, D]) { dw[t[s], d] += dy[s, d] for s in S; }"
    said = described(oclk, "explain", source, "S=4096", "D=576", "V=49152")
    assert "vectors of 8 along d" in said and "scratch   0 bytes" in said
    t, dy, dw = rng.integers(0, 301, 500), whole(rng, 500, 77), whole(rng, 301, 77)
    t[:3] = -1, 301, 2**62
    expected = dw.copy()
    np.add.at(expected, t[3:], dy[3:])
    assert np.array_equal(
        oclk.run(source, "--setting", "scatter:copies=0,split=3,width=8", t=t, dy=dy, dw=dw)["dw"], expected
    )


BYTES = "kernel k(a: {}[M, K], b: i8[N, K], out c: i32[M, N]) {{ c[i, j] = sum(a[i, k] * b[j, k] for k in K); }}"


@pytest.mark.parametrize(("rows", "depth", "first"), [(1, 256, np.int8), (40, 131, np.uint8), (40, 64, np.int16)])
def test_dot_products_are_exact_at_the_extremes(oclk, rng, rows, depth, first):
    limits = np.iinfo(first)
    a = rng.choice([limits.min, limits.max, 1], (rows, depth)).astype(first)
    b = rng.choice([-128, 127, -1], (50, depth)).astype(np.int8)
    source = BYTES.format(f"{a.dtype.kind}{limits.bits}")
    assert "dot_i16" in described(oclk, "emit", source, f"M={rows}", f"K={depth}")
    assert np.array_equal(oclk.run(source, a=a, b=b)["c"], a.astype(np.int64) @ b.T)


def test_a_wide_sum_takes_dot_products_only_while_it_fits(oclk):
    source = BYTES.format("i8").replace("i32", "i64")
    assert ["dot_" in described(oclk, "emit", source, f"K={depth}") for depth in (131071, 131072)] == [True, False]


@pytest.mark.parametrize("rows", [1, 20])
def test_blocks_of_nibbles_take_dot_products(oclk, rng, rows):
    source = """kernel k(a: i8[M, B, 32], d: f16[N, B], q: u8[N, B, 16], out y: f32[M, N]) {
        y[m, n] = sum(d[n, b] * sum((((q[n, b, j % 16] >> (j / 16 * 4)) & 15) - 8) * a[m, b, j] for j in 32)
            for b in B);
    }"""
    assert "dot_i16" in described(oclk, "emit", source, f"M={rows}", "N=37", "B=43")
    a, d = rng.integers(-128, 128, (rows, 43, 32), np.int8), whole(rng, 37, 43, dtype=np.float16)
    q = rng.integers(0, 256, (37, 43, 16), np.uint8)
    weights = np.concatenate([q & 15, q >> 4], 2).astype(np.int64) - 8
    assert np.array_equal(oclk.run(source, a=a, d=d, q=q)["y"], np.einsum("mbj,nb,nbj->mn", a, d.astype(int), weights))


SLOW = "kernel k(n: i32[M], x: f32[M, N], out y: f32[M, N]) { y[i, j] = exp(x[i, j]) for i in M, j in n[i] * n[i]; }"
PRODUCT = """kernel k(a: f32[M, K], b: f32[K, N], n: i32[M], out y: f32[M, N]) {
    y[i, j] = sum(a[i, k] * b[k, j] for k in n[i]);
}"""


def test_a_slow_path_is_named_with_its_cause(oclk):
    line = "line 2 is a product that is not tiled, since the bounds of the fold"
    sizes = (*oclk.save(n=np.zeros(64, np.int32)), "N=256", "K=64")
    assert f"k: slow: {line}" in oclk("check", oclk.kernel(PRODUCT.replace("n[i])", "n[i]..K)"))).stdout
    assert (
        f"\nslow     {line}" in oclk("bench", oclk.kernel(PRODUCT.replace("n[i])", "max(0, n[i])..K)")), *sizes).stdout
    )
    assert "slow" not in oclk("check", oclk.kernel(PRODUCT.replace("n[i])", "K)"))).stdout
    assert "line 1 runs in scalars, since the range of j" in oclk("check", oclk.kernel(SLOW), "M=100000").stdout
