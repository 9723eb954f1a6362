"""The timing process is the user's as it is now."""

import contextlib
import decimal
import gc
import logging
import os
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest

from tests.measure.sweeps import import_jax, sweep
from xlalab import system
from xlalab.measure.shipping import settings
from xlalab.measure.timers import collector
from xlalab.measure.worker import warm


def agrees(read):
    """Whether the process that times has what `read` gives in this one."""
    expected = read()
    table, results = sweep({"here": lambda x: expected, "there": lambda x: read()})
    return not results.failed or print(table.note.iloc[0])


@contextlib.contextmanager
def setting(read, write, value):
    before = read()
    write(value)
    try:
        yield
    finally:
        write(before)


SETTINGS = {
    "folder": (Path.cwd, contextlib.chdir),
    "recursion": (
        sys.getrecursionlimit,
        lambda _: setting(sys.getrecursionlimit, sys.setrecursionlimit, 4321),
    ),
    "collector": (
        gc.get_threshold,
        lambda _: setting(gc.get_threshold, lambda v: gc.set_threshold(*v), (9, 8, 7)),
    ),
    "logging": (
        lambda: logging.root.level,
        lambda _: setting(lambda: logging.root.level, logging.root.setLevel, 5),
    ),
    "decimal": (lambda: decimal.getcontext().prec, lambda _: decimal.localcontext(prec=500)),
    "numpy": (lambda: np.geterr(), lambda _: np.errstate(all="raise")),
    "pandas": (
        lambda: pd.get_option("compute.use_numexpr"),
        lambda _: pd.option_context("compute.use_numexpr", False),
    ),
    "device": (
        lambda: str(import_jax().config.jax_default_device),
        lambda _: import_jax().default_device(import_jax().devices()[0]),
    ),
    "jax": (
        lambda: import_jax().config.jax_numpy_rank_promotion,
        lambda _: import_jax().numpy_rank_promotion("raise"),
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_reaches_the_worker_and_leaves_it(name, tmp_path):
    read, changed = SETTINGS[name]
    before = read()
    with changed(tmp_path):
        assert read() != before
        assert agrees(read)
    assert agrees(read)


def test_a_variable_and_the_import_path_reach_the_worker(monkeypatch, tmp_path):
    def read():
        return os.environ.get("XLALAB_FAST"), os.environ.get("OMP_WAIT_POLICY"), str(tmp_path) in sys.path

    assert agrees(read)
    monkeypatch.setenv("XLALAB_FAST", "1")
    monkeypatch.syspath_prepend(tmp_path)
    assert agrees(read)


def test_kernels_are_compiled_with_numbas_present_options(monkeypatch):
    past_the_end = numba.njit(lambda x: x[:2][2])
    assert not sweep({"only": past_the_end})[1].failed
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    assert "IndexError" in sweep({"only": past_the_end})[0].note.iloc[0]


def test_a_worker_leaves_a_devices_memory_to_the_user():
    with warm.shared_worker() as worker:
        assert worker.call(os.getenv, "XLA_PYTHON_CLIENT_PREALLOCATE") == "false"


def test_where_libraries_cannot_be_listed_a_users_run_gets_a_new_worker(monkeypatch):
    sweep({"only": np.sum})
    used = warm.warm_worker()
    assert warm.warm_worker() is used
    monkeypatch.setattr(system, "loaded_libraries", lambda pid: {})
    assert warm.warm_worker() is not used


def test_a_sleep_of_the_machine_does_not_count_towards_a_timeout(monkeypatch):
    readings = iter([0, 0.1, 30.1, 30.2])
    monkeypatch.setattr(system, "time", SimpleNamespace(monotonic=lambda: next(readings)))
    watch = system.Stopwatch()
    assert [watch.seconds() for _ in range(3)] == pytest.approx([0.1, 0.35, 0.45])


def test_a_processor_with_no_model_name_has_llvms(monkeypatch):
    monkeypatch.setattr(system, "_text", lambda path: "")
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "apple-m3")
    assert system.cpu_name() == "apple-m3"


def _imitate_a_heap():
    with collector.heap_of(1000):
        pass


@pytest.mark.parametrize("look", [settings.current, _imitate_a_heap])
def test_looking_at_the_heap_does_not_break_a_tuple_that_another_thread_is_building(look):
    def pausing():
        # Given a generator, `tuple` shrinks its result at the end, which fails if anything else holds it.
        paused.set()
        looked.wait()
        yield 1

    def build():
        built.append(tuple(pausing()))

    def let_it_end_once_it_is_held(frame, event, called):
        if event == "c_return" and called is gc.get_objects:
            looked.set()
            builder.join()

    paused, looked, built = threading.Event(), threading.Event(), []
    (builder := threading.Thread(target=build)).start()
    paused.wait()
    sys.setprofile(let_it_end_once_it_is_held)
    try:
        look()
    finally:
        sys.setprofile(None)
        looked.set()
    builder.join()
    assert built == [(1,)]
