"""Chains against NumPy, in both styles: one launch, no scratch, and what the language says of masks and NaNs."""

import re

import numpy as np
import pytest
from devices import run_checked

SOFTMAX = """
kernel attn(q: {T}[H, M, E], k: {T}[H, N, E], v: {T}[H, N, D], out o: f32[H, M, D]{more}) {{
    let s[h in H, i in M, j in N] = {score};
    let top[h in H, i in M] = max(s[h, i, j] for {keys});
    let total[h in H, i in M] = sum(exp(s[h, i, j] - top[h, i]) for {keys});
    {last}
}}"""
DOT = "sum(q[h, i, e] * k[h, j, e] for e in E)"
WEIGHT = "exp(s[h, i, j] - top[h, i])"
CAUSAL = "j in min(i + 1, N)"
STYLES = ["style=cpu", "style=gpu"]


def attention(score=DOT, keys=CAUSAL, weight=WEIGHT, divided=" / total[h, i]", T="f32", more="", after=""):
    last = f"o[h, i, d] = sum({weight} * v[h, j, d] for {keys}){divided}; {after}"
    return SOFTMAX.format(T=T, score=score, keys=keys, last=last, more=more)


def inputs(m, n, e=8, d=5, dtype=np.float32):
    r = np.random.default_rng(m * n)
    return {
        name: r.standard_normal((2, *shape)).astype(dtype) for name, shape in dict(q=(m, e), k=(n, e), v=(n, d)).items()
    }


def expected(q, k, v, mask):
    """A masked key takes no part, so its value may be anything."""
    i, j = np.ogrid[: q.shape[1], : k.shape[1]]
    taken = np.broadcast_to(mask(i, j), (q.shape[1], k.shape[1]))
    with np.errstate(all="ignore"):
        s = np.where(taken, np.einsum("hie,hje->hij", q, k, dtype=float), -np.inf)
        p = np.where(taken, np.exp(s - s.max(-1, keepdims=True, initial=-np.inf)), 0)
        terms = np.where(taken[..., None], p[..., None] * v[:, None], 0)
        return terms.sum(2) / p.sum(-1, keepdims=True)


def assert_close_where_finite(got, wanted, tolerance):
    """A weight that underflows turns an infinite value into NaN."""
    finite = np.isfinite(wanted)
    np.testing.assert_allclose(got[finite], wanted[finite], atol=tolerance)
    assert not np.isfinite(got[~finite]).any()


def causal(i, j):
    return j <= i


def summary(oclk, source, *words):
    said = oclk("explain", oclk.kernel(source), *words, "--full").stdout
    return int(re.search(r"launches +(\d+)", said)[1]), re.search(r"scratch +(.*)", said)[1], said


SPELLINGS = {
    "range": attention(),
    "condition": attention(keys="j in N if j <= i"),
    "-inf": attention(f"j <= i ? {DOT} : -inf", "j in N"),
    "normalised": attention(weight=f"{WEIGHT} / total[h, i]", divided=""),
    "capped": attention(f"30 * tanh({DOT} / 30) - 0.25 * (i - j)"),
    "window": attention(keys="j in max(0, i - 1023)..min(i + 1, N)"),
    "sinks": attention(f"j < 4 || (j <= i && j > i - 512) ? {DOT} : -inf", "j in N"),
}


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia-sm90", "amd-gfx1030", "intel-xe", "mobile"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_attention_is_one_launch_of_one_pass(oclk, spelling, target):
    sizes = ["H=8", "M=65536", "N=65536", "E=64", "D=64", "--target", target]
    launches, scratch, said = summary(oclk, SPELLINGS[spelling], *sizes)
    assert (launches, scratch) == (1, "0 bytes") and "in 1 pass" in said
    assert re.search(
        r"for j\[\d+\] in .* (where|skipping)", oclk("emit", "kernel.oclk", *sizes, "--stage", "tiles").stdout
    )


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("spelling", ["range", "-inf", "normalised"])
def test_masked_keys_and_rows_that_are_not_finite(oclk, spelling, style):
    data = inputs(211, 199)
    data["v"][0, 150, 1], data["v"][1, 70, 2] = np.nan, np.inf
    data["q"][0, 3], data["q"][1, 100, 0], data["k"][1, 190] = np.nan, np.inf, -1e30
    got = oclk.run(SPELLINGS[spelling], "--setting", style, **data)["o"]
    wanted = expected(**data, mask=causal)
    assert np.isfinite(got[0, 4:150]).all() and np.isnan(got[0, 3]).all()
    assert_close_where_finite(got, wanted, 2e-5)


