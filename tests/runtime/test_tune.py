"""`oclk tune`: its report, its worker, workloads and shards, and what it does when things go wrong."""

import json
import os
import pty
import re
import signal
import subprocess

import numpy as np
import pytest
from programs import BUILD

TWICE = "kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }"
LAYOUTS = ["strided", "padded-rows", "blocks", "padded-blocks", "swizzled-blocks"]
BRIEF = ("--budget", 0.01)  # only the default and what is stored are tried


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("OCLK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fault(name):
    return {"LD_PRELOAD": str(BUILD / "tests/runtime/libbad_driver.so"), "OCLK_TEST_FAULT": name}


def entries(oclk):
    return json.loads(oclk("cache", "export").stdout)["entries"]


def start(oclk, *words, env=None, **options):
    return subprocess.Popen(
        [BUILD / "tools/oclk", *map(str, words)], cwd=oclk.folder, env={**os.environ, **(env or {})}, **options
    )


def tune_until(oclk, candidates, *words, env=None):
    """Presses Ctrl-C after so many candidates, so that nothing depends on how fast they compile."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with start(oclk, "tune", *words, "--budget", 3000, "--json", env=env, **pipes) as process:
        lines = (line for line in process.stderr if line[6:9] == " s ")
        seen = [next(lines) for _ in range(candidates)]
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output), "".join(seen)


def test_the_library_uses_the_result_unasked(oclk, cache):
    words = ("gemm", "M=200", "N=128", "K=300")
    result, _ = tune_until(oclk, 5, *words)
    assert list(result["layouts"]) == LAYOUTS
    assert all(seconds > 0 for seconds in result["layouts"].values())
    assert result["speedup"] >= 1
    assert result["file"] == oclk("cache", "path").stdout.strip()
    assert not (cache / "binaries").exists()
    bench = json.loads(oclk("bench", *words, "--json").stdout)
    assert (bench["origin"], bench["setting"]) == ("tuned", result["setting"])
    oclk("run", "gemm", "M=203", "N=121", "K=333", "--check")


def test_ctrl_c_keeps_the_best_and_the_next_run_resumes(oclk):
    words = (oclk.kernel(TWICE), "N=100000")
    first, _ = tune_until(oclk, 3, *words)
    assert first["stopped"]
    assert [entry["setting"] for entry in entries(oclk)] == [first["setting"]]
    second, _ = tune_until(oclk, 3, *words)
    before, after = ([candidate["setting"] for candidate in run["candidates"]] for run in (first, second))
    assert set(before) & set(after) == {before[0], first["setting"]}
    text = oclk("tune", *words, *BRIEF).stdout
    assert "speed-up" in text
    assert "wrote" in text
    assert "tried" not in entries(oclk)[0]


@pytest.mark.parametrize(("name", "words"), [("crash", "signal 11"), ("hang", "timed out"), ("wrong", "wrong answer")])
def test_a_bad_candidate_is_skipped_and_reported(oclk, name, words):
    result, progress = tune_until(oclk, 5, oclk.kernel(TWICE), "N=100000", env=fault(name))
    failed = [candidate for candidate in result["candidates"] if candidate["failure"]]
    assert len(failed) == 1
    assert words in failed[0]["failure"]
    assert f"skipped {failed[0]['setting']}" in progress
    assert result["setting"] != failed[0]["setting"]


@pytest.mark.parametrize("name", ["build-crash", "build-error"])
def test_a_candidate_that_does_not_build_spares_its_batch(oclk, name):
    result, _ = tune_until(oclk, 7, oclk.kernel(TWICE), "N=100000", env=fault(name))
    assert (oclk.folder / "fired").exists()
    assert sum(not candidate["failure"] for candidate in result["candidates"]) >= 6


def test_a_terminal_gets_a_bar(oclk):
    ours, theirs = pty.openpty()
    words = ("tune", oclk.kernel(TWICE), "N=1000", *BRIEF)
    assert start(oclk, *words, env={"TERM": "xterm"}, stderr=theirs, stdout=subprocess.DEVNULL).wait() == 0
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"\r[####" in shown
    assert "\r" not in oclk(*words).stderr


def test_eight_processes_tune_into_one_cache(oclk):
    kernels = [oclk.kernel(TWICE.replace("2 *", f"{k + 3} *"), f"{k}.oclk") for k in range(8)]
    processes = [start(oclk, "tune", kernel, "N=4", *BRIEF, stdout=subprocess.DEVNULL) for kernel in kernels]
    assert [process.wait() for process in processes] == [0] * 8
    assert len({entry["kernel"] for entry in entries(oclk)}) == 8


def test_with_nowhere_to_write_tune_fails_first_and_kernels_run(oclk, monkeypatch):
    words = (oclk.kernel(TWICE), "N=1000")
    blocked = {"OCLK_CACHE_DIR": str(oclk.folder / "kernel.oclk" / "cache")}
    refusal = oclk("tune", *words, env=blocked, status=1).stderr
    assert "cannot write" in refusal
    assert "tuning" not in refusal
    oclk("run", *words, "--check", env=blocked)
    monkeypatch.setenv("POCL_CACHE_DIR", os.environ.get("POCL_CACHE_DIR", str(oclk.folder / "pocl")))
    for name in ("HOME", "XDG_CACHE_HOME", "OCLK_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    assert "set OCLK_CACHE_DIR or HOME" in oclk("tune", *words, status=1).stderr
    oclk("run", *words, "--check")


def test_a_result_is_printed_when_the_disk_fills(oclk):
    done = oclk("tune", oclk.kernel(TWICE), "N=1000", *BRIEF, env=fault("full"), status=1)
    assert "No space left" in done.stderr
    assert "setting" in done.stdout
    assert entries(oclk) == []
    oclk("cache", "import", "-", input=done.stderr[done.stderr.index("{") : done.stderr.rindex("}") + 1])
    assert entries(oclk)[0]["setting"] in done.stdout


def test_a_recorded_workload_is_tuned_costliest_first(oclk):
    record = {"OCLK_RECORD": "calls.jsonl"}
    transposed = "kernel copy(s: f32, x: f32[M, N], out y: f32[M, N]) { y[i, j] = s * x[i, j]; }"
    large = (oclk.kernel(transposed, "copy.oclk"), "M=600", "N=700", "x.order=F", "s=0.5")
    oclk("run", oclk.kernel(TWICE), "N=1000", env=record)
    oclk("bench", *large, env=record)
    gather = "kernel gather(at: i32[N], x: f32[N], out y: f32[N]) { y[i] = x[at[i]]; }"
    arrays = oclk.save(at=np.arange(9, dtype=np.int32), x=np.ones(9, np.float32))
    oclk("run", oclk.kernel(gather), *arrays, env=record)
    assert 3 < len((oclk.folder / "calls.jsonl").read_text().splitlines()) < 25

    order = []
    for _ in range(3):
        done = json.loads(oclk("tune", "--workload", "calls.jsonl", *BRIEF, "--json").stdout)
        order += [result["call"] for result in done["results"]]
    assert order[:2] == ["copy M=600 N=700", "twice N=1000"]
    assert "'at' serves as bounds or subscripts" in done["skipped"][0]["reason"]
    assert json.loads(oclk("bench", *large, "--json").stdout)["origin"] == "tuned"


def test_shards_split_a_workload_and_import_merges_them(oclk):
    oclk.kernel(TWICE)
    calls = [{"args": {"N": size}, "kernel": "kernel.oclk"} for size in (1000, 9000, 1001, 9e4)]
    edited = "\ufeff" + json.dumps(calls[:2], indent="\t") + "\n\n" + "\n".join(map(json.dumps, calls[2:]))
    (oclk.folder / "work.json").write_bytes(edited.replace("\n", "\r\n").encode())
    for shard in (1, 2, 3):
        own = {"OCLK_CACHE_DIR": f"shard{shard}"}
        done = json.loads(oclk("tune", "--workload=work.json", f"--shard={shard}/3", *BRIEF, "--json", env=own).stdout)
        assert (len(done["results"]), done["skipped"]) == (1, [])
        oclk("cache", "export", f"{shard}.json", env=own)
    oclk("cache", "import", "1.json", "2.json", "3.json")
    assert sorted(entry["sizes"] for entry in entries(oclk)) == [[1001], [9000], [90000]]


def test_with_no_kernel_the_standard_set_is_tuned(oclk):
    done = json.loads(oclk("tune", *BRIEF, "--json").stdout)
    assert len(done["results"]) == len(entries(oclk)) == 1
    assert len(done["skipped"]) == 17
    assert "gemm" in " ".join(item["call"] for item in done["results"] + done["skipped"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"kernel": "gemm",\n "args" {}}', "work.json:4:"),
        ('{"kernel": "gem"}', "work.json:3: no standard kernel"),
        ('{"kernel": "gemm", "args": {"Q": 3}}', "work.json:3: unknown name 'Q'"),
        ('{"kernel": "gemm", "args": {"M": 3}}', "work.json:3: sizes are missing"),
        ('{"kernel": "gemm", "args": {"M": 1, "N": 1, "K": 1}, "calls": "x"}', 'work.json:3: "calls" must be'),
        ('{"kernel": "gemm", "args": {"alpha": {"type": "f33"}}}', 'work.json:3: "type" must be'),
        ("m,n,k", "work.json:3:"),
    ],
)
def test_a_bad_workload_gives_its_line(oclk, line, words):
    (oclk.folder / "work.json").write_text('{"kernel": "gemm", "args": {"M": 1, "N": 1, "K": 1}}\n\n' + line)
    refusal = oclk("tune", "--workload", "work.json", status=1).stderr
    assert words in refusal
    assert "tuning" not in refusal


@pytest.mark.parametrize(
    "words",
    ["--budget 0", "--budget 1,5", "--budget inf", "--shard 4/3", "--shard 1/0", "--shard 2", "gemm --shard 1/2"],
)
def test_bad_options_are_usage_errors(oclk, words):
    assert words.split()[-2] in oclk("tune", *words.split(), status=2).stderr


def test_a_scan_is_never_tried_in_a_family_that_takes_quadratic_time(oclk):
    said = oclk("tune", "cumsum", "N=300", "--budget", "5", "--json", prefix=["oclgrind"]).stdout
    assert set(re.findall(r'"(\w+):', said)) == {"scan"}
