"""%timeit, perfplot and pytest-benchmark on the calibration's chain. This file is also what pytest runs."""

import contextlib
import io
import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numba
import numpy as np
import perfplot
import pytest
from IPython.core.interactiveshell import InteractiveShell

from benchmarks import chain as kernels

# As a user would compile it: without releasing the GIL, which would add to every call from Python.
chain = numba.njit(kernels.chain.py_func)
STATE = np.ones(1)
REPEATS = 7
PLAN = json.loads(os.environ.get("CHAIN_TRIPS", "[]"))


def ratios(old: int, new: int, count: int, seconds: float) -> dict[str, list[float]]:
    """`count` ratios of new over old from each tool, given `seconds` a side."""
    chain(STATE, 1.0, old)
    by_timeit = [(_timeit(old, seconds), _timeit(new, seconds)) for _ in range(count)]
    with contextlib.redirect_stdout(io.StringIO()):  # It prints an empty line even with no progress bar.
        by_perfplot = [_perfplot(old, new, seconds) for _ in range(count)]
    stats = _pytest_benchmark([old, new] * count, seconds)
    by_pytest = list(zip(stats[::2], stats[1::2], strict=True))
    return {
        "%timeit, mean": [b.average / a.average for a, b in by_timeit],
        "%timeit, best": [b.best / a.best for a, b in by_timeit],
        "perfplot": by_perfplot,
        "pytest-benchmark, median": [b["median"] / a["median"] for a, b in by_pytest],
        "pytest-benchmark, min": [b["min"] / a["min"] for a, b in by_pytest],
    }


def _timeit(trips: int, seconds: float):
    shell = InteractiveShell.instance()
    shell.push({"chain": chain, "state": STATE})
    call_seconds = min(timeit.repeat(lambda: chain(STATE, 1.0, trips), number=100, repeat=5)) / 100
    loops = round(seconds / REPEATS / call_seconds)
    return shell.run_line_magic("timeit", f"-o -q -n {loops} -r {REPEATS} chain(state, 1.0, {trips})")


def _perfplot(old: int, new: int, seconds: float) -> float:
    timings = perfplot.bench(
        setup=lambda n: STATE,
        kernels=[lambda state: chain(state, 1.0, old), lambda state: chain(state, 1.0, new)],
        n_range=[1],
        equality_check=None,
        show_progress=False,
        target_time_per_measurement=seconds,
    ).timings_s
    return timings[1, 0] / timings[0, 0]


def _pytest_benchmark(plan: list[int], seconds: float) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--benchmark-max-time={seconds}", f"--benchmark-storage={folder}", "--benchmark-save=run"]
        command = [sys.executable, "-m", "pytest", __file__, "-o", "addopts=", *options]
        subprocess.run(
            command, env=os.environ | {"CHAIN_TRIPS": json.dumps(plan)}, check=True, capture_output=True
        )
        (saved,) = Path(folder).rglob("*.json")
        return [benchmark["stats"] for benchmark in json.loads(saved.read_text())["benchmarks"]]


@pytest.mark.parametrize("trips", PLAN)
def test_chain(benchmark, trips):
    chain(STATE, 1.0, trips)
    benchmark(chain, STATE, 1.0, trips)
