"""Patches a loaded library's ELF tables, so that its calls of imported functions go elsewhere for a while.

numpy, JAX and numba's runtime reach the allocator through their own tables of imports.
"""

import contextlib
import ctypes
import functools
import itertools
import mmap
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from ctypes import c_char_p, c_int64, c_uint32, c_uint64, c_void_p
from pathlib import Path

import numpy as np

# The structures below are those of 64-bit little-endian ELF, as glibc loads it.
SUPPORTED = platform.libc_ver()[0] == "glibc" and sys.maxsize > 2**32 and sys.byteorder == "little"

_DT_PLTRELSZ, _DT_STRTAB, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_JMPREL = 2, 5, 6, 7, 8, 23
_RELOCATION = np.dtype([("offset", "u8"), ("kind", "u4"), ("symbol", "u4"), ("addend", "i8")])
_SYSTEM_LIBRARIES = ("libc.so", "ld-", "linux-vdso")


class _Dynamic(ctypes.Structure):
    _fields_ = (("tag", c_int64), ("value", c_uint64))


class _LinkMap(ctypes.Structure):
    _fields_ = (
        ("base", c_uint64),
        ("name", c_char_p),
        ("dynamic", ctypes.POINTER(_Dynamic)),
        ("next", c_void_p),
    )


class _Symbol(ctypes.Structure):
    _fields_ = (("name", c_uint32), ("info", c_uint32), ("value", c_uint64), ("size", c_uint64))


@contextlib.contextmanager
def redirected(library: str, targets: Mapping[str, int]) -> Iterator[None]:
    """Inside the block, the library calls these addresses in place of the functions named."""
    slots = [(slot, slot.value, targets[name]) for name, slot in _slots(library, frozenset(targets))]
    try:
        for slot, _, target in slots:
            _make_writable(slot)
            slot.value = target
        yield
    finally:
        for slot, original, target in slots:
            if slot.value == target:
                slot.value = original


def libraries() -> list[str]:
    """All that this process has loaded, itself included, but for the C library and the loader."""
    loaded, names = _LinkMap.from_address(ctypes.CDLL(None)._handle), []
    while True:
        names.append(os.fsdecode(loaded.name or b""))
        if not loaded.next:
            return [name for name in names if not Path(name).name.startswith(_SYSTEM_LIBRARIES)]
        loaded = _LinkMap.from_address(loaded.next)


@functools.cache
def _slots(library: str, wanted: frozenset[str]) -> list[tuple[str, c_void_p]]:
    loaded = _LinkMap.from_address(ctypes.CDLL(library or None)._handle)
    entries = itertools.takewhile(lambda entry: entry.tag, map(loaded.dynamic.__getitem__, itertools.count()))
    dynamic = {entry.tag: entry.value for entry in entries}
    symbols = ctypes.cast(dynamic[_DT_SYMTAB], ctypes.POINTER(_Symbol))
    found = []
    for start, size in (_DT_RELA, _DT_RELASZ), (_DT_JMPREL, _DT_PLTRELSZ):
        table = ctypes.string_at(dynamic[start], dynamic[size]) if dynamic.get(size) else b""
        relocations = np.frombuffer(table, _RELOCATION)
        for offset, symbol in relocations[relocations["symbol"] > 0][["offset", "symbol"]].tolist():
            if (name := os.fsdecode(ctypes.string_at(dynamic[_DT_STRTAB] + symbols[symbol].name))) in wanted:
                found.append((name, c_void_p.from_address(loaded.base + offset)))
    return found


def _make_writable(slot: c_void_p) -> None:
    page = c_void_p(ctypes.addressof(slot) & -mmap.PAGESIZE)
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    if protect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), "cannot redirect the allocator")
