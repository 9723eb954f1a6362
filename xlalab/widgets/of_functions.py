"""The panel of your own functions."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from xlalab.measure import presets
from xlalab.measure.experiment import DEFAULT_TIMEOUT, Check, Experiment
from xlalab.measure.grid import Grid, as_values
from xlalab.measure.journal import Destination
from xlalab.measure.own import Elements, Variants, own_experiment
from xlalab.measure.shipping.edits import Given
from xlalab.results.records import DEFAULT_MARGIN
from xlalab.results.results import check_margin
from xlalab.widgets.controls import own_controls
from xlalab.widgets.models.runs import Subject
from xlalab.widgets.run_panel import Panel


def panel(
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
) -> Panel:
    """A panel for your own functions. The arguments are those of `sweep`."""
    axes = {key: as_values(key, given) for key, given in grid.items()} if isinstance(grid, Mapping) else grid
    helpers: dict[str, Any] = {"setup": setup, "check": check, "elements": elements}
    build = functools.partial(
        own_experiment,
        fresh_input=fresh_input,
        timeout=timeout,
        name=name,
        metrics=metrics,
        inputs=inputs,
        threads=threads,
        isolate=isolate,
    )
    build(variants, grid=axes, **helpers)  # refuses what `sweep` would
    check_margin(margin)
    given, helping = Given(variants), Given(helpers)

    def experiment(chosen: Grid | None, names: list[str]) -> Experiment:
        functions = given.now()
        return build({label: functions[label] for label in names}, grid=chosen, **helping.now())

    return Panel(
        Subject(
            list(variants),
            list(variants),
            experiment,
            axes,
            fewest_variants=1,
            preset=presets.find(preset),
            margin=margin,
            destination=Destination(out, resume, overwrite),
            left_behind=lambda: [*given.left_behind(), *helping.left_behind()],
        ),
        lambda changed: own_controls(axes or {}, changed),
    )
