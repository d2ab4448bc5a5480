"""The rewrites that only large calls get: that each applies, and that its results are NumPy's."""

import itertools

import numpy as np
import pytest

PRODUCTS = "let p[i in M, j in N, k in K] = a[i, k] * b[k, j];"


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
    assert "mod" not in described(oclk, "emit", source, "O=200", "C=90", "P=5000", "W=9999")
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


@pytest.mark.parametrize("side", [12, 32])
def test_blocks_of_a_flat_row_are_folded_along_themselves(oclk, rng, side):
    source = f"""kernel k(scale: f32[N, B], w: i8[N, {side} * B], x: f32[{side} * B], out y: f32[N]) {{
        y[n] = sum(scale[n, b] * sum(w[n, {side} * b + j] * x[{side} * b + j] for j in {side}) for b in B);
    }}"""
    assert "family reduce" in described(oclk, "explain", source, "N=4096", "B=18")
    scale, w, x = whole(rng, 37, 19), whole(rng, 37, 19 * side, dtype=np.int8), whole(rng, 19 * side)
    assert np.array_equal(oclk.run(source, scale=scale, w=w, x=x)["y"], (scale.repeat(side, 1) * w) @ x)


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


def test_factors_are_sorted_unless_that_overflows_or_they_are_grouped(oclk, rng):
    source = """kernel k(a: f32[M, K], b: f32[K, N], w: f32[K], out y: f32[M, N]) {
        y[i, j] = sum(a[i, k] * b[k, j] * w[k] for k in K);
    }"""
    sizes = ("M=200", "N=200", "K=200")
    assert "is_safe" in described(oclk, "emit", source, *sizes)
    grouped = source.replace("a[i, k] * b[k, j]", "(a[i, k] * b[k, j])")
    named = source.replace("a[i, k] * b[k, j]", "p[i, j, k]").replace("y[i, j] =", f"{PRODUCTS} y[i, j] =")
    assert not any("is_safe" in described(oclk, "emit", other, *sizes) for other in (grouped, named))
    a, b, w = whole(rng, 200, 200), whole(rng, 200, 200), whole(rng, 200)
    for scale in np.float32([1, 2.0**80, 2.0**-80]):
        assert np.array_equal(oclk.run(source, a=a * scale, b=b / scale, w=w * scale)["y"], (a * w) @ b * scale)


def test_a_divisor_that_varies_with_both_sides_leaves_the_sum(oclk, rng):
    source = """kernel k(a: f32[M, K], b: f32[K, N], z: f32[M, N], out y: f32[M, N]) {
        y[i, j] = sum(a[i, k] * b[k, j] / z[i, j] for k in K);
    }"""
    assert "for k in K) / z[i, j]" in described(oclk, "emit", source, "M=200", "N=200", "K=200")
    a, b, z = whole(rng, 200, 200), whole(rng, 200, 200), np.float32(2.0 ** rng.integers(1, 9, (200, 200)))
    for scale in np.float32([1, 2.0**62]):  # the larger sums overflow unless each term is divided
        got = oclk.run(source, a=a * scale, b=b * scale, z=z * scale)["y"]
        assert np.array_equal(got, a @ b / z * scale)


@pytest.mark.parametrize("style", ["cpu", "gpu"])
def test_a_small_axis_shares_a_quotient_unless_that_overflows(oclk, rng, style):
    source = """kernel k(m: f32[N], d: f32[N, 3], r: f32[M, N], out y: f32[M, 3]) {
        y[i, c] = sum(m[j] * d[j, c] / r[i, j] for j in N);
    }"""
    assert "m[j] / r[i, j]" in described(oclk, "emit", source, "M=100", "N=301")
    grouped = source.replace("m[j] * d[j, c]", "(m[j] * d[j, c])")
    assert "m[j] / r[i, j]" not in described(oclk, "emit", grouped, "M=100", "N=301")
    m, d, r = whole(rng, 301), whole(rng, 301, 3), np.float32(2.0 ** rng.integers(-3, 4, (100, 301)))
    scale = np.float32(2.0 ** rng.choice([0] * 20 + [60, -60], 301))
    rows = np.float32(2.0 ** rng.choice([0, 40, -40], (100, 1)))  # m / r may overflow or underflow; no term does
    got = oclk.run(source, "--setting", f"style={style}", m=m * scale**2, d=d / scale[:, None] ** 2, r=r * rows)["y"]
    assert np.array_equal(got, (m / r) @ d / rows)


