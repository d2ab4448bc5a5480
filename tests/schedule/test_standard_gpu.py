"""Every standard kernel in GPU style: under the layouts, with small groups, and for each built-in target."""

import re

import numpy as np
import pytest
from devices import GPUS, LAYOUTS, THOROUGH, run_checked
from standard_calls import signatures, standard_call

NAMES = list(signatures())
# The interpreter cannot judge a sort, which tests/ops runs in GPU style.
CHECKED = [name for name in NAMES if name != "sort"]
# These are built from the same statements as the rest, so they take fewer turns.
COMPOSED = (
    [] if THOROUGH else list(signatures("level1", "network", "products", "random", "small_solvers", "solvers", "sort"))
)
# One for each way of filling a stage. The rest take the layouts in turn.
UNDER_EVERY_LAYOUT = ["gemm", "conv2d", "transpose"] if THOROUGH else ["transpose"]
GROUP_LIMITS = [16, 1]


def small_call(oclk, rng, name):
    """Subscripts cannot be made up by the command, and once it has one file it needs them all."""
    words = standard_call(name, "small")
    values = dict(word.split("=") for word in words[1:])
    size = {key: int(value) for key, value in values.items() if value.isdigit()}

    def floats(extent):
        return rng.uniform(-1, 1, size[extent]).astype("f4")

    def subscripts(extent, limit):
        return rng.integers(-2, size[limit] + 2, size[extent]).astype("u1" if name == "histogram" else "i4")

    inputs = {}
    if name == "gather":
        inputs = {"x": floats("N"), "at": subscripts("M", "N")}
    elif name == "csr_gemv":
        row = np.sort(rng.integers(0, size["NNZ"], size["M"] + 1)).astype("i4")
        inputs = {"row": row, "column": subscripts("NNZ", "N"), "value": floats("NNZ"), "x": floats("N")}
    elif name == "range_histogram":
        inputs = {"x": floats("N")}
    elif name == "integer_histogram":
        inputs = {"x": subscripts("N", "BINS")}
    elif re.fullmatch("(small_|vector_)?(cholesky|lu|trs[mv])(_solve)?|exchange_rows", name):
        n, signature = size.get("size") or size.get("N") or size["M"], signatures()[name]
        matrix = (rng.uniform(-1, 1, (size["B"], n, n)) + n * np.eye(n)).astype("f4")
        inputs = dict.fromkeys(re.findall(r"\b(a|l|adjoint):", signature), matrix)
        if "b:" in signature:
            inputs["b"] = matrix[..., : 1 if ", 1]" in signature else size.get("R", n)]
        if re.search("(?<!out )pivots:", signature):
            inputs["pivots"] = rng.integers(np.arange(n), n, (size["B"], n)).astype("i4")
        inputs |= dict.fromkeys(re.findall(r"(\w+): (?:bool|T)[,)]", signature), 1)
    elif "BINS" in size:
        inputs = {"key": subscripts("N", "BINS")} | (
            {"x": floats("N"), "y": floats("BINS")} if name == "scatter_add" else {}
        )
    return words + oclk.save(**inputs)


@pytest.mark.parametrize(
    "name, layout",
    [
        (name, layout)
        for k, name in enumerate(CHECKED)
        for layout in (LAYOUTS if name in UNDER_EVERY_LAYOUT else [LAYOUTS[k % 5]])
    ],
)
def test_under_the_layouts(oclk, rng, name, layout):
    run_checked(oclk, small_call(oclk, rng, name), f"style=gpu,layout={layout}")


@pytest.mark.parametrize(
    "name, limit",
    [
        (name, limit)
        for k, name in enumerate(CHECKED)
        if name not in COMPOSED
        for limit in (GROUP_LIMITS if THOROUGH else [GROUP_LIMITS[k % 2]])
    ],
)
def test_with_small_groups(oclk, rng, name, limit):
    run_checked(oclk, small_call(oclk, rng, name), "style=gpu", group_limit=limit)


