"""Checks a kernel's first call with each set of sizes: its indices, and that it writes all of its outputs.

Checked indices keep LLVM from vectorising, so later calls run the kernel as it was written.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import overload

from xlalab import native
from xlalab.jit import dispatchers
from xlalab.xla.ffi.dtypes import byte_widths
from xlalab.xla.ffi.emitting import each
from xlalab.xla.ffi.functions import callable_from_handler
from xlalab.xla.ffi.views import View

_INLINED: dict[str, Any] = {"jit_options": {"forceinline": True}, "strict": False}
_SLOTS = 1024  # for the hashes of the sizes that have passed; one more word counts them
_MIXER = 0x2545F4914F6CDD1D
# As floats, a NaN and a huge number. Both outlast `out[i] += x`, which reads what was never written.
_MARKERS = (0xFF, 0xFE)

_tables: list[np.ndarray] = []  # XLA may call a handler for as long as the process lives.


def with_first_calls_checked(function: Any) -> Any:
    """What a handler calls with its views and attributes, to run `function` on their arrays."""
    kernel = callable_from_handler(function)
    check = callable_from_handler(_checking(function))
    _tables.append(np.zeros(_SLOTS + 1, np.int64))
    address = _tables[-1].ctypes.data

    @native.inline
    def call(*values: Any) -> None:
        passed, sizes = native.cast(address, types.int64), 0
        for part in each(_hash, values):
            sizes = (sizes + part) * _MIXER
        sizes |= 1
        if passed[_slot(passed, sizes)] == sizes:
            kernel(*each(_unwrap, values))
        else:
            check(*values)
            _remember(passed, sizes)

    return call


@native.inline
def _slot(passed: Any, sizes: int) -> int:
    """The slot that holds this hash, or else the free one that is to."""
    slot = (sizes >> 40) % _SLOTS
    while passed[slot] != sizes and passed[slot] != 0:
        slot = (slot + 1) % _SLOTS
    return slot


@native.helper
def _remember(passed: Any, sizes: int) -> None:
    if passed[_SLOTS] >= _SLOTS // 2:
        native.zero(passed, _SLOTS + 1)
    passed[_slot(passed, sizes)] = sizes
    passed[_SLOTS] += 1


def _checking(function: Any) -> Any:
    kernel = callable_from_handler(dispatchers.with_bounds_checks(function))
    unwritten = (
        f"{function.__name__} leaves elements of an output unwritten. "
        "Write each before you read it, as `out[:] = ...` does and `out = ...` does not"
    )

    @njit(no_cpython_wrapper=True)
    def check(*values: Any) -> None:
        outputs, elements = each(_output, values), 0
        for _, count, _ in outputs:
            elements += count
        written = np.zeros(elements, np.bool_)
        # An answer may be equal to one marker, but not to both.
        for marker in _MARKERS:
            for data, count, width in outputs:
                _fill(data, count * width, marker)
            kernel(*each(_unwrap, values))
            found = first = 0
            for data, count, width in outputs:
                found += _still_marked(data, count, width, marker, written, first)
                first += count
            if not found:
                return
        raise ValueError(unwritten)

    return check


@native.helper
def _fill(data: Any, size: int, marker: int) -> None:
    for i in range(size):
        data[i] = marker


@native.helper
def _still_marked(data: Any, count: int, width: int, marker: int, written: Any, first: int) -> int:
    """Counts the elements that have held the marker after every call so far, and ticks off the others."""
    found = 0
    for element in range(count):
        for byte in range(width):
            written[first + element] |= data[element * width + byte] != marker
        found += not written[first + element]
    return found


def _unwrap(value: Any) -> Any:
    """A view's array, or an attribute as it is."""


def _output(value: Any) -> Any:
    """An output's bytes, its number of elements and their width. Any other value has no elements."""


def _hash(value: Any) -> Any:
    """Of what a loop may take its bounds from: sizes, and attributes that are integers."""


@overload(_unwrap, **_INLINED)
def _compile_unwrap(value: Any) -> Any:
    return (lambda value: value.array) if isinstance(value, View) else (lambda value: value)


@overload(_output, **_INLINED)
def _compile_output(value: Any) -> Any:
    if not (isinstance(value, View) and value.known.writable):
        return lambda value: (native.null(types.uint8), types.int64(0), types.int64(0))
    width = int(byte_widths()[value.known.dtype])
    return lambda value: (
        native.cast(value.untyped_data, types.uint8),
        value.element_count,
        types.int64(width),
    )


@overload(_hash, **_INLINED)
def _compile_hash(value: Any) -> Any:
    def of_view(value: Any) -> int:
        total = 0
        for axis in range(value.rank):
            total = (total + value.fields.dims[axis]) * _MIXER
        return total

    def of_members(value: Any) -> int:
        total = 0
        for part in each(_hash, value):
            total = (total + part) * _MIXER
        return total

    if isinstance(value, View):
        return of_view
    if isinstance(value, types.BaseTuple) and len(value):
        return of_members
    if isinstance(value, types.Integer | types.Boolean):
        return lambda value: types.int64(value)
    return (lambda value: len(value)) if isinstance(value, types.Array) else (lambda value: types.int64(0))
