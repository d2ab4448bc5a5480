#!/usr/bin/python3
"""Times an iteration of the examples beside SciPy's cg and scikit-learn's Lloyd iteration. Needs `tools/setup bench`.

The two sides take turns, and each round gives a ratio of the peer's time to oclk's. Both results are checked.
"""

import argparse
import inspect
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from sklearn.cluster import KMeans

EXAMPLES = Path(os.environ.get("OCLK_BUILD_DIR", Path(__file__).parents[2] / "build")) / "tools/examples"
TOLERANCE = 1e-8
CLUSTERS, DIMENSIONS, LLOYD_ITERATIONS = 64, 32, 8

# Each side returns its seconds for an iteration, and a figure on which the two must agree.
Side = Callable[[], tuple[float, float]]


def example(figure: str, name: str, *words: object) -> tuple[float, float]:
    """An example fails unless its own check passes."""
    output = subprocess.run([EXAMPLES / name, *map(str, words)], check=True, stdout=subprocess.PIPE, text=True).stdout
    figures = dict(line.split() for line in output.splitlines())
    return float(figures["seconds_per_iteration"]), float(figures[figure])


def conjugate_gradient(folder: Path) -> tuple[Side, Side, float]:
    """An implicit step of the heat equation on a grid of 1000 x 1000."""
    line = scipy.sparse.diags([-1, 2.05, -1], [-1, 0, 1], (1000, 1000))
    a = scipy.sparse.kronsum(line, line, "csr")
    lower = scipy.sparse.tril(a, format="coo")
    with open(folder / "a.mtx", "w") as file:
        file.write(f"%%MatrixMarket matrix coordinate real symmetric\n{a.shape[0]} {a.shape[0]} {lower.nnz}\n")
        entries = zip((lower.row + 1).tolist(), (lower.col + 1).tolist(), lower.data.tolist(), strict=True)
        file.writelines(f"{i} {j} {value}\n" for i, j, value in entries)
    b = np.ones(a.shape[0])
    relative = "rtol" if "rtol" in inspect.signature(scipy.sparse.linalg.cg).parameters else "tol"

    def peer() -> tuple[float, float]:
        times: list[float] = []
        x, _ = scipy.sparse.linalg.cg(
            a, b, atol=0, callback=lambda _: times.append(time.perf_counter()), **{relative: TOLERANCE}
        )
        if not np.linalg.norm(b - a @ x) <= 2 * TOLERANCE * np.linalg.norm(b):
            sys.exit("SciPy found no solution")
        return (times[-1] - times[0]) / (len(times) - 1), len(times)

    return lambda: example("iterations", "conjugate_gradient", folder / "a.mtx"), peer, 0.02


def kmeans(folder: Path) -> tuple[Side, Side, float]:
    """A million points in overlapping clusters. The peer's Lloyd iterations are timed without its set-up."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((10**6, DIMENSIONS), np.float32)
    x += rng.standard_normal((CLUSTERS, DIMENSIONS), np.float32)[rng.integers(0, CLUSTERS, len(x))]
    np.save(folder / "x.npy", x)

    def fit(iterations: int) -> tuple[float, float]:
        model = KMeans(CLUSTERS, init=x[:: len(x) // CLUSTERS], n_init=1, max_iter=iterations, tol=0, algorithm="lloyd")
        start = time.perf_counter()
        model.fit(x)
        seconds = time.perf_counter() - start
        if model.n_iter_ != iterations:
            sys.exit("scikit-learn stopped early")
        return seconds, model.inertia_

    def peer() -> tuple[float, float]:
        (short, _), (full, inertia) = fit(1), fit(LLOYD_ITERATIONS)
        return (full - short) / (LLOYD_ITERATIONS - 1), inertia

    return lambda: example("inertia", "kmeans", folder / "x.npy", CLUSTERS, LLOYD_ITERATIONS), peer, 1e-3


def race(name: str, ours: Side, peer: Side, allowance: float, rounds: int) -> float:
    pairs = []
    for number in range(rounds):
        results = {side: side() for side in ((ours, peer) if number % 2 else (peer, ours))}
        if abs(results[ours][1] - results[peer][1]) > allowance * results[peer][1]:
            sys.exit(f"{name}: the results differ: {results[ours][1]} from oclk, {results[peer][1]} from the peer")
        pairs.append((results[ours][0], results[peer][0]))
    ratios = [theirs / own for own, theirs in pairs]
    own, theirs = (1e3 * statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"{name}: oclk {own:.2f} ms, peer {theirs:.2f} ms an iteration; "
        f"ratio {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f} in {rounds} rounds)"
    )
    return statistics.median(ratios)


def main() -> int:
    cases = {"cg": conjugate_gradient, "kmeans": kmeans}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=cases)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        names = [options.only] if options.only else list(cases)
        ratios = [race(name, *cases[name](Path(folder)), options.rounds) for name in names]
    return 0 if min(ratios) >= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
