"""The `oclk` command, as a user meets it."""

import json
import re
import shlex

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SCALE = "kernel scale<T>(alpha: T, x: T[M, N], out y: T[M, N]) { y[i, j] = alpha * x[i, j]; }\n"
TWO_KERNELS = SCALE + "kernel negate(x: f32[N], out y: f32[N]) { y[i] = -x[i]; }\n"
MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
SMALL_GEMM = ["gemm", "M=33", "N=17", "K=5"]
SUBCOMMANDS = ["devices", "check", "emit", "explain", "run", "bench"]


@pytest.fixture
def no_platform(tmp_path):
    (tmp_path / "vendors").mkdir()
    return {"OCL_ICD_VENDORS": str(tmp_path / "vendors")}


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_help_has_examples(oclk, name):
    assert name in oclk("--help").stdout
    text = oclk(name, "--help").stdout
    assert f"usage: oclk {name}" in text and f"examples:\n  oclk {name}" in text


@pytest.mark.parametrize(
    "line, cause",
    [
        ("", "usage"),
        ("frobnicate", "unknown command 'frobnicate'"),
        ("devices extra", "'extra'"),
        ("run", "KERNEL"),
        ("run gemm --fast", "'--fast'"),
        ("run gemm --out", "--out needs a value"),
        ("run gemm --out --check", "--out needs a value"),
        ("run gemm --check=yes", "takes no value"),
        ("run gemm M", "NAME=VALUE"),
        ("run gemm M=1 M=2", "'M' is given twice"),
        ("run gemm M=1 N=1 K=1 Q=1", "unknown name 'Q'"),
        ("run gemm M=1 N=1 K=1 alpha.order=F", "unknown name 'alpha.order'"),
        ("run gemm M=1 N=1", "K="),
        ("run gemm M=-1 N=1 K=1", "M=-1"),
        ("run gemm M=1.5 N=1 K=1", "M=1.5"),
        ("run gemm M=1 N=1 K=1 alpha=1,5", "alpha=1,5"),
        ("run gemm M=1 N=1 K=1 T=i8 alpha=128", "type i8"),
        ("run gemm M=1 N=1 K=1 T=u32 alpha=-1", "type u32"),
        ("run gemm M=1 N=1 K=1 T=float", "f32"),
        ("run gemm M=1 N=1 K=1 a.order=X", "C or F"),
        ("emit gemm --stage ptx", "unknown stage 'ptx'"),
        ("emit gemm --target vax", "nvidia-sm90"),
    ],
)
def test_usage_errors(oclk, line, cause):
    done = oclk(*shlex.split(line), status=2)
    assert cause in done.stderr and not done.stdout


def test_devices_are_chosen_by_index_or_name(oclk):
    name = re.match(r"0: (.*?)( \(default\))?\n", oclk("devices").stdout)[1]
    for words, env in [(["--device", "0"], {}), ([f"--device={name[2:12].upper()}"], {}), ([], {"OCLK_DEVICE": name})]:
        assert json.loads(oclk("bench", *SMALL_GEMM, "--json", *words, env=env).stdout)["device"] == name
    assert "abacus" in oclk("run", *SMALL_GEMM, env={"OCLK_DEVICE": "abacus"}, status=1).stderr
    assert "99" in oclk("run", *SMALL_GEMM, "--device", "99", status=1).stderr
    oclk("run", *SMALL_GEMM, "--device", "0", env={"OCLK_DEVICE": "abacus"})


def test_no_platform_and_no_device_are_told_apart(oclk, no_platform):
    for words in (["devices"], ["run", *SMALL_GEMM, "--out", "results"]):
        assert "no OpenCL platform" in oclk(*words, env=no_platform, status=1).stderr
        assert re.search("no (OpenCL )?devices?", oclk(*words, env={"POCL_DEVICES": "none"}, status=1).stderr)
    assert not (oclk.folder / "results").exists()


def test_a_file_with_several_kernels_needs_a_name(oclk):
    file = oclk.kernel(TWO_KERNELS)
    assert "scale, negate" in oclk("run", file, status=2).stderr
    assert "absent" in oclk("run", f"{file}:absent", status=1).stderr
    oclk("run", f"{file}:negate", *oclk.save(x=MATRIX[0]), "--out", "made/on/demand")
    assert_array_equal(oclk.load("made/on/demand")["y"], -MATRIX[0])


def test_unknown_kernels(oclk):
    assert "gemm" in oclk("run", "gem", status=1).stderr
    assert "cannot read absent.oclk" in oclk("run", "absent.oclk", status=1).stderr


def test_made_up_data_is_seeded_and_scalars_are_one(oclk):
    source = "kernel show(alpha: f32, x: f32[M, N], out y: f32[M, N], out a: f32[]) { y[i, j] = x[i, j]; a[] = alpha; }"
    first, second = (oclk.run(source, M=20, N=30) for _ in range(2))
    assert first["a"] == 1 and len(np.unique(first["y"])) > 590 and np.abs(first["y"]).max() <= 1
    assert_array_equal(first["y"], second["y"])
    turned = oclk.run(source, "x.order=F", "y.order=F", M=20, N=30)["y"]
    assert turned.flags.f_contiguous
    assert_array_equal(turned.ravel("F"), first["y"].ravel())


