"""Constants, generic fns and ops, sizes from linear dimensions and calls of kernels, against NumPy."""

import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_constants_are_folded_wide_and_then_act_as_literals(reference):
    source = """
    const THIRD = 1.0 / 3;
    const BIG = 1 << SHIFT;
    const SHIFT = 40;
    const W = 3;
    fn masked(v: u64) -> u64 { const ALL = 0xffffffffffffffff; return v ^ ALL; }
    kernel k(x: f32[W], out y: f32[W + 1], out wide: i64[2]) {
        const ROOT = -sqrt(2) + 1.4142135;
        y[i] = x[i] * THIRD;
        y[W] = ROOT;
        (wide[0], wide[1]) = (BIG, masked(5));
    }"""
    x = np.float32([1, 5, 7])
    results = reference.run(source, x=x)
    assert_array_equal(results["y"], [*(x * np.float32(1 / 3)), np.float32(1.4142135 - np.sqrt(2))])
    assert results["wide"].tolist() == [2**40, -6]


def test_tables_take_the_type_that_they_meet(either):
    source = """
    const T = [[1, -2, 0.1], [4, 5, 1.0 / 3],];
    const STEPS = [2, -1];
    kernel k(out single: f32[4, 5], out double: f64[4, 5], out far: i32[STEPS[0]]) {
        single[i, j] = T[i - 1, j - 1];
        double[i, j] = -T[i - 1, j - 1];
        repeat r in 2 { far[r] = sum(STEPS[k] * 10 for k in STEPS[r]) + STEPS[7]; }
    }"""
    results, padded = either.run(source), np.pad([[1, -2, 0.1], [4, 5, 1 / 3]], 1)
    assert_array_equal(results["single"], padded.astype(np.float32))
    assert_array_equal(results["double"], -padded)
    assert results["far"].tolist() == [10, 0]


def test_a_large_table_serves_memory_bounds_and_ops(either, rng):
    table = ", ".join(hex(zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF) for byte in range(256))
    source = (
        f"const CRC = [{table}];"
        + """
    fn crc(word: u32) -> u32 {
        var c = ~word;
        repeat k in 4 { c = CRC[c & 255] ^ (c >> 8); }
        return ~c;
    }
    commutative op mix(a: u32; b: u32) neutral 0 { return a ^ b ^ CRC[(a & 1) - 1]; }
    kernel k(x: u32[N], n: u32, out y: u32[N], out z: u32[]) {
        y[i] = crc(x[i]);
        z[] = crc(n);
        repeat r in crc(n) & 3 { z[] mix= 0; }
    }"""
    )
    x = rng.integers(0, 2**32, 50, np.uint32)
    results = either.run(source, x=x, n=int(x[0]))
    assert results["y"].tolist() == [zlib.crc32(word.tobytes()) for word in x]
    assert results["z"] == results["y"][0]


def test_fns_and_ops_bind_their_types_at_each_use(either, rng):
    source = """
    fn power<T, I>(base: T, n: I) -> T { var p = T(1); repeat k in n { p *= base; } return p; }
    fn third<T>(v: T) -> f32 { return 1.0 / 3 == T(1) / 3; }
    op last<T>(a: T; b: T) neutral 0 { return b != 0 ? b : a; }
    commutative op top<T>(a: T, i: i64; b: T, j: i64) neutral (-inf, -1) {
        return a > b || a == b && i > j ? (a, i) : (b, j);
    }
    kernel k<T>(x: T[N], z: c64[N], out y: T[N], out w: c64[N], out n: i64[4], out best: T[], out at: i64[]) {
        y[i] = power(last(x[k] for k in i + 1), 2);
        w[i] = power(z[i], 3);
        (n[0], n[1], n[2], n[3]) = (power(3, 21), power(i64(3), 21), third(f32(1)), third(x[0]));
        (best[], at[]) top= (x[i], i) for i in N;
    }"""
    x, z = np.float64([0, 0.1, 0, -3, 0.1]), (rng.normal(size=5) + 1j).astype(np.complex64)
    results = either.run(source, x=x, z=z)
    assert_array_equal(results["y"], np.square([0, 0.1, 0.1, -3, 0.1]))
    assert_allclose(results["w"], z**3, rtol=1e-5)
    assert results["n"].tolist() == [3**21 % 2**32, 3**21, 1, 1]
    assert (results["best"], results["at"]) == (0.1, 4)


