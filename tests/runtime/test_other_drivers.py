"""Drivers that are not installed, as other_driver.c imitates them."""

import json
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD
from test_tune import BRIEF, TWICE, cache, entries

__all__ = ["cache"]

EXTREMES = """kernel extremes(x: f32[M, N], out top: f32[M]) { top[i] = max(min(x[i, j], 0.5) for j in N); }"""
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the mock sets x86's rounding mode")


@pytest.fixture
def driver(monkeypatch):
    def choose(name):
        monkeypatch.setenv("LD_PRELOAD", str(BUILD / "tests/runtime/libother_driver.so"))
        monkeypatch.setenv("OCLK_TEST_DRIVER", name)

    return choose


def test_pocl_on_cuda_gets_none_of_nvidias_quirks(oclk, driver):
    driver("pocl-cuda")
    assert "nvidia-sm90" in oclk("devices").stdout
    assert "refused" not in oclk("run", oclk.kernel(EXTREMES), "M=40", "N=3000", "--check").stderr
    assert "__asm__" not in oclk("emit", "gemm", "T=f16", "M=512", "N=512", "K=512").stdout


def test_the_probe_of_hopper_says_no_where_the_driver_refuses(driver):
    def answers():
        return subprocess.run([BUILD / "tools/hopper-probe"], capture_output=True, text=True, check=True).stdout

    driver("rocm")
    assert answers() == "There is no Hopper GPU to ask.\n"
    driver("nvidia-without-ptx")
    assert answers().count(": no, the build fails") == 4


@pytest.mark.parametrize("setting", [(), ("--setting", "group=64")])
def test_a_program_whose_ptx_is_refused_is_built_without_it(oclk, driver, setting):
    driver("nvidia-without-ptx")
    done = oclk("run", oclk.kernel(EXTREMES), "M=40", "N=3000", *setting, "--check")
    assert done.stderr.count("refused a build") == 1


@pytest.mark.parametrize(
    ("name", "model"),
    [
        (
            "AMD Radeon Graphics (radeonsi, renoir, LLVM 17.0.6, DRM 3.57, 6.8.0-45-generic)",
            "AMD Radeon Graphics (renoir)",
        ),
        ("AMD Radeon Graphics (radeonsi, renoir, ACO, DRM 3.61, 6.14.0 (a, b))", "AMD Radeon Graphics (renoir)"),
        ("AMD Radeon (TM) RX 480 (polaris10, LLVM 15.0.6, DRM 3.49, 6.1", "AMD Radeon (TM) RX 480 (polaris10)"),
        ("AMD NAVI21 (LLVM 15.0.6, DRM 3.49, 6.1.0)", "AMD NAVI21"),
        ("llvmpipe (LLVM 15.0.6, 256 bits)", "llvmpipe (256 bits)"),
        ("Mesa Intel(R) UHD Graphics (CML GT2)", "Mesa Intel(R) UHD Graphics (CML GT2)"),
    ],
)
def test_a_model_is_a_name_without_its_versions(oclk, driver, name, model):
    driver("rusticl")
    assert json.loads(oclk("cache", "export", env={"OCLK_TEST_DEVICE_NAME": name}).stdout)["device"] == model


