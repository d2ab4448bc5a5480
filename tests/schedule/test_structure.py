"""Which schedule a statement gets, from its structure alone. None of this needs a device."""

import re

import pytest

KERNELS = """
kernel masked(f: f32[Z, K], a: f32[Y, K], b: f32[X, K], out r: f32[Z, Y, X]) {
    r[z, y, x] = sum(f[z, k] < 9 ? a[y, k] * b[x, k] : 0 for k in K);
}
kernel interchanged(f: f32[Z, K], a: f32[Y, K], b: f32[X, K], out r: f32[X, B, Z, Y]) {
    r[x, n, z, y] = sum(f[z, k] < 9 ? a[y, k] * b[x, k] : 0 for k in K) * (n + 1);
}
kernel two_sums(f: f32[Z, K], a: f32[Y, K], b: f32[X, K], bias: f32[Y, X], out r: f32[Z, Y, X]) {
    let (s, t)[z in Z, y in Y, x in X] = sum((f[z, k] * a[y, k] * b[x, k], max(f[z, k], a[y, k] - b[x, k])) for k in K);
    r[z, y, x] = s[z, y, x] / t[z, y, x] + bias[y, x];
}
kernel two_axes(f: f32[Z, Y, K], a: f32[Y, K], b: f32[X, K], out r: f32[Z, Y, X]) {
    r[z, y, x] = sum(f[z, y, k] < 9 ? a[y, k] * b[x, k] : 0 for k in K);
}
kernel idle_axis(f: f32[Z], a: f32[Y, K], b: f32[X, K], out r: f32[Z, Y, X]) {
    r[z, y, x] = sum(max(f[z], a[y, k] * b[x, k]) for k in K);
}
kernel array_sum(f: f32[Z, K], a: f32[Y, K], b: f32[X, K], inout r: f32[Z, Y, X, 4]) {
    r[z, y, x, k % 4] += f[z, k] * a[y, k] * b[x, k] for k in K;
}
kernel blur(x: f32[H, W], w: f32[3, 3], out y: f32[H, W]) {
    y[i, j] = sum(x[i + r - 1, j + s - 1] * w[r, s] for r in 3, s in 3);
}
kernel cheap_let(x: f32[N], out y: f32[N]) { let d[i in N] = 2 * x[i]; y[i] = d[i] + d[i - 1]; }
kernel siblings(x: f32[N], out r: f32[]) {
    let low = min(x[i] for i in N);
    let high = max(x[i] for i in N);
    r[] = high - low;
}
kernel neighbour(x: f32[N, D], c: f32[K, D], out at: i32[N]) {
    at[i] = argmin(sum(abs(x[i, d] - c[k, d]) for d in D) for k in K);
}
kernel variance(x: f32[M, N], out y: f32[N]) {
    let mean[j in N] = sum(x[i, j] for i in M) / M;
    y[j] = sum((x[i, j] - mean[j]) * (x[i, j] - mean[j]) for i in M) / M;
}
kernel interleave(x: f32[C, N], out y: f32[N, C]) { y[i, c] = x[c, i]; }
kernel two_products(a: f32[N, N], out c: f32[N, N]) {
    let square[i in N, j in N] = sum(a[i, k] * a[k, j] for k in N);
    c[i, j] = sum(square[i, k] * a[k, j] for k in N);
}
"""
TARGETS = ["cpu-avx2", "cpu-avx512", "nvidia-sm90"]


def show(oclk, command, call, target, *options):
    name, *values = call.split()
    name = f"{oclk.kernel(KERNELS)}:{name}" if f"kernel {name}(" in KERNELS else name
    return oclk(*command.split(), name, *values, "--target", target, *options).stdout


def launches(said):
    return re.findall(r"^  launch ([a-z]+)_\d+", said, re.MULTILINE)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kernel", ["masked", "interchanged", "two_sums"])
def test_3d_tiling_fires(oclk, target, kernel):
    assert "3-D register tile" in show(oclk, "explain --full", f"{kernel} Z=100 Y=64 X=64 K=512", target)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "kernel, reason",
    [
        ("gemm", "no 3-D register tiling: it has fewer than three parallel dimensions"),
        ("two_axes", "no 3-D register tiling: f varies with more than one parallel dimension"),
        ("idle_axis", "no 3-D register tiling: no streamed array varies with z"),
        ("array_sum", "family scatter"),
    ],
)
def test_3d_tiling_names_the_condition_that_failed(oclk, target, kernel, reason):
    said = show(oclk, "explain --full", kernel, target)
    assert reason in said and "3-D register tile" not in said


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "call, family",
    [
        ("softmax M=4096 N=1024", "reduce"),
        ("layer_norm M=4096 N=1024", "reduce"),
        ("cheap_let N=1000000", "map"),
        ("conv2d B=16 C=64 H=56 W=56 F=64 R=3 S=3 P=56 Q=56", "contract"),
        ("einsum:abk,kcd->acbd a=48 b=48 c=48 d=48 k=48", "contract"),
    ],
)
def test_one_launch_and_no_scratch(oclk, target, call, family):
    said = show(oclk, "explain --full", call, target)
    assert launches(said) == [family] and "scratch   0 bytes" in said


@pytest.mark.parametrize("target", TARGETS)
def test_sibling_folds_read_their_input_in_one_launch(oclk, target):
    said = show(oclk, "explain --full", "siblings N=10000000", target)
    assert len(re.findall(r"^    x: loads", said, re.MULTILINE)) == 1


def test_a_fold_over_a_product_stores_no_product(oclk):
    said = show(oclk, "explain --full", "neighbour N=100000 K=256 D=32", "cpu-avx2")
    assert launches(said) == ["chain"] and "scratch   0 bytes" in said


@pytest.mark.parametrize("target", TARGETS)
def test_a_fold_that_another_uses_is_not_repeated_in_its_fills(oclk, target):
    assert "a fold gets scratch" in show(oclk, "explain --full", "variance M=8192 N=2048", target)
    assert "family contract" not in show(oclk, "explain --full", "variance M=200 N=200", target)


def test_a_handful_of_rows_shares_its_reads(oclk):
    assert re.search(
        r"setting reduce:\S*reg=4x", show(oclk, "explain --full", "gemm M=4 N=4096 K=4096 b.order=F", "cpu-avx2")
    )


def test_vectors_run_past_a_short_innermost_axis(oclk):
    assert "vectors of 8 along i\n" in show(oclk, "explain --full", "interleave C=3 N=100000", "cpu-avx2")


def test_what_cannot_fuse_gets_scratch_and_says_so(oclk):
    said = show(oclk, "explain --full", "two_products N=512", "cpu-avx2")
    assert launches(said) == ["contract", "contract"] and "scratch square" in said


@pytest.mark.parametrize(
    "call, operations",
    [("gemm M=100 N=100 K=100", 2 * 100**3), ("cumsum N=1000000", 2 * 10**6), ("softmax M=1000 N=1000", 2 * 10**7)],
)
def test_the_cost_counts_each_value_once(oclk, call, operations):
    said = int(re.search(r"about (\d+) operations", show(oclk, "explain --full", call, "cpu-avx2"))[1])
    assert operations / 2 < said < operations * 2


def test_a_stencils_interior_has_no_bounds_test(oclk):
    group = show(oclk, "emit", "blur", "cpu-avx2", "--stage", "group")
    interior, edges = group[group.index("for j in") :].split("for side in")
    gated = re.compile(r"(load|store) .* if ")
    assert "load x[" in interior and "store y[" in interior and not gated.search(interior)
    assert gated.search(edges)
