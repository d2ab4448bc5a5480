"""Scientific kernels after PolyBench, NPBench and Rodinia, written from the mathematics, each with its peer."""

from . import irregular, points, products, solvers, sweeps
from .case import CASES, Case

__all__ = ["CASES", "Case", "irregular", "points", "products", "solvers", "sweeps"]
