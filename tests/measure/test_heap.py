import ctypes
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

from xlalab.measure.costs import elf_patching, heap

pytestmark = pytest.mark.skipif(not elf_patching.SUPPORTED, reason="allocations are counted with glibc only")


def hook(name, arguments):
    return ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * arguments)(heap.hooks([name])[name])


def call(name, *args):
    return hook(name, len(args))(*args)


def test_blocks_count_at_the_size_asked_for_and_a_refusal_changes_nothing():
    with heap.counting({}) as counts:
        call("free", 0)
        assert call("malloc", 2**62) == 0
        block = call("realloc", call("calloc", 4, 25), 300)
        assert call("realloc", block, 2**62) == 0
        call("posix_memalign", ctypes.addressof(aligned := ctypes.c_void_p()), 64, 50)
        call("free", block)
        call("free", aligned.value)
        call("free", call("aligned_alloc", 64, 128))
        call("free", call("memalign", 64, 256))
    assert counts == {"allocations": 5, "bytes allocated": 834, "peak bytes": 350}


def test_mapped_memory_counts():
    with heap.counting({}) as counts:
        assert call("mmap", 0, 2**62, 3, 0x22, -1, 0) == -1
        for _ in range(2):
            call("munmap", call("mmap", 0, 4096, 3, 0x22, -1, 0), 4096)
    assert counts == {"allocations": 2, "bytes allocated": 8192, "peak bytes": 4096}


def test_freeing_what_an_earlier_call_allocated_does_not_hide_the_peak():
    earlier = call("malloc", 999)
    with heap.counting({}) as counts:
        call("free", earlier)
        call("free", call("malloc", 999))
    assert counts["peak bytes"] == 999


def test_threads_lose_no_block():
    malloc, free, blocks = hook("malloc", 1), hook("free", 1), 300_000

    @numba.njit("none(int64)", nogil=True)
    def churn(size):
        for _ in range(2):
            for block in np.array([malloc(size) for _ in range(blocks)]):
                free(block)

    with heap.counting({}) as counts, ThreadPoolExecutor(4) as pool:
        list(pool.map(churn, [24] * 4))
        call("free", call("malloc", 10**8))  # It is the whole peak only if nothing else is still held.
    assert (counts["allocations"], counts["peak bytes"]) == (8 * blocks + 1, 10**8)
