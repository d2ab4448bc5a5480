"""Running oclk_tune() so that it shows its progress and obeys Ctrl-C.

The search runs on a thread of its own. Python handles signals only on the main thread, so there a KeyboardInterrupt
would be raised inside the C callback, where it could not be passed on.
"""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref
from dataclasses import dataclass
from typing import Any

from ._library import CTuneResult, ProgressCallback, TuneOptions


@dataclass(frozen=True)
class Progress:
    """The state of a search after one candidate. Times are in seconds, and 0 for what has not run."""

    elapsed: float
    budget: float
    candidates: int
    setting: str  # that was just tried
    seconds: float
    failure: str | None  # why that one was of no use
    best_setting: str | None
    best_seconds: float
    default_seconds: float


@dataclass(frozen=True)
class Tuning:
    """The outcome of a search: the time of a call with the best setting, and with the default."""

    setting: str
    seconds: float
    default_seconds: float
    candidates: int


def print_progress(state: Progress) -> None:
    """One line that is rewritten on a terminal; elsewhere, a line for each new best."""
    line = (
        f"{state.elapsed:5.1f} of {state.budget:g} s, {state.candidates} tried: the best takes "
        f"{state.best_seconds * 1e3:.4g} ms"
    )
    if sys.stderr.isatty():
        print(f"\r{line:<90}", end="", file=sys.stderr, flush=True)
    elif state.setting == state.best_setting:
        print(line, file=sys.stderr, flush=True)


def _decoded(chars: bytes | None) -> str | None:
    return None if chars is None else chars.decode(errors="replace")


def search(
    tune: Callable[[Any, Any], None], budget: float, progress: Callable[[Progress], object] | None
) -> CTuneResult:
    """`tune` takes the options and the result, and makes the call of oclk_tune()."""
    failures: list[BaseException] = []

    def report(pointer: Any, _: object) -> bool:
        state = pointer.contents
        best = _decoded(state.best_setting), state.best_seconds, state.default_seconds
        tried = _decoded(state.setting) or "", state.seconds, _decoded(state.failure)
        times = state.elapsed_seconds, state.budget_seconds, state.candidates
        try:
            stop = progress and progress(Progress(*times, *tried, *best))
        except BaseException as error:
            failures.append(error)
            return True
        return stop is True or bool(failures)

    options, result = TuneOptions(budget_seconds=budget, progress=ProgressCallback(report)), CTuneResult()
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(tune, byref(options), byref(result)).result()
        except BaseException as error:
            failures.append(error)
    if progress is print_progress and sys.stderr.isatty():
        print(file=sys.stderr)
    if failures:
        raise failures[0]
    return result
