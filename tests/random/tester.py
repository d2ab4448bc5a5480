"""Runs random kernels on a device, compares them with the interpreter, and shrinks each failure to a small case."""

import argparse
import contextlib
import json
import os
import re
import select
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from cases import GROWTH, make_case
from dice import Dice
from families import FAMILIES
from work import COUNTER, count_in, excess_growth

BUILD = Path(os.environ.get("OCLK_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
SILENCE_SECONDS = 180
# Oclgrind gets some vector tests for NaN wrong once they are optimised, so it runs the source as it is written.
OCLGRIND = ["oclgrind", "--data-races", "--max-errors", "1000000", "--build-options", "-cl-opt-disable"]
OCLGRIND_WORK = 1500


@dataclass
class Outcome:
    kind: str = ""  # of failure; empty if there was none
    message: str = ""
    call: int | None = 0  # the last one started, or None while work is counted; and its complete setting
    setting: str | None = None
    counts: Counter = field(default_factory=Counter)
    instructions: int = 0  # that the device ran, if the worker counts them


class Worker:
    """The process that runs cases. A crash or a hang costs one case, and the next starts a new process."""

    def __init__(self, prefix=(), patience=SILENCE_SECONDS):
        """`prefix` is a command to run it under."""
        self.prefix, self.patience, self.oclgrind = prefix, patience, prefix == OCLGRIND
        self.process, self.resources = None, contextlib.ExitStack()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.log = self.resources.enter_context(tempfile.TemporaryFile("a+"))  # noqa: SIM115
        command = [*self.prefix, BUILD / "tests" / "random_worker"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log, "bufsize": 0}
        self.process = self.resources.enter_context(subprocess.Popen(command, **pipes))

    def stop(self):
        if self.process:
            self.process.kill()
        self.resources.close()
        self.process = None

    def complaints(self):
        self.log.seek(0)
        text = self.log.read()
        self.log.truncate(0)
        return text

    def next_event(self, may_collide):
        if not select.select([self.process.stdout], [], [], self.patience)[0]:
            return {"failure": "hang", "message": f"no answer in {self.patience} s"}
        line = self.process.stdout.readline()
        if not line:
            return {"failure": "crash", "message": f"status {self.process.wait()}\n{self.complaints()[:3000]}"}
        if not line.startswith(b"{"):
            return {"instructions": count_in(line.decode())}
        event = json.loads(line)
        # Oclgrind reports on standard error and carries on. So do compilers, whose warnings end up there.
        complaints = self.complaints() if "counts" in event else ""
        reports = [report for report in re.split(r"\n(?=\S)", complaints) if self.oclgrind and "Kernel:" in report]
        # The language lets any of the colliding values win.
        reports = [each for each in reports if not (may_collide and each.startswith("Write-write data race at global"))]
        if reports:
            return {"failure": "oclgrind", "message": reports[0]}
        return event

    def run(self, case):
        if not self.process:
            self.start()
        outcome = Outcome()
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(json.dumps(case).encode() + b"\n")
        while "done" not in (event := self.next_event(case.get("may_collide"))):
            outcome.call, outcome.setting = event.get("call", outcome.call), event.get("setting", outcome.setting)
            outcome.counts.update(event.get("counts", {}))
            outcome.instructions += event.get("instructions", 0)
            if "failure" in event:
                outcome.kind, outcome.message = event["failure"], event["message"]
                self.stop()  # after a fault, its memory cannot be trusted
                break
        return outcome


class Tester:
    """Runs a case's calls on the device. If the case asks, it then counts the work of others under Oclgrind."""

    __test__ = False

    def __init__(self, oclgrind=False, patience=SILENCE_SECONDS):
        self.worker, self.counter = Worker(OCLGRIND if oclgrind else (), patience), Worker(COUNTER, patience)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.worker.stop()
        self.counter.stop()

    def count_work(self, case, growth):
        """A new schedule can make the count jump once, so a third call of twice the size must confirm an excess."""
        work, excess = [], ""
        for call in growth["calls"]:
            if len(work) == 2 and not (excess := excess_growth(*work, GROWTH ** growth["degree"])):
                break
            outcome = self.counter.run(
                {**case, "calls": [call], "setting": growth["setting"], "walk": 0, "planning": "own"}
            )
            if outcome.kind or not outcome.counts["calls"]:
                return replace(outcome, call=None)
            work.append(outcome.instructions)
        if excess and work[2] > 1.5 * 2 ** growth["degree"] * work[1]:
            return Outcome("work", f"when {growth['size']} grew, {excess}; then to {work[2]}", None, outcome.setting)
        return Outcome(call=None, counts=Counter({"growths counted": 1}))

    def run(self, case):
        outcome = self.worker.run(case)
        for growth in case.get("growths", []):
            if not outcome.kind:
                counted = self.count_work(case, growth)
                outcome = replace(counted, counts=outcome.counts + counted.counts)
        return outcome


def only_call(case, position):
    """With no position, only the calls whose work is counted."""
    if position is None:
        return {**case, "calls": []}
    return {**case, "calls": [case["calls"][position]], "growths": []}


def simplifications(log):
    """Forced choices to try: whole branches first, the largest leading, and then single choices."""
    branches = Counter(path[:length] for path, value in log.items() if value for length in range(1, len(path)))
    yield from ((path, 0) for path, _ in branches.most_common())
    for share in (0, 0.5, 0.8):
        yield from ((path, int(value * share)) for path, value in log.items() if value)


def shrink(make, seed, run, first, seconds):
    """Simplifies choices for as long as the failure stays of its kind. Returns the case, and its outcome."""

    def build(forced):
        dice = Dice(seed, forced)
        case = make(dice)
        # Later calls take the first one's setting, so a walk has to be replaced by where it ended.
        if case["walk"] and first.setting is not None:
            case.update(setting=first.setting, walk=0)
        # A simpler case may be of a family that has fewer calls.
        return only_call(case, first.call and min(first.call, len(case["calls"]) - 1)), dice.log

    deadline, forced, outcome = time.monotonic() + seconds, {}, first
    best, log = build(forced)
    tried, has_shrunk = {json.dumps(best)}, True
    while has_shrunk:
        has_shrunk = False
        for path, value in simplifications(dict(log)):
            if time.monotonic() > deadline:
                return best, outcome
            case, new_log = build({**forced, path: value})
            if json.dumps(case) in tried or sum(new_log.values()) >= sum(log.values()):
                continue
            tried.add(json.dumps(case))
            if (result := run(case)).kind == first.kind:
                forced[path], best, log, outcome, has_shrunk = value, case, new_log, result, True
    return best, outcome


def describe(case, outcome):
    lines = [f"{outcome.kind}: {outcome.message}", case["source"].rstrip(), f"setting: {outcome.setting}"]
    for each in case["calls"][0]["arguments"] if case["calls"] else []:
        lines.append(f"  {each['name']}: " + " ".join(f"{key}={each[key]}" for key in each if key != "name"))
    return "\n".join([*lines, "To replay it, give this to tester.py --replay as a file:", json.dumps(case)])


def run_seeds(tester, seeds, shrink_seconds=60, **options):
    """Yields each seed with its outcome, and for a failure its report. The options are make_case()'s."""
    if tester.worker.oclgrind:
        options.setdefault("work", OCLGRIND_WORK)

    def make(dice):
        return make_case(dice, **options)

    for seed in seeds:
        outcome = tester.run(make(Dice(seed)))
        report = describe(*shrink(make, seed, tester.run, outcome, shrink_seconds)) if outcome.kind else ""
        yield seed, outcome, report


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first; each kernel takes the next")
    parser.add_argument("--count", type=int, default=100, help="of kernels")
    parser.add_argument("--family", choices=FAMILIES, help="of the kernels (default: any)")
    parser.add_argument("--setting", help="overrides to use in place of random settings")
    parser.add_argument("--planning", choices=["own", "shared", "ranges"], help="of calls (default: mostly their own)")
    parser.add_argument("--work", type=int, help="the most points in a loop nest (default: 300000)")
    parser.add_argument("--oclgrind", action="store_true", help="look for races and bad addresses, at small sizes")
    parser.add_argument(
        "--only-compile", action="store_true", help="stop at OpenCL C, which finds internal errors far sooner"
    )
    parser.add_argument("--shrink", type=float, default=60, metavar="SECONDS", help="to spend on each failure")
    parser.add_argument(
        "--patience", type=float, default=SILENCE_SECONDS, metavar="SECONDS", help="before a call counts as hung"
    )
    parser.add_argument("--replay", type=Path, metavar="FILE", help="run the one case in this file")
    return parser.parse_args()


def main():
    options = parse_options()
    with Tester(options.oclgrind, options.patience) as tester:
        if options.replay:
            case = json.loads(options.replay.read_text())
            outcome = tester.run(case)
            print(describe(case, outcome) if outcome.kind else f"passed: {dict(outcome.counts)}")
            return bool(outcome.kind)
        chosen = {
            key: vars(options)[key]
            for key in ("family", "setting", "work", "planning", "only_compile")
            if vars(options)[key] is not None
        }
        counts = Counter(kernels=0, failures=0)
        seeds = range(options.seed, options.seed + options.count)
        for seed, outcome, report in run_seeds(tester, seeds, options.shrink, **chosen):
            counts.update(outcome.counts, kernels=1, failures=bool(report))
            if report:
                print(f"seed {seed}: {report}\n", flush=True)
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    return counts["failures"] > 0


if __name__ == "__main__":
    sys.exit(main())
