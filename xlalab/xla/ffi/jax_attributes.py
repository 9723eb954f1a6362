"""Python values as attributes of a JAX custom call.

JAX caches compiled calls by their attributes' hashes. So these must be hashable all the way down, and by
their bits: as numbers, 0.0 and -0.0 would share a call.
"""

import collections
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from xlalab.errors import InputError
from xlalab.xla.ffi import frames
from xlalab.xla.ffi.attributes import Array, AttributeType, Record, attribute_type


class Constant(NamedTuple):
    value: Any  # as JAX takes it
    type: AttributeType


def _bits(value: Any) -> tuple[Any, ...]:
    return value.dtype, value.shape, value.tobytes()


def _by_bits(numpy_class: type) -> Any:
    """A subclass whose values are equal only when their bits are."""

    class ByBits(numpy_class):
        def __hash__(self) -> int:
            return hash(_bits(self))

        def __eq__(self, other: object) -> bool:
            return isinstance(other, ByBits) and _bits(self) == _bits(other)

    return ByBits


_BY_BITS = {numpy_class: _by_bits(numpy_class) for numpy_class in (np.ndarray, np.float32, np.float64)}


class _Members(dict[str, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def constant(name: str, value: Any) -> Constant:
    from jax.core import Tracer

    if isinstance(value, Tracer):
        raise InputError(f"attribute {name!r} is traced; make it static, or pass it as an input")
    if isinstance(value, str):
        return Constant(frames.encoded(value), str)
    if isinstance(value, bytes):
        return Constant(value, bytes)
    if isinstance(value, Mapping) or frames.is_struct(value):
        given = value if isinstance(value, Mapping) else value._asdict()
        cls = _struct_class(tuple(given)) if isinstance(value, Mapping) else type(value)
        members = {key: constant(f"{name}.{key}", member) for key, member in given.items()}
        record = Record(cls, tuple(member.type for member in members.values()))
        return Constant(_Members({key: member.value for key, member in members.items()}), record)
    array = frames.numbers(name, value)
    if not _jax_can_pass(array):
        raise InputError(
            f"JAX cannot pass this {array.dtype} value as attribute {name!r}; pass it as an input"
        )
    if array.ndim:
        return Constant(array.copy().view(_BY_BITS[np.ndarray]), Array(array.dtype))
    scalar = _BY_BITS.get(array.dtype.type, array.dtype.type)(array[()])
    return Constant(scalar, attribute_type(array.dtype))


def _jax_can_pass(array: np.ndarray) -> bool:
    if array.ndim:
        return array.dtype.kind not in "bc"
    return array.dtype.kind != "c" and not (array.dtype == np.uint64 and array > np.iinfo(np.int64).max)


@functools.cache
def _struct_class(names: tuple[str, ...]) -> Any:
    try:
        return collections.namedtuple("Attributes", names)
    except ValueError as error:
        raise InputError(f"a dict of attributes becomes a namedtuple: {error}") from None
