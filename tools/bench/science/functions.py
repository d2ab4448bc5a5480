"""Functions of floats, against glibc's vector versions, which a C compiler calls from a loop under -ffast-math."""

from typing import Any

import numpy as np
import scipy.special

from .case import case

COUNT = 1 << 19
FUNCTIONS: dict[str, tuple[Any, list[tuple[float, float]]]] = {
    "log": (np.log, [(0.001, 1000)]),
    "pow": (np.power, [(0.1, 10), (-3, 3)]),
    "erf": (scipy.special.erf, [(-4, 4)]),
    "tanh": (np.tanh, [(-5, 5)]),
    "sin": (np.sin, [(-100, 100)]),
    "cos": (np.cos, [(-100, 100)]),
}


def add(name: str, kind: str, dtype: Any, suffix: str) -> None:
    reference, spans = FUNCTIONS[name]
    inputs = "ab"[: len(spans)]
    arguments = ", ".join(f"{x}[i]" for x in inputs)
    signature = ", ".join(f"{x}: {kind}[N]" for x in inputs)
    case(
        f"{name}_{kind}",
        f"kernel apply({signature}, out y: {kind}[N]) {{ y[i] = {name}({arguments}); }}",
        lambda r: {x: r.uniform(*span, COUNT).astype(dtype) for x, span in zip(inputs, spans, strict=True)},
        "glibc",
        f"""
    #pragma omp parallel for simd
    for (long i = 0; i < N; i++) y[i] = {name}{suffix}({arguments});""",
        lambda v: dict(y=reference(*[getattr(v, x).astype(np.float64) for x in inputs])),
        tolerance=16 * float(np.finfo(dtype).eps),
    )


for function in FUNCTIONS:
    add(function, "f32", np.float32, "f")
    add(function, "f64", np.float64, "")
