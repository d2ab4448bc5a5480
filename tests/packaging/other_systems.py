"""The command and the caches on other systems, under Wine and qemu. tools/cross builds them, and runs this file."""

import ctypes
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from programs import BUILD, ROOT, Oclk, Reference
from standard_calls import signatures, standard_call

sys.path.append(str(ROOT / "tests/random"))
import tester  # noqa: E402
from cases import make_case  # noqa: E402
from dice import Dice  # noqa: E402

TOP = Path(os.environ["OCLK_CROSS_DIR"])
BUILT = os.environ["OCLK_CROSS_SYSTEMS"].split()
HEADERS = sorted((ROOT / "liboclk/include/oclk").glob("*.h"))
TWICE = "kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }"
GEMM = ("gemm", "M=67", "N=50", "K=90")
RANDOM_KERNELS = 12
FOLDER = "mon cache/Zoë's 数据"


def on(*systems):
    return pytest.mark.parametrize("system", [each for each in systems if each in BUILT])


everywhere = on("windows", "aarch64", "armhf")


def qemu(system):
    """PoCL links its kernels with the cross toolchain. Its file is named, since a 32-bit loader fails to list it."""
    root = TOP / f"{system}-libraries"
    [libraries] = root.glob("usr/lib/*-linux-gnu*")
    variables = [f"LD_LIBRARY_PATH={libraries}", f"COMPILER_PATH=/usr/{libraries.name}/bin"]
    libgcc = subprocess.check_output([f"{libraries.name}-gcc", "-print-libgcc-file-name"], text=True)
    variables += [f"LIBRARY_PATH={Path(libgcc).parent}:/usr/{libraries.name}/lib"]
    variables += [f"OCL_ICD_VENDORS={root}/etc/OpenCL/vendors/pocl.icd"]
    return [f"qemu-{system.removesuffix('hf')}", "-L", str(root), "-E", ",".join(variables)]


class Foreign(Oclk):
    """A program of another system's build."""

    def __init__(self, folder, system, path="tools/oclk"):
        super().__init__(folder)
        self.emulator = ["wine"] if system == "windows" else qemu(system)
        self.program = TOP / system / (path + ".exe" * (system == "windows"))

    def __call__(self, *words, prefix=(), **options):
        return super().__call__(*words, prefix=[*prefix, *self.emulator], **options)

    def start(self, *words, env=None, **options):
        command = [*self.emulator, self.program, *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env={**os.environ, **(env or {})}, **options)


@pytest.fixture
def foreign(tmp_path, system):
    return Foreign(tmp_path, system)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OCLK_CACHE_DIR", str(tmp_path / FOLDER))
    return tmp_path / FOLDER


def shard(folder, name, kernels):
    entries = [{"kernel": f"{k:016x}", "strides": "1", "sizes": [2**40], "setting": "map:"} for k in kernels]
    (folder / name).write_text(json.dumps({"format": 1, "platform": "P", "device": "D", "entries": entries}))
    return name


def stored(cache):
    [path] = (cache / "settings").glob("*.json")
    return [int(entry["kernel"], 16) for entry in json.loads(path.read_text())["entries"]]


@everywhere
def test_many_writers_lose_nothing_and_readers_see_whole_files(foreign, cache):
    foreign("cache", "import", shard(foreign.folder, "première", [0]))
    [path] = (cache / "settings").glob("*.json")
    shards = [[shard(foreign.folder, f"{k}-{j}", [1 + 20 * k + j]) for j in range(20)] for k in range(8)]
    quiet = {"stdout": subprocess.DEVNULL}
    writers = [foreign.start("cache", "import", *names, **quiet) for names in shards]
    reader = foreign.start("cache", "import", *[path] * 100, env={"OCLK_CACHE_DIR": "copy"}, **quiet)
    assert [process.wait() for process in [*writers, reader]] == [0] * 9
    assert sorted(stored(cache)) == list(range(161))


@everywhere
def test_a_kill_in_mid_write_leaves_the_old_file_and_no_lock(foreign, cache):
    """A limit on the size of files cuts the first write short, and strace kills the program at the second."""
    half = 1 << 16
    foreign("cache", "import", shard(foreign.folder, "old", [0]))
    [path] = (cache / "settings").glob("*.json")
    draft = Path(f"{path}.tmp")
    calls = "write,pwrite64"
    strace = ["strace", "-f", "-P", draft, "-e", f"trace={calls}", "-e", f"inject={calls}:signal=KILL:when=2"]
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (half, half))}
    foreign("cache", "import", shard(foreign.folder, "new", range(1, 2000)), prefix=strace, status=-9, **limit)
    assert (draft.stat().st_size, stored(cache)) == (half, [0])
    foreign("cache", "import", "-", input=(foreign.folder / "new").read_text())
    assert (draft.exists(), stored(cache)) == (False, list(range(2000)))


