"""Measures the user's own functions."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from xlalab.measure.experiment import DEFAULT_TIMEOUT, Check
from xlalab.measure.grid import Grid
from xlalab.measure.own import Elements, Variants, own_experiment
from xlalab.measure.progress import SECONDS_BETWEEN_LINES, progress_bar
from xlalab.measure.run import Run
from xlalab.results import Results
from xlalab.results.records import DEFAULT_MARGIN


def sweep(
    variants: Variants,
    setup: Callable[..., Any] | None = None,
    grid: Grid | None = None,
    *,
    check: Check = None,
    fresh_input: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    preset: str = "quick",
    margin: float = DEFAULT_MARGIN,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    name: str | None = None,
    elements: Elements = None,
    metrics: Sequence[str] = ("time",),
    inputs: int | None = None,
    threads: Sequence[int] | None = None,
    isolate: bool = True,
) -> Results:
    """Time functions against the first, at every point of a grid. One function alone gets its curve.

    `setup(**point)` returns the tuple of their arguments; without it they get the point's values.
    It runs again for each pass, unless it is slow, and may take a numpy generator as `rng`.
    `check` is a relative tolerance, a function of two answers, or False. `fresh_input` gives each call
    its own copy of the arguments. A call that takes over `timeout` seconds counts as an endless loop.
    `name` is the title of its tables, figures and saved run. `elements(**point)` counts a case's elements.
    `metrics` are among "time", "cpu", "memory" and "compile". The calls rotate through `inputs` results
    of `setup`. With `threads`, each function is a variant at each of these counts of numba's threads.
    `isolate=False` times in this process and on your own objects, which the functions may then change.
    """
    experiment = own_experiment(
        *(variants, setup, grid, check, fresh_input, timeout),
        name=name,
        elements=elements,
        metrics=metrics,
        inputs=inputs,
        threads=threads,
        isolate=isolate,
    )
    run = Run(experiment, preset, margin, out, resume=resume, overwrite=overwrite)
    with progress_bar(SECONDS_BETWEEN_LINES) as show:
        return run.execute(show)
