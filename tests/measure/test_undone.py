"""Work that a call leaves undone is awaited, or the variant gets no verdict."""

import asyncio
import dataclasses
import importlib
import io
import itertools
import pickle
import re
import sqlite3
import sys
import threading
import time
import types
from concurrent.futures import Future, ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from tests.measure.sweeps import sweep
from xlalab.measure import undone
from xlalab.measure.experiment import Call

X = np.arange(1000.0)
FRAME = {"k": [1, 1, 2], "v": [1.0, 2.0, 3.0]}


@dataclasses.dataclass
class Record:
    content: object


class Holder:
    def __init__(self, content):
        self.content, self.ids = content, itertools.count()


class Chunked:
    """As dask's collections are, and xarray's whether or not they hold one."""

    def __init__(self, graph):
        self.graph = graph

    def __dask_graph__(self):
        return self.graph


def polars():
    return pytest.importorskip("polars")  # Not as tests are collected, since its threads rule out forks.


def cursor(statement):
    return sqlite3.connect(":memory:").execute(statement)


def running_thread():
    thread = threading.Thread(target=time.sleep, args=(0.2,))
    thread.start()
    return thread


LAZY = {
    "generator": lambda: (x for x in X),
    "filter": lambda: filter(None, []),
    "enumerate": lambda: enumerate(X),
    "itertools accumulate": lambda: itertools.accumulate(X),
    "callable_iterator": lambda: re.finditer("a", "aa"),
    "sqlite3 Cursor": lambda: cursor("select 1"),
    "concurrent Future": Future,
    "asyncio Future": lambda: asyncio.Future(loop=types.SimpleNamespace(get_debug=bool)),
    "polars LazyFrame": lambda: polars().LazyFrame(FRAME).sort("v"),
    "pandas SeriesGroupBy": lambda: pd.DataFrame(FRAME).groupby("k").v,
    "pandas Rolling": lambda: pd.DataFrame(FRAME).rolling(2),
    "threading Thread": running_thread,
    "Chunked": lambda: Chunked({"task": 1}),
}


@pytest.mark.parametrize("name", LAZY)
def test_a_lazy_type_is_named_wherever_the_result_holds_it(name):
    for wrapped in (lambda x: x, lambda x: (1, [x]), lambda x: {"a": Record(x)}):
        assert undone.unevaluated(wrapped(LAZY[name]()), ()).endswith(name.split()[-1])


def test_a_lazy_value_is_found_in_an_object_and_allowed_as_an_input():
    plan = LAZY["polars LazyFrame"]()
    assert undone.unevaluated(Holder(plan), ()) == "polars LazyFrame"
    assert undone.unevaluated((1, plan), (plan,)) is None


class Column:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class Table:
    """Slow to walk, but complete."""

    def __len__(self):
        return 1000

    def __iter__(self):
        return (str(i) for i in range(1000))


COMPLETE = {
    "view": lambda: X[::-1],
    "range": lambda: range(10**9),
    "keys": FRAME.keys,
    "buffer": lambda: io.StringIO("a\nb"),
    "receipt": lambda: cursor("create table t(x)"),
    "pandas": lambda: pd.DataFrame({"name": ["a"] * 1000, "x": X}),
    "polars": lambda: polars().DataFrame(FRAME),
    "xarray": lambda: pytest.importorskip("xarray").DataArray(X) + 1,
    "sparse": lambda: scipy.sparse.eye_array(1000).tocsr(),
    "no graph": lambda: Chunked(None),
    "own counter": lambda: Holder(X),
    "own array": lambda: Column(X + 1),
    "own container": Table,
}


@pytest.mark.parametrize("make", COMPLETE.values(), ids=COMPLETE)
def test_a_complete_result_passes(make):
    assert undone.unevaluated(make(), ()) is None
    assert undone.left_to_reader(make, (), make()) is None


PAUSE = 0.02


class Deferred:
    def __init__(self, remembers):
        self.remembers, self.done = remembers, False

    def __array__(self, dtype=None, copy=None):
        time.sleep(0 if self.done else PAUSE)
        self.done = self.remembers
        return X


class Stream:
    def __iter__(self):
        time.sleep(PAUSE)
        yield 1


@pytest.mark.parametrize("make", [lambda: Deferred(True), lambda: [Deferred(False)], Stream])
def test_work_that_reading_does_is_found(make):
    assert undone.left_to_reader(make, (), make()) > PAUSE / 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs each thread's clock")
@pytest.mark.parametrize("starved", [False, True])
def test_a_thread_that_goes_on_working_is_found(starved, monkeypatch):
    stop = threading.Event()

    def work():
        while not stop.is_set():
            np.sort(X)

    with ThreadPoolExecutor(1) as pool:
        assert not undone.left_to_threads(lambda: pool.submit(np.sort, X).result(), (), 0)
        if starved:  # Each watch ends before the thread has had a core.
            monkeypatch.setattr(time, "sleep", lambda seconds: None)
        try:
            assert undone.left_to_threads(lambda: pool.submit(work) and None, (), 0)
        finally:
            stop.set()


