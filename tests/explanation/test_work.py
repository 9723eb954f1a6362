"""One instrumented worker counts all these kernels, whose allocations are known by construction."""

import functools
import os

import numba
import numpy as np
import pytest
from numba import typed, types

import xlalab
from xlalab import native
from xlalab.errors import InputError
from xlalab.explanation import work_sweep
from xlalab.measure.costs import elf_patching
from xlalab.measure.own import own_experiment

pytestmark = pytest.mark.skipif(not elf_patching.SUPPORTED, reason="allocations are counted with glibc only")

N = 1000
HEADER = 48 + 2 * 32  # numba's record of an array, and room to align its data


@functools.cache
def counted():
    @numba.njit
    def nothing(x):
        return x[0]

    @numba.njit
    def array(x):
        return np.empty(len(x))

    @numba.njit
    def raw(x):
        for n in (10, 30, 20):
            block = native.allocate(types.int64, n)
            native.barrier(block)
            native.free(block)
        native.count("blocks", 3)
        native.count("never", 0)

    @numba.njit
    def container(x):
        items = typed.List.empty_list(types.int64)
        for i in range(len(x)):
            items.append(i)
        return len(items)

    @numba.njit(parallel=True)
    def threads(x):
        for i in numba.prange(len(x)):
            native.barrier(np.empty(5 + i % 2))

    @numba.njit
    def raises(x):
        y = np.empty(len(x))
        native.barrier(y)
        raise ValueError("no good")

    @numba.njit
    def spoils(x):
        native.count("spoilt", int(x[0]))
        x[0] = 1

    def numpy(x):
        return x + 1

    kernels = (nothing, array, raw, container, threads, raises, spoils, numpy)
    variants = {kernel.__name__: kernel for kernel in kernels} | {"after": spoils}
    return xlalab.explain(variants, np.zeros(N)).work


def heap(variant):
    counts = counted().counts[variant]
    return counts["allocations"], counts["bytes allocated"], counts["peak bytes"]


def test_passing_arguments_is_not_counted():
    assert heap("nothing") == (0, 0, 0)


def test_an_array_is_one_allocation():
    assert heap("array") == (1, 8 * N + HEADER, 8 * N + HEADER)


def test_frees_lower_the_peak():
    assert heap("raw") == (3, 480, 240)


def test_a_typed_list_is_counted_as_it_grows():
    allocations, total, peak = heap("container")
    assert 10 < allocations < 50
    assert 8 * N < peak < 10 * N < total


def test_other_threads_are_counted():
    assert heap("threads")[:2] == (N, N * (44 + HEADER))


def test_marked_work_is_zero_where_it_is_not_done():
    counts = counted().counts
    assert (counts["raw"]["blocks"], counts["nothing"]["blocks"]) == (3, 0)
    assert "never" not in counted().counters


def test_every_variant_gets_the_input_as_it_was_given():
    assert {"spoils", "after"} <= set(counted().counts)
    assert "spoilt" not in counted().counters


def test_other_callables_say_what_is_not_counted():
    counts = counted().counts["numpy"]
    assert "allocations" not in counts
    assert 8 * N <= counts["traced peak bytes"] < 9 * N
    assert "not counted" in str(counted())
    assert any(note.startswith("numpy is not a numba kernel") for note in counted().notes)


def test_an_error_costs_only_its_variant():
    assert "raises" not in counted().counts
    assert "Nothing to show: raises failed in (float64[1000]): ValueError: no good." in counted().notes


def test_a_crash_an_endless_loop_and_a_failed_set_up_cost_only_themselves():
    calls = []

    def setup(n):
        return (10 // n,)

    def spins(n):
        calls.append(n)
        while len(calls) > 1:
            pass

    variants = {"crashes": lambda n: os.abort(), "fine": lambda n: bytes(n), "spins": spins}
    work = work_sweep(own_experiment(variants, setup, {"n": [0, 1]}, timeout=0.3))
    assert {case: list(counts) for case, counts in work.by_case.items()} == {"n=0": [], "n=1": ["fine"]}
    said = " ".join(work.notes)
    assert "the set-up failed in n=0: ZeroDivisionError" in said
    assert "crashes crashed in n=1" in said
    assert "spins failed in n=1: no answer within 0.3 s" in said
    with pytest.raises(InputError, match="there are 2 cases"):
        _ = work.counts


def test_bad_input():
    with pytest.raises(InputError, match="takes a study"):
        work_sweep("ffi")
    with pytest.raises(InputError, match="its own cases"):
        work_sweep(own_experiment({"a": abs, "b": abs}), {"n": [1]})
