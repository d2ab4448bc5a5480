"""The summary of `oclk explain`, and `oclk bench --profile`. Each is checked against what a call really does."""

import json
import re

import pytest

CHAIN = """kernel chain(a: f32[N, N], b: f32[N, N], out y: f32[N, N], out z: f32[N, N]) {
    let twice[i in N, k in N] = 2 * a[i, k];
    let product[i in N, j in N] = sum(twice[i, k] * b[k, j] for k in N);
    y[i, j] = product[i, j] + product[j, i] + product[N - 1 - i, j];
    z[i, j] = y[i, j] + 1;
}"""
# Scans keep these rounds on the host. The inner repeat has 0, 1, 2, ... rounds.
ROUNDS = """kernel rounds(inout x: f32[N], inout t: f32[R]) {
    repeat r in R {
        repeat s in r { x[i] = sum(x[k] for k in i + 1); }
        t[r] = x[0];
    }
}"""


def summary(oclk, source, *words):
    return dict(line.split(maxsplit=1) for line in oclk("explain", oclk.kernel(source), *words).stdout.splitlines())


def profile(oclk, source, *words):
    return json.loads(oclk("bench", oclk.kernel(source), *words, "--profile", "--json").stdout)


@pytest.mark.parametrize(("source", "sizes"), [(CHAIN, ["N=100"]), (ROUNDS, ["N=300", "R=7"])], ids=["chain", "rounds"])
def test_the_summary_counts_what_a_call_launches_and_allocates(oclk, source, sizes):
    said, measured = summary(oclk, source, *sizes), profile(oclk, source, *sizes)
    assert int(said["launches"].split()[0]) == sum(launch["count"] for launch in measured["launches"])
    assert int(said["scratch"].split()[0]) == measured["scratch_bytes"]
    assert all(launch["seconds"] > 0 for launch in measured["launches"])


def test_the_summary_is_short_and_names_what_was_fused(oclk):
    words = ("N=1000", "--target", "cpu-avx2")
    said = summary(oclk, CHAIN, *words)
    assert list(said) == ["chain", "launches", "scratch", "fused", "setting"]
    assert "product" in said["scratch"] and said["fused"] == "twice into line 3; line 5 into line 4"
    full = oclk("explain", "kernel.oclk", *words, "--full").stdout
    assert all(line in full for line in said.values()) and "family contract" in full


CALLED = """kernel product(x: f32[K], w: f32[N, K], out y: f32[N]) { y[n] = sum(x[k] * w[n, k] for k in K); }
kernel gated(x: f32[N], a: f32[N, N], b: f32[N, N], out y: f32[N]) {
    var first: f32[N]; var second: f32[N]; var both: f32[N];
    product(x, a, first);
    product(x, b, second);
    both[n] = first[n] * second[n];
    product(both, a, y);
}"""
INLINE = "kernel k(x: f32[N, 32], out y: f32[N]) { y[i] = max(sum(x[i, k] * x[j, k] for k in 32) for j in N); }"
MIRROR = "kernel k(inout x: f32[N]) { x[i] = x[N - 1 - i]; }"


def test_the_summary_speaks_of_the_kernel_as_it_was_written(oclk):
    words = ("N=1000", "--target", "cpu-avx2")
    called = oclk("explain", f"{oclk.kernel(CALLED)}:gated", *words).stdout
    assert "bytes, for both\n" in called and "first, second into line 6\n" in called
    assert summary(oclk, INLINE, *words)["fused"] == "a product and the folds over it into line 1"
    assert summary(oclk, MIRROR, *words)["scratch"].endswith("for the old values of x")


def test_a_huge_repeat_is_counted_by_a_sample(oclk):
    few, many = (summary(oclk, ROUNDS, "N=300", f"R={rounds}", "--target", "cpu-avx2") for rounds in (1000, 10**8))
    assert "about" not in few["launches"]
    ratio = int(many["launches"].split()[1]) / int(few["launches"].split()[0])
    assert ratio == pytest.approx(1e10, rel=0.01)


