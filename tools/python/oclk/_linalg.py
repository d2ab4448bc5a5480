"""Products, factorisations and solves, with the names and conventions of NumPy, or of SciPy where NumPy has none.

Axes before the last two are a batch. Integers are solved for in float64.
"""

import functools
import math
import string
from ctypes import byref, c_size_t
from typing import Any

import numpy as np

from ._array import Array, Shape, axis_of
from ._context import Context
from ._library import ARRAY, Arg, ArgumentError, KernelHandle, c, c_array, c_string, check
from ._operation import Operation, flagged, float_type, scalar
from ._types import dtype_of

CONJUGATE, LOWER, UPPER, UNIT_DIAGONAL = 1, 2, 4, 8
NO_TRANSPOSE = 111

CLEAR_ABOVE = b"kernel clear_above<T>(inout a: T[B, N, N]) { a[b, i, j] = j > i ? 0 : a[b, i, j]; }"
IDENTITY = b"kernel identity<T>(out a: T[B, N, N]) { a[b, i, j] = i == j ? 1 : 0; }"

# ---- Products ----


@functools.lru_cache(maxsize=64)
def _einsum_result(context: Context, subscripts: bytes, forms: tuple[tuple[int, Shape], ...]) -> tuple[Shape, Any]:
    operands = c_array(Arg, (Arg(ARRAY, type, len(shape), extents=shape) for type, shape in forms))
    result, kernel = Arg(), KernelHandle()
    check(
        c.oclk_kernel_einsum, context._handle, subscripts, operands, c_size_t(len(forms)), byref(result), byref(kernel)
    )
    return tuple(result.extents[: result.rank]), dtype_of(result.type)


def _contract(op: Operation, subscripts: str) -> None:
    encoded = c_string(subscripts, "subscripts")
    y = op.result(*_einsum_result(op.context, encoded, tuple(view._form for view in op.views)))
    op.run("einsum", encoded, b"".join(view._arg for view in op.views), c_size_t(len(op.views)), y)


def einsum(subscripts: str, *operands: Any, out: Any = None, optimize: Any = True) -> Any:
    """As numpy.einsum. The order of contraction is always optimised."""
    with Operation(out, **{f"x{k}": operand for k, operand in enumerate(operands)}) as op:
        _contract(op, subscripts)
    return op.returned()


def _check_inner_extents(a: Array, b: Array) -> None:
    """einsum would broadcast an extent of 1."""
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-2:][0]:
        raise ArgumentError(f"arguments 'a' and 'b' have the shapes {a.shape} and {b.shape}, which have no product")


def matmul(a: Any, b: Any, /, out: Any = None) -> Any:
    """As numpy.matmul."""
    with Operation(out, a=a, b=b) as op:
        _check_inner_extents(*op.views)
        rows, columns = (letter * (view.ndim > 1) for letter, view in zip("ik", op.views, strict=True))
        _contract(op, f"...{rows}j,...j{columns}->...{rows}{columns}")
    return op.returned()


def dot(a: Any, b: Any, out: Any = None) -> Any:
    """As numpy.dot."""
    with Operation(out, a=a, b=b) as op:
        left, right = string.ascii_lowercase[: op.views[0].ndim], string.ascii_uppercase[: op.views[1].ndim]
        inner = ""
        if left and right:
            _check_inner_extents(*op.views)
            inner = left[-1]
            right = right.replace(right[-2:][0], inner)
        _contract(op, f"{left},{right}->{(left + right).replace(inner, '')}")
    return op.returned()


def vdot(a: Any, b: Any, /) -> Any:
    """As numpy.vdot."""
    with Operation(a=a, b=b) as op:
        op.views = list(map(op.flat, op.views))
        _check_inner_extents(*op.views)
        if op.views[0].dtype.kind == "c":
            dtype = np.result_type(*[view.dtype for view in op.views])
            x, y = (op.converted(view, dtype) for view in op.views)
            op.run("dot", flagged(x, CONJUGATE), y, op.result((), dtype))
        else:
            _contract(op, "i,i->")
    return op.returned()


def norm(x: Any, *, axis: int | None = None, keepdims: bool = False) -> Any:
    """The Euclidean norm of all the elements, or along one axis. It overflows only if the result does."""
    with Operation(x=x) as op:
        view = op.converted(op.views[0], float_type(*op.views))
        if axis is None:
            kept, view = (1,) * view.ndim, op.flat(view)
        else:
            last = axis_of(axis, view.ndim)
            kept = (*view.shape[:last], 1, *view.shape[last + 1 :])
            view = view.transpose([*[k for k in range(view.ndim) if k != last], last])
        norms = op.result(kept if keepdims else view.shape[:-1], np.empty(0, view.dtype).real.dtype)
        op.run("nrm2", view, norms.reshape(view.shape[:-1]))
    return op.returned()


# ---- Factorisations and solves ----


def _check_square(a: Array) -> None:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"argument 'a' must be a square matrix or a batch of them, but has shape {a.shape}")


def _as_batch(dense: Array) -> Array:
    return dense.reshape(math.prod(dense.shape[:-2]), *dense.shape[-2:])


def _check_info(op: Operation, info: Array, fault: str) -> None:
    failed = np.argwhere(op.read(info))
    if len(failed):
        raise np.linalg.LinAlgError(f"the matrix {f'at {failed[0].tolist()} ' if info.ndim else ''}is {fault}")


