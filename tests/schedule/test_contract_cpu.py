"""Contractions in CPU style, with settings small enough that every tile has edges."""

import re

import pytest
from contractions import CONVOLUTION, words_of
from devices import ON_DEVICE, run_checked


@pytest.mark.parametrize(
    "call, setting",
    [
        *((f"masked Z={z} Y=5 X=9 K={k}", "planes=3,reg=2x8,tile=4x8x4") for z, k in [(1, 7), (2, 0), (3, 1), (7, 7)]),
        ("quotients Z=4 Y=3 X=9 K=5", "planes=3,reg=1x8,tile=2x8x4"),
        ("gemm M=7 N=19 K=70", "reg=2x8,tile=4x16x32,split=2,unroll=2"),
        ("gemm M=2 N=35 K=9", "reg=2x16,tile=2x32x4,stage=off"),
        ("gemm M=18 N=9 K=5 c.order=F", "along=1,reg=2x8,tile=4x8x4"),
        ("gemm M=5 N=6 K=7 T=c128", "reg=2x4,tile=4x4x4"),
        ("syrk N=20 K=8", "reg=2x8,tile=8x8x4"),
        ("causal N=20 E=4", "reg=2x4,tile=8x4x4"),
        ("upper N=20 E=5", "reg=3x4,tile=6x4x7,unroll=2"),
        ("factors N=19", "reg=2x4,tile=8x8x5"),
        ("window N=23 E=5", "reg=3x4,tile=6x4x8"),
        ("cosines B=5 N=19", "reg=2x8,tile=4x8x8"),
        ("min_plus M=5 N=16 K=19", "reg=2x8,tile=4x8x16"),
        ("nearest M=5 N=6 K=11", "reg=2x4,tile=4x4x8"),
        ("ordered M=5 N=6 K=11", "reg=2x4,tile=4x4x8"),
        ("scaled M=6 N=8 K=48", "reg=2x8,tile=4x8x32"),
        ("product T=f8e4m3 M=5 N=9 K=7", "reg=2x8,tile=4x8x4"),
        ("product T=i8 S=i32 M=5 N=9 K=7", "reg=2x8,tile=4x8x4"),
        ("neighbour B=2 N=21 K=11 D=5", "reg=2x8,panel=4,tile=8x16x4"),
        ("neighbour B=1 N=17 K=5 D=3", ""),
        ("chained N=19 D=5", "reg=2x8,panel=2,tile=4x8x8"),
        ("tested N=19 K=5", "reg=2x8,tile=4x8x8"),
        ("packed M=3 N=9 K=48", "reg=2x8,tile=4x8x32"),
        ("packed M=3 N=9 K=40", "reg=2x8,tile=4x8x32"),
        (CONVOLUTION, "reg=2x8,tile=4x8x8"),
        ("conv2d B=2 C=16 H=5 W=6 F=5 R=3 S=3 P=5 Q=6 stride=1 pad=1 dilation=1", "reg=2x8,tile=4x16x24,split=4"),
    ],
)
def test_shapes_types_and_operators(oclk, call, setting):
    run_checked(oclk, words_of(oclk, call), f"contract:*,style=cpu,{setting}".rstrip(","))


@pytest.mark.parametrize(
    "call, tested",
    [("causal N=512 E=64", [False, True]), ("upper N=512 E=64", [True, False]), ("factors N=512", [False, True])],
)
def test_a_triangle_is_tested_only_at_its_edge(oclk, call, tested):
    options = ["--stage", "group", "--target", "cpu-avx512", "--setting", "contract:reg=3x16,tile=96x64x64"]
    loops = re.findall(
        r"= for k\w* in .*?yield (.*?);", oclk("emit", *words_of(oclk, call), *options).stdout, re.DOTALL
    )
    assert [not sums.startswith("acc") for sums in loops] == tested


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia-sm90"])
def test_a_computed_operand_is_staged(oclk, target):
    assert (
        "stage computed_stage"
        in oclk("explain", "--full", *words_of(oclk, "cosines B=512 N=512"), "--target", target).stdout
    )


