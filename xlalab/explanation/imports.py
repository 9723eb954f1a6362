"""Points a loaded shared library's calls to imported functions somewhere else, for a while.

numba's runtime and typed containers are C extensions. They reach the allocator through their own
tables of imports, which placing a kernel anew does not touch.
"""

import contextlib
import ctypes
import itertools
import mmap
import platform
import sys
from collections.abc import Iterator, Mapping
from ctypes import c_int64, c_uint32, c_uint64, c_void_p

# The structures below are those of 64-bit little-endian ELF, as glibc loads it.
SUPPORTED = platform.libc_ver()[0] == "glibc" and sys.maxsize > 2**32 and sys.byteorder == "little"

_DT_PLTRELSZ, _DT_STRTAB, _DT_SYMTAB, _DT_RELA, _DT_RELASZ, _DT_JMPREL = 2, 5, 6, 7, 8, 23


class _Dynamic(ctypes.Structure):
    _fields_ = (("tag", c_int64), ("value", c_uint64))


class _LinkMap(ctypes.Structure):
    _fields_ = (("base", c_uint64), ("name", c_void_p), ("dynamic", ctypes.POINTER(_Dynamic)))


class _Relocation(ctypes.Structure):
    _fields_ = (("offset", c_uint64), ("kind", c_uint32), ("symbol", c_uint32), ("addend", c_int64))


class _Symbol(ctypes.Structure):
    _fields_ = (("name", c_uint32), ("info", c_uint32), ("value", c_uint64), ("size", c_uint64))


@contextlib.contextmanager
def redirected(library: str, targets: Mapping[str, int]) -> Iterator[None]:
    """Inside the block, the library calls these addresses in place of the functions named."""
    slots = [(slot, slot.value, targets[name]) for name, slot in _slots(library) if name in targets]
    try:
        for slot, _, target in slots:
            _make_writable(slot)
            slot.value = target
        yield
    finally:
        for slot, original, target in slots:
            if slot.value == target:
                slot.value = original


def _slots(library: str) -> Iterator[tuple[str, c_void_p]]:
    loaded = _LinkMap.from_address(ctypes.CDLL(library)._handle)
    entries = itertools.takewhile(lambda entry: entry.tag, map(loaded.dynamic.__getitem__, itertools.count()))
    dynamic = {entry.tag: entry.value for entry in entries}
    symbols = ctypes.cast(dynamic[_DT_SYMTAB], ctypes.POINTER(_Symbol))
    for start, size in (_DT_RELA, _DT_RELASZ), (_DT_JMPREL, _DT_PLTRELSZ):
        count = dynamic.get(size, 0) // ctypes.sizeof(_Relocation)
        for relocation in (_Relocation * count).from_address(dynamic[start]) if count else ():
            if relocation.symbol:
                name = ctypes.string_at(dynamic[_DT_STRTAB] + symbols[relocation.symbol].name)
                yield name.decode(), c_void_p.from_address(loaded.base + relocation.offset)


def _make_writable(slot: c_void_p) -> None:
    page = c_void_p(ctypes.addressof(slot) & -mmap.PAGESIZE)
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    if protect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), "cannot redirect the allocator")
