"""What a sweep says to the classic mistakes. No test here depends on how long anything took."""

import ctypes
import functools
import importlib
import os
import random
import sys
import textwrap
import threading
from dataclasses import replace

import numba
import numba.experimental
import numpy as np
import pytest

import xlalab
from tests.measure.sweeps import BRIEF, import_jax, sweep
from xlalab.errors import InputError
from xlalab.measure.grid import as_values
from xlalab.measure.shipping.fingerprint import Fingerprint


@numba.njit
def total(x):
    return x.sum()


@numba.njit
def sort_in_place(x):
    x.sort()


def test_a_grid_of_numbers_and_other_values_gives_a_row_for_each_point():
    grid = {"n": [4, 8], "dtype": [np.float32, np.int64]}
    table, results = sweep({"old": total, "new": total}, lambda n, dtype: np.ones(n, dtype), grid)
    assert table.loc["n=8/dtype=int64", "new"]["params"] == {"n": 8, "dtype": "int64"}
    assert len(table) == 4
    assert (table.ratio_low < table.ratio_high).all()
    assert xlalab.read(results.path).table().equals(results.table())


def test_later_passes_get_other_placements_whatever_the_state_of_the_core():
    preset = replace(BRIEF, passes=3, least_passes=3)
    results = xlalab.sweep({"old": total, "new": total}, lambda n: np.ones(n), {"n": [4]}, preset=preset)
    assert set(results.samples.placement) >= {0, 1}


def test_different_answers_fail_unless_the_check_allows_them():
    variants = {"old": np.sum, "wrong": lambda x: x[1:].sum(), "right": lambda x: x[::-1].sum()}
    table, results = sweep(variants)
    assert "old and wrong give different answers in n=50: 1275.0 against 1225.0" in table.note.iloc[0]
    assert list(table.status) == ["failed", "ok"]
    assert results.failed
    for check in (0.1, np.float32(0.1), False, lambda a, b: a >= b):
        assert not sweep(variants, check=check)[1].failed


def test_a_kernel_that_changes_its_input_gets_no_verdict_until_its_input_is_fresh():
    variants = {"old": np.sort, "new": sort_in_place}
    row = sweep(variants)[0].iloc[0]
    assert "new changes its input (argument 1)" in row.note
    assert row.verdict == "inconclusive"
    row = sweep(variants, fresh_input=True)[0].iloc[0]
    assert "changes its input" not in row.note
    assert "new is called from Python like the others" in row.note


def test_fresh_input_reaches_every_call():
    def once(x):
        assert x[0] > 0
        x[0] = 0

    assert not sweep({"old": once, "new": once}, fresh_input=True)[1].failed


def test_a_result_buffer_is_compared_and_is_no_mistake():
    def setup(n):
        return np.ones(n), np.zeros(n)

    def double(x, out):
        np.add(x, x, out)

    def triple(x, out):
        np.multiply(x, 3, out)

    def accumulate(x, out):
        out += 2 * x

    table, _ = sweep({"old": double, "same": double, "wrong": triple}, setup)
    assert "taken for a result buffer" in table.note.iloc[0]
    assert "2.0 against 3.0 at [0]" in table.note.iloc[1]
    assert "changes its input" in sweep({"old": double, "new": accumulate}, setup)[0].note.iloc[0]


def test_removed_work_gets_no_verdict():
    @numba.njit
    def forgetful(x):
        x.sum()

    row = sweep({"old": total, "new": forgetful}, check=False)[0].iloc[0]
    assert "the compiler removed all the work of new" in row.note
    assert row.verdict == "inconclusive"


