"""Copies of a kernel's arguments that keep the originals' numba types and memory layout."""

import copy
import ctypes
import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from xlalab.jit.decorated import instance_fields, is_typed
from xlalab.results.gc_pause import without_collection

_PLAIN = frozenset({int, float, str})


def clone(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """A deep copy. An object that is passed twice is copied once."""
    seen = {} if seen is None else seen
    if id(value) not in seen:
        seen[id(value)] = (value, value)  # A cycle ends at the original.
        seen[id(value)] = (value, _clone(value, seen))
    return seen[id(value)][1]


def _clone(value: Any, seen: dict[int, Any]) -> Any:
    if (fields := instance_fields(value)) is not None:
        from xlalab.jit.instances import blank_like

        duplicate = blank_like(value)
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
    if is_typed(value):
        duplicate = value.copy()
        for key in value if isinstance(value, Mapping) else range(len(value)):
            if (item := clone(original := value[key], seen)) is original:
                break  # The items all have one type, and this one cannot change.
            duplicate[key] = item
        return duplicate
    if is_tensor(value):  # deepcopy refuses a tensor that was computed with gradients.
        return value.detach().clone().requires_grad_(value.requires_grad)
    try:
        duplicate = copy.deepcopy(value, made := dict[int, Any]())
    except MemoryError:
        raise
    except Exception:
        return value  # A handle, such as a file or a lock, has no copy.
    disarm(each for original, each in made.items() if original != id(each))
    return duplicate


def has_finaliser(value: Any) -> bool:
    return inspect.isfunction(getattr(type(value), "__del__", None))


def disarm(duplicates: Iterable[Any]) -> None:
    """Keep each copy's `__del__` from running, since it would release what its original owns, such as a file.

    Python finalises an object only once, so that is done now, while the method does nothing.
    """
    for duplicate in filter(has_finaliser, duplicates):
        owner = next(kind for kind in type(duplicate).__mro__ if "__del__" in vars(kind))
        finaliser = vars(owner)["__del__"]
        with without_collection():
            type.__setattr__(owner, "__del__", lambda _: None)
            ctypes.pythonapi.PyObject_CallFinalizer(ctypes.py_object(duplicate))
            type.__setattr__(owner, "__del__", finaliser)


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and type(value) is torch.Tensor


def _clone_array(array: np.ndarray) -> np.ndarray:
    if array.flags.forc:
        duplicate = array.copy("K")
    else:
        low, high = np.lib.array_utils.byte_bounds(array)
        memory = np.empty(high - low, np.uint8)
        duplicate = np.ndarray(array.shape, array.dtype, memory, array.ctypes.data - low, array.strides)
        duplicate[...] = array
    duplicate.flags.writeable = array.flags.writeable
    return duplicate


def footprint(value: Any) -> int:
    """Roughly the bytes that a copy takes."""
    if isinstance(value, tuple | list):
        return sum(sys.getsizeof(item) if type(item) in _PLAIN else footprint(item) for item in value)
    if is_typed(value):
        return 16 * len(value)
    try:
        return int(getattr(value, "nbytes", 0)) or sys.getsizeof(value)
    except NotImplementedError:  # the random keys of older JAX
        return sys.getsizeof(value)
