"""Copies of a kernel's arguments that numba types, and memory serves, like the originals."""

import copy
import sys
from typing import Any

import numpy as np
from numba import typed
from numpy.lib.array_utils import byte_bounds

from xlalab.jit import instances

_PLAIN = frozenset({int, float, str})


def clone(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """A deep copy. An object that is passed twice is copied once."""
    seen = {} if seen is None else seen
    if id(value) not in seen:
        seen[id(value)] = (value, value)  # A cycle ends at the original.
        seen[id(value)] = (value, _clone(value, seen))
    return seen[id(value)][1]


def _clone(value: Any, seen: dict[int, Any]) -> Any:
    if (fields := instances.fields(value)) is not None:
        duplicate = instances.blank_like(value)
        for name, field in fields.items():
            setattr(duplicate, name, clone(field, seen))
        return duplicate
    if isinstance(value, int | float | complex | str | bytes | np.number) or callable(value):
        return value
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return _clone_array(value)
    if type(value) in (tuple, list):
        return type(value)(item if type(item) in _PLAIN else clone(item, seen) for item in value)
    if type(value) is dict:
        return {key: clone(item, seen) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(clone(item, seen) for item in value)
    if isinstance(value, typed.List | typed.Dict):
        duplicate = value.copy()
        for key in range(len(value)) if isinstance(value, typed.List) else value:
            if (item := clone(original := value[key], seen)) is original:
                break  # The items all have one type, and this one cannot change.
            duplicate[key] = item
        return duplicate
    if is_tensor(value):  # One that was computed with gradients refuses a deep copy.
        return value.detach().clone().requires_grad_(value.requires_grad)
    try:
        return copy.deepcopy(value)
    except Exception:
        return value  # A handle, such as a file or a lock, has no copy.


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is torch.Tensor


def _clone_array(array: np.ndarray) -> np.ndarray:
    if array.flags.forc:
        duplicate = array.copy("K")
    else:
        low, high = byte_bounds(array)
        memory = np.empty(high - low, np.uint8)
        duplicate = np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - low, array.strides)
        duplicate[...] = array
    duplicate.flags.writeable = array.flags.writeable
    return duplicate


def footprint(value: Any) -> int:
    """Roughly the bytes that a copy takes."""
    if isinstance(value, tuple | list):
        return sum(map(footprint, value))
    if isinstance(value, typed.List | typed.Dict):
        return 16 * len(value)
    return int(getattr(value, "nbytes", 0)) or sys.getsizeof(value)