LINEAR = "kernel k(x: f32[N + K - 1, 2 * K], s: i32, w: f32[s * S], out y: i64[N + 1]) { y[i] = 100 * K + S; }"


def test_sizes_come_from_linear_dimensions(either):
    assert either.run(LINEAR, x=np.ones((9, 6), np.float32), s=4, w=np.ones(20, np.float32))["y"].tolist() == [305] * 8


@pytest.mark.parametrize(
    "shape, message", [((9, 7), "extent 7, but its dimension is 2 * K + 0"), ((1, 6), "1 * N + 2")]
)
def test_an_extent_that_no_size_gives_is_refused(reference, shape, message):
    words = reference.save(x=np.ones(shape, np.float32), s=1, w=np.ones(2, np.float32))
    assert message in reference(reference.kernel(LINEAR), *words, status=1).stderr


CALLEES = """
kernel rms_norm<T>(x: T[M, N], gain: T[N], out y: T[M, N]) {
    let scale[i in M] = rsqrt(sum(x[i, j] * x[i, j] for j in N) / N + 1e-6);
    y[i, j] = x[i, j] * scale[i] * gain[j];
}
kernel gate(x: f32[M, 2 * F], out y: f32[M, F]) { y[i, j] = x[i, j] * x[i, F + j]; }
kernel shift<T>(by: T, x: T[N], out y: T[N]) { y[i + 1] = x[i] for i in N; y[i] += by + x[0]; }
kernel product<T>(x: T[N], out y: T[2]) { y[i % 2] *= x[i] for i in N; }
kernel is_single(out y: bool[]) { y[] = 1.0 + 1e-10 == 1.0; }
"""


def run_main(runner, source, **values):
    words = [f"{runner.kernel(CALLEES + source)}:main", *runner.save(**values)]
    runner(*(words if runner.program.name == "reference" else ["run", *words, "--check", "--out", "results"]))
    return runner.load("results")


def test_a_layer_made_of_calls(either, rng):
    source = """
    kernel main<T>(x: T[M, N], w: f32[N, 2 * F], out y: f32[M, F]) {
        let gain[j in 3..N + 3] = f32(j);
        var h: f32[M, N];
        var wide: f32[M, 2 * F];
        rms_norm(x, gain, h);
        gemm(0.01, h, w, 0, wide);
        gate(wide, y);
        softmax(y, y);
    }"""
    x, w = rng.normal(size=(5, 7)).astype(np.float32), rng.normal(size=(7, 6)).astype(np.float32)
    wide = 0.01 * (x / np.sqrt(np.mean(x * x, 1, keepdims=True) + 1e-6) * np.arange(3, 10)) @ w
    wanted = np.exp(wide[:, :3] * wide[:, 3:])
    assert_allclose(run_main(either, source, x=x, w=w, F=3)["y"], wanted / wanted.sum(1, keepdims=True), rtol=1e-5)


def test_a_call_behaves_as_a_launch(either):
    source = """
    kernel main(inout x: f64[N], z: c64[N], out p: f64[2], out q: c64[2], out single: bool[]) {
        repeat r in 2 {
            shift(x[1] + r, x, x);
            product(x, p);
            product(z, q);
        }
        is_single(single);
    }"""
    x, z = np.float64([1, 2, 3, 4]), np.complex64([1j, 2, 3, 1 + 1j])
    results = run_main(either, source, x=x, z=z)
    for r in range(2):
        x = np.append(0, x[:-1]) + x[1] + r + x[0]
    assert_array_equal(results["x"], x)
    assert_array_equal(results["p"], x[:2] * x[2:])
    assert_array_equal(results["q"], z[:2] * z[2:])
    assert results["single"]


