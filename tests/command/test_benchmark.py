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


def test_suites_are_listed_and_mistakes_are_refused(benchmark):
    assert {"gemm", "startup", "compiler"} <= {line.split()[0] for line in benchmark().stdout.splitlines()}
    assert "unknown suite 'gem'" in benchmark("gem", status=2).stderr
    assert "no case ran" in benchmark("gemm", "--filter", "nothing", status=1).stderr


def test_the_chart_is_drawn_from_the_recorded_results():
    command = [sys.executable, ROOT / "tools/bench/chart.py", "--untuned", ROOT / "docs/performance.json"]
    drawn = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert drawn == (ROOT / "docs/performance.svg").read_text()
