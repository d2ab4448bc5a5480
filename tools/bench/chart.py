#!/usr/bin/env python3
"""Draws the JSON of `oclk-bench --json` as an SVG chart on standard output: a dot for each case's ratio to its peer."""

import argparse
import json
import math
import statistics
from html import escape
from pathlib import Path

TITLES = {
    "gemm": "f32 GEMM / OpenBLAS, BLIS",
    "deepbench": "DeepBench GEMM / OpenBLAS, BLIS",
    "types": "f64 and c64 GEMM / OpenBLAS, BLIS",
    "cublas": "GEMM of five types / cuBLAS",
    "clblast": "f32 GEMM / CLBlast",
    "einsum": "TCCG einsum / NumPy",
    "convolution": "convolution / im2col with OpenBLAS",
    "onednn": "convolution / oneDNN",
    "blas3": "BLAS level 3 / OpenBLAS",
    "blas12": "BLAS levels 1 and 2 / OpenBLAS",
    "lapack": "factorisations / LAPACK",
    "sort": "sorting / NumPy 2",
    "science": "scientific kernels / BLAS, C",
    "loops": "time steps and sweeps / C",
    "more-loops": "more such loops / C",
    "programs": "whole programs with loops / C",
    "solvers": "solvers as plain loops / libraries",
    "attention": "attention / PyTorch",
    "indexed": "indexed and strided layers / PyTorch",
    "quantised": "quantised products / ggml",
    "memory": "maps, reductions, scans / a plain copy",
}
WIDTH, LEFT, RIGHT, TOP, ROW = 820, 270, 740, 56, 28


def draw(device: str, ratios: dict[str, list[float]]) -> str:
    every = [ratio for row in ratios.values() for ratio in row]
    low, high = math.floor(math.log2(min(*every, 0.5))), math.ceil(math.log2(max(*every, 2)))
    bottom = TOP + ROW * len(ratios)

    def place(ratio: float) -> float:
        return round(LEFT + (math.log2(ratio) - low) / (high - low) * (RIGHT - LEFT), 1)

    def label(x: float, y: float, words: str, anchor: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" font-family="sans-serif"'
        ' font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        label(12, 24, f"oclk's speed over its peer's, on {device}. A dot is a case.", "start"),
        label(WIDTH - 12, TOP - 8, "geometric mean", "end"),
    ]
    for ratio in (2.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{place(ratio)} {TOP}V{bottom}" stroke="{"#222" if ratio == 1 else "#ddd"}"/>')
        parts.append(label(place(ratio), bottom + 18, f"{ratio:g}" if ratio >= 1 else f"1/{1 / ratio:g}", "middle"))
    for number, (name, row) in enumerate(ratios.items()):
        y = TOP + ROW * number + ROW // 2
        parts.append(label(LEFT - 14, y + 4, TITLES[name], "end"))
        parts += [f'<circle cx="{place(ratio)}" cy="{y}" r="4" fill="#1f6fb2" opacity="0.5"/>' for ratio in row]
        parts.append(label(WIDTH - 12, y + 4, f"{statistics.geometric_mean(row):.2f}", "end"))
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--untuned", action="store_true", help="draw the untuned ratios of a tuned run")
    options = parser.parse_args()
    path, key = options.results, "untuned_ratio" if options.untuned else "ratio"
    try:
        results = json.loads(path.read_bytes())
        found = {
            suite["name"]: [c.get(key, c["ratio"]) for c in suite["cases"] if "ratio" in c]
            for suite in results["suites"]
        }
    except (OSError, ValueError, KeyError, TypeError) as fault:
        parser.error(f"{path} is not the output of oclk-bench --json: {fault!r}")
    ratios = {name: found[name] for name in TITLES if found.get(name)}
    if not ratios:
        parser.error(f"{path} has none of the suites {', '.join(TITLES)}")
    print(draw(results["device"], ratios))


if __name__ == "__main__":
    main()