@everywhere
def test_a_cache_is_written_as_on_this_machine(foreign, oclk, cache):
    name = shard(oclk.folder, "shard", [1, 2**64 - 1])
    foreign("cache", "import", name)
    oclk("cache", "import", name, env={"OCLK_CACHE_DIR": "native"})
    [path] = (cache / "settings").glob("*.json")
    assert path.read_bytes() == (oclk.folder / "native/settings" / path.name).read_bytes()


@everywhere
def test_a_setting_that_was_tuned_here_is_used_there(foreign, oclk):
    oclk("tune", *GEMM, "--budget", 0.01)
    tuned = json.loads(oclk("cache", "export").stdout)
    there = {**json.loads(foreign("cache", "export").stdout), "entries": tuned["entries"]}
    oclk("cache", "import", "-", input=json.dumps(there))
    assert re.search(r"^setting .* \(tuned\)$", foreign("explain", *GEMM).stdout, re.MULTILINE)


@everywhere
def test_the_standard_kernels_get_the_same_defaults(foreign, oclk):
    for number, name in enumerate(signatures()):
        words = (
            "explain",
            "--full",
            *standard_call(name, "large"),
            "--target",
            ["nvidia-sm90", "cpu-neon"][number % 2],
        )
        assert foreign(*words).stdout.splitlines()[-1] == oclk(*words).stdout.splitlines()[-1], name


def interpret(program, values, inputs):
    """The results of expressions over a[i], b[i] and c[i]."""
    array = f"f{8 * inputs.itemsize}[N]"
    outputs = "".join(f", out y{k}: {array}" for k in range(len(values)))
    body = "".join(f"y{k}[i] = {value};" for k, value in enumerate(values))
    source = f"kernel k(a: {array}, b: {array}, c: {array}{outputs}) {{ {body} }}"
    program(program.kernel(source), *program.save(**dict(zip("abc", inputs, strict=True))))
    results = program.load("results")
    return {value: results[f"y{k}"] for k, value in enumerate(values)}


@everywhere
@pytest.mark.parametrize("element", [np.float32, np.float64])
def test_the_interpreters_arithmetic_is_right(tmp_path, system, element, rng):
    """It judges devices and folds constants, by the host's own mathematical library."""
    there = Foreign(tmp_path, system, "tests/reference")
    inputs = rng.standard_normal((3, 20000)) * np.exp2(rng.integers(-8, [[20], [8], [1]], (3, 20000)))
    inputs = inputs.astype(element)
    exact = ["fma(a[i], b[i], -(a[i] * b[i]))", "fma(a[i], b[i], c[i])", "a[i] / b[i]", "sqrt(abs(a[i]))"]
    exact += ["a[i] % b[i]", "round(a[i])", "rint(a[i])", "floordiv(a[i], b[i])"]
    wanted = interpret(Reference(tmp_path), exact, inputs)
    assert [value for value, found in interpret(there, exact, inputs).items() if (found != wanted[value]).any()] == []

    a, b, c = inputs.astype(np.longdouble)
    truths = {f"{name}(c[i])": getattr(np, name)(c) for name in "exp exp2 expm1 tanh".split()}
    truths |= {f"{name}(abs(a[i]))": getattr(np, name)(abs(a)) for name in "log log2 log1p sin cos tan".split()}
    truths |= {"atan2(a[i], b[i])": np.arctan2(a, b), "pow(abs(a[i]), c[i])": abs(a) ** c}
    truths["pow(fmin(fmax(c[i], 0.75), 1.25), 256)"] = c.clip(0.75, 1.25) ** 256
    found = interpret(there, list(truths), inputs)
    ulps = {value: np.max(abs(found[value] - truth) / np.spacing(abs(found[value]))) for value, truth in truths.items()}
    assert {value: each for value, each in ulps.items() if not each <= 2} == {}


@on("windows", "aarch64")
def test_a_gemm_runs_and_is_saved(foreign, cache, rng):
    a, b = rng.integers(-9, 9, (2, 70, 70)).astype(np.float32)
    words = ("run", "gemm", *foreign.save(alpha=1, a=a, b=b, beta=0, c=a), "--check", "--out", "é/résultats")
    for _ in range(2):
        foreign(*words)
        np.testing.assert_array_equal(foreign.load("é/résultats")["c"], a @ b)
    assert "programs  1 of" in foreign("cache", "list").stdout
    foreign("cache", "clear")
    assert not list((cache / "binaries").iterdir())


@on("windows", "aarch64")
def test_random_kernels(tmp_path, system):
    worker = Foreign(tmp_path, system, "tests/random_worker")
    # The tester appends this machine's own worker, which the shell takes for its name.
    with tester.Worker(("sh", "-c", shlex.join(["exec", *worker.emulator, str(worker.program)])), 600) as running:
        outcomes = {seed: running.run(make_case(Dice(seed), work=20000)) for seed in range(RANDOM_KERNELS)}
    assert {seed: outcome.message for seed, outcome in outcomes.items() if outcome.kind} == {}
    assert sum(outcome.counts["calls"] for outcome in outcomes.values()) >= RANDOM_KERNELS


