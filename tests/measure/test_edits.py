"""What is timed is what the user's names mean now. Variants give different answers, which say who ran."""

import ctypes
import html
import importlib
import shutil
import subprocess
import sys

import numpy as np
import pytest

import xlalab
from tests.measure.sweeps import NOT_SENT, codes, import_jax, notebook, sweep
from xlalab.errors import InputError

BINDINGS = {
    "def": "def new(x): return x + {}",
    "decorated": "@njit\ndef new(x): return x + {}",
    "wrapped": "def f(x): return x + {}\nnew = njit(fastmath=True)(f)",
    "rebound": "def new(x): return x + {}\nnew = njit(new)",
    "jax": "import jax\n@jax.jit\ndef new(x): return x + {}",
    "callee": "@njit\ndef inner(x): return x + {}\nif 'new' not in globals(): new = njit(lambda x: inner(x))",
    "constant": "K = {}\nif 'new' not in globals(): new = njit(lambda x: x + K)",
}
NAMELESS = {
    "lambda": "new = lambda x: x + {}",
    "partial": "import functools, operator\nnew = functools.partial(operator.add, {})",
    "object": "class Add(int):\n    def __call__(self, x): return x + int(self)\nnew = Add({})",
    "another function": "def add{0}(x): return x + {0}\nnew = add{0}",
}
PANEL = "panel = xlalab.panel({}, grid={{'n': [100]}}, preset=BRIEF)"
RUN = "panel.run(); panel.wait()"


@pytest.fixture
def cell():
    with notebook() as run:
        run("def old(x): return x")
        yield run


def note(results):
    return results.table().note.iloc[0]


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_panel_follows_an_edit_however_the_function_was_bound(cell, binding):
    if binding == "jax":
        import_jax()
    cell(BINDINGS[binding].format(1))
    cell(PANEL.format("{'old': old, 'mine': new}"))
    cell(BINDINGS[binding].format(2))
    assert "100 against 102" in note(cell(RUN))


@pytest.mark.parametrize("binding", NAMELESS)
def test_a_panel_keeps_what_has_no_name_of_its_own(cell, binding):
    cell(NAMELESS[binding].format(1))
    cell(PANEL.format("{'old': old, 'mine': new}"))
    cell(NAMELESS[binding].format(2))
    results = cell(RUN)
    assert "100 against 101" in note(results)
    assert ("left_behind" in codes(results)) == (binding != "another function")


def test_a_panel_follows_its_set_up_and_not_a_dictionary_of_other_functions(cell):
    cell("def setup(n): return n\ndef new(x): return x + 1\nvariants = {'old': old, 'new': new}")
    cell(PANEL.format("variants, setup"))
    cell("def setup(n): return 2 * n\ndef other(x): return x + 2\nvariants = {'old': old, 'new': other}")
    assert "200 against 201" in note(cell(RUN))


def test_a_dictionary_of_an_earlier_cell_is_followed_by_a_panel_and_refused_by_a_sweep(cell):
    cell("def new(x): return x + 1")
    cell("variants = {'old': old, 'mine': new}")
    cell("def new(x): return x + 2")
    cell(PANEL.format("variants"))
    assert "100 against 102" in note(cell(RUN))
    for asked in ("xlalab.sweep(variants, grid={'n': [1]})", "xlalab.explain(variants, 1).work"):
        with pytest.raises(InputError, match="new has been edited, and mine still holds its earlier version"):
            cell(asked)


def test_a_panel_follows_a_function_within_a_class(cell):
    source = "class Q:\n    @staticmethod\n    def run(x): return x + {}"
    cell(source.format(1))
    cell(PANEL.format("{'old': old, 'new': Q.run}"))
    cell(source.format(2))
    assert "100 against 102" in note(cell(RUN))


def test_an_alias_keeps_the_earlier_version(cell):
    cell("def kernel(x): return x + 1")
    cell("baseline = kernel")
    cell(PANEL.format("{'before': baseline, 'after': kernel}"))
    cell("def kernel(x): return x + 2")
    assert "101 against 102" in note(cell(RUN))
    results = cell("xlalab.sweep({'a': baseline, 'b': kernel}, grid={'n': [100]}, preset=BRIEF)")
    assert "101 against 102" in note(results)


