"""Running the built programs."""

import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("OCLK_BUILD_DIR", ROOT / "build")).resolve()
OCLGRIND_LIBRARY = next(Path("/usr/lib").glob("oclgrind/liboclgrind-rt.so"), None)


class Oclk:
    """The `oclk` command, run in a folder of its own."""

    program = BUILD / "tools" / "oclk"

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, status=0, env=None, prefix=(), **options):
        """Runs it, checks its exit status, and returns the finished process."""
        done = subprocess.run(
            [*prefix, self.program, *map(str, words)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        assert done.returncode == status, f"oclk {words} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def kernel(self, source, name="kernel.oclk"):
        (self.folder / name).write_text(source)
        return name

    def save(self, **values):
        """Saves the arrays among `values`, and returns NAME=VALUE words for all of them."""
        words = []
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                np.save(self.folder / f"{name}.npy", value)
                value = f"{name}.npy"
            words.append(f"{name}={value}")
        return words

    def load(self, folder):
        return {path.stem: np.load(path) for path in (self.folder / folder).glob("*.npy")}

    def run(self, source, *words, **values):
        """Runs kernel text on the device, checked by the interpreter, and returns its outputs by name."""
        self("run", self.kernel(source), *self.save(**values), *words, "--check", "--out", "results")
        return self.load("results")


class Reference(Oclk):
    """The interpreter and the checker, with no device."""

    program = BUILD / "tests" / "reference"

    def run(self, source, *words, **values):
        self(self.kernel(source), *self.save(**values), *words)
        return self.load("results")

    def judge(self, source, outputs, status=0, **values):
        """Checks outputs, given by name, as `oclk run --check` would. Returns all that it printed."""
        (self.folder / "judged").mkdir(exist_ok=True)
        for name, output in outputs.items():
            np.save(self.folder / "judged" / f"{name}.npy", output)
        done = self(self.kernel(source), *self.save(**values), "--judge", "judged", status=status)
        return done.stdout + done.stderr
