"""Kernels written by hand in group IR, through the command; and the group operations under Oclgrind."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from programs import BUILD, ROOT

EXAMPLES = re.search(r"```\n(// Transposes.*?)```", (ROOT / "docs" / "group-ir.md").read_text(), re.S)[1]
# Oclgrind miscomputes some optimised code: a widened vector of true values, for one, holds 255.
OCLGRIND = ["oclgrind", "--data-races", "--uniform-writes", "--build-options", "-cl-opt-disable"]
needs_oclgrind = pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")


def run(oclk, name, *words, prefix=(), **values):
    kernel = f"{oclk.kernel(EXAMPLES)}:{name}"
    done = oclk("run", kernel, *oclk.save(**values), *words, "--out", "results", prefix=prefix)
    assert done.stderr == ""
    return oclk.load("results")


def check_transpose(oclk, setting, prefix=()):
    x = np.random.default_rng(1).integers(-99, 99, (37, 70)).astype("f4")
    results = run(oclk, "transpose", "--setting", setting, x=x, y=np.ones((70, 37), "f4"), prefix=prefix)
    np.testing.assert_array_equal(results["y"], x.T)
    tiles = np.pad(x, ((0, 27), (0, 26))).reshape(2, 32, 3, 32)
    np.testing.assert_array_equal(results["sums"], tiles.sum((1, 3)))


def check_scan_and_histogram(oclk, prefix=()):
    x = np.asfortranarray(np.random.default_rng(2).integers(-99, 99, (3, 150)))
    results = run(oclk, "running_total", x=x, y=np.zeros_like(x), prefix=prefix)
    np.testing.assert_array_equal(results["y"], x.cumsum(1))
    key = np.random.default_rng(3).integers(0, 256, 1500).astype("u1")
    results = run(oclk, "count_bytes", key=key, prefix=prefix)
    np.testing.assert_array_equal(results["count"], np.bincount(key, minlength=256))


@pytest.mark.parametrize("setting", ["", "layout=strided,width=1", "layout.tile=padded-blocks,width=8"])
def test_the_documented_transposition(oclk, setting):
    check_transpose(oclk, setting)


def test_the_documented_scan_and_histogram(oclk):
    check_scan_and_histogram(oclk)


def test_the_layout_is_a_setting(oclk):
    words = ["emit", f"{oclk.kernel(EXAMPLES)}:transpose", "M=64", "N=64", "--stage", "group"]
    assert "layout swizzled-blocks" in oclk(*words).stdout
    assert "layout padded-rows" in oclk(*words, "--setting", "layout=padded-rows").stdout
    assert "names no stage" in oclk(*words, "--setting", "layout.other=blocks", status=1).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "store y[local_id] = locl_id;",
            "kernel.oclk:5:21: error: `locl_id` is not declared; did you mean `local_id`?",
        ),
        ("store x[0] = 1;", "kernel.oclk:5:7: error: `x` is read-only"),
        ("if local_id < N { barrier; }", "line 5: a barrier stands under control that differs"),
        ("if N > 0 {", "kernel.oclk:2:42: error: this body never ends"),
    ],
)
def test_errors_point_into_the_file(oclk, line, message):
    source = f"// A kernel.\ngroup kernel k(x: f32[N], out y: f32[N]) {{\nsize 4;\ngroups 1;\n{line}\n}}\n"
    assert message in oclk("check", oclk.kernel(source), status=1).stderr


@needs_oclgrind
def test_the_documented_kernels_have_no_races(oclk):
    check_transpose(oclk, "", OCLGRIND)
    check_scan_and_histogram(oclk, OCLGRIND)


@needs_oclgrind
@pytest.mark.parametrize("program", ["test_collectives", "test_emit_accesses"])
def test_oclgrind_finds_nothing(tmp_path, program):
    log = tmp_path / "log"
    done = subprocess.run([*OCLGRIND, "--log", log, BUILD / "tests" / program], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert log.read_text() == ""