@on("armhf")
def test_an_array_beyond_32_bits_is_refused(foreign):
    assert "out of host memory" in foreign("run", foreign.kernel(TWICE), f"N={2**30 + 10}", status=1).stderr


@on("windows")
def test_a_gemm_that_is_tuned_there_is_used_here(foreign, oclk):
    """Wine passes OpenCL on to this machine's driver, so both have one device."""
    result = json.loads(foreign("tune", *GEMM, "--budget", 10, "--json").stdout)
    assert result["candidates"] and not any(each["failure"] for each in result["candidates"])
    for command in (foreign, oclk):
        bench = json.loads(command("bench", *GEMM, "--json").stdout)
        assert (bench["origin"], bench["setting"]) == ("tuned", result["setting"])
        command("run", *GEMM, "--check")
    assert "programs  1 of" in oclk("cache", "list").stdout


@on("windows")
def test_the_tuner_outlives_its_worker(foreign):
    crash = {"LD_PRELOAD": str(BUILD / "tests/runtime/libbad_driver.so"), "OCLK_TEST_FAULT": "crash"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with foreign.start("tune", foreign.kernel(TWICE), "N=100000", "--budget", 3000, env=crash, **pipes) as process:
        lines = (line for line in process.stderr if line[6:9] == " s ")
        seen = [next(lines) for _ in range(4)]
        # Wine makes a Ctrl-C of it, but only on a thread of its own, and not on one of PoCL's.
        ctypes.CDLL(None).tgkill(process.pid, process.pid, signal.SIGINT)
        output, _ = process.communicate()
    assert ["skipped" in line for line in seen] == [False, True, False, False]
    assert process.returncode == 0 and "wrote" in output


@on("windows")
def test_the_usual_folder_and_a_long_one(foreign):
    usual = foreign("cache", "path", env={"OCLK_CACHE_DIR": ""}).stdout
    assert re.match(r"C:\\users\\.*\\AppData\\Local\\oclk/settings/", usual)
    deep = Path(*["x" * 100] * 4)
    foreign("cache", "import", shard(foreign.folder, "shard", [7]), env={"OCLK_CACHE_DIR": "\\".join(deep.parts)})
    assert stored(foreign.folder / deep) == [7]


@on("windows")
def test_the_dll_exports_the_interface_and_serves_a_program(tmp_path, system):
    folder = TOP / system / "liboclk/install"
    dump = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", folder / "liboclk-1.dll"], text=True)
    native = subprocess.check_output(["nm", "-Dj", "--defined-only", BUILD / "liboclk/install/liboclk.so"], text=True)
    assert re.findall(r"^\t\[ *\d+\] (\w+)$", dump, re.MULTILINE) == sorted(native.split())
    assert set(re.findall(r"DLL Name: (\S+)", dump)) <= {"KERNEL32.dll", "msvcrt.dll", "OpenCL.dll", "SHELL32.dll"}
    found = Foreign(tmp_path, system, "tools/examples/first")(env={"WINEPATH": str(folder)}).stdout
    assert found == subprocess.check_output([BUILD / "tools/examples/first"], text=True)


@on("windows")
@pytest.mark.parametrize("language", [("-xc", "-std=c11"), ("-xc++", "-std=c++14")])
def test_the_headers_suit_msvc(system, language):
    """As Clang imitates it. DLPack's own header is not at hand."""
    flags = ["-target", "x86_64-pc-windows-msvc", "-ffreestanding", "-fsyntax-only", "-Wall", "-pedantic", "-Werror"]
    flags += [f"-I{ROOT}/liboclk/include", "-isystem", TOP / f"{system}-libraries/include", *language, "-"]
    source = "#if defined(__GNUC__) || !defined(_MSC_VER)\n#error\n#endif\n#define __attribute__(x) an attribute\n"
    source = "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>\n" + source
    source += "".join(f"#include <oclk/{path.name}>\n" for path in HEADERS if path.name != "dlpack.h")
    subprocess.run(["clang-15", *flags], input=source, text=True, check=True)


@on("macos")
def test_the_library_exports_the_interface_and_needs_the_framework(system):
    library = TOP / system / "liboclk/install/liboclk.1.dylib"
    names = subprocess.check_output(["llvm-nm-15", "-gjU", library], text=True).split()
    native = subprocess.check_output(["nm", "-Dj", "--defined-only", BUILD / "liboclk/install/liboclk.so"], text=True)
    assert {name[1:] for name in names if name.startswith("_oclk_")} == set(native.split())
    assert b"/System/Library/Frameworks/OpenCL.framework" in library.read_bytes()
