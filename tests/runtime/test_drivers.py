"""Drivers that are missing, limited, or watching."""

import json
import subprocess

import pytest
from programs import BUILD
from test_tune import BRIEF, LAYOUTS, TWICE, cache, entries, fault, start

__all__ = ["cache"]


def test_no_platform_and_no_device_are_told_apart(oclk):
    words = ("run", oclk.kernel(TWICE), "N=10", "--out", "results")
    (oclk.folder / "vendors").mkdir()
    none = {"OCL_ICD_VENDORS": str(oclk.folder / "vendors")}
    assert "no OpenCL platform" in oclk(*words, env=none, status=1).stderr
    assert "has no devices" in oclk(*words, env=fault("no-devices"), status=1).stderr
    assert "no OpenCL device matches 'nonesuch'" in oclk(*words, "--device", "nonesuch", status=1).stderr
    assert not (oclk.folder / "results").exists()


@pytest.mark.parametrize("limit", [16, 1])
def test_a_cached_group_size_beyond_the_devices_limit_is_a_miss(oclk, limit):
    words = (oclk.kernel("kernel total(x: f32[M, N], out y: f32[M]) { y[i] = sum(x[i, j] for j in N); }"), "M=300")
    words += ("N=1000",)
    oclk("tune", *words, *BRIEF)
    root = json.loads(oclk("cache", "export").stdout)
    root["entries"][0].update(setting="general:style=gpu,group=256")
    oclk("cache", "import", "-", input=json.dumps(root))
    assert json.loads(oclk("bench", *words, "--json").stdout)["setting"] == entries(oclk)[0]["setting"]
    oclk("run", *words, "--check", env={"POCL_MAX_WORK_GROUP_SIZE": str(limit)})


def test_eight_processes_fill_one_binary_cache(oclk, cache):
    words = ("run", oclk.kernel(TWICE), "N=1000", "--check")
    oclk(*words, env={"OCLK_CACHE_DIR": "elsewhere"})
    processes = [start(oclk, *words, stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [process.wait() for process in processes] == [0] * 8
    [binary] = (cache / "binaries").iterdir()
    # Given the binary, PoCL makes no machine code, which leaves no parallel.bc or temporary source behind.
    empty = oclk.folder / "pocl"
    oclk(*words, env={"POCL_CACHE_DIR": str(empty), "POCL_LEAVE_KERNEL_COMPILER_TEMP_FILES": "1"})
    assert [*empty.rglob("*.so")]
    assert not [*empty.rglob("parallel.bc"), *empty.rglob("*.cl")]
    assert list((cache / "binaries").iterdir()) == [binary]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_oclgrind_finds_nothing_in_the_matrix_traps(tmp_path, layout):
    log = tmp_path / "log"
    program = BUILD / "tests/runtime/test_gemm_traps"
    subprocess.run(["oclgrind", "--data-races", "--check-api", "--log", log, program, layout], check=True)
    assert log.read_text() == ""