def _factor(op: Operation, factors: Array, pivots: Array, check: bool) -> None:
    info = op.temporary(factors.shape[:-2], np.int32)
    op.run("lu", factors, pivots, info)
    if check:
        _check_info(op, info, "singular")


def _right_hand_sides(op: Operation, a: Array, b: Array) -> tuple[Array, Array]:
    """Copies b to the result, and returns `a` and that as matrices over the whole batch."""
    _check_square(a)
    columns = b[:, None] if b.ndim == 1 else b
    if b.ndim == 0 or columns.shape[-2] != a.shape[-1]:
        raise ArgumentError(f"argument 'b' has the shape {b.shape}, which does not fit a matrix of shape {a.shape}")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    except ValueError:
        raise ArgumentError(f"the batches of 'a' and 'b' do not broadcast: {a.shape} and {b.shape}") from None
    x = op.result((*batch, *b.shape[-2:]), a.dtype).reshape(*batch, *columns.shape[-2:])
    return a._broadcast((*batch, *a.shape[-2:]), "a"), op.copy(columns._broadcast(x.shape, "b"), x)


def cholesky(a: Any, /, *, upper: bool = False, check: bool = True) -> Any:
    """As numpy.linalg.cholesky. Without `check`, it neither waits nor raises LinAlgError."""
    with Operation(a=a) as op:
        [matrix] = op.views
        _check_square(matrix)
        factor = op.copy(matrix, op.result(matrix.shape, float_type(matrix)))
        info = op.temporary(matrix.shape[:-2], np.int32)
        op.run("cholesky", flagged(factor, UPPER if upper else LOWER), info)
        op.run_text(CLEAR_ABOVE, _as_batch(factor).transpose((0, 2, 1) if upper else (0, 1, 2)))
        if check:
            _check_info(op, info, "not positive definite")
    return op.returned()


def _factors_of(op: Operation, a: Array, check: bool) -> tuple[Array, Array]:
    _check_square(a)
    factors = op.copy(a, op.temporary(a.shape, float_type(*op.views)))
    pivots = op.temporary(a.shape[:-1], np.int32)
    _factor(op, factors, pivots, check)
    return factors, pivots


def _solve_factored(op: Operation, factors: Array, pivots: Array, b: Array, transpose: int) -> None:
    factors, x = _right_hand_sides(op, factors, b)
    op.run("lu_solve", transpose, factors, pivots._broadcast(factors.shape[:-1], "piv"), x)


def solve(a: Any, b: Any, *, check: bool = True) -> Any:
    """As numpy.linalg.solve. Without `check`, it neither waits nor raises LinAlgError for a singular matrix."""
    with Operation(a=a, b=b) as op:
        _solve_factored(op, *_factors_of(op, op.views[0], check), op.views[1], NO_TRANSPOSE)
    return op.returned()


def inv(a: Any, *, check: bool = True) -> Any:
    """As numpy.linalg.inv, with `check` as in `solve`."""
    with Operation(a=a) as op:
        factors, pivots = _factors_of(op, op.views[0], check)
        inverse = op.result(factors.shape, factors.dtype)
        op.run_text(IDENTITY, _as_batch(inverse))
        op.run("lu_solve", NO_TRANSPOSE, factors, pivots, inverse)
    return op.returned()


def lu_factor(a: Any) -> Any:
    """As scipy.linalg.lu_factor: the factors in one matrix, and the row that each step exchanged."""
    with Operation(a=a) as op:
        [matrix] = op.views
        if matrix.ndim < 2:
            raise ArgumentError(f"argument 'a' must be a matrix or a batch of them, but has shape {matrix.shape}")
        factors = op.copy(matrix, op.result(matrix.shape, float_type(matrix)))
        _factor(op, factors, op.result((*matrix.shape[:-2], min(matrix.shape[-2:])), np.int32), check=False)
    return op.returned()


def lu_solve(lu_and_piv: tuple[Any, Any], b: Any, trans: int = 0) -> Any:
    """As scipy.linalg.lu_solve. `trans` is 1 to transpose the matrix, and 2 to conjugate it too."""
    if trans not in (0, 1, 2):
        raise ArgumentError(f"'trans' is {trans!r}, and must be 0, 1 or 2")
    with Operation(lu=lu_and_piv[0], piv=lu_and_piv[1], b=b) as op:
        factors, pivots, sides = op.views
        _solve_factored(op, op.converted(factors, float_type(factors, sides)), pivots, sides, NO_TRANSPOSE + trans)
    return op.returned()


def cho_solve(c_and_lower: tuple[Any, bool], b: Any) -> Any:
    """As scipy.linalg.cho_solve: `cho_solve((cholesky(a), True), b)` solves a x = b."""
    with Operation(a=c_and_lower[0], b=b) as op:
        factor, x = _right_hand_sides(op, op.converted(op.views[0], float_type(*op.views)), op.views[1])
        op.run("cholesky_solve", flagged(factor, LOWER if c_and_lower[1] else UPPER), x)
    return op.returned()


def solve_triangular(a: Any, b: Any, *, lower: bool = False, unit_diagonal: bool = False) -> Any:
    """As scipy.linalg.solve_triangular, but a zero on the diagonal gives infinities and not an error."""
    with Operation(a=a, b=b) as op:
        matrix, x = _right_hand_sides(op, op.converted(op.views[0], float_type(*op.views)), op.views[1])
        flags = (LOWER if lower else UPPER) | (UNIT_DIAGONAL if unit_diagonal else 0)
        op.run("trsm", scalar(1, "alpha"), flagged(matrix, flags), x)
    return op.returned()