def test_the_profile_gives_a_product_its_line_and_its_operations(oclk):
    rated = [launch for launch in profile(oclk, CHAIN, "N=100")["launches"] if "gflops" in launch]
    assert [launch["line"] for launch in rated] == [3]
    assert rated[0]["gflops"] * rated[0]["seconds"] == pytest.approx(2 * 100**3 * 1e-9, rel=1e-3)
    assert re.search(r"^ +3 +1 +[\d.]+ +\d+% ", oclk("bench", "kernel.oclk", "N=100", "--profile").stdout, re.M)


SLOW = """kernel slow(n: i32[M], x: f32[M, N], b: f32[N, N], out y: f32[M, N], out z: f32[M, N]) {
    y[i, 2 * j] = exp(x[i, j]) for i in M, j in n[i] * n[i];
    z[i, j] = sum(x[i, k] * b[k, j] for k in n[i]..N);
}"""


def test_each_slow_path_has_a_remedy_that_works(oclk):
    words = ("M=100000", "N=256", "--target", "cpu-avx2")
    said = oclk("explain", oclk.kernel(SLOW), *words).stdout
    assert re.findall(r"^slow +line (\d) .*, since .*\ninstead .*`if`", said, re.M) == ["2", "3"]
    mended = SLOW.replace("j in n[i] * n[i]", "j in N if j < n[i] * n[i]").replace("n[i]..N", "N if k >= n[i]")
    assert "instead" not in oclk("explain", oclk.kernel(mended), *words).stdout


SPARSE = """kernel k(start: i32[M + 1], row: i32[Z], w: f32[M], value: f32[Z], out y: f32[2 * Z]) {
    y[2 * z] = exp(value[z] * w[i]) for i in M, z in start[i]..start[i + 1];
}"""
SEGMENTS = """kernel k(start: i32[M + 1], first: i32[Z], x: f32[Z], out y: f32[Z]) {
    y[z] = sum(x[k] for k in start[i]..z + 1) for i in M, z in start[i]..start[i + 1];
}"""
RESTARTING = """op restart(f: i32, a: f32; g: i32, b: f32) neutral (0, 0) { return (f | g, g != 0 ? b : a + b); }
kernel k(first: i32[Z], x: f32[Z], out y: f32[Z]) { (_, y[z]) = restart((first[k], x[k]) for k in z + 1); }"""

WRAPPED = """kernel k(a: f32[M, Z], b: f32[Z, 500], out c: f32[M, 500]) {
    c[i, j] = sum(a[i, k] * b[k, j] for k in Z if k < (7 * i + 100) % Z);
}"""
MASKED = """kernel k(a: f32[100000, Z], b: f32[Z, 500], out c: f32[100000, 500]) {
    let kept[i in 100000, k in Z] = k < (7 * i + 100) % Z ? a[i, k] : 0;
    c[i, j] = sum(kept[i, k] * b[k, j] for k in Z);
}"""
STRETCHED = "kernel k(x: f32[M], out y: f32[Z]) { y[i] = x[i / (Z / M - 1)]; }"
REPEATED = "kernel k(x: f32[Z], out y: f32[Z, 100]) { y[i, j] = x[i]; }"


@pytest.mark.parametrize(
    ("source", "advice", "mended"),
    [
        (
            SPARSE,
            "over all the entries",
            SPARSE.replace("w[i]) for i in M, z in start[i]..start[i + 1]", "w[row[z]]) for z in Z"),
        ),
        (SEGMENTS, "one scan over them all", RESTARTING),
        (WRAPPED, "mask a factor", MASKED),
        (STRETCHED, "view that axis as two", REPEATED),
    ],
    ids=["entries", "segments", "wrapped", "stretched"],
)
def test_the_remedy_suits_the_cause(oclk, source, advice, mended):
    words = ("Z=10000000", "--target", "cpu-avx2")
    assert advice in summary(oclk, source, "M=100000", *words)["instead"]
    assert "instead" not in summary(oclk, mended, *words)