@pytest.mark.parametrize("target", GPUS)
def test_a_gpu_gets_its_own_style_and_32_bit_indices(oclk, target):
    for k, name in enumerate(NAMES):
        if name in COMPOSED and target != GPUS[k % len(GPUS)]:
            continue
        said = oclk("explain", "--full", *standard_call(name, "large"), "--target", target).stdout
        assert set(re.findall(r"style (cpu|gpu)", said)) == {"gpu"}, name
        assert set(re.findall(r"indices have (\d+) bits", said)) == {"32"}, name
        assert re.search(r"launch (?!general)\w+: groups of (64|128|256)", said), name


@pytest.mark.parametrize("name", ["cholesky", "lu", "trsm"])
def test_a_blocked_solvers_products_move_whole_sectors(oclk, name):
    said = oclk("explain", "--full", *standard_call(name, "large"), "--target", "nvidia-sm90").stdout
    products = re.findall(r"launch contract\w+: .*?indices have", said, re.DOTALL)
    sectors = re.findall(r"(\d+) sectors for each warp \((\d+) at best", " ".join(products))
    assert sectors and all(int(used) <= 2 * int(best) for used, best in sectors)


@pytest.mark.parametrize("name", [name for name in NAMES if name.startswith("small_")])
def test_a_batch_of_small_matrices_moves_whole_sectors(oclk, name):
    said = oclk("explain", "--full", *standard_call(name, "large"), "--target", "nvidia-sm90").stdout
    sectors = re.findall(r"(\d+) sectors for each warp \((\d+) at best", said)
    assert sectors and all(used == best for used, best in sectors)


@pytest.mark.parametrize("call", ["axpy N=2147483648", "transpose M=46400 N=46400", "gemm M=50000 N=50000 K=64"])
def test_indices_that_may_not_fit_have_64_bits(oclk, call):
    assert "indices have 64 bits" in oclk("explain", "--full", *call.split(), "--target", "nvidia-sm90").stdout


ORBITS = """
fn orbit(start: f32, steps: i32) -> f32 { var x = start; repeat n in steps { x = 2.5 * x * (1 - x); } return x; }
kernel each(x: f32[N], steps: i32, out y: f32[N]) { y[i] = orbit(x[i], steps); }
kernel total(x: f32[N], steps: i32, out y: f32[]) { y[] = sum(orbit(x[i], steps) for i in N); }
"""


@pytest.mark.parametrize(
    "call, setting, most",
    [("each N=200", "", 1), ("each N=8192", "", 32), ("each N=8192", "general:*", 32), ("total N=8192", "", 64)],
)
def test_a_few_costly_points_are_spread_over_the_device(oclk, call, setting, most):
    def groups(steps):
        words = [f"{oclk.kernel(ORBITS)}:{name}", size, f"steps={steps}", "--target", "nvidia-sm90"]
        return int(re.search(r"groups of (\d+)", oclk("explain", "--full", *words, "--setting", setting).stdout)[1])

    name, size = call.split()
    assert groups(100_000) == most < groups(3)


def test_sub_groups_need_a_device_that_has_them_and_an_operator_that_they_have(oclk):
    def has_them(name, target):
        return "sub_group_reduce" in oclk("emit", name, "N=16777216", "--target", target).stdout

    assert has_them("sum", "intel-xe") and has_them("cumsum", "amd-gfx1030")
    assert not has_them("sum", "nvidia-sm90")
    assert not has_them("max", "intel-xe")  # theirs would skip a NaN


def test_the_model_picks_the_layout_of_a_transposition(oclk):
    words = ["explain", "--full", "transpose", "M=8191", "N=8191", "--target", "nvidia-sm90"]
    assert "reads of 4 bytes, 32-way conflicts" in oclk(*words, "--setting", "layout=strided").stdout
    assert "conflicts" not in oclk(*words).stdout


@pytest.mark.parametrize(
    "call, setting, words",
    [
        ("axpy", "group=512", "groups of 512 work-items, and the device allows 256"),
        ("transpose", "tile=128x128,layout=strided", "65536 bytes of local memory, and the device has 32768"),
        ("bincount N=1000000 BINS=1024", "copies=16", "65536 bytes of local memory, and the device has 32768"),
    ],
)
def test_a_setting_beyond_the_device_is_refused(oclk, call, setting, words):
    assert (
        words in oclk("explain", "--full", *call.split(), "--target", "mobile", "--setting", setting, status=1).stderr
    )
