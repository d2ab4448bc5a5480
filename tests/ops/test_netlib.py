"""Netlib's BLAS testers (Debian's libblas-test), with their own inputs, through blas_shim.c.

Banded and packed routines are turned off, and so is the test of XERBLA, which is the Fortran interface's own.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest
from library import rare
from programs import BUILD

TESTERS = Path("/usr/lib") / str(sysconfig.get_config_var("MULTIARCH")) / "blas"
DENSE = "GEMV|SYMV|HEMV|TRMV|TRSV|GER[CU]?|SYR2?|HER2?|GEMM|SYMM|HEMM|TRMM|TRSM|SYR2?K|HER2?K"


def run_tester(folder, name, given=""):
    env = {name: value for name, value in os.environ.items() if name != "OCLK_SPECIALIZE"}
    env["LD_PRELOAD"] = str(BUILD / "tests/ops/libblas_shim.so")
    done = subprocess.run([TESTERS / name], input=given, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0 and re.search("oclk made [1-9]", done.stdout), done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("prefix", [rare("s"), "d", rare("c"), rare("z")])
def test_level_1(tmp_path, prefix):
    report = run_tester(tmp_path, f"xblat1{prefix}")
    assert "FAIL" not in report and report.count("- PASS -") == report.count("Test of subprogram") >= 10, report


@pytest.mark.parametrize(
    ("prefix", "level", "routines"),
    [
        ("c", 3, "TRSM|HERK"),
        ("s", 2, "SYMV|TRMV"),
        *[rare(prefix, level, DENSE) for prefix in "sdcz" for level in (2, 3)],
    ],
    ids=lambda value: "all" if value == DENSE else None,
)
def test_levels_2_and_3(tmp_path, prefix, level, routines):
    given = (TESTERS / f"{prefix}blat{level}.in").read_text()
    given = re.sub(r"^T(?=.*ERROR EXITS)", "F", given, flags=re.M)
    given = re.sub(rf"^(.(?!(?:{routines}) )\w+ +)T(?= PUT F)", r"\1F", given, flags=re.M)
    run_tester(tmp_path, f"xblat{level}{prefix}", given)
    report = (tmp_path / f"{prefix}blat{level}.out").read_text()
    passed = re.findall(r"(\w+) +PASSED THE COMPUTATIONAL TESTS", report)
    assert passed and passed == re.findall(r"^(\w+) +T PUT F", given, re.M), report