def test_once_given_a_file_run_makes_nothing_up(oclk):
    a, b, c = oclk.save(a=MATRIX, b=MATRIX.T, c=np.ones((2, 2), np.float32))
    assert "'c' is missing" in oclk("run", "gemm", "alpha=1", "beta=1", a, b, status=2).stderr
    assert "'beta' is missing" in oclk("run", "gemm", "alpha=1", a, b, c, status=2).stderr
    oclk("bench", "gemm", a, "N=2")
    oclk("run", "gemm", "alpha=2", "beta=-1", a, b, c, "--out", ".")
    assert_array_equal(oclk.load(".")["c"], 2 * MATRIX @ MATRIX.T - 1)


@pytest.mark.parametrize(
    "declared, body",
    [
        ("n: i32", "y[i] = sum(x[k] for k in n);"),
        ("n: i32", "y[i] = x[i + n];"),
        ("n: i32[N]", "y[n[i]] += x[i] for i in N;"),
        ("n: i32[N]", "let at[i in N] = 2 * n[i]; y[i] = x[at[i]];"),
        ("n: u8", "repeat k in n { y[i] = x[k]; }"),
    ],
)
def test_bounds_and_subscripts_are_never_made_up(oclk, declared, body):
    file = oclk.kernel(f"kernel steered({declared}, x: f32[N], inout y: f32[N]) {{ {body} }}")
    for subcommand in ("run", "bench"):
        assert "'n' serves as a bound or a subscript" in oclk(subcommand, file, "N=4", status=2).stderr


def test_other_integers_are_made_up(oclk):
    y = oclk.run("kernel copy(n: i32[N], out y: i32[N]) { y[i] = n[i]; }", N=500)["y"]
    assert y.min() < -50 and y.max() > 50


def test_files_bind_types_and_scalars_do_not(oclk):
    assert oclk.run(SCALE, alpha=2, M=2, N=3)["y"].dtype == np.float32
    assert_array_equal(
        oclk.run(SCALE, alpha=0.1, x=MATRIX.astype(np.float64))["y"], 0.1 * MATRIX.astype("f8"), strict=True
    )
    assert_array_equal(oclk.run(SCALE, alpha="1e0-2j", x=MATRIX.astype(np.complex64))["y"], (1 - 2j) * MATRIX)


def test_types_that_numpy_lacks_travel_as_unsigned_integers(oclk):
    bits = MATRIX.astype(ml_dtypes.bfloat16).view(np.uint16)
    assert_array_equal(oclk.run(SCALE, T="bf16", alpha=3, x=bits)["y"].view(ml_dtypes.bfloat16), 3 * MATRIX)
    assert_array_equal(oclk.run(SCALE, alpha=3, x=bits)["y"], 3 * bits, strict=True)


def test_einsum(oclk):
    x0, x1 = MATRIX.astype(np.int16), MATRIX.T.astype(np.float64)
    oclk("run", "einsum:ij,jk->ik", *oclk.save(x0=x0, x1=x1), "--check", "--out", "results")
    assert_array_equal(oclk.load("results")["y"], x0 @ x1, strict=True)


@pytest.mark.parametrize("shape", [(0, 4, 3), (4, 3, 0)])
def test_empty_arrays(oclk, shape):
    m, n, k = shape
    a, b, c = (np.full(extents, 3, np.float32) for extents in [(m, k), (k, n), (m, n)])
    oclk("run", "gemm", *oclk.save(alpha=1, a=a, b=b, beta=2, c=c), "--check", "--out", "results")
    assert_array_equal(oclk.load("results")["c"], 2 * c, strict=True)


@pytest.mark.parametrize(
    "change, causes",
    [
        ({"source": SCALE.replace("alpha *", "alpha * *")}, ["kernel.oclk:1:", "^", "expected"]),
        ({"source": SCALE.replace("x: T[M, N]", "x: T[M, M]")} | {"words": ["N=3"]}, ["'x'", "2", "3"]),
        ({"words": ["M=5"]}, ["M", "5", "'x'", "2"]),
        ({"words": ["T=f64"]}, ["'x'", "f64", "f32"]),
        ({"words": ["--setting", "colour=red"]}, ["colour"]),
        ({"words": ["--setting", "layout=spiral"]}, ["spiral"]),
        ({"cut": 140}, ["x.npy is cut off"]),
    ],
)
def test_bad_input_names_its_cause_and_leaves_files_alone(oclk, change, causes):
    words = [oclk.kernel(change.get("source", SCALE)), *oclk.save(alpha=2, x=MATRIX), *change.get("words", [])]
    (oclk.folder / "x.npy").write_bytes((oclk.folder / "x.npy").read_bytes()[: change.get("cut")])
    (oclk.folder / "y.npy").write_text("an earlier result")
    before = {path: path.read_bytes() for path in oclk.folder.iterdir()}
    done = oclk("run", *words, "--out", ".", status=1)
    assert all(cause in done.stderr for cause in causes) and not done.stdout, done.stderr
    assert {path: path.read_bytes() for path in oclk.folder.iterdir()} == before


