"""Counts what is asked of the allocator, through hooks that pass every request on to it.

The hooks are compiled and take no lock, since the thread that allocates may be unable to wait for the GIL.
"""

import contextlib
import ctypes
import functools
import mmap
import os
from collections.abc import Iterable, Iterator, Mapping
from ctypes import c_int64
from typing import Any

import numpy as np
from numba import cfunc, types
from numba.extending import intrinsic

from xlalab.jit.lowering import WORD
from xlalab.measure.costs.elf_patching import redirected
from xlalab.native import Struct, address, cast, helper

COUNTERS = ALLOCATIONS, BYTES_ALLOCATED, PEAK_BYTES = "allocations", "bytes allocated", "peak bytes"
MALLOC_FAMILY = ("malloc", "calloc", "realloc", "free", "aligned_alloc", "memalign", "posix_memalign")
MMAP_FAMILY = ("mmap", "mmap64", "munmap")
IS_GLIBCS = "malloc" not in os.environ.get("LD_PRELOAD", "")
_MAP_FAILED = -1
_NO_BYTES = np.int64(0)  # For a literal, numba would compile `_resize` a second time.
_CHAINS = 2**20 - 3  # a prime, since addresses are aligned


class _Block(Struct):
    """An address that a hook has seen. It is never unlisted, so that threads can share the lists."""

    _fields_ = (("next", c_int64), ("start", c_int64), ("size", c_int64), ("count_number", c_int64))


_count_number, _allocations, _bytes, _held, _peak = _totals = np.zeros((5, 1), np.int64)
_NUMBER, _ALLOCATIONS, _BYTES, _HELD, _PEAK = (total.ctypes.data for total in _totals)
_heads = np.zeros(_CHAINS, np.int64)
_HEADS, _HEAD_BYTES, _BLOCK_BYTES = _heads.ctypes.data, _heads.itemsize, ctypes.sizeof(_Block)
_uncounted_calloc = types.ExternalFunction("__libc_calloc", types.int64(types.int64, types.int64))
_uncounted_free = types.ExternalFunction("__libc_free", types.none(types.int64))


@contextlib.contextmanager
def counting(hooks_by_library: Mapping[str, Mapping[str, int]]) -> Iterator[dict[str, int]]:
    """Count from zero, with these libraries calling their hooks too. The counts are filled in on leaving.

    To free what was allocated earlier lowers nothing.
    """
    counts: dict[str, int] = {}
    with contextlib.ExitStack() as stack:
        for library, its_hooks in hooks_by_library.items():
            stack.enter_context(redirected(library, its_hooks))
        _count_number[0] += 1
        _totals[1:] = 0
        yield counts
        counts.update(zip(COUNTERS, (_allocations.item(), _bytes.item(), _peak.item()), strict=True))


def hooks(names: Iterable[str]) -> dict[str, int]:
    """The address of the counting form of each of the allocator's functions."""
    return {name: _hook(name).address for name in names}


@functools.cache
def _hook(name: str) -> Any:
    real: Any

    def allocate_into(place: int, alignment: int, size: int) -> int:
        error = types.int32(real(place, alignment, size))
        if not error:
            _took(cast(place, types.int64)[0], size)
        return error

    # A block is given up before the real call, after which another thread may get its address.
    def reallocate(block: int, size: int) -> int:
        before = _resize(block, _NO_BYTES)
        moved = real(block, size)
        if size and not moved:
            _resize(block, before)
        return _took(moved, size)

    def free(block: int) -> int:
        _resize(block, _NO_BYTES)
        return real(block)

    # A file's pages are the file's, and a range that cannot be written is only reserved.
    def map_pages(at: int, size: int, mode: int, flags: int, descriptor: int, start: int) -> int:
        block = real(at, size, mode, flags, descriptor, start)
        return _took(block, size) if flags & mmap.MAP_ANONYMOUS and mode & mmap.PROT_WRITE else block

    def unmap(block: int, size: int) -> int:
        _resize(block, _NO_BYTES)
        return real(block, size)

    hook: Any = {
        "malloc": lambda size: _took(real(size), size),
        "calloc": lambda count, size: _took(real(count, size), count * size),
        "realloc": reallocate,
        "free": free,
        "aligned_alloc": lambda alignment, size: _took(real(alignment, size), size),
        "memalign": lambda alignment, size: _took(real(alignment, size), size),
        "posix_memalign": allocate_into,
        "mmap": map_pages,
        "mmap64": map_pages,
        "munmap": unmap,
    }[name.removeprefix("PyMem_Raw").lower()]
    count = hook.__code__.co_argcount
    # The process's own `malloc` may be a stub that leads through a patched table, and so back to the hook.
    library = ctypes.CDLL("libc.so.6" if IS_GLIBCS and name in MALLOC_FAMILY else None)
    real = ctypes.CFUNCTYPE(c_int64, *[c_int64] * count)((name, library))
    return cfunc(types.int64(*[types.int64] * count))(hook)


@helper
def _took(block: int, size: int) -> int:
    if block != 0 and block != _MAP_FAILED:
        _resize(block, size)
        _add(_ALLOCATIONS, 1)
        _add(_BYTES, size)
    return block


@helper
def _resize(start: int, size: int) -> int:
    """Note the size that is held at an address, and return what this count had there before."""
    link = cast(_HEADS + start % _CHAINS * _HEAD_BYTES, types.int64)
    while not link[0] or cast(link[0], _Block).start != start:
        if link[0]:
            link = cast(link[0], types.int64)  # its `next`
            continue
        new = _uncounted_calloc(1, _BLOCK_BYTES) if size else 0
        if not new:
            return 0
        cast(new, _Block).start = start
        if _set_if_zero(address(link), new):  # Another thread came first.
            _uncounted_free(new)
    block, number = cast(link[0], _Block), cast(_NUMBER, types.int64)[0]
    before = block.size if block.count_number == number else 0
    block.size, block.count_number = size, number
    _raise_to(_PEAK, _add(_HELD, size - before) + size - before)
    return before


def _atomic(emit: Any) -> Any:
    """An operation on the word at an address."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, builder.inttoptr(args[0], WORD.as_pointer()), args[1])

    return intrinsic(lambda typingctx, at, value: (types.int64(types.int64, types.int64), codegen))


# Each returns what was there before.
_add = _atomic(lambda builder, word, value: builder.atomic_rmw("add", word, value, "monotonic"))
_raise_to = _atomic(lambda builder, word, value: builder.atomic_rmw("max", word, value, "monotonic"))
_set_if_zero = _atomic(
    lambda builder, word, value: builder.extract_value(builder.cmpxchg(word, WORD(0), value, "seq_cst"), 0)
)
