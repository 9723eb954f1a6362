import platform

import numpy as np
import pytest
from numba import njit, types

from xlalab import native
from xlalab.measure.checks.marker import MARKERS, marking


@njit
def from_numba(n):
    np.zeros(n, np.uint8).sum()
    return np.empty(n, np.uint8)


@njit
def from_malloc(n):
    block = native.allocate(types.uint8, n + 16)  # glibc keeps its own links in the first 16 bytes.
    native.barrier(block)
    copied = np.array([block[i + 16] for i in range(n)])
    native.free(block)
    return copied


def from_numpy(n):
    np.zeros(n, np.uint8)
    return np.empty(n, np.uint8)


@pytest.mark.parametrize("new", [from_numpy, from_numba, from_malloc])
def test_new_memory_of_any_size_holds_the_marker(new):
    if new is from_malloc and platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc")
    new(1)
    for marker in MARKERS:
        for size in 1, 100, 5000, 2**20:
            with marking(marker):
                assert set(new(size).tolist()) == {marker}
                assert not np.zeros(size).any()


def test_the_marker_ends_with_the_block_even_after_an_error():
    with pytest.raises(KeyError), marking(MARKERS[0]):
        raise KeyError
    for new in from_numpy, from_numba:
        assert (new(2**26)[:: 2**16] != MARKERS[0]).all()