def test_only_new_untouched_memory_has_a_first_write():
    def cost(function):
        return undone.first_write_seconds(function, (), function())

    size, kept = 2**23, np.zeros(2**23)
    assert cost(lambda: {"part": np.zeros((size // 8, 8), order="F")[1:]}) > 0
    assert cost(numba.njit(lambda: np.empty(size))) > 0
    assert cost(lambda: np.ones(size)) is None
    assert cost(lambda: kept) is None


class Device:
    """Does its work in order. A launch returns at once."""

    def __init__(self):
        self.free_at = 0.0

    def launch(self, seconds):
        self.free_at = max(self.free_at, time.perf_counter()) + seconds

    def synchronize(self, *_):
        while time.perf_counter() < self.free_at:
            pass


def library(name, device):
    """The modules of a library that drives the device, and one of its arrays."""
    some = types.SimpleNamespace
    array = type("ndarray", (), {"__module__": name, "__cuda_array_interface__": {}, "device": some(id=0)})()
    working = some(is_initialized=lambda: True, is_available=lambda: True, synchronize=device.synchronize)
    missing = some(is_initialized=bool, is_available=bool)
    return {
        "torch.cuda": ({"torch": some(cuda=working)}, some(is_cuda=True, device=some(index=0))),
        "torch.mps": (
            {"torch": some(cuda=missing, mps=working, backends=some(mps=working))},
            some(is_mps=True),
        ),
        "cupy": ({"cupy": some(cuda=some(Device=lambda number=0: device))}, array),
        "numba.cuda": ({"numba.cuda": working}, array),
    }[name]


LIBRARIES = ["torch.cuda", "torch.mps", "cupy", "numba.cuda"]


@pytest.mark.parametrize("name", LIBRARIES)
def test_a_device_is_awaited_by_the_calls_that_use_it(name, monkeypatch):
    modules, array = library(name, device := Device())
    for module in modules.items():
        monkeypatch.setitem(sys.modules, *module)
    assert not undone.wait_for(Call(np.sum, (X,)), 0.0).devices
    for kernel in (lambda: [array], lambda: device.launch(PAUSE)):
        wait = undone.wait_for(Call(kernel), None)
        assert [module for module, _ in wait.devices] == [name]
        pickle.loads(pickle.dumps(wait)).after(device.launch)(PAUSE)
        assert time.perf_counter() >= device.free_at


def test_a_library_with_no_device_is_left_alone(monkeypatch):
    def synchronize():
        raise RuntimeError("no driver")

    monkeypatch.setitem(sys.modules, "numba.cuda", types.SimpleNamespace(synchronize=synchronize))
    assert not undone.wait_for(Call(np.sum, (X,)), 0.0).devices


@pytest.mark.parametrize("check", [None, False])
def test_no_lazy_variant_gets_a_verdict(check):
    pl = polars()
    variants = {
        "eager": lambda x: X,
        "plan": lambda x: pl.LazyFrame({"x": x}).sort("x"),
        "deferred": lambda x: Deferred(True),
    }
    table = sweep(variants, check=check)[0].loc["n=50"]
    assert list(table.verdict) == ["inconclusive"] * 2
    assert "unevaluated polars LazyFrame" in table.note["plan"]
    assert "work that the call left undone" in table.note["deferred"]


TORCH = """
import time, types

free_at, Tensor = 0.0, type("Tensor", (), {})

def launch(seconds):
    global free_at
    free_at = max(free_at, time.perf_counter()) + seconds

def synchronize():
    while time.perf_counter() < free_at:
        pass

cuda = types.SimpleNamespace(is_initialized=lambda: True, synchronize=synchronize)
"""


def test_a_devices_work_is_in_the_time(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(TORCH)
    monkeypatch.syspath_prepend(tmp_path)
    variants = {
        "host": lambda x: None,
        "device": lambda x: importlib.import_module("torch").launch(PAUSE / 10),
    }
    table = sweep(variants, metrics=["time", "compile"])[0].set_index("metric")
    assert table.value["time"] > PAUSE / 20
    assert table.value["compile"] == 0


def test_a_row_gives_the_cost_of_the_first_write():
    variants = {"filled": lambda n: np.full(n, 0.0), "reserved": np.zeros}
    table, results = sweep(variants, lambda n: (n,), {"n": [2**23]})
    assert [note.variant for note in results.notes if note.code == "first_write"] == ["reserved"]
    assert "the first write to it costs" in table.note.iloc[0]