def test_an_unwritten_array_is_zeros_to_an_inout(either):
    source = """
    kernel twice(x: f32[N], out y: f32[N]) { axpy(2, x, y); }
    kernel main(x: f32[N], inout y: f32[N], out z: f32[N]) {
        var t: f32[N];
        twice(x, y);
        axpy(3, x, t);
        axpy(1, t, z);
    }"""
    results = run_main(either, source, x=np.float32([1, 2]), y=np.float32([5, 5]))
    assert (results["y"].tolist(), results["z"].tolist()) == ([2, 4], [3, 6])


def test_standard_kernels_keep_wide_scalars_and_can_be_shadowed(reference):
    source = """
    kernel dot(out r: f16[]) { r[] = 7; }
    kernel main(x: f16[N], out y: f16[N], out r: f16[]) { axpy(1e-8, x, y); dot(r); }"""
    results = run_main(reference, source, x=np.float16([60000]))
    assert (results["y"], results["r"]) == (np.float16(6e-4), 7)


def test_a_loaded_scalar_keeps_its_declared_type(reference):
    source = """
    kernel bits(a: f16, out y: u16[]) { y[] = bitcast<u16>(a); }
    kernel main(x: f32[N], out y: u16[]) { bits(x[0], y); }"""
    assert run_main(reference, source, x=np.float32([0.1]))["y"] == np.float16(0.1).view(np.uint16)


def test_a_launch_checks_the_dimensions_of_each_call(oclk):
    source = oclk.kernel("kernel k(x: f32[N], w: f32[M], out r: f32[]) {\n dot(x, w, r); }")
    done = oclk("check", source, "N=3", "M=4", status=1)
    assert "requires that axis 0 of `w` fits `y` of `dot` (line 2), which is false, N = 3, M = 4" in done.stderr


def test_check_warns_of_narrowing_once_types_are_given(oclk):
    source = oclk.kernel("fn f(v: f32) -> f32 { return v; } kernel k<T>(x: T[N], out y: T[N]) { y[i] = f(x[i]); }")
    assert oclk("check", source).stderr == ""
    assert "`f` rounds it to f32" in oclk("check", source, "T=f64").stderr


CENTER = """kernel center<T, *B>(x: T[B, N], out y: T[B, N]) {
    let mean[n in B] = sum(x[n, j] for j in N) / N;
    y[n, j] = x[n, j] - mean[n];
}"""


@pytest.mark.parametrize("sizes", ["N", "A, N", "A, C, D, N"])
def test_a_pack_stands_for_any_number_of_axes(reference, rng, sizes):
    x = rng.normal(size=[dict(A=2, C=3, D=1, N=4)[size] for size in sizes.split(", ")])
    source = f"{CENTER} kernel f(x: f64[{sizes}], out y: f64[{sizes}]) {{ center(x, y); }}"
    reference(reference.kernel(source) + ":f", *reference.save(x=x))
    np.testing.assert_allclose(reference.load("results")["y"], x - x.mean(-1, keepdims=True))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("kernel f<*B>(x: f32[B], out y: f32[B]) { y[n] = x[n + 1]; }", "`n` runs over the pack `B`"),
        ("kernel f<*B>(x: f32[B], out y: f32[B]) { y[n] = x[n] / B; }", "`B` is a pack of axes"),
        ("kernel f<*B>(inout y: f32[B]) { repeat n in B { y[n] = 1; } }", "runs over the pack `B`"),
        ("kernel f<*B>(x: f32[B, B0], out y: f32[B]) { y[n] = 1; }", "`B0` names one axis of `B`"),
        ("kernel f<*A, *B>(out y: f32[A, B]) { y[m, n] = 1; }", "no argument can bind `A`"),
        ("kernel f<*B, *B>(out y: f32[B]) { y[n] = 1; }", "declared twice"),
        ("fn f<*B>(v: f32) -> f32 { return v; }", "a pack of axes is not allowed in fn `f`"),
        ("kernel f(x: f32[N], out y: f32[N]) { reduce(x, y); }", "its pack has no axes"),
        ("kernel f(x: f32[M, N], out y: f32[N]) { softmax(x, y); }", "has rank 2, but `y` has rank 1"),
    ],
)
def test_a_misused_pack_is_refused(oclk, source, words):
    assert words in oclk("check", oclk.kernel(source), status=1).stderr