def test_each_kind_of_failure_names_its_variant_and_case_and_the_rest_is_kept():
    def in_one_case(fail):
        return lambda x: fail() if len(x) == 2 else x.sum()

    calls = iter(range(3))
    variants = {
        "old": np.sum,
        "raises": in_one_case(lambda: 1 / 0),
        "untyped": numba.njit(lambda x: x.no_such_thing),
        "segfault": in_one_case(lambda: ctypes.string_at(0)),
        "endless": in_one_case(lambda: threading.Event().wait()),
        "later": in_one_case(lambda: 3.0 + 0 * next(calls)),
        "lazy": lambda x: (value for value in x),
        "noisy": lambda x: os.write(1, b"\0 junk") and x.sum(),
    }
    table, _ = sweep(variants, grid={"n": [2, 3]}, timeout=3)
    notes = table.note["n=2"]
    assert "raises failed in n=2: ZeroDivisionError" in notes["raises"]
    assert "untyped failed in n=2: TypingError: Unknown attribute 'no_such_thing'" in notes["untyped"]
    assert "segfault crashed in n=2: segmentation fault" in notes["segfault"]
    assert "endless failed in n=2: no answer within 3 s" in notes["endless"]
    assert "later failed in n=2: StopIteration" in notes["later"]
    assert "returns an unevaluated generator" in notes["lazy"]
    timed = table.ratio.dropna()
    assert list(timed["n=2"].index) == ["noisy"]
    assert list(timed["n=3"].index) == ["raises", "segfault", "later", "noisy"]
    assert table.note["n=3", "endless"].startswith("endless was not tried, since it did not finish in n=2")


def test_a_failed_set_up_or_base_costs_only_its_case():
    table, _ = sweep(
        {"old": lambda x: 1 / x, "new": lambda x: 1 / (x or 1)}, lambda n: 6 // n - 3, {"n": [0, 2, 3]}
    )
    assert "the set-up failed in n=0: ZeroDivisionError" in table.note.iloc[0]
    assert "old failed in n=2" in table.note.iloc[1]
    assert list(table.value.notna()) == [False, True, True]
    assert list(table.ratio.notna()) == [False, False, True]


def test_python_callables_say_how_they_were_timed():
    note = sweep({"old": lambda x: x, "new": lambda x: x}, grid={"n": [1]})[0].note.iloc[0]
    assert "old is timed from Python, so its code stays at one address" in note
    assert "dispatch dominates old" in note


def test_the_probe_for_dispatch_cannot_hang_or_fail_a_variant():
    def needs_two(x):
        while len(x) < 2:
            pass

    assert not sweep({"old": needs_two, "new": lambda x: (x[1], None)[1]}, timeout=5)[1].failed


def test_a_callee_that_was_redefined_in_a_cell_is_compiled_again():
    cell = {"__name__": "__main__", "numba": numba}
    exec("@numba.njit\ndef inner(x): return x[0] + 1\n@numba.njit\ndef outer(x): return inner(x)", cell)
    variants = {"old": lambda x: x[0] + 1, "new": cell["outer"]}
    assert not sweep(variants)[1].failed
    exec("@numba.njit\ndef inner(x): return x[0] + 2", cell)
    assert "51.0 against 52.0" in sweep(variants)[0].note.iloc[0]