@pytest.mark.parametrize("style", STYLES)
def test_a_row_with_no_keys_sums_to_zero_and_one_of_minus_infinities_is_nan(oclk, style):
    more = dict(more=", out sums: f32[H, M]", after="sums[h, i] = total[h, i];")
    source = attention(f"j > 20 ? {DOT} : -inf", "j in min(i - 3, N)", **more)
    sums = oclk.run(source, "--setting", style, **inputs(67, 131))["sums"]
    assert (sums[:, :4] == 0).all() and np.isnan(sums[:, 4:25]).all() and (sums[:, 25:] >= 1).all()


def test_normalised_weights_do_not_overflow(oclk):
    data = inputs(40, 300)
    data["q"][:], data["v"][:] = 0, 3e38
    np.testing.assert_allclose(oclk.run(SPELLINGS["normalised"], **data)["o"], 3e38, rtol=1e-5)


@pytest.mark.parametrize("setting", ["split=3", "style=gpu,split=3"])
def test_split_keys(oclk, setting):
    data = inputs(4, 1009)
    got = oclk.run(attention(keys="j in N", weight=f"{WEIGHT} / total[h, i]", divided=""), "--setting", setting, **data)
    np.testing.assert_allclose(got["o"], expected(**data, mask=lambda i, j: True), atol=1e-5)


def test_a_long_row_keeps_its_digits(oclk):
    data = inputs(2, 2_000_003, e=2, d=2)
    data["q"][:], data["v"][:] = 0, 0.1
    got = oclk.run(attention(keys="j in N"), "--setting", "split=1,fuse=on", **data)["o"]
    np.testing.assert_allclose(got, 0.1, rtol=5e-6)


@pytest.mark.parametrize(("m", "n"), [(0, 5), (5, 0), (1, 1)])
def test_tiny_lengths(oclk, m, n):
    data = inputs(m, n)
    np.testing.assert_allclose(oclk.run(attention(), **data)["o"], expected(**data, mask=causal), atol=1e-6)


@pytest.mark.parametrize(("weight", "products"), [(f"f16({WEIGHT})", 2), (WEIGHT, 1)])
def test_probabilities_are_narrowed_only_where_the_text_casts_them(oclk, weight, products):
    source = attention(weight=weight, T="f16")
    said = summary(oclk, source, "H=32", "M=4096", "N=4096", "E=128", "D=128", "--target", "nvidia-sm90")[2]
    assert f"matrix fragments in {products} of its 2 products, by mma.sync" in said
    data = inputs(83, 101, e=24, d=20, dtype=np.float16)
    data["v"][0, 40, 3] = np.inf
    got = oclk.run(source, "--setting", "style=gpu,matrix=rows", **data)["o"]
    assert_close_where_finite(got, expected(**data, mask=causal), 2e-3 if products == 2 else 2e-5)


@pytest.mark.parametrize(
    ("keys", "setting"),
    [
        (CAUSAL, "unit=rdna3,buffers=2"),
        ("j in N if j / 16 % 3 == i / 16 % 3 % 2", "unit=cdna3,buffers=3,async=on"),
    ],
)
def test_attention_on_other_units_and_in_a_pipeline_has_no_races(oclk, keys, setting):
    source = attention(
        keys=keys, weight=f"f16({WEIGHT})", T="f16", more=", out sums: f32[H, M]", after="sums[h, i] = total[h, i];"
    )
    words = [oclk.kernel(source), "H=1", "M=19", "N=70", "E=8", "D=8"]
    setting = f"style=gpu,fuse=on,matrix=rows,tile=16x16x32,{setting}"
    assert (
        f"matrix fragments in {1 + (keys == CAUSAL)} of"
        in oclk("explain", "--full", *words, "--setting", setting).stdout
    )
    run_checked(oclk, words, setting)