def test_an_array_too_large_for_any_machine_is_refused(oclk):
    assert "memory" in oclk("run", "gemm", "M=100000000", "N=1", "K=100000000", status=1).stderr


def test_a_damaged_cached_binary_is_rebuilt_quietly(oclk):
    env = {"OCLK_CACHE_DIR": str(oclk.folder / "cache")}
    first = oclk("run", *SMALL_GEMM, "--check", env=env)
    binaries = [path for path in (oclk.folder / "cache").rglob("*") if path.is_file() and path.stat().st_size > 1000]
    assert binaries
    for path in binaries:
        path.write_bytes(path.read_bytes()[:900])
    second = oclk("run", *SMALL_GEMM, "--check", env=env)
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_check_counts_strays_by_line(oclk):
    file = oclk.kernel("kernel blur(x: f32[N], out y: f32[N]) {\n  y[i] = x[i - 1] + x[i + 1];\n}")
    assert "line 2: 2 reads outside 'x'" in oclk("run", file, "N=50", "--check").stdout


def test_bench_json(oclk):
    default = json.loads(oclk("bench", *SMALL_GEMM, "--json").stdout)
    assert default["origin"] == "default" and default["setting"].startswith("contract:")
    assert_allclose(default["gflops"] * default["seconds"] * 1e9, 2 * 33 * 17 * 5, rtol=1e-4)
    given = json.loads(oclk("bench", *SMALL_GEMM, "--json", "--setting", default["setting"]).stdout)
    assert (given["origin"], given["setting"]) == ("given", default["setting"])


def test_bench_counts_the_bytes_of_a_map(oclk):
    result = json.loads(oclk("bench", oclk.kernel(SCALE), "M=2", "N=3", "--json").stdout)
    assert "gflops" not in result
    assert_allclose(result["gbytes_per_second"] * result["seconds"] * 1e9, 2 * MATRIX.nbytes, rtol=1e-4)
    assert "GB/s" in oclk("bench", "kernel.oclk", "M=2", "N=3").stdout


@pytest.mark.parametrize("target", ["nvidia-sm90", "amd-gfx1030"])
def test_emit_and_explain_need_no_device_with_a_target(oclk, no_platform, target):
    stages = [
        oclk("emit", "gemm", "--stage", s, "--target", target, env=no_platform).stdout
        for s in ("array", "group", "opencl")
    ]
    assert len(set(stages)) == 3 and all(stages) and "__kernel" in stages[2]
    assert target in oclk("explain", "gemm", "--target", target, env=no_platform).stdout


def test_emit_and_explain_follow_the_setting(oclk):
    assert oclk("emit", "gemm").stdout != oclk("emit", "gemm", "--setting", "layout=padded-rows").stdout
    assert "contract" in oclk("explain", "gemm").stdout


def test_check_takes_a_whole_file_and_warns_with_no_device(oclk, no_platform):
    suspicious = "kernel mixed(x: f32[M], out y: f32[N]) { y[i] = x[i]; }\n"
    for_integers = "kernel bits<T>(x: T[N], out y: T[N]) { y[i] = popcount(x[i]); }\n"
    done = oclk("check", oclk.kernel(SCALE + suspicious + for_integers), env=no_platform)
    assert done.stdout == "scale: ok\nmixed: ok, with 1 warning\nbits: ok\n"
    assert "kernel.oclk:2:" in done.stderr
    assert "popcount" in oclk("check", "kernel.oclk:bits", "T=f32", status=1).stderr


def test_f16_is_only_storage(oclk):
    """It must build on a device with no cl_khr_fp16."""
    source, x = "kernel twice(x: f16[N], out y: f16[N]) { y[i] = x[i] + x[i]; }", np.array([1, 2, 3, 4], np.float16)
    assert oclk.run(source, x=x)["y"].tolist() == [2, 4, 6, 8]
    assert "cl_khr_fp16" not in oclk("emit", "kernel.oclk").stdout


@pytest.mark.parametrize("count", [48, 200])
def test_many_arguments_work_or_meet_a_stated_limit(oclk, count):
    inputs = {f"x{k}": np.full(10, k, np.float32) for k in range(count)}
    declared, terms = "".join(f"{name}: f32[N], " for name in inputs), " + ".join(f"{name}[i]" for name in inputs)
    source = f"kernel add({declared}out y: f32[N]) {{ y[i] = {terms}; }}"
    if count == 48:
        assert_array_equal(oclk.run(source, **inputs)["y"], np.full(10, sum(range(count))))
    else:
        message = oclk("run", oclk.kernel(source), "N=10", status=1).stderr
        assert re.search("arguments|parameters", message) and re.search(r"\d+", message)
