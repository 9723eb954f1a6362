"""Element types: XLA's codes, and their numpy and numba counterparts."""

import contextlib
from enum import IntEnum
from typing import Any

import numpy as np
from numba import from_dtype

from xlalab.errors import InputError
from xlalab.xla.shapes.type_codes import CODES


class DataType(IntEnum):
    INVALID = 0
    PRED = 1
    S8 = 2
    S16 = 3
    S32 = 4
    S64 = 5
    U8 = 6
    U16 = 7
    U32 = 8
    U64 = 9
    F16 = 10
    F32 = 11
    F64 = 12
    C64 = 15
    BF16 = 16
    TOKEN = 17
    C128 = 18
    F8E5M2 = 19
    F8E4M3FN = 20
    F8E4M3B11FNUZ = 23
    F8E5M2FNUZ = 24
    F8E4M3FNUZ = 25
    F8E4M3 = 28
    F8E3M4 = 29
    F8E8M0FNU = 33


_COMPUTABLE = {
    DataType.PRED: np.bool_,
    DataType.S8: np.int8,
    DataType.S16: np.int16,
    DataType.S32: np.int32,
    DataType.S64: np.int64,
    DataType.U8: np.uint8,
    DataType.U16: np.uint16,
    DataType.U32: np.uint32,
    DataType.U64: np.uint64,
    DataType.F32: np.float32,
    DataType.F64: np.float64,
    DataType.C64: np.complex64,
    DataType.C128: np.complex128,
}
# numba has no arithmetic on these, so a handler sees only their bytes.
# They go by name and width, since ml_dtypes takes a second to import.
_OPAQUE = {
    DataType.F16: ("float16", 2),
    DataType.BF16: ("bfloat16", 2),
    **{code: (f"float8_{code.name[2:].lower()}", 1) for code in DataType if code.name[:2] == "F8"},
}
_ELEMENTS = {
    code: (np.dtype(each).name, np.dtype(each).itemsize) for code, each in _COMPUTABLE.items()
} | _OPAQUE
_CODES = {name: code for code, (name, _) in _ELEMENTS.items()}


def data_type(given: Any) -> DataType:
    """The code for a numpy dtype, or for one of XLA's names such as "f32"."""
    if isinstance(given, DataType):
        return given
    # XLA's names come first: its "u8" has 8 bits, and numpy's has 8 bytes.
    if isinstance(given, str) and given.upper() in DataType.__members__:
        return DataType[given.upper()]
    if isinstance(given, str) and given in _CODES:
        return _CODES[given]
    if not (isinstance(given, str) and given in CODES):
        with contextlib.suppress(TypeError, ValueError, KeyError):
            if (dtype := np.dtype(given)).isnative:
                return _CODES[dtype.name]
    names = ", ".join(name_of(code) for code in _CODES.values())
    raise InputError(f"the FFI has no element type {given!r}; choose from {names}")


def name_of(code: int) -> str:
    return next((known.name.lower() for known in DataType if known == code), f"type {code}")


def numba_scalar(code: DataType) -> Any:
    """numba's type for the elements, or None if it has none."""
    return from_dtype(np.dtype(_COMPUTABLE[code])) if code in _COMPUTABLE else None


def byte_widths() -> np.ndarray:
    """The size of an element, indexed by code. Tokens and unknown types have none."""
    widths = np.zeros(max(DataType) + 1, np.int64)
    for code, (_, width) in _ELEMENTS.items():
        widths[code] = width
    return widths
