import gc
import random
import re
import weakref

import numba
import numpy as np
import pytest

from xlalab import native
from xlalab.jit import driver, placement
from xlalab.measure.checks.dead_code import KernelCode
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.experiment import Call
from xlalab.measure.schedule.planning import Calibration


@numba.njit
def tally(calls, values):
    seen = {}
    for value in np.sort(values):
        seen[value] = 1
    calls[0] += len(seen)
    return values * 2


@native.out_of_line(native.Prototype(numba.int64, numba.int64))
def successor(x):
    return x + 1


@numba.njit
def is_even(n):
    return True if n == 0 else is_odd(n - 1)


@numba.njit
def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def test_every_placement_runs_the_kernel_once_a_trip():
    calls = np.zeros(1, np.int64)
    loop = CompiledLoop(Call(tally, (calls, np.array([3, 1, 3]))))
    for seed in range(2):
        loop.place(seed)(10)
    assert calls[0] == 2 * 10 * 2


def test_fresh_arguments_are_each_used_once():
    counters = [np.zeros(1, np.int64) for _ in range(4)]
    values = np.array([3, 1, 3])
    CompiledLoop(Call(tally, (counters[0], values))).place(0)(3, [(c, values) for c in counters[1:]])
    assert [int(c[0]) for c in counters] == [0, 2, 2, 2]


def test_every_function_moves_between_placements():
    ir = CompiledLoop(Call(native.kernel(lambda x: successor(x)), (1,))).ir
    assert (
        placement.shifted(ir, random.Random(0)).count(" prefix [")
        == len(re.findall("^define", ir, re.M))
        == 2
    )
    copies = [placement.Placement(ir, random.Random(i // 4), {}, i % 4) for i in range(12)]
    assert {copy.address(driver.NAME) % 64 for copy in copies} == {0, 16, 32, 48}


def test_the_loop_reads_its_arguments_and_keeps_its_result_on_every_trip():
    ir = CompiledLoop(Call(numba.njit(lambda x: x * x), (3.0,))).ir
    trip = ir[ir.index("trip:") : ir.index("done:")]
    assert re.search(r"load.*fmul.*store.*asm sideeffect", trip, re.S)
    assert "cpython" not in ir


def test_defaults_stars_declared_types_recursion_and_prints_work(capfd):
    out = np.zeros(1)

    @numba.njit
    def varied(out, n, scale=2):
        out[0] = scale * n + is_even(n)
        print("from a copy")

    @numba.njit("void(float64[:], float64)")
    def declared(out, value):
        out[0] += value

    CompiledLoop(Call(declared, (out, 1))).place(0)(5)
    assert out[0] == 5
    CompiledLoop(Call(varied, (out, 4))).place(0)(1)
    assert (out[0], capfd.readouterr().out) == (9, "from a copy\n")
    CompiledLoop(Call(numba.njit(lambda *args: declared(args[0], args[1])), (out, 1.0))).place(0)(2)
    assert out[0] == 11


def test_a_kernel_that_raises_gives_its_own_error():
    with pytest.raises(ZeroDivisionError):
        CompiledLoop(Call(numba.njit(lambda x: 1 // x), (0,))).place(0)(5)


def dropped(x):
    total = 0.0
    for value in x:
        total += value


def summed(x):
    total = 0.0
    for value in x:
        total += value
    return total


def formula(x):
    total = 0
    for i in range(len(x)):
        total += i
    return total


def stored(x):
    x[0] = 1.0


@pytest.mark.parametrize(
    ("function", "does_nothing", "has_no_loop"),
    [
        (dropped, True, True),
        (lambda x: x, True, True),
        (summed, False, False),
        (formula, False, True),
        (stored, False, True),
    ],
)
def test_removed_work_is_seen_in_the_code(function, does_nothing, has_no_loop):
    code = KernelCode(CompiledLoop(Call(numba.njit(function), (np.ones(4),))).compiled)
    assert (code.does_nothing(), code.has_no_loop()) == (does_nothing, has_no_loop)


@pytest.mark.parametrize(
    ("call_seconds", "iterations"),
    [([15e-9, 20e-9], [5000, 5000]), ([1e-6, 50e-6], [100, 2]), ([1e-9, 0.01], [500_000, 1])],
)
def test_alike_sides_get_one_iteration_count_and_others_fill_their_own_block(call_seconds, iterations):
    found = Calibration(1, seconds=dict(zip("ab", call_seconds, strict=True)))
    assert [*found.iterations(["a", "b"]).values()] == iterations


def test_the_garbage_collector_may_free_a_placement():
    for seed in range(10):
        cycle = [placement.Placement("define i64 @f() {\n ret i64 1\n}\n", random.Random(seed), {})]
        cycle.append(cycle)
        gone = weakref.ref(cycle[0])
        del cycle
        gc.collect(1)
    gc.collect()
    assert gone() is None


def test_four_copies_in_a_row_put_each_function_at_each_step_of_a_cache_line():
    ir = "define i64 @f() {\n ret i64 1\n}\ndefine i64 @g() {\n ret i64 2\n}\n"
    copies = [placement.shifted(ir, random.Random(0), turn) for turn in range(4)]
    for offsets in zip(*(re.findall(r"prefix \[(\d+)", copy) for copy in copies), strict=True):
        assert sorted(int(offset) % 64 for offset in offsets) == [0, 16, 32, 48]
