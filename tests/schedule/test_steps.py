"""What the rewrites make of a kernel's statements, as `oclk emit --stage steps` prints them. None needs a device."""

import numpy as np
import pytest


@pytest.fixture
def steps(oclk):
    def show(parameters, body, *sizes):
        name = oclk.kernel(f"kernel k({parameters}) {{ {body} }}")
        return oclk("emit", name, *sizes, "--target", "cpu-avx2", "--stage", "steps").stdout

    return show


APART = {
    "earlier rows": "repeat i in N { a[i, j] = a[i, j] - sum(a[i - 1, k] * a[k, j] for k in i); }",
    "earlier diagonals": "repeat w in 2 * N { a[i, w - i] = a[i - 1, w - i] + a[i, w - i - 1] for i in N; }",
    "a pivot above the range": "repeat k in N { a[i, k] = a[i, k] / a[k, k] for i in k + 1..N; }",
    "a trailing triangle": "repeat k in N { a[i, j] -= a[i, k] * a[j, k] for i in k + 1..N, j in k + 1..i + 1; }",
    "a condition": "repeat k in N { a[i, j] = a[i, j] - a[i, k] * a[j, k] if j > k; }",
    "the other parity": "a[i, 2 * j] = a[i, 2 * j - 1] + a[i, 2 * j + 1] for j in N / 2;",
    "the other buffer": "repeat t in 9 { a[t % 2, j] = a[1 - t % 2, j + 1]; }",
}
MEETING = {
    "a neighbour": "a[i, j] = a[i, j + 1];",
    "a pivot in the range": "repeat k in N { a[i, k] = a[i, k] / a[k, k] for i in k..N; }",
    "this row too": "repeat i in N { a[i, j] = sum(a[k, j + 1] for k in i + 1); }",
    "the same diagonal": "repeat w in 2 * N { a[i, w - i] = a[i - 1, w - i + 1] for i in N; }",
    "a loaded subscript": "a[0, j] = a[i32(a[1, j]), j + 1];",
    # A vector may read lanes that the condition leaves out, which would be a race.
    "a mirrored triangle": "a[i, j] = a[j, i] if j > i;",
}


@pytest.mark.parametrize("case", APART)
def test_accesses_that_are_apart_need_no_copy(steps, case):
    assert steps("inout a: f32[N, N]", APART[case], "a.order=F", "N=64").count(";") == 1


def test_a_column_that_is_read_many_times_is_still_packed(steps):
    body = APART["a condition"].replace("k in N", "k in 9")
    assert "a_before[i0] = a[i0, k] for i0 in N;" in steps("inout a: f32[N, N]", body, "N=1000")


@pytest.mark.parametrize("case", MEETING)
def test_accesses_that_may_meet_go_through_scratch(steps, case):
    said = steps("inout a: f32[N, N]", MEETING[case])
    assert "a_before[" in said or "a_after[" in said


def test_the_smaller_side_is_buffered(steps):
    assert steps("inout a: f32[N, N]", "a[0, j] = sum(a[k, j + 1] for k in N);") == (
        "a_after[j] = sum(a[k, j + 1] for k in N) for j in N;\na[0, j] = a_after[j] for j in N;\n"
    )
    assert steps("inout a: f32[N, N]", "a[i, j] = a[i, j] + a[0, j];") == (
        "a_before[i0] = a[0, i0] for i0 in N;\na[i, j] = a[i, j] + a_before[j] for i in N, j in N;\n"
    )


def test_consecutive_maps_are_one_step(steps):
    body = "m[i] = m[i] + g[i]; var t: f32[N]; t[i] = m[i] * 2; p[i] -= t[i];"
    assert steps("g: f32[N], inout m: f32[N], inout p: f32[N]", body) == (
        "(m[i], p[i]) = (%1, p[i] + -pinned(%1 * 2.0)) for i in N;\n    where %1 = m[i] + g[i]\n"
    )


@pytest.mark.parametrize(
    "body",
    ["a[i, j] = x[i, j]; b[i, j] = a[i, j + 1];", "a[i, j] = b[i - 1, j] + x[i, j]; b[i, j] = x[i, j];"],
    ids=["reads ahead", "overwrites behind"],
)
def test_maps_that_depend_across_points_stay_apart(steps, body):
    assert steps("x: f32[N, N], inout a: f32[N, N], inout b: f32[N, N]", body).count(" = ") == 2


def test_maps_whose_targets_lie_differently_stay_apart(steps):
    parameters, body = "x: f32[N, N], out a: f32[N, N], out b: f32[N, N]", "a[i, j] = x[i, j]; b[i, j] = -x[i, j];"
    assert [steps(parameters, body, f"b.order={order}").count(" = ") for order in "CF"] == [1, 2]


