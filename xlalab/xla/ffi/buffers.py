"""Decoding of arguments and results. XLA's change is the step from `copy_fields` to `point_at_record`."""

import ctypes
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xlalab import native
from xlalab.errors import InputError
from xlalab.xla.ffi.diagnostics import Problem, Site, note
from xlalab.xla.ffi.dtypes import data_type
from xlalab.xla.ffi.layout import BUFFER_KIND
from xlalab.xla.ffi.views import wrap

ANY = -1  # in place of a dtype or a rank that is not checked
MAX_RANK = 64  # numpy's limit
_WORD = ctypes.sizeof(ctypes.c_void_p)


@dataclass(frozen=True)
class Buffer:
    """The type of an argument or result. What is left as None is not checked: `Buffer()` takes any buffer."""

    dtype: Any = None
    rank: int | None = None

    def __post_init__(self) -> None:
        if self.dtype is not None:
            object.__setattr__(self, "dtype", data_type(self.dtype))
        if self.rank is not None:
            if not (np.issubdtype(type(self.rank), np.integer) and 0 <= self.rank <= MAX_RANK):
                raise InputError(
                    f"rank must be None or a whole number from 0 to {MAX_RANK}, not {self.rank!r}"
                )
            object.__setattr__(self, "rank", int(self.rank))


class Copy(NamedTuple):
    data: Any
    dims: Any
    rank: int


class Rest(NamedTuple):
    records: Any
    size: int


@native.inline
def copy_fields(record: Any) -> Any:
    """What a view holds."""
    native.count("bytes copied", 3 * _WORD)
    return Copy(record.data, record.dims, record.rank)


@native.inline
def point_at_record(record: Any) -> Any:
    """What a view holds."""
    native.count("bytes copied", _WORD)
    return record


@native.inline
def check_in_turn(buffers: Any, index: int, dtype: int, rank: int, site: Site, diagnostics: Any) -> bool:
    """XLA's checks: kind, then dtype, then rank, each with its own diagnostic."""
    native.count("buffer checks", 1)
    if buffers.types[index] != BUFFER_KIND:
        note(diagnostics, site, Problem.BUFFER_KIND, BUFFER_KIND, buffers.types[index])
        return False
    record = buffers.records[index]
    native.count("buffer checks", dtype != ANY)
    if dtype != ANY and record.dtype != dtype:
        note(diagnostics, site, Problem.DTYPE, dtype, record.dtype)
        return False
    native.count("buffer checks", rank != ANY)
    if rank != ANY and record.rank != rank:
        note(diagnostics, site, Problem.RANK, rank, record.rank)
        return False
    return True


@native.inline
def check_fused(buffers: Any, index: int, dtype: int, rank: int, site: Site, diagnostics: Any) -> bool:
    """One test of dtype and rank together. `all_are_buffers` has seen the kinds."""
    native.count("buffer checks", dtype != ANY or rank != ANY)
    record = buffers.records[index]
    wrong_dtype = 0 if dtype == ANY else np.uint32(record.dtype) ^ dtype
    wrong_rank = 0 if rank == ANY else record.rank ^ rank
    return wrong_dtype | wrong_rank == 0


@native.inline
def all_are_buffers(buffers: Any, n: int) -> bool:
    """One test of the first n kind tags. With n constant, it is a vector comparison."""
    native.count("buffer checks", n > 0)
    wrong = np.int32(0)
    for index in range(n):
        wrong = np.int32(wrong | buffers.types[index] ^ BUFFER_KIND)
    return wrong == 0


@native.inline
def decode_buffer(
    buffers: Any, diagnostics: Any, site: Site, dtype: int, rank: int, view: Any, check: Any, keep: Any
) -> Any:
    if not check(buffers, site.number, dtype, rank, site, diagnostics):
        return None
    return wrap(view, keep(buffers.records[site.number]))


@native.inline
def decode_remaining(
    buffers: Any, diagnostics: Any, first: Site, dtype: int, rank: int, remaining: Any
) -> Any:
    decoded = True
    for index in range(first.number, buffers.size):
        site = Site(first.position, first.label, index)
        decoded &= check_in_turn(buffers, index, dtype, rank, site, diagnostics)
    if not decoded:
        return None
    return wrap(remaining, Rest(buffers.records + first.number, buffers.size - first.number))
