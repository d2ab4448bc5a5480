"""Scientific kernels after PolyBench, NPBench and Rodinia, written from the mathematics, each with its peer."""

from . import (
    attention,
    functions,
    indexed,
    irregular,
    points,
    products,
    programs,
    quantised,
    recurrences,
    solvers,
    sweeps,
)
from .case import CASES, Case

__all__ = [
    "CASES",
    "Case",
    "attention",
    "functions",
    "indexed",
    "irregular",
    "points",
    "products",
    "programs",
    "quantised",
    "recurrences",
    "solvers",
    "sweeps",
]
