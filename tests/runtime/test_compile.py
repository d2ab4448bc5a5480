"""`oclk compile`, and folders of programs for shipping."""

import json
import subprocess

import numpy as np
import pytest
from test_tune import TWICE, cache, entries, start

__all__ = ["cache"]

GATHER = "kernel gather(at: i32[N], x: f32[N], out y: f32[N]) { y[i] = x[at[i]]; }"


def machine_code(folder):
    """What PoCL has compiled or unpacked."""
    return {path.relative_to(folder) for path in folder.rglob("*.so")}


def compile_to(oclk, folder, **options):
    done = oclk("compile", "--workload", "calls.jsonl", "--out", folder, "--json", **options)
    return json.loads(done.stdout), done.stderr


def test_a_recorded_application_needs_nothing_more(oclk):
    tuned = (oclk.kernel(TWICE, "twice.oclk"), "N=100000")
    oclk("tune", *tuned, "--budget", 0.01)
    arrays = oclk.save(at=np.arange(5000, dtype=np.int32), x=np.ones(5000, np.float32))
    runs = [tuned, (*tuned, "--setting", "width=2"), (oclk.kernel(GATHER), *arrays)]
    for words in runs:
        oclk("run", *words, env={"OCLK_RECORD": "calls.jsonl"})
    cold = {"POCL_CACHE_DIR": str(oclk.folder / "first")}
    result, progress = compile_to(oclk, "shipped", env=cold)
    assert (result["calls"], result["built"], result["failed"]) == (3, 3, 0)
    assert "[3/3]" in progress

    elsewhere = {"OCLK_CACHE_DIR": "shipped", "POCL_CACHE_DIR": str(oclk.folder / "second")}
    assert json.loads(oclk("cache", "export", env=elsewhere).stdout)["entries"] == entries(oclk)
    for words in runs:
        oclk("run", *words, "--check", env=elsewhere)
    assert len(list((oclk.folder / "shipped/binaries").iterdir())) == 3
    assert machine_code(oclk.folder / "second") == machine_code(oclk.folder / "first")


def test_a_plans_ranges_are_compiled_whole(oclk):
    call = {"kernel": "row_sums", "args": {"M": 1, "N": 300}, "ranges": {"N": [1, 100000]}}
    (oclk.folder / "calls.jsonl").write_text(json.dumps(call))
    built = compile_to(oclk, "shipped")[0]["built"]
    (oclk.folder / "calls.jsonl").write_text(json.dumps({**call, "args": {"M": 1, "N": 7}}))
    again = compile_to(oclk, "shipped")[0]
    assert built >= 1
    assert (again["built"], again["found"]) == (0, built)


def test_a_kill_leaves_a_usable_folder(oclk):
    kernels = [oclk.kernel(TWICE.replace("2 *", f"{k + 3} *"), f"{k}.oclk") for k in range(3)]
    (oclk.folder / "calls.jsonl").write_text(json.dumps([{"kernel": name, "args": {"N": 9000}} for name in kernels]))
    words = ("compile", "--workload", "calls.jsonl", "--out", "shipped")
    with start(oclk, *words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("[2/3]"))
        process.kill()
    result, _ = compile_to(oclk, "shipped")
    assert result["found"] >= 1
    assert result["found"] + result["built"] == 3
    for name in kernels:
        oclk("run", name, "N=9000", "--check", env={"OCLK_CACHE_DIR": "shipped"})


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"ranges": [1, 2]}, 'calls.jsonl:1: "ranges" must be an object'),
        ({"ranges": {"N": [1]}}, 'calls.jsonl:1: "N" must be two whole numbers'),
        ({"ranges": {"Q": [1, 2]}}, "no size or integer scalar 'Q'"),
        ({"setting": "wdth=2"}, "unknown key wdth"),
    ],
)
def test_a_bad_call_is_named(oclk, extra, words):
    (oclk.folder / "calls.jsonl").write_text(json.dumps({"kernel": "sum", "args": {"N": 5}, **extra}))
    assert words in oclk("compile", "--workload", "calls.jsonl", status=1).stderr


def test_a_folder_that_cannot_be_written_is_an_error(oclk):
    (oclk.folder / "calls.jsonl").write_text(json.dumps({"kernel": "sum", "args": {"N": 5}}))
    (oclk.folder / "shipped").mkdir()
    (oclk.folder / "shipped/binaries").touch()
    assert "cannot be written" in oclk("compile", "--workload=calls.jsonl", "--out=shipped", status=1).stderr
    assert "cannot write" in oclk("compile", "--workload=calls.jsonl", "--out=calls.jsonl/x", status=1).stderr
    oclk("compile", status=2)
