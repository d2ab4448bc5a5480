"""Each rewrite of a repeat happens, in both styles, and keeps the interpreter's results, which are exact here."""

import re
import sys

import numpy as np
import pytest
from devices import run_checked

# The parameters, the body, the sizes, and what `explain` says.
CASES = {
    "substitution": (
        "l: i32[M, M], inout b: i32[M, N]",
        "repeat i in M - 1..-1 step -1 { b[i, j] -= i32(sum(l[i, k] * b[k, j] for k in i + 1..M)); }",
        "M=131 N=67",
        "folds over earlier rounds",
    ),
    "elimination": (
        "inout d: i32[N, N]",
        "repeat k in N { d[i, j] = 3 * d[i, j] + d[i, k] * d[k, j] + 1; }",
        "N=101",
        "has a pivot for each round",
    ),
    "stencil": (
        "inout a: i32[M, N]",
        "repeat t in 37 { a[i, j] = a[i - 1, j] + 3 * a[i + 1, j] + 5 * a[i, max(j - 1, 0)] + 7 * a[i, j + 1]; }",
        "M=150 N=70",
        "swap two buffers.*repeats a stencil",
    ),
    "wavefront": (
        "inout h: i32[M, N]",
        "repeat w in M + N { h[i, w - i] += 3 * h[i - 1, w - i] + h[i, w - i - 1] + h[i + 1, w - i] "
        "for i in max(0, w - N + 1)..min(M, w + 1); }",
        "M=200 N=211",
        "repeats a wavefront",
    ),
    "sweeps": (
        "a: i32[B, N], out x: i32[B, N]",
        "x[s, 0] = 1; repeat k in 1..N { x[s, k] = x[s, k - 1] * 3 + a[s, k]; }"
        "repeat k in N - 2..-1 step -1 { x[s, k] += 5 * x[s, k + 1]; }",
        "B=1100 N=37",
        "launches  1 in all",
    ),
    "small matrices": (
        "inout m: i32[B, N, N]",
        "repeat k in N { m[n, i, j] = 3 * m[n, i, j] + m[n, i, k] * m[n, k, j]; }",
        "B=1101 N=3",
        "m stays in private memory",
    ),
    "boundary conditions": (
        "inout a: i32[M, N]",
        "repeat t in 11 { repeat c in 2 { a[i, j] += a[i == 0 ? M - 1 : i - 1, j] + 3 * a[i, j + 1] "
        "for i in M, j in 1..N - 1 if (i + j) % 2 == c; a[i, 0] = 5 * a[i, 1]; } }",
        "M=150 N=70",
        "swap two buffers.*repeats a stencil",
    ),
    "points": (
        "inout h: i32[M, N]",
        "repeat i in M { repeat j in N { h[i, j] += 3 * h[i - 1, j + 1] + h[i, j - 1]; } }",
        "M=200 N=211",
        "by diagonals.*repeats a wavefront",
    ),
    "butterflies": (
        "inout x: i32[B, N]",
        "repeat s in 6 { let h = 1 << s; x[b, i] = 3 * x[b, i ^ h] + x[b, i / (2 * h) * h + i % h]; }",
        "B=70 N=64",
        "subscripts.*repeats in one launch",
    ),
}


def call(oclk, case):
    parameters, body, sizes, _ = CASES[case]
    return [oclk.kernel(f"kernel k({parameters}) {{ {body} }}"), *sizes.split()]


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia-sm90"])
@pytest.mark.parametrize("case", CASES)
def test_a_repeat_is_rewritten(oclk, case, target):
    assert re.search(CASES[case][3], oclk("explain", *call(oclk, case), "--full", "--target", target).stdout, re.S)


@pytest.mark.parametrize("case", CASES)
def test_the_default_setting_gives_the_default_launches(oclk, case):
    command = ["explain", *call(oclk, case), "--target", "cpu-avx2"]
    said = oclk(*command).stdout
    setting = re.search(r"setting (\S+)", said)[1]
    assert oclk(*command, "--setting", setting).stdout == said.replace("(default)", "(given)")


@pytest.mark.parametrize(
    "statement",
    [
        "a[i, j] += a[i, j + 1] for i in M, j in N - t",
        "a[i, j] += a[i - 1, j] for i in M, j in (i + t) % 2..N step 2",
    ],
)
def test_a_cpu_copies_nothing_that_is_still_there(oclk, statement):
    name = oclk.kernel(f"kernel k(inout a: i32[M, N]) {{ repeat t in 20 {{ {statement}; }} }}")
    assert "a_before" not in oclk("emit", name, "M=100", "N=70", "--target", "cpu-avx2").stdout
    oclk("run", name, "M=100", "N=70", "--check")


def test_a_dependence_that_is_not_settled_is_named(oclk):
    name = oclk.kernel("kernel k(to: i32[N], inout x: f32[N]) { repeat t in 99 { x[i] += x[to[i]]; } }")
    said = oclk("explain", name, "N=9000000", "--full", "--target", "nvidia-sm90").stdout
    assert re.search(r"stays on the host: line 1 reads elements of x\w* that another i may write", said)


@pytest.mark.parametrize("style", ["cpu", "gpu"])
@pytest.mark.parametrize("case", CASES)
def test_results_are_kept(oclk, case, style):
    oclk("run", *call(oclk, case), "--check", "--setting", f"style={style}")


@pytest.mark.long
@pytest.mark.parametrize("case", CASES)
def test_tiles_and_blocks_have_no_races(oclk, case):
    run_checked(oclk, call(oclk, case), "style=gpu", on_device=False)


@pytest.mark.long
def test_a_million_rounds_on_the_host_take_no_more_memory(oclk):
    name = oclk.kernel("kernel k(n: i32, inout x: i32[N]) { repeat t in n { x[i] += 1; } }")
    report = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    report += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"

    def peak_kib(rounds):
        words = [*oclk.save(n=rounds, x=np.zeros(99, np.int32)), "--setting", "map:step=2", "--out", "results"]
        assert f"launches  {rounds} " in oclk("explain", name, *words[:-2]).stdout
        said = oclk("run", name, *words, prefix=[sys.executable, "-c", report]).stdout
        assert (oclk.load("results")["x"] == rounds).all()
        return int(said.split()[-1])

    peak_kib(50_000)  # the first call compiles
    assert peak_kib(1_000_000) < peak_kib(50_000) + 32 * 1024


@pytest.mark.parametrize("nest", ["repeat t in steps { %s }", "repeat r in 5 { repeat t in steps / 5 { %s } }"])
def test_a_gpu_cuts_a_launch_that_could_be_long(oclk, nest):
    name = oclk.kernel(f"kernel k(steps: i32, inout x: f32[B]) {{ {nest % 'x[s] = sin(x[s]) + 1;'} }}")

    def launches(steps, target):
        said = oclk("explain", name, "B=100000", f"steps={steps}", "--target", target).stdout
        return int(re.search(r"launches +(\d+)", said)[1])

    assert launches(1000, "nvidia-sm90") == launches(10**8, "cpu-avx2") == 1
    assert 100 < launches(10**8, "nvidia-sm90") < 10**5


def test_an_exchange_of_lanes_keeps_the_bounds(oclk):
    name = oclk.kernel("kernel k(d: i64, x: i32[N], out y: i32[M]) { y[i] = x[i ^ d]; }")
    for d in (5, 43, -3):
        oclk("run", name, f"d={d}", "N=45", "M=70", "--check")
