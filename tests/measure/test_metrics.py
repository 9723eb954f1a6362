"""One function alone, and the rows besides wall time."""

import mmap
import os
import subprocess
import sys
import tempfile
from importlib.util import find_spec

import numba
import numpy as np
import pytest

import xlalab
from tests.measure.sweeps import codes, import_jax, sweep
from tests.plots.simulated import simulated
from xlalab.errors import InputError
from xlalab.explanation import cost_model
from xlalab.measure.costs import elf_patching

MIB = 2**20


def test_one_function_gets_a_curve_a_name_and_a_cost_model():
    grid = {"side": [4, 8, 16, 32, 64], "dtype": ["f8"]}
    setup = lambda side, dtype: np.ones((side, side), dtype)  # noqa: E731
    table, results = sweep({"sum": np.sum}, setup, grid, name="mine", elements=lambda side: side * side)
    assert results.header.name == "mine"
    assert (table.base_value > 0).all()
    assert table.ratio.isna().all()
    assert [row.benchmark.elements for row in results.comparisons] == [16, 64, 256, 1024, 4096]
    steady = simulated([row.benchmark for row in results.comparisons], {"sum": 1})
    assert "sum" in repr(cost_model(steady))
    with pytest.raises(InputError, match="too noisy"):
        cost_model(simulated([row.benchmark for row in results.comparisons], {"sum": 1}, noise=0.3))
    assert len(results.plot().axes) == 1


def test_a_sweep_shows_its_progress(capsys):
    sweep({"only": np.sum})
    assert capsys.readouterr().err.startswith("0% n=50")


def test_peak_memory_of_numpy_and_numba_is_a_row_with_a_verdict():
    variants = {
        "two": lambda x: np.add(np.negative(x), np.negative(x)[::-1]).sum(),
        "one": numba.njit(lambda x: 2 * np.negative(x).sum()),
        "none": numba.njit(lambda x: -2 * x.sum()),
    }
    table, results = sweep(variants, lambda n: np.ones(n), {"n": [MIB // 8]}, metrics=["memory"])
    assert list(table.metric) == ["memory"] * 2
    assert list(table.base_value) == pytest.approx([3 * MIB] * 2, rel=0.02)
    assert list(table.value) == pytest.approx([MIB, 0], rel=0.02)
    assert list(table.verdict) == ["better"] * 2
    assert xlalab.read(results.path).table().equals(results.table())


@pytest.mark.skipif(not elf_patching.SUPPORTED, reason="JAX's buffers are counted with glibc only")
def test_peak_memory_holds_the_buffers_of_jax():
    jax = import_jax()
    eager = lambda x: (x * 2 + 1) * 3  # noqa: E731
    variants = {"eager": eager, "fused": jax.jit(eager)}
    row = sweep(variants, lambda n: jax.numpy.ones(n), {"n": [MIB]}, metrics=["memory"])[0].iloc[0]
    assert row.value == pytest.approx(4 * MIB, rel=0.02)
    assert row.base_value >= 8 * MIB


def test_each_metric_is_a_row_and_only_a_compiler_has_a_compile_time():
    variants = {"numpy": np.sum, "numba": numba.njit(lambda x: x.sum())}
    table = sweep(variants, metrics=["time", "cpu", "memory", "compile"])[0].set_index("metric")
    assert {"time", "memory", "compile"} <= set(table.index)
    assert "cpu" in table.index or "CPU time is left out" in table.note["time"]
    assert table.base_value["compile"] == 0 < table.value["compile"]
    assert "timed from Python" not in table.note["memory"]


@pytest.mark.skipif(numba.config.NUMBA_NUM_THREADS < 2, reason="needs two cores")
def test_each_thread_count_is_a_variant_that_runs_with_it():
    counting = numba.njit(lambda x: numba.get_num_threads())
    assert "1 against 2" in sweep({"f": counting}, threads=[1, 2])[0].note.iloc[0]
    assert "sets only numba's threads" in sweep({"f": np.sum}, threads=[1, 2])[1].warnings[0]
    table, results = sweep({"f": numba.njit(parallel=True)(lambda x: x.sum())}, threads=[1, 2])
    assert list(table.index) == [("n=50", "f, 2 threads")]
    assert "timed from Python" not in table.note.iloc[0]
    (axes,) = results.plot(view="speed-up").axes
    assert list(axes.lines[1].get_ydata()) == pytest.approx([1, 1 / table.ratio.iloc[0]])


def _touched(mapping):
    np.frombuffer(mapping, np.uint8)[:] = 1


def _in_a_file(size):
    with tempfile.TemporaryFile() as file:
        file.truncate(size)
        _touched(mmap.mmap(file.fileno(), size))


@pytest.mark.skipif(not elf_patching.SUPPORTED, reason="mappings are counted with glibc only")
def test_peak_memory_holds_what_is_mapped_and_not_what_is_only_reserved():
    variants = {
        "heap": lambda n: _touched(np.empty(n, np.uint8)),
        "small": lambda n: _touched(mmap.mmap(-1, n // 16)),
        "private": lambda n: _touched(mmap.mmap(-1, 4 * n, mmap.MAP_PRIVATE)),
        "file": lambda n: _in_a_file(16 * n),
        "reserved": lambda n: mmap.mmap(-1, 100 * n, prot=0).close(),
    }
    table = sweep(variants, lambda n: (n,), {"n": [2 * MIB]}, metrics=["memory"])[0]
    assert list(table.ratio) == pytest.approx([1 / 16, 4, 16, 0], rel=0.05, abs=0.001)


@pytest.mark.skipif(not find_spec("polars"), reason="needs polars")
def test_memory_that_cannot_be_seen_is_left_out():
    def in_polars(x):
        import polars as pl

        return pl.Series(x).sort()[0]

    variants = {
        "numpy": lambda x: np.sort(x)[0],
        "polars": in_polars,
        "child": lambda x: subprocess.call([sys.executable, "-S", "-c", ""]) + 1.0,
    }
    table, results = sweep(variants, metrics=["memory"])
    assert {"memory_in_pool", "memory_elsewhere"} <= codes(results)
    assert not table.verdict.isin(["better", "worse", "same"]).any()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count a process's time in ticks")
def test_cpu_time_holds_that_of_other_processes():
    burn = "import time; end = time.process_time() + 0.02\nwhile time.process_time() < end: pass"
    serve = f"import sys\nfor line in sys.stdin: exec({burn!r}); print(flush=True)"
    servers = {}

    def in_a_running_one(x):
        if os.getpid() not in servers:
            command = [sys.executable, "-S", "-c", serve]
            servers[os.getpid()] = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        servers[os.getpid()].stdin.write(b"\n")
        servers[os.getpid()].stdout.readline()

    variants = {
        "ended": lambda x: subprocess.call([sys.executable, "-S", "-c", burn]),
        "running": in_a_running_one,
    }
    row = sweep(variants, metrics=["cpu"], check=False)[0].iloc[0]
    assert min(row.base_value, row.value) >= 0.018