def test_a_pairwise_let_with_two_readers_takes_no_scratch(oclk, rng):
    source = """kernel k(p: f64[N, D], out f: f64[N, D], out top: f64[N]) {
        let r[i in N, j in N] = sum((p[i, c] - p[j, c]) * (p[i, c] - p[j, c]) for c in D);
        f[i, c] = sum(r[i, j] * p[j, c] for j in N);
        top[i] = max(r[i, j] for j in N);
    }"""
    assert all("scratch   0 bytes" in described(oclk, "explain", source, "N=1100", f"D={d}") for d in (2, 3))
    p = whole(rng, 1100, 3, dtype=np.float64)
    results, r = oclk.run(source, p=p), ((p[:, None] - p) ** 2).sum(2)
    assert np.array_equal(results["f"], r @ p) and np.array_equal(results["top"], r.max(1))


def test_sums_of_rows_and_of_columns_share_a_pass_and_not_a_fold(oclk):
    source = """kernel k(a: f64[N, N], out rows: f64[N], out columns: f64[N]) {
        rows[i] = sum(a[i, j] for j in N);
        columns[i] = sum(a[j, i] for j in N);
    }"""
    assert "share one pass over a" in described(oclk, "explain", source, "N=3000")


def test_a_product_over_segments_is_tiled(oclk, rng):
    source = """kernel k(x: f32[S, D], start: i64[X + 1], w: f32[X, N, D], inout y: f32[S, N]) {
        y[s, n] = sum(x[s, d] * w[e, n, d] for d in D) for e in X, s in start[e]..start[e + 1];
    }"""
    assert "family contract" in described(oclk, "explain", source, "S=700", "D=33", "N=40", "X=5")
    x, w, y = whole(rng, 700, 33), whole(rng, 5, 40, 33), whole(rng, 700, 40)
    for style, start in [
        ("cpu", [-5, 3, 3, 610, 650, 999]),
        ("cpu", [9, 30, 690, 690, 691, 1]),
        ("gpu", [9, 9, 70, 300, 301, 800]),
    ]:
        expected = y.copy()
        for e, (lo, hi) in enumerate(itertools.pairwise(np.clip(start, 0, 700))):
            expected[lo:hi] = x[lo:hi] @ w[e].T
        got = oclk.run(source, "--setting", f"style={style}", x=x, start=np.array(start), w=w, y=y)["y"]
        assert np.array_equal(got, expected)


@pytest.mark.parametrize("style", ["style=cpu", "style=gpu"])
def test_a_let_that_a_stencil_reads_takes_no_scratch(oclk, rng, style):
    source = """kernel k(w: f32[9], x: f32[H, W], out y: f32[H, W]) {
        let t[i in H, j in W] = sum(w[r] * x[i, j + r - 4] for r in 9);
        y[i, j] = sum(w[r] * t[clamp(i + r - 4, 0, H - 1), j] for r in 9);
    }"""
    assert "scratch   0 bytes" in described(oclk, "explain", source, "H=3000", "W=4000", "--setting", style)
    w, x = whole(rng, 9), whole(rng, 150, 1301)
    t = sum(w[r] * np.pad(x, [(0, 0), (4, 4)])[:, r : r + 1301] for r in range(9))
    expected = sum(w[r] * np.pad(t, [(4, 4), (0, 0)], "edge")[r : r + 150] for r in range(9))
    assert np.array_equal(oclk.run(source, "--setting", style, w=w, x=x)["y"], expected)