def test_a_wrapper_of_an_edited_function_is_refused_by_name(cell):
    cell("def f(x): return x + 1")
    cell("fast = njit(f)")
    cell(PANEL.format("{'old': old, 'fast': fast}"))
    cell("def f(x): return x + 2")
    assert cell(RUN) is None
    assert "f has been edited" in cell("panel.activity.message.value")
    cell("fast = njit(f)")
    assert "100 against 102" in note(cell(RUN))


@pytest.mark.parametrize(
    "cells",
    [
        ["def new(x): return x", "variants = {'old': old, 'new': new}", "def new(x): return x"],
        ["def new(x): return x", "variants = {'old': new}", "new = njit(new)\nvariants['new'] = new"],
        ["def f(x): return x\nvariants = {'v1': f}", "def f(x): return +x\nvariants['v2'] = f"],
        ["variants = {}\nfor k in (1, 2):\n    def f(x, k=k): return x\n    variants[str(k)] = f"],
        ["f = lambda x: x\nkept = {'a': f}", "f = lambda x: +x", "variants = {'a': kept['a']}"],
        ["make = lambda k: lambda x: x + 0 * k", "variants = {'a': make(1), 'b': make(2)}"],
    ],
)
def test_code_that_was_not_edited_away_is_timed_without_a_word(cell, cells):
    for source in cells:
        cell(source)
    results = cell("xlalab.sweep(variants, grid={'n': [1]}, preset=BRIEF)")
    assert not results.failed
    assert results.warnings == []


def test_resume_is_refused_after_an_edit(cell):
    cell("def new(x): return x")
    cell(PANEL.format("{'old': old, 'new': new}"))
    cell("""
        stop = lambda change: "done" in change.new and panel.activity.stop()
        panel.activity.message.observe(stop, "value")
        panel.run(); panel.wait()
        panel.activity.message.unobserve(stop, "value")
    """)
    cell("def new(x): return +x")
    assert not cell("panel.resume(); panel.wait()").finished
    assert "cannot resume: new changed" in html.unescape(cell("panel.activity.message.value"))
    cell("def new(x): return x")
    assert cell("panel.resume(); panel.wait()").finished


def test_two_checkouts_of_one_package_keep_their_own_callees(tmp_path, monkeypatch):
    def checkout(added):
        (package := tmp_path / str(added) / "twice").mkdir(parents=True)
        (package / "core.py").write_text(
            f"from numba import njit\n@njit\ndef helper(x): return x + {added}\n"
        )
        (package / "__init__.py").write_text(
            "from numba import njit\nfrom . import core\n@njit\ndef total(x): return core.helper(x)\n"
        )
        for name in ("twice", "twice.core"):
            sys.modules.pop(name, None)
        monkeypatch.syspath_prepend(package.parent)
        return importlib.import_module("twice").total

    variants = {"main": checkout(1), "change": checkout(2)}
    assert "51 against 52" in note(sweep(variants, lambda n: n)[1])
    assert "+ def helper(x): return x + 2" in repr(xlalab.explain(variants, 1).source)


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_a_shared_library_that_was_built_again_is_loaded_again(tmp_path):
    library = str(tmp_path / "libmine.so")
    variants = {"old": lambda f: 0, "new": lambda f: f()}
    for answer in (1, 2):
        source = f'extern "C" int answer() {{ return {answer}; }}'
        command = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
        assert f"0 against {answer}" in note(sweep(variants, lambda n: ctypes.CDLL(library).answer)[1])


def test_a_callee_that_was_edited_is_compiled_again_in_the_callers_process(cell):
    cell("""
        from numba import cfunc
        stays_here = cfunc("int64(int64)")(lambda x: x)
        outer = njit(lambda x: stays_here(inner(x)))
    """)
    for added in (1, 2):
        cell(f"inner = njit(lambda x: x + {added})")
        results = cell("xlalab.sweep({'old': old, 'new': outer}, grid={'n': [100]}, preset=BRIEF)")
        assert f"100 against {100 + added}" in note(results)
        assert NOT_SENT & codes(results)


@pytest.mark.parametrize("slots", [None, 3, "name"])
def test_an_object_with_odd_slots_can_be_reached(slots):
    odd = type("Odd", (), {})
    odd.__slots__ = slots
    held = odd()
    assert not sweep({"old": np.sum, "new": lambda x: held and x.sum()}, isolate=False)[1].failed


def test_an_object_that_raises_for_unknown_attributes_can_be_reached():
    class Settings:
        def __getattr__(self, name):
            return {"scale": 1}[name]

    settings = Settings()
    assert not sweep({"old": np.sum, "new": lambda x: x.sum() * settings.scale})[1].failed