PRODUCTS = """
kernel lower(a: f16[N, N], b: f16[N, E], out c: f32[N, E]) { c[i, e] = sum(a[i, k] * b[k, e] for k in i + 1); }
kernel band(a: f16[N, N], b: f16[N, E], out c: f32[N, E]) {
    c[i, e] = sum(a[i, k] * b[k, e] for k in max(0, i - 70)..min(i + 9, N));
}
kernel gated(x: f16[N, N], a: f16[E, N], b: f16[E, N], out c: f32[N, E]) {
    c[s, n] = tanh(sum(x[s, d] * a[n, d] for d in N)) * sum(x[s, d] * b[n, d] for d in N);
}"""


@pytest.mark.parametrize("name", ["lower", "band", "gated"])
def test_triangles_and_gated_pairs_on_matrix_fragments(oclk, name):
    kernel = f"{oclk.kernel(PRODUCTS)}:{name}"
    a, b = (np.random.default_rng(1).standard_normal((149, n)).astype(np.float16) for n in (149, 37))
    b[90, 5] = np.inf
    words = oclk.save(x=a, a=a[:37], b=b.T.copy()) if name == "gated" else oclk.save(a=a, b=b)
    assert "check passed" in oclk("run", kernel, *words, "--setting", "style=gpu,matrix=rows", "--check").stdout


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_every_product_of_either_narrow_type_has_the_instruction_on_nvidia(oclk, element):
    def contractions(kernel, *sizes):
        """Whether each has matrix fragments."""
        assert f".f32.{element}.{element}.f32" in oclk("emit", kernel, *sizes, "--target", "nvidia-sm90").stdout
        tiles = oclk("emit", kernel, *sizes, "--target", "nvidia-sm90", "--stage", "tiles").stdout
        return ["matrix" in line for line in tiles.splitlines() if line.lstrip().startswith("contract ")]

    for name in ("lower", "band", "gated"):
        assert contractions(f"{oclk.kernel(PRODUCTS.replace('f16', element))}:{name}", "N=4096", "E=4096") == [True]
    source = oclk.kernel(attention(weight=f"{element}({WEIGHT})", T=element))
    assert contractions(source, "H=32", "M=4096", "N=4096", "E=128", "D=128") == [True, True]


def test_fusion_is_a_choice_that_a_setting_keeps(oclk):
    sizes = ["H=2", "M=512", "N=512", "E=64", "D=64", "--target", "cpu-avx2"]
    for choice, is_fused in (("fuse=on", True), ("fuse=off", False)):
        launches, _, said = summary(oclk, attention(), *sizes, "--setting", choice)
        complete = re.search(r"^setting (\S+)", said, re.MULTILINE)[1]
        assert (launches == 1) == is_fused and ("step=5-chain" in complete) == is_fused
        again = summary(oclk, attention(), *sizes, "--setting", complete)
        assert again[0] == launches and f"setting {complete} " in again[2]
    assert summary(oclk, attention(), *sizes, "--setting", complete + ",fuse=on")[0] == 1


def test_a_chain_that_does_not_fit_says_why(oclk):
    launches, _, said = summary(
        oclk, attention(), "H=1", "M=512", "N=512", "E=4096", "D=4096", "--target", "nvidia-sm90"
    )
    assert launches > 1 and "is not fused: it would compute the product" in said and "do not fit a work-group" in said


PAGED = """
kernel attn(q: f32[H, M, E], page: i32[P], k: f16[PAGES, H, 16, E], v: f32[PAGES, H, 16, D], out o: f32[H, M, D]) {
    let s[h in H, i in M, j in 16 * P - 5] = sum(q[h, i, e] * k[page[j / 16], h, j % 16, e] for e in E);
    let top[h in H, i in M] = max(s[h, i, j] for j in 16 * P - 5);
    let total[h in H, i in M] = sum(exp(s[h, i, j] - top[h, i]) for j in 16 * P - 5);
    o[h, i, d] = sum(exp(s[h, i, j] - top[h, i]) * v[page[j / 16], h, j % 16, d] for j in 16 * P - 5) / total[h, i];
}"""


