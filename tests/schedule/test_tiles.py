"""The tile IR that each family writes, as `oclk emit --stage tiles` prints it. No device is needed."""

import re

import pytest

KERNELS = """
kernel product(a: f32[M, K], b: f32[K, N], out c: f32[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }
kernel turn(x: f32[M, N], out y: f32[N, M]) { y[j, i] = x[i, j]; }
kernel shares(x: f32[M, N], out y: f32[M, N]) {
    let total[i in M] = sum(exp(x[i, j]) for j in N);
    y[i, j] = exp(x[i, j]) / total[i];
}
kernel nearest(x: f32[M, K], c: f32[N, K], out best: f32[M]) {
    let d[i in M, j in N] = sum(abs(x[i, k] - c[j, k]) for k in K);
    best[i] = min(d[i, j] for j in N if j < i);
}
"""
EXPECTED = {
    ("product", "cpu-avx2", "tile=96x128x256,reg=6x16"): """
tiles contract, 1 item {
    grid j[128], i[96]
    for k[256] in 0..K carrying partial {
        fill b_stage[k, j] = b;
        for i[6] in i[96] {
            contract partial[i, j] = sum(b_stage[k, j] * a for k in K);, registers 1x6x16
            store c = partial[i, j];, on the last k[256]
        }
    }
}
""",
    ("product", "nvidia-sm90", "tile=128x128x8,reg=8x8"): """
tiles contract, 256 items {
    grid j[128], i[128]
    for k[8] in 0..K carrying sum { // fills run ahead
        fill a_stage[k, i] = a;
        fill b_stage[k, j] = b;
        contract sum[i, j] = sum(a_stage[k, i] * b_stage[k, j] for k in K);, registers 1x8x8
    }
    store c = sum[i, j];
}
""",
    ("turn", "cpu-avx2", "tile=64x64"): """
tiles map, 1 item {
    grid i[64], j[64]
    fill x_stage[j, i] = x;
    store y = x_stage[j, i];
}
""",
    ("turn", "nvidia-sm90", "tile=64x64"): """
tiles map, 256 items {
    grid i[64], j[64]
    fill x_stage[i, j] = x;
    store y = x_stage[i, j];
}
""",
    ("shares", "cpu-avx2", "stage=on"): """
tiles reduce, 1 item {
    grid i
    reduce fold0[] = sum(exp(x) for j in N);, keeping kept
    store y = kept[j] / fold0[];
}
""",
    ("shares", "nvidia-sm90", "team=128"): """
tiles reduce, 256 items {
    grid i[1] in teams of 128
    reduce fold0[i] = sum(exp(x) for j in N);
    store y = exp(x) / fold0[i];
}
""",
    ("nearest", "cpu-avx2", "tile=96x64x128,reg=4x16"): """
tiles chain, 1 item {
    grid i[64]
    fill x_stage[k, i] = x;
    map fold0[i] = inf;
    for j[96] in 0..N where j < i carrying fold0 {
        contract product0[j, i] = sum(abs(x_stage[k, i] - c) for k in K);, registers 1x4x16
        reduce fold0[i] = min(product0[j, i] for j in N if j < i);, joined
    }
    store best = fold0[i];
}
""",
    ("nearest", "nvidia-sm90", "tile=64x32x32,reg=4x4,split=1"): """
tiles chain, 128 items {
    grid i[64]
    map fold0[i] = inf;
    for j[32] in 0..N where j < i carrying fold0 {
        for k[32] in 0..K carrying product0 {
            fill x_stage[k, i] = x;
            fill c_stage[k, j] = c;
            contract product0[i, j] = sum(abs(x_stage[k, i] - c_stage[k, j]) for k in K);, registers 1x4x4
        }
        reduce fold0[i] = min(product0[i, j] for j in N if j < i);, joined
    }
    store best = fold0[i];
}
""",
}


def tiles(oclk, name, target, setting):
    """Without the flat offsets of arrays, and the comments on lanes."""
    sizes = ["M=4096", "N=2048", *(["K=64"] if name in ("product", "nearest") else [])]
    words = [f"{oclk.kernel(KERNELS)}:{name}", *sizes, "--target", target, "--setting", setting, "--stage", "tiles"]
    return re.sub(r"\[[^][]*_offset[^][]*\]| // \d+ lanes", "", oclk("emit", *words).stdout)


@pytest.mark.parametrize(("name", "target", "setting"), list(EXPECTED))
def test_tiles(oclk, name, target, setting):
    assert "\n" + tiles(oclk, name, target, setting) == EXPECTED[name, target, setting]
