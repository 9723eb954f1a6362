"""The element types that the evaluator knows, and how each is stored and computed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import from_dtype


@dataclass(frozen=True)
class ElementType:
    name: str
    kind: str = field(compare=False)  # pred, signed, unsigned, float or complex
    numpy_name: str = field(compare=False)

    def __repr__(self) -> str:
        return self.name

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(_ml_dtypes().bfloat16 if self.name == "bf16" else self.numpy_name)

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def is_half(self) -> bool:
        return self.kind == "float" and self.bits == 16

    @property
    def widened(self) -> "ElementType":
        """The type that arithmetic on this one is done in."""
        return F32 if self.is_half else self

    @property
    def stored(self) -> "ElementType":
        """The type that holds this one's bits in memory."""
        return self.as_kind("unsigned") if self.is_half or self.kind == "pred" else self

    @property
    def component(self) -> "ElementType":
        return of_kind("float", self.bits // 2) if self.kind == "complex" else self

    @property
    def numba_type(self) -> Any:
        return from_dtype(self.dtype)

    @property
    def limits(self) -> Any:
        return (
            np.iinfo(self.dtype)
            if self.is_integer
            else (_ml_dtypes() if self.name == "bf16" else np).finfo(self.dtype)
        )

    def as_kind(self, kind: str) -> "ElementType":
        return of_kind(kind, self.bits)


def _ml_dtypes() -> Any:
    import ml_dtypes  # It takes a second, which most programs need not wait.

    return ml_dtypes


def of_kind(kind: str, bits: int) -> ElementType:
    return ELEMENT_TYPES[f"{kind[0]}{bits}"]


ELEMENT_TYPES = {
    name: ElementType(name, kind, numpy_name)
    for name, kind, numpy_name in [
        ("pred", "pred", "bool"),
        *((f"s{bits}", "signed", f"int{bits}") for bits in (8, 16, 32, 64)),
        *((f"u{bits}", "unsigned", f"uint{bits}") for bits in (8, 16, 32, 64)),
        ("bf16", "float", "bfloat16"),
        *((f"f{bits}", "float", f"float{bits}") for bits in (16, 32, 64)),
        *((f"c{bits}", "complex", f"complex{bits}") for bits in (64, 128)),
    ]
}
PRED, S32, U16, U32, BF16, F32, F64, C128 = (
    ELEMENT_TYPES[name] for name in ("pred", "s32", "u16", "u32", "bf16", "f32", "f64", "c128")
)
