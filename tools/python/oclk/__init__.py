"""Kernels in index notation, compiled and tuned for any OpenCL device.

    twice = oclk.Kernel("kernel twice(x: f32[N], out y: f32[N]) { y[i] = 2 * x[i]; }")
    y = twice(numpy.arange(4, dtype="float32"))

Every call takes NumPy's arrays, PyOpenCL's, or oclk's own from `to_device`, and returns the same kind.
"""

from ._array import Array, empty, to_device, zeros
from ._context import Context, default_context, devices
from ._folds import (
    argmax,
    argmin,
    argsort,
    bincount,
    cumprod,
    cumsum,
    extract,
    histogram,
    max,
    min,
    normal,
    prod,
    sort,
    sum,
    top_k,
    uniform,
)
from ._kernel import Kernel, Parameter, Plan
from ._library import ArgumentError, Error, SourceError, c
from ._linalg import (
    cho_solve,
    cholesky,
    dot,
    einsum,
    inv,
    lu_factor,
    lu_solve,
    matmul,
    norm,
    solve,
    solve_triangular,
    vdot,
)
from ._networks import attention, conv, layer_norm, softmax
from ._tuning import Progress, Tuning

__version__: str = c.oclk_version().decode()

# fmt: off
__all__ = [
    "ArgumentError", "Array", "Context", "Error", "Kernel", "Parameter", "Plan", "Progress", "SourceError", "Tuning",
    "argmax", "argmin", "argsort", "attention", "bincount", "cho_solve", "cholesky", "conv", "cumprod", "cumsum",
    "default_context", "devices", "dot", "einsum", "empty", "extract", "histogram", "inv", "layer_norm", "lu_factor",
    "lu_solve", "matmul", "max", "min", "norm", "normal", "prod", "softmax", "solve", "solve_triangular", "sort", "sum",
    "to_device", "top_k", "uniform", "vdot", "zeros",
]
# fmt: on