def test_settings_survive_an_update_of_the_system(oclk, driver, cache, monkeypatch):
    """radeonsi-1.0/ is as version 1.0 wrote it, for two chips with one name. Never change it to make this pass."""
    driver("rusticl")
    old = Path(__file__).with_name("radeonsi-1.0")
    shutil.copytree(old, cache / "settings")
    [stored] = [root for path in old.iterdir() if "renoir" in (root := json.loads(path.read_text()))["device"]]

    def update(name):
        monkeypatch.setenv("OCLK_TEST_DEVICE_NAME", name)

    def origin(size):
        return json.loads(oclk("bench", oclk.kernel(TWICE), f"N={size}", "--json").stdout)["origin"]

    update(stored["device"])
    assert (origin(1000), origin(100000)) == ("tuned", "default")
    update("AMD Radeon Graphics (radeonsi, renoir, LLVM 19.1.7, DRM 3.59, 6.11.0-17-generic)")
    assert entries(oclk) == stored["entries"]
    oclk("tune", "kernel.oclk", "N=100000", *BRIEF)
    update("AMD Radeon Graphics (radeonsi, renoir, ACO, DRM 3.61, 6.14.0-24-generic)")
    assert (origin(1000), origin(100000)) == ("tuned", "tuned")
    oclk("tune", "kernel.oclk", "N=1000", *BRIEF)
    assert len(entries(oclk)) == 2
    assert stored["entries"][0] not in entries(oclk)

    oclk("cache", "clear", "settings")
    assert entries(oclk) == []
    assert ["phoenix" in path.name for path in (cache / "settings").glob("*.json")] == [True]
    oclk("cache", "import", "-", input=json.dumps(stored))
    assert origin(1000) == "tuned"


def test_a_launch_of_2_to_the_32_items_runs(oclk, driver):
    """Every 2^20th group records its number, as does the last."""
    driver("rocm")
    source = """group kernel marks(n: i64, inout seen: i64[N]) {
        size 256;
        groups n;
        store seen[(group_id + 1048575) / 1048576] = i64(group_id)
            if local_id == 0 && (group_id % 1048576 == 0 || i64(group_id) == n - 1);
    }"""
    groups = 2**24 + 1000
    oclk("run", oclk.kernel(source), *oclk.save(n=groups, seen=np.full(19, -1)), "--out", "results")
    assert oclk.load("results")["seen"].tolist() == [*range(0, groups, 2**20), groups - 1, -1]


@pytest.mark.parametrize(("rows", "has_slices"), [(2**16, False), (2**23 + 1, True)])
def test_only_a_launch_that_may_have_slices_reads_its_offset(oclk, rows, has_slices):
    """Either way, all the subscripts have 32 bits."""
    words = (
        oclk.kernel(EXTREMES),
        f"M={rows}",
        "N=64",
        "--target",
        "amd-gfx1030",
        "--setting",
        "reduce:style=gpu,group=256,team=256",
    )
    assert ("get_global_offset" in oclk("emit", *words).stdout) == has_slices


@pytest.mark.parametrize(
    ("name", "lack"),
    [
        ("opencl-1.1", "OpenCL C 1.2"),
        ("opencl-c-1.1", "OpenCL C 1.2"),
        ("no-int64", "64-bit integers"),
        ("no-nan", "infinities and NaNs"),
        ("no-compiler", "a compiler"),
    ],
)
def test_a_device_that_lacks_something_is_refused_by_name(oclk, driver, name, lack):
    driver(name)
    message = oclk("run", oclk.kernel(TWICE), "N=10", env={"OCLK_TEST_DEVICE_NAME": "Old 1"}, status=1).stderr
    assert f"oclk needs {lack}, which Old 1" in message
    assert "refused" not in message
    assert f"cannot be used: oclk needs {lack}" in oclk("devices").stdout


def test_64_bit_integers_may_be_a_feature(oclk, driver):
    driver("int64-feature")
    oclk("run", oclk.kernel(TWICE), "N=10", "--check")


def passes_only_where_declared(oclk, driver, name, *words):
    """The same results are wrong from a device that claims the full profile."""
    driver(name)
    assert "anything" not in oclk("run", *words, "--check").stdout
    assert json.loads(oclk("tune", *words, *BRIEF, "--json").stdout)["default_seconds"]
    driver(name + "-undeclared")
    elsewhere = {"OCLK_CACHE_DIR": "elsewhere"}
    assert "check failed" in oclk("run", *words, "--check", env=elsewhere, status=1).stderr


