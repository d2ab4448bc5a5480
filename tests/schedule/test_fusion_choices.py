"""Each kind of fusion is a choice that a setting can undo, and that reads back from the printed setting."""

import re

import pytest

KERNELS = {
    "phases": """kernel f(x: f32[M, N], out y: f32[M, N]) {
        let top[i in M] = max(x[i, j] for j in N);
        y[i, j] = x[i, j] - top[i]; }""",
    "maps": """kernel f(g: f32[M, N], inout m: f32[M, N], inout p: f32[M, N]) {
        m[i, j] = 0.9 * m[i, j] + g[i, j];
        p[i, j] = p[i, j] - m[i, j]; }""",
    "variable": """kernel f(x: f32[M, N], out y: f32[M]) {
        var t: f16[M];
        t[i] = max(x[i, j] for j in N);
        y[i] = 2 * t[i]; }""",
    "siblings": """kernel f(x: f32[M, N], out lo: f32[M], out hi: f32[M]) {
        lo[i] = min(x[i, j] for j in N);
        hi[i] = max(x[i, j] for j in N); }""",
    "halo": """kernel f(x: f32[M, N], out y: f32[M, N]) {
        let t[i in M, j in N] = exp(x[i, j - 1] + x[i, j] + x[i, j + 1]);
        y[i, j] = t[i - 1, j] + t[i, j] + t[i + 1, j]; }""",
}


def explained(oclk, source, *setting):
    said = oclk("explain", oclk.kernel(source), "M=2000", "N=2000", "--target", "cpu-avx2", *setting).stdout
    return int(re.search(r"launches +(\d+)", said)[1]), re.search(r"setting +(\S+)", said)[1]


@pytest.mark.parametrize("kind", KERNELS)
def test_a_setting_undoes_fusion(oclk, kind):
    launches, fused = explained(oclk, KERNELS[kind])
    assert launches == 1 and "fuse" not in fused
    launches, apart = explained(oclk, KERNELS[kind], "--setting", "fuse=off")
    assert launches == 2
    assert explained(oclk, KERNELS[kind], "--setting", apart) == (2, apart)
    # These two are the moves that the tuner makes.
    assert explained(oclk, KERNELS[kind], "--setting", fused + ",fuse=off") == (2, apart)
    assert explained(oclk, KERNELS[kind], "--setting", apart.replace("fuse=off", "fuse=on")) == (1, fused)
    checked = oclk("run", oclk.kernel(KERNELS[kind]), "M=37", "N=301", "--check", "--setting", "fuse=off")
    assert "check passed" in checked.stdout