def test_a_guard_moves_into_a_loaded_bound(steps):
    body = "y[r] = len[r] < 9 ? sum(x[k] for k in len[r]) : 0;"
    assert "for k in %1 ? index(len[r]) : 0)" in steps("x: f32[N], len: i32[M], out y: f32[M]", body)


def test_a_fold_of_two_growing_ranges_is_a_scan_of_a_scan(steps):
    said = steps("x: f32[M, N], out y: f32[M, N]", "y[i, j] = sum(x[p, q] for p in i + 1, q in j + 1);")
    assert said == "y[i, j] = sum(sum(x[p, q] for q in j + 1) for p in i + 1) for i in M, j in N;\n"


def test_small_constant_powers_are_products_with_the_results_of_pow(oclk, steps):
    exponents = [0, 0.5, -0.5, 1.5, -1.5, 3, -3, 4, 7.5, -8]
    parameters = f"x: f32[N], out y: f32[{len(exponents)}, N]"
    targets, values = zip(*((f"y[{k}, i]", f"pow(x[i], {power})") for k, power in enumerate(exponents)), strict=True)
    body = f"({', '.join(targets)}) = ({', '.join(values)});"
    assert "pow" not in steps(parameters, body) and "pow" in steps(parameters, "y[0, i] = pow(x[i], 0.3);")
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -2, 2, 0.3, 1e4, 1e-4, 1], "f4")
    found = oclk.run(f"kernel k({parameters}) {{ {body} }}", x=x)["y"]
    with np.errstate(all="ignore"):
        expected = np.power(
            np.tile(x.astype("f8"), (len(exponents), 1)), np.repeat(exponents, len(x)).reshape(-1, len(x))
        )
    np.testing.assert_allclose(found, expected, rtol=16 * 2.0**-23)
    np.testing.assert_array_equal(np.signbit(found[:, :4]), np.signbit(expected[:, :4]))


SWEEP = "repeat k in 1..N { let m[s in B] = 1 / x[s, k - 1]; x[s, k] = x[s, k] * m[s] + x[s, k - 1]; }"


def test_an_index_that_carries_no_dependence_goes_around_its_repeat(steps):
    assert steps("inout x: f32[B, N]", SWEEP).startswith("repeat k in 1..N for s in B {\n    x[s, k] = ")
    across = "repeat k in 1..N { x[s, k] = x[B - 1 - s, k - 1]; }"
    assert steps("inout x: f32[B, N]", across).startswith("repeat k in 1..N {\n")


def setting_for(oclk, body, *words):
    name = oclk.kernel(f"kernel k(inout x: f32[B, N]) {{ {body} }}")
    return oclk("explain", name, *words).stdout.splitlines()[-1].split()[1]


@pytest.mark.parametrize("target", ["cpu-avx2", "nvidia-sm90"])
def test_a_sweep_over_many_lines_is_one_launch(oclk, target):
    assert setting_for(oclk, SWEEP, "B=20000", "N=100", "--target", target).startswith("repeat:")


def test_large_rounds_that_depend_across_lines_stay_on_the_host(oclk):
    body = "repeat t in 3 * N { x[i, j] = x[B - 1 - i, j] + x[i, N - 1 - j]; }"
    assert "repeat:" in setting_for(oclk, body, "B=30", "N=30", "--target", "cpu-avx2")
    assert "repeat:" not in setting_for(oclk, body, "B=3000", "N=3000", "--target", "cpu-avx2")
    said = oclk("explain", "kernel.oclk", "B=3000", "N=3000", "--full", "--target", "cpu-avx2").stdout
    assert "line 1 stays on the host: line 1 reads elements of x_turns that another i may write" in said


def test_a_part_for_a_statement_keeps_its_repeat_on_the_host(oclk):
    call = ["B=20000", "N=100", "--target", "cpu-avx2"]
    assert setting_for(oclk, SWEEP, *call, "--setting", "map:width=2,step=3") == "map:width=2,step=3"


def test_a_let_that_is_inlined_in_a_fold_is_not_tested_for_its_bounds(steps):
    body = "let v[i in 1..N - 1] = x[i - 1] + x[i + 1]; y[] = max(v[i] - x[i] for i in {});"
    assert "?" not in steps("x: f32[N], out y: f32[]", body.format("1..N - 1"))
    assert "?" in steps("x: f32[N], out y: f32[]", body.format("N"))


def test_a_var_that_only_passes_values_on_in_a_repeat_is_not_stored(steps):
    body = "var v: f32[N]; repeat t in 9 { v[i] = 2 * x[i]; x[i] = v[i] + t; }"
    assert "(v[i" not in steps("inout x: f32[N], out y: f32[]", body)
    assert "(v[i" in steps("inout x: f32[N], out y: f32[]", body + " y[] = v[3];")
