"""What a sweep says to the classic mistakes. No test here depends on how long anything took."""

import ctypes
import importlib
import os
import sys
import threading

import numba
import numpy as np
import pytest

import xlalab
from xlalab.errors import InputError
from xlalab.measure.freshness import following
from xlalab.measure.presets import Preset

BRIEF = Preset("quick", processes=1, placements=2, seconds=0.01, long_seconds=0.01)


def sweep(variants, setup=lambda n: (np.arange(n, 0.0, -1),), grid=None, **options):
    results = xlalab.sweep(variants, setup, grid or {"n": [50]}, preset=BRIEF, **options)
    return results.table().set_index(["benchmark", "variant"]), results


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
    assert set(results.samples.placement) == {0, 1}
    assert xlalab.read(results.path).table().equals(results.table())


def test_different_answers_are_not_timed():
    variants = {"old": np.sum, "wrong": lambda x: x[1:].sum(), "right": lambda x: x[::-1].sum()}
    table, results = sweep(variants)
    assert "old and wrong give different answers in n=50: 1275.0 against 1225.0" in table.note.iloc[0]
    assert list(table.ratio.isna()) == [True, False]
    assert results.failed
    for check in (0.1, False, lambda a, b: a >= b):
        assert not sweep(variants, check=check)[1].failed


def test_a_kernel_that_changes_its_input_gets_no_verdict_until_its_input_is_fresh():
    variants = {"old": np.sort, "new": sort_in_place}
    row = sweep(variants)[0].iloc[0]
    assert "new changes its input (argument 1)" in row.note
    assert row.verdict == "inconclusive"
    row = sweep(variants, fresh_input=True)[0].iloc[0]
    assert "changes its input" not in row.note
    assert "mixed timing: old pays for a call from Python" in row.note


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
    assert "returns a generator" in notes["lazy"]
    timed = table.ratio.dropna()
    assert list(timed["n=2"].index) == ["noisy"]
    assert list(timed["n=3"].index) == ["raises", "segfault", "endless", "later", "noisy"]


def test_a_failed_set_up_or_base_costs_only_its_case():
    table, _ = sweep(
        {"old": lambda x: 1 / x, "new": lambda x: 1 / (x or 1)}, lambda n: 6 // n - 3, {"n": [0, 2, 3]}
    )
    assert "the set-up of n=0 failed: ZeroDivisionError" in table.note.iloc[0]
    assert "old failed in n=2" in table.note.iloc[1]
    assert list(table.value.notna()) == [False, True, True]
    assert list(table.ratio.notna()) == [False, False, True]


def test_python_callables_say_how_they_were_timed():
    note = sweep({"old": lambda x: x, "new": lambda x: x}, grid={"n": [1]})[0].note.iloc[0]
    assert "code placements are not resampled" in note
    assert "dispatch dominates old" in note


def test_the_probe_for_dispatch_cannot_hang_or_fail_a_variant():
    def needs_two(x):
        while len(x) < 2:
            pass

    assert not sweep({"old": needs_two, "new": lambda x: (x[1], None)[1]}, timeout=5)[1].failed


def test_jax_results_are_awaited():
    from xlalab.measure.interpreted import awaited

    jax = pytest.importorskip("jax") if not os.environ.get("CI") else importlib.import_module("jax")
    x = jax.numpy.ones((600, 600))
    both = jax.jit(lambda x: {"square": x @ x @ x})
    assert awaited(both, both(x))(x)["square"].is_ready()
    assert not sweep({"old": np.sum, "new": jax.jit(jax.numpy.sum)})[1].failed


def test_a_callee_that_was_redefined_in_a_cell_is_compiled_again():
    cell = {"__name__": "__main__", "numba": numba}
    exec("@numba.njit\ndef inner(x): return x[0] + 1\n@numba.njit\ndef outer(x): return inner(x)", cell)
    variants = {"old": lambda x: x[0] + 1, "new": cell["outer"]}
    assert not sweep(variants)[1].failed
    latest_inner = following(cell["inner"])
    exec("@numba.njit\ndef inner(x): return x[0] + 2", cell)
    assert "51.0 against 52.0" in sweep(variants)[0].note.iloc[0]
    assert latest_inner() is cell["inner"]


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
        ({"variants": {"old": abs}}, "two or more variants"),
        ({"variants": {"old": abs, "new": 3}}, "'new' is a int"),
        ({"grid": {"m": [1]}}, r"setup must take the grid's parameters \(m\)"),
        ({"grid": {"n": []}}, "'n' has no values"),
        ({"grid": {"n": range(10**9)}}, "more than 10,000 cases"),
        ({"check": "yes"}, "check is a relative tolerance"),
        ({"margin": -1}, "the margin is a percentage"),
        ({"preset": "slow"}, "unknown preset 'slow'; choose from quick, thorough"),
        ({"resume": True}, "resume needs the file's name"),
        ({"setup": lambda n, lock=threading.Lock(): n}, "cannot send this code to the worker"),  # noqa: B008
    ],
)
def test_bad_arguments_are_named(arguments, message):
    good = {"variants": {"old": abs, "new": abs}, "setup": lambda n: n, "grid": {"n": [1]}}
    with pytest.raises(InputError, match=message):
        xlalab.sweep(**good | arguments)