@pytest.mark.parametrize("columns", [48, 768])
def test_transposed_rows_lie_side_by_side(oclk, columns):
    said = oclk(
        "explain", "--full", "gemm", "M=768", f"N={columns}", "K=512", "a.order=F", "--target", "cpu-avx512"
    ).stdout
    assert re.search(r"stage a_stage: .* strided", said)


@pytest.mark.parametrize("call", ["gemm M=5 N=7 K=21 b.order=F", "nearest M=3 N=4 K=19", "scaled M=4 N=5 K=48"])
def test_a_block_of_results_with_vectors_along_the_fold(oclk, call):
    run_checked(oclk, words_of(oclk, call), "reduce:*,style=cpu,reg=2x3,width=4,vectors=2")


@pytest.mark.parametrize("setting", ["rows=4,width=4,vectors=2", "rows=3,width=1"])
def test_rows_with_bounds_of_their_own_fold_together(oclk, setting):
    source = """kernel k(a: f32[M, N], x: f32[N], out y: f32[M], out z: f32[M], out w: i32[M], out v: f32[M]) {
        y[i] = sum(a[i, k] * x[k] for k in i + 1);
        z[i] = max(a[i, k] * x[k] for k in i + 2..N);
        w[i] = argmin(a[i, k] + x[k] for k in N - i);
        v[i] = sum(a[i, k] * x[k] for k in i - 19..i + 22) if i % 3 != 1;
    }"""
    parts = ";".join(f"reduce:style=cpu,{setting},step={step}" for step in range(5, 9))
    words = [oclk.kernel(source), "M=39", "N=34"]
    assert oclk("explain", *words, "--setting", parts, "--target", "cpu-avx2").stdout.count("rows=") == 4
    run_checked(oclk, words, parts)


def test_a_triangles_test_takes_no_register(oclk):
    for call in ("causal", "upper"):
        said = oclk("explain", *words_of(oclk, f"{call} N=2000 E=2000"), "--target", "cpu-avx2").stdout
        assert "reg=6x16" in said


def test_a_short_innermost_axis_in_place(oclk):
    source = """kernel k(turn: f32[C, C], inout p: f32[N, C]) {
        p[i, c] = sum(turn[c, d] * p[i, d] for d in C) + p[i - 1, c + 1];
    }"""
    run_checked(oclk, [oclk.kernel(source), "N=1401", "C=3"], "style=cpu", on_device=True)


@pytest.mark.parametrize("call", ["residual M=5 N=19 K=3", "packed M=1 N=3 K=64", "packed M=3 N=33 K=32"])
def test_defaults_that_rewrite_the_fold(oclk, call):
    run_checked(oclk, words_of(oclk, call), "style=cpu")


def test_forces_whose_parts_share_one_fold(oclk):
    source = """kernel k(p: f32[N, 3], q: f32[M, 3], out f: f32[N, 3]) {
        f[i, c] = sum((q[j, c] - p[i, c]) / (1 + sum(abs(p[i, d] - q[j, d]) for d in 3)) for j in M);
    }"""
    run_checked(oclk, [oclk.kernel(source), "N=1401", "M=301"], "style=cpu", on_device=True)


@pytest.mark.parametrize("subscript", ["clamp(j + s - 2, 0, N - 1)", "mod(j + s - 2, N)", "(j - s + N) % N"])
def test_clamped_and_periodic_stencils(oclk, subscript):
    source = f"kernel k(x: f32[M, N], out y: f32[M, N]) {{ y[i, j] = sum(x[i, {subscript}] * s for s in 5); }}"
    words = [oclk.kernel(source), "M=2", "N=77"]
    assert re.search("x: loads .*contiguous", oclk("explain", "--full", *words, "--target", "cpu-avx2").stdout)
    run_checked(oclk, words, "style=cpu")


@pytest.mark.parametrize("length, fits", [(37, True), (40000, False)])
def test_a_row_that_fits_computes_its_exponentials_once(oclk, length, fits):
    words = ["softmax", "M=9", f"N={length}"]
    group = oclk("emit", *words, "--stage", "group", "--target", "cpu-avx2").stdout
    assert bool(re.search(r"store y\[.*exp\(", group)) != fits
    run_checked(oclk, words, "style=cpu", on_device=ON_DEVICE or length > 100)
