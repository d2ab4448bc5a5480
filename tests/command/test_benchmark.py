"""The benchmark program runs, checks its contenders, and reports. No time is asserted."""

import json
import subprocess
import sys

import pytest
from programs import BUILD, ROOT, Oclk


class Benchmark(Oclk):
    program = BUILD / "tools" / "oclk-bench"


@pytest.fixture
def benchmark(tmp_path):
    return Benchmark(tmp_path)


def test_a_filtered_run_reports_as_a_table_and_as_json(benchmark):
    done = benchmark("epilogue", "scratch", "--filter", "512x512x512 TN", "--setting", "layout=padded-rows", "--json")
    epilogue, scratch = json.loads(done.stdout)["suites"]
    (case,) = epilogue["cases"]
    assert case["name"] == "512x512x512 TN" and "layout=padded-rows" in case["setting"]
    assert case["oclk"]["rate"] * case["oclk"]["seconds"] == pytest.approx(2 * 512**3 / 1e9, rel=1e-4)
    assert epilogue["geometric_mean"] == pytest.approx(case["ratio"], rel=1e-4)
    assert scratch["cases"][0]["met"] and "512x512x512 TN" in done.stderr


def test_another_build_is_the_only_peer(benchmark):
    library = BUILD / "liboclk/install/liboclk.so"
    done = benchmark("deepbench", "overhead", "--against", library, "--filter", "64x1x1216,100 maps", "--json")
    suites = json.loads(done.stdout)["suites"]
    assert len(suites) == 2
    for suite in suites:
        (case,) = suite["cases"]
        assert [peer["name"] for peer in case["peers"]] == ["the other build"]
        assert (suite["target"], suite["geometric_mean"]) == (0.97, pytest.approx(case["ratio"], rel=1e-4))


def test_another_build_that_computes_nothing_is_caught(benchmark):
    """Its outputs are in the buffers that this build has just filled rightly."""
    names = "context_create context_release kernel_standard kernel_parse kernel_release plan_create plan_release"
    stubs = [f"int oclk_{name}(void) {{ return 0; }}\n" for name in [*names.split(), "plan_enqueue", "enqueue"]]
    (benchmark.folder / "idle.c").write_text("".join(stubs))
    subprocess.run(["cc", "-shared", "-fPIC", "idle.c", "-o", "idle.so"], cwd=benchmark.folder, check=True)
    done = benchmark("overhead", "--against", "idle.so", "--filter", "100 planned maps", status=1)
    assert "the other build is wrong on 100 planned maps" in done.stderr


def test_what_cannot_be_paired_is_refused(benchmark):
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", "empty.so"], cwd=benchmark.folder, input=b"", check=True)
    assert "lacks oclk_context_create" in benchmark("gemm", "--against", "empty.so", status=1).stderr
    assert "missing.so" in benchmark("gemm", "--against", "missing.so", status=1).stderr
    assert "'tuner' cannot be paired" in benchmark("tuner", "--against", "any.so", status=2).stderr
    assert "--tuned" in benchmark("gemm", "--against", "any.so", "--tuned", status=2).stderr


def test_suites_are_listed_and_mistakes_are_refused(benchmark):
    assert {"gemm", "startup", "compiler"} <= {line.split()[0] for line in benchmark().stdout.splitlines()}
    assert "unknown suite 'gem'" in benchmark("gem", status=2).stderr
    assert "no case ran" in benchmark("gemm", "--filter", "nothing", status=1).stderr


def test_the_chart_is_drawn_from_the_recorded_results():
    command = [sys.executable, ROOT / "tools/bench/chart.py", "--untuned", ROOT / "docs/performance.json"]
    drawn = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert drawn == (ROOT / "docs/performance.svg").read_text()