@pytest.mark.parametrize("function", ["rsqrt", "log1p"])
def test_the_embedded_profiles_functions_may_be_rougher(oclk, driver, function):
    """One element, so that the call is on a scalar. Both results are just above 1, where a last place is largest."""
    source = oclk.kernel(f"kernel k(x: f32[], out y: f32[]) {{ y[] = {function}(x[]); }}")
    x = np.array(0.99 if function == "rsqrt" else 1.74, np.float32)
    passes_only_where_declared(oclk, driver, "rough", source, *oclk.save(x=x))


@on_x86
@pytest.mark.parametrize("value", ["x[i] + 0.1", "x[i] * 0.1", "f32(16777217 + 3 * i)"])
def test_the_embedded_profile_may_round_towards_zero(oclk, driver, value):
    source = oclk.kernel(f"kernel k(x: f32[N], out y: f32[N]) {{ y[i] = {value}; }}")
    passes_only_where_declared(oclk, driver, "truncating", source, "N=500")


@on_x86
def test_truncation_errors_add_up_in_a_long_sum(oclk, driver):
    """Each small term is just under the last place of the first, so truncation loses all of it."""
    a = np.full((64, 256), 0.99 * 2.0**-23, np.float32)
    a[:, 0] = 1
    words = oclk.save(a=a, b=np.ones((256, 64), np.float32))
    source = "kernel k(a: f32[M, K], b: f32[K, N], out c: f32[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }"
    passes_only_where_declared(oclk, driver, "truncating", oclk.kernel(source), *words)


NARROW = """kernel narrow(x: f32[N], h: f16[H], out half: f16[N], out e4: u8[N], out e5: u8[N], out wide: f32[H]) {
    half[i] = x[i];
    e4[i] = bitcast<u8>(f8e4m3(x[i]));
    e5[i] = bitcast<u8>(f8e5m2(x[i]));
    wide[i] = h[i];
}"""


@pytest.mark.parametrize("name", ["clvk", "rough", pytest.param("truncating", marks=on_x86)])
def test_narrow_floats_convert_exactly_without_the_drivers_help(oclk, reference, driver, name):
    """Every f16, and the f32 values at and beside it and the tie above it, which include the 8-bit floats' ties."""
    h = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = np.sort(h[np.isfinite(h)].astype(np.float32))
    points = np.concatenate([finite, (finite[1:] + finite[:-1]) / 2, np.float32([65520, -65520, 1e-30, 3e38])])
    beside = [np.nextafter(points, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([points, *beside, np.float32([np.inf, -np.inf, np.nan])])
    wanted = reference.run(NARROW, x=x, h=h)
    driver(name)
    assert "refused" not in oclk("run", "kernel.oclk", "x=x.npy", "h=h.npy", "--out", "device").stderr
    found = oclk.load("device")
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(found["half"].view(np.uint16), x.astype(np.float16).view(np.uint16))
    np.testing.assert_array_equal(found["wide"], h.astype(np.float32))
    np.testing.assert_array_equal(found["e4"], wanted["e4"])
    np.testing.assert_array_equal(found["e5"], wanted["e5"])


def test_sub_groups_may_be_a_feature_of_opencl_c_3(oclk, driver):
    driver("sub-group-feature")
    words = (oclk.kernel("kernel k(x: i32[M, N], out y: i32[M]) { y[i] = sum(x[i, j] for j in N); }"), "M=40", "N=3000")
    words += ("--setting", "group=64,team=64")
    assert "sub_group_reduce_add" in oclk("emit", *words).stdout
    assert "refused" not in oclk("run", *words, "--check").stderr


def test_scratch_is_reused_only_after_a_synchronisation_point(driver):
    driver("publishing-late")
    done = subprocess.run([BUILD / "tests/runtime/test_contexts", "scratch*"], capture_output=True, text=True)
    assert done.returncode == 0 and "scratch_passes" in done.stdout, done.stdout + done.stderr