@pytest.mark.parametrize(("m", "setting"), [(2, "along=1"), (3, "along=1,split=3"), (3, "along=0"), (21, "fuse=on")])
def test_paged_keys_and_pages_that_are_missing(oclk, m, setting):
    r = np.random.default_rng(m)
    k, v = r.standard_normal((9, 2, 16, 37)).astype(np.float16), np.float32(r.standard_normal((9, 2, 16, 43)))
    q, page = np.float32(r.standard_normal((2, m, 37))), np.int32(r.integers(-1, 11, 23))
    got = oclk.run(PAGED, "--setting", setting, q=q, page=page, k=k, v=v)["o"]

    def joined(cache):
        pages = np.where(((page >= 0) & (page < 9))[:, None, None, None], cache[page.clip(0, 8)], 0)
        return pages.swapaxes(0, 1).reshape(2, 16 * 23, -1)[:, :-5]

    np.testing.assert_allclose(got, expected(q, joined(k), joined(v), lambda i, j: True), atol=2e-5)


def test_few_queries_run_their_vectors_along_the_keys_rows(oclk):
    sizes = ["H=2", "M=4", "P=512", "PAGES=512", "E=64", "D=64", "--target", "cpu-avx2"]
    tiles = oclk("emit", oclk.kernel(PAGED), *sizes, "--stage", "tiles").stdout
    assert "8 lanes along the depth" in tiles and "contract fold1[i, d]" in tiles


@pytest.mark.parametrize("style", STYLES)
def test_two_products_with_the_same_operands(oclk, style):
    source = """kernel f(q: f32[H, M, E], k: f32[H, N, E], v: f32[H, N, D], out y: i64[H, M]) {
        y[h, i] = sum(argmax(q[h, i, e] * k[h, j, e] for e in E)
            - argmin(q[h, i, e] * k[h, j, e] for e in E) for j in N); }"""
    data = inputs(33, 35, e=33)
    terms = data["q"][:, :, None] * data["k"][:, None]
    got = oclk.run(source, "--setting", style, **data)["y"]
    np.testing.assert_array_equal(got, (terms.argmax(-1) - terms.argmin(-1)).sum(-1))


GROUPED = """
kernel f(q: f32[H, M, E], k: f32[G, N, E], v: f32[G, N, D], out o: f32[H, M, D]) {{
    let s[h in H, i in M, j in N] = max(sum(q[h, i, e] * k[{group}, j, e] for e in E), 0);
    o[h, i, d] = sum(s[h, i, j] * v[{group}, j, d] for j in N);
}}"""


@pytest.mark.parametrize("group", ["h / (H / G)", "h * G / H"])
def test_the_host_tests_that_every_head_has_a_group(oclk, group):
    source = oclk.kernel(GROUPED.format(group=group))
    sizes = ["G=2", "M=512", "N=512", "E=64", "D=64", "--stage", "tiles", "--target", "cpu-avx2"]
    assert "< G" not in oclk("emit", source, "H=8", *sizes).stdout
    assert ("< G" in oclk("emit", source, "H=7", *sizes).stdout) == (group == "h / (H / G)")


def test_a_head_beyond_the_last_group_reads_zeros(oclk):
    given = inputs(20, 30) | dict(q=np.ones((5, 20, 8), np.float32))
    got = oclk.run(GROUPED.format(group="h / (H / G)"), **given)["o"]
    k, v = (given[name].repeat(2, 0) for name in "kv")
    np.testing.assert_allclose(got[:4], np.maximum(given["q"][:4] @ k.swapaxes(1, 2), 0) @ v, atol=1e-4)
    assert not got[4].any()


@pytest.mark.parametrize("style", STYLES)
def test_a_row_fold_that_is_both_an_operand_and_a_result(oclk, style):
    source = """kernel f(q: f32[H, M, E], k: f32[H, N, E], v: f32[H, N, D], out o: f32[H, M, D], out t: f32[H, M]) {
        let p[h in H, i in M, j in N] = exp(sum(q[h, i, e] * k[h, j, e] for e in E));
        let total[h in H, i in M] = sum(p[h, i, j] for j in N);
        o[h, i, d] = sum(p[h, i, j] * v[h, j, d] / total[h, i] for j in N);
        t[h, i] = log(total[h, i]);
    }"""
    given = inputs(9, 7)
    assert "in 2 passes" in summary(oclk, source, "H=2", "M=9", "N=7", "E=8", "D=5", "--setting", style)[2]
    got = oclk.run(source, "--setting", style, **given)
    np.testing.assert_allclose(got["o"], expected(*given.values(), lambda i, j: True), atol=1e-4)
