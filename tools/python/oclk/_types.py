"""NumPy's dtypes as oclk's types, and Python's numbers as a kernel's scalars."""

import functools
import importlib
import math
import struct
from typing import Any

import numpy as np

from ._library import SCALAR, ArgumentError, Error, pack_scalar

# In the order of oclk_type, from 1.
_NAMES = """float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 int64 uint64 int32 uint32 int16 uint16 int8 uint8
            bool complex64 complex128""".split()
F64, F32, F16, BF16, F8E4M3, F8E5M2, I64, U64 = range(1, 9)
BOOL, C64, C128 = 15, 16, 17

# The least magnitude that overflows, for the float types that are narrower than Python's.
_OVERFLOWS = {
    F32: 2.0**128 - 2.0**103,
    C64: 2.0**128 - 2.0**103,
    F16: 65520.0,
    BF16: 2.0**128 - 2.0**119,
    F8E4M3: math.nextafter(464, math.inf),
    F8E5M2: 61440.0,
}
_pack_float, _pack_complex = struct.Struct("d").pack, struct.Struct("2d").pack
_pack_signed, _pack_unsigned = struct.Struct("q").pack, struct.Struct("Q").pack


@functools.cache
def _type_or_zero(dtype: np.dtype[Any]) -> int:
    return _NAMES.index(dtype.name) + 1 if dtype.name in _NAMES else 0


def type_of(dtype: np.dtype[Any], name: str) -> int:
    """The oclk_type of a dtype in either byte order. `name` is the argument's, for the error."""
    found = _type_or_zero(dtype)
    if not found:
        raise ArgumentError(f"argument '{name}' has the dtype {dtype}, which oclk does not have")
    return found


@functools.cache
def dtype_of(oclk_type: int) -> np.dtype[Any]:
    name = _NAMES[oclk_type - 1]
    if oclk_type not in (BF16, F8E4M3, F8E5M2):
        return np.dtype(name)
    try:
        importlib.import_module("ml_dtypes")  # which teaches NumPy the name
        return np.dtype(name)
    except ImportError:
        raise Error(f"NumPy has no {name} of its own: install ml_dtypes") from None


def scalar_arg(value: Any, name: str) -> tuple[int, bytes]:
    """The type and the packed oclk_arg of a number. Python's own travel in the widest type of their kind."""
    if type(value) is float:
        given, data = F64, _pack_float(value)
    elif isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise ArgumentError(f"argument '{name}' is an integer of more than 64 bits")
        given = BOOL if isinstance(value, bool) else I64 if value < 2**63 else U64
        data = bytes([value]) if given == BOOL else _pack_signed(value) if given == I64 else _pack_unsigned(value)
    elif isinstance(value, np.generic | np.ndarray) and not value.shape:
        given = type_of(value.dtype, name)
        data = value.astype(dtype_of(given)).tobytes()
    elif isinstance(value, complex):
        given, data = C128, _pack_complex(value.real, value.imag)
    else:
        raise ArgumentError(f"argument '{name}' must be a scalar, but is of type {type(value).__name__}")
    return given, pack_scalar(SCALAR, given, data)


def check_conversion(value: Any, wanted: int, name: str) -> None:
    """Refuses a scalar that would lose something as a float of type `wanted`. The library checks integers.

    As in NumPy, a Python number has no precision of its own, so it may be rounded. A NumPy scalar may not.
    """
    limit = _OVERFLOWS.get(wanted)
    if limit is None:
        return
    if limit <= abs(float(value.real)) < math.inf or limit <= abs(float(value.imag)) < math.inf:
        raise ArgumentError(f"argument '{name}' is {value}, which its type {_NAMES[wanted - 1]} cannot hold")
    if type(value) is float or not isinstance(value, np.generic | np.ndarray) or value != value:
        return
    if complex(value.astype(dtype_of(wanted))) != value.item():
        raise ArgumentError(
            f"argument '{name}' is a {value.dtype} that its type {_NAMES[wanted - 1]} would round: convert it, or pass "
            "a Python number"
        )