@pytest.mark.parametrize("setting", ["style=cpu", "style=gpu,fuse=on"])
def test_statements_that_stream_one_matrix_share_a_pass(oclk, rng, setting):
    source = """kernel k(inout a: f32[M, N], x: f32[N], out t: f32[M], inout y: f32[N]) {
        a[i, j] = a[i, j] + x[j];
        t[i] = max(a[i, j] * x[j] for j in N);
        y[j] += sum(a[i, j] * t[i] for i in M);
    }"""
    sizes = ("M=1501", "N=1403", "--setting", setting)
    assert "3 statements from line 2 share one pass over a" in described(oclk, "explain", source, *sizes)
    assert "3 statements" not in described(oclk, "explain", source.replace("* t[i]", "* t[i + 1]"), *sizes)
    a, x, y = whole(rng, 1501, 1403), whole(rng, 1403), whole(rng, 1403)
    for given in ("style=gpu", setting):
        said = described(oclk, "explain", source, *sizes[:3], given)
        complete = said.split("\nsetting ")[1].split()[0]
        assert ("3 statements" in said) == (given == setting)
        assert f"setting {complete} " in described(oclk, "explain", source, *sizes[:3], complete)
    results, t = oclk.run(source, *sizes[2:], a=a, x=x, y=y), ((a + x) * x).max(1)
    assert np.array_equal(results["a"], a + x) and np.array_equal(results["y"], y + t @ (a + x))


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


def test_padding_by_a_condition_leaves_the_inner_loop_unless_a_weight_is_infinite(oclk, rng):
    source = """kernel k(x: f32[C, W], w: f32[O, C, 3], out y: f32[O, W]) {
        y[o, i] = sum(x[c, i + r - 1] * w[o, c, r] for c in C, r in 3 if i + r >= 1 && i + r - 1 < W);
    }"""
    assert "for c in C, r in 3)" in described(oclk, "emit", source, "C=64", "O=64", "W=2000")
    x, w = whole(rng, 64, 2000), whole(rng, 64, 64, 3)
    wanted = sum(w[:, :, r] @ np.pad(x, ((0, 0), (1, 1)))[:, r : r + 2000] for r in range(3))
    assert np.array_equal(oclk.run(source, x=x, w=w)["y"], wanted)
    w[5, 7, 0] = np.inf
    got = oclk.run(source, x=x, w=w)["y"]
    assert np.array_equal(got[:, 0], wanted[:, 0]) and not np.isfinite(got[5, 1:]).any()


def test_ragged_work_has_vectors_along_its_folds_or_its_rows(oclk, rng):
    source = """kernel k(row: i32[M + 1], at: i32[Z], a: f32[M, D], out dots: f32[Z], out scaled: f32[Z]) {
        dots[z] = sum(a[i, d] * a[at[z], d] for d in D) for i in M, z in row[i]..row[i + 1];
        scaled[z] = a[i, 0] * at[z] for i in M, z in row[i]..row[i + 1];
    }"""
    assert described(oclk, "explain", source, "M=900", "Z=9000", "D=37").count(",width=8,step=") == 2
    row, at = np.int32([-3, 0, 0, 21, 22, 55]), rng.integers(0, 5, 50, np.int32)
    a, owner = whole(rng, 5, 37), np.repeat([2, 3, 4], [21, 1, 28])
    got = oclk.run(source, row=row, at=at, a=a)
    assert np.array_equal(got["dots"], (a[owner] * a[at]).sum(1)) and np.array_equal(got["scaled"], a[owner, 0] * at)


def test_a_window_that_a_small_axis_shares_is_written_out(oclk):
    source = """kernel k(g: f32[2, H, W], out r: f32[H, W]) {
        let m[y in H, x in W, p in 2, q in 2] = sum(g[p, y + a, x + b] * g[q, y + a, x + b] for a in 3, b in 3);
        r[y, x] = m[y, x, 0, 0] * m[y, x, 1, 1] - m[y, x, 0, 1] * m[y, x, 1, 0];
    }"""
    assert "scratch   0 bytes" in described(oclk, "explain", source, "H=900", "W=900")


SLOW = "kernel k(n: i32[M + 1], x: f32[M], out y: f32[N]) { y[3 * j] = exp(x[i]) for i in M, j in n[i]..n[i + 1]; }"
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