def test_an_edited_module_is_refused_until_reloaded_and_then_run_anew(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "edited.py").write_text("def f(x): return 1\n")
    module = importlib.import_module("edited")
    before = module.f
    assert not sweep({"old": lambda x: 1, "new": module.f})[1].failed
    (tmp_path / "edited.py").write_text("def f(x): return 222\n")
    with pytest.raises(InputError, match=r"edited\.py has changed"):
        sweep({"old": lambda x: 1, "new": module.f})
    importlib.reload(module)
    with pytest.raises(InputError, match=r"edited\.py has changed"):
        sweep({"old": lambda x: 1, "new": before})
    assert "1 against 222" in sweep({"old": lambda x: 1, "new": module.f})[0].note.iloc[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"variants": {}}, "one or more variants"),
        ({"metrics": ["speed"]}, "unknown metric 'speed'; choose from time, cpu, memory, compile"),
        ({"metrics": []}, "'metrics' has no values"),
        ({"inputs": 0}, "inputs is how many results of setup"),
        ({"inputs": 4, "setup": None}, "inputs needs a setup"),
        ({"threads": [1, 10**6]}, "threads are counts from 1 to"),
        ({"elements": 5}, "elements is a function"),
        ({"elements": lambda m: m}, "elements gives no count for n=1: TypeError"),
        ({"variants": {"old": abs, "new": 3}}, "'new' is a int"),
        ({"grid": {"m": [1]}}, r"setup must take the grid's parameters \(m\)"),
        ({"grid": {"n": []}}, "'n' has no values"),
        ({"grid": {"n": range(10**9)}}, "more than 10,000 cases"),
        ({"check": "yes"}, "check is a relative tolerance"),
        ({"margin": -1}, "the margin is a percentage"),
        ({"preset": "slow"}, "unknown preset 'slow'; choose from quick, thorough"),
        ({"resume": True}, "resume needs the file's name"),
        ({"out": 3}, "out is a file.s name"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    good = {"variants": {"old": abs, "new": abs}, "setup": lambda n: n, "grid": {"n": [1]}}
    with pytest.raises(InputError, match=message):
        xlalab.sweep(**good | arguments)


def run_cell(source, cell=None):
    cell = cell or {"__name__": "__main__", "numba": numba, "np": np}
    exec(textwrap.dedent(source), cell)
    return cell


def test_object_mode_in_a_cell_finds_its_globals():
    cell = run_cell("""
        @numba.njit
        def block(x):
            with numba.objmode(y="float64"):
                y = float(np.sum(x))
            return y
        whole = numba.jit(forceobj=True)(lambda x: np.sum(x))
    """)
    assert not sweep({"old": cell["block"], "new": cell["whole"]})[1].failed


@pytest.mark.parametrize(
    "callee",
    [
        "@numba.extending.register_jitable\ndef inner(x): return x + {}",
        "def inner(x): pass\nnumba.extending.overload(inner)(lambda x: lambda x: x + {})",
        "@numba.vectorize\ndef inner(x): return x + {}",
        "@numba.stencil\ndef inner(x): return x[0] + {}",
    ],
)
def test_each_kind_of_callee_reaches_the_worker_and_is_never_stale(callee):
    cell = run_cell("outer = numba.njit(lambda x: inner(x))")
    for added in (1, 2):
        run_cell(callee.format(added), cell)
        note = sweep({"old": lambda x: x, "new": cell["outer"]})[0].note.iloc[0]
        assert f"50.0 against {50.0 + added}" in note


def test_a_jitclass_from_a_cell_is_sent_copied_and_compared():
    source = """
        @numba.experimental.jitclass([("n", numba.int64)])
        class Counter:
            def __init__(self, n):
                self.n = n
            def step(self):
                self.n += {}
                return Counter(self.n)
        step = numba.njit(lambda counter: counter.step())
        setup = lambda n: Counter(n)
    """
    cell = run_cell(source.format(1))
    variants = {"old": cell["step"], "new": cell["step"]}
    table, results = sweep(variants, cell["setup"])
    assert "changes its input" in table.note.iloc[0]
    assert not results.failed
    assert not sweep(variants, cell["setup"], fresh_input=True)[1].comparisons[0].doubted
    hashes = [Fingerprint(run_cell(source.format(by))["setup"]).hex for by in (1, 1, 2)]
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_value_assigned_in_a_module_reaches_the_worker(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "tuned.py").write_text(
        "import numba\nBLOCK = 1\ninner = numba.njit(lambda: BLOCK)\ndef f(x): return inner()\n"
    )
    module = importlib.import_module("tuned")
    for block in (2, 3, 1):
        module.BLOCK = block
        assert f"0 against {block}" in sweep({"old": lambda x: 0, "new": module.f})[0].note.iloc[0]


def test_the_settings_of_jax_reach_the_worker_and_leave_it():
    jax = import_jax()
    variants = {"old": lambda x: 0, "new": lambda x: jax.numpy.asarray(x).itemsize}
    before = jax.config.jax_enable_x64
    try:
        for wide, size in ((True, 8), (False, 4)):
            jax.config.update("jax_enable_x64", wide)
            assert f"0 against {size}" in sweep(variants)[0].note.iloc[0]
    finally:
        jax.config.update("jax_enable_x64", before)


def test_a_module_that_starts_a_run_when_imported_is_named():
    def setup(n):
        xlalab.sweep({"old": abs, "new": abs}, grid={"n": [1]})

    assert "put that under if __name__" in sweep({"old": abs, "new": abs}, setup)[0].note.iloc[0]


def test_variants_draw_the_same_random_numbers():
    def draw(x):
        return np.random.random() + random.random()

    assert not sweep({"old": draw, "again": draw, "compiled": numba.njit(draw)})[1].failed


def test_a_buffer_that_both_variants_return_hides_no_difference():
    out = np.zeros(50)
    variants = {"old": lambda x: np.add(x, x, out), "new": lambda x: np.multiply(x, 3, out)}
    assert "100.0 against 150.0" in sweep(variants)[0].note.iloc[0]


@pytest.mark.parametrize(
    ("kernel", "dtype", "is_buffer"),
    [
        (lambda x, out: np.add(x[2:], x[:-2], out[1:-1]).sum(), float, True),
        (lambda x, out: (np.add(x[2:], x[:-2], out[1:-1]), out)[1], float, True),
        (lambda x, out: np.copyto(out["a"], x), [("a", float), ("b", int)], True),
        (lambda x, out: np.putmask(out, out < 0, 0), float, False),
        (lambda x, out: np.copyto(out, 5, where=out < 0), float, False),
    ],
)
def test_a_result_buffer_may_be_written_in_part(kernel, dtype, is_buffer):
    table, _ = sweep({"old": kernel, "new": kernel}, lambda n: (np.ones(n), np.full(n, -1, dtype)))
    assert ("taken for a result buffer" if is_buffer else "changes its input") in table.note.iloc[0]


def test_a_call_that_only_works_once_gets_no_verdict():
    used_up = sweep({"old": list, "new": list}, lambda n: iter(range(n)))[0].iloc[0]
    assert "the first call uses up" in used_up.note
    remembered = sweep({"old": abs, "new": functools.cache(abs)}, lambda n: n)[0].iloc[0]
    assert "new remembers its answers" in remembered.note
    assert used_up.verdict == remembered.verdict == "inconclusive"


def test_a_mapping_or_a_bare_array_is_one_value_of_a_grid():
    assert as_values("options", {"a": 1, "b": 2}) == [{"a": 1, "b": 2}]
    assert as_values("n", np.array(3)) == [3]


def test_jax_keys_are_compared_and_a_donated_argument_is_copied_for_each_call():
    jax = import_jax()
    variants = {"old": lambda k: jax.random.split(k), "wrong": lambda k: jax.random.split(k)[::-1]}
    assert "at .key_data" in sweep(variants, lambda n: jax.random.key(n))[0].note.iloc[0]
    variants = {"old": lambda x: x + 1, "new": jax.jit(lambda x: x + 1, donate_argnums=0)}
    row = sweep(variants, lambda n: jax.numpy.ones(n))[0].iloc[0]
    assert "new donates an argument to JAX, so each call gets a copy" in row.note
    assert row.ratio > 0
    assert not sweep(variants, lambda n: jax.numpy.ones(n), fresh_input=True)[1].failed


def test_a_fingerprint_sees_through_wrappers_and_not_the_order_of_a_set():
    assert Fingerprint(np.vectorize(lambda x: x + 1)).hex != Fingerprint(np.vectorize(lambda x: x + 2)).hex
    flags = ["nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"]
    orders = (set(random.Random(seed).sample(flags, len(flags))) for seed in range(20))
    assert len({Fingerprint(numba.njit(fastmath=order)(total.py_func)).hex for order in orders}) == 1
