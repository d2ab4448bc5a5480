"""Adds up the test cases in Meson's log and in pytest's report, and prints "N passed, N failed".

usage: count_tests.py TESTLOG.json PYTEST.xml [NAME OF A STEP THAT FAILED ...]
"""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def count_meson(log: Path) -> tuple[int, int]:
    """The cmocka programs print a TAP line for each case. Any other program is one case."""
    passed = failed = 0
    for line in log.read_text().splitlines() if log.exists() else []:
        program = json.loads(line)
        output = program.get("stdout", "")
        good = len(re.findall(r"^ok \d+ - ", output, re.MULTILINE))
        bad = len(re.findall(r"^not ok \d+ - ", output, re.MULTILINE))
        if program["result"] == "OK":
            passed += max(good, 1)
        elif program["result"] != "SKIP":
            passed += good
            failed += max(bad, 1)
    return passed, failed


def count_pytest(report: Path) -> tuple[int, int]:
    cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
    outcomes = [{child.tag for child in case} for case in cases]
    failed = sum(bool(outcome & {"failure", "error"}) for outcome in outcomes)
    return sum(not outcome & {"failure", "error", "skipped"} for outcome in outcomes), failed


def main() -> int:
    meson_log, pytest_report, *failed_steps = sys.argv[1:]
    counts = {"meson": count_meson(Path(meson_log)), "pytest": count_pytest(Path(pytest_report))}
    passed = sum(good for good, _ in counts.values())
    # A step that failed with no failing case to show for it counts as one.
    failed = sum(bad for _, bad in counts.values()) + sum(not counts.get(step, (0, 0))[1] for step in failed_steps)
    if failed_steps:
        print("These steps failed:", ", ".join(failed_steps))
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
