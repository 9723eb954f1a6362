"""`xlalab list` and `xlalab run`."""

import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from xlalab.cli.output import (
    Ascii,
    Filter,
    Format,
    Gate,
    Margin,
    Metrics,
    Output,
    OutputFormat,
    Plot,
    Python,
    ending_like_ctrl_c,
    measure_and_report,
    needs_ascii,
    say,
)
from xlalab.document.characters import printable
from xlalab.errors import InputError

if TYPE_CHECKING:
    from xlalab.measure.experiment import Experiment
    from xlalab.studies.study import Study


def list_studies() -> None:
    """List the studies, with their variants and parameters."""
    from xlalab import studies

    for study in map(studies.find, studies.names()):
        print(f"{study.name}: {study.question}")
        print(f"  variants: {', '.join(study.variants)}")
        if study.ablations:
            print(f"  ablations: {', '.join(study.ablations)}")
        for parameter in study.parameters:
            print(f"  {parameter.name}: {parameter.valid} (default {parameter.default})")


@ending_like_ctrl_c()
def run(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY|PATH",
            help="One that `xlalab list` shows, the .py file of your own, or an asv or pytest suite.",
        ),
    ],
    preset: Annotated[
        str, typer.Option(help="quick: 16 passes. thorough: 64, in eight processes.")
    ] = "quick",
    variants: Annotated[str | None, typer.Option(metavar="A,B", help="The first is the base.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=V,V", help="Sweep a parameter, in place of the published cases."),
    ] = None,
    real: Annotated[
        bool, typer.Option("--real", help="Download XLA's releases around the change, and run those.")
    ] = False,
    history: Annotated[
        bool, typer.Option("--history", help="With --real: every minor release since, as a timeline.")
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="REVISION", help="Run a suite on the working tree and on this, or on A..B."),
    ] = None,
    filter: Filter = None,
    metrics: Metrics = "time",
    python: Python = None,
    only_list: Annotated[
        bool, typer.Option("--list", help="Show what a suite would run and about how long it takes.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save the run.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Measure what --out still lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
    format: Format = OutputFormat.text,
    margin: Margin = None,
    gate: Gate = None,
    ascii: Ascii = False,
    plot: Plot = None,
) -> None:
    """Measure a study on this machine, or a suite against a revision."""
    from xlalab import studies
    from xlalab.measure import presets
    from xlalab.measure.run import Run
    from xlalab.results.records import DEFAULT_MARGIN

    presets.find(preset)  # before anything is downloaded or built
    for_suites = {"--filter": filter, "--metrics": metrics != "time", "--python": python, "--list": only_list}
    if history and not real:
        raise InputError("--history goes with --real; for your own commits, use --against A..B")
    if against is not None:
        from xlalab.measure.revisions.suite import Suite

        _refuse("--against", {"--real": real, "--variants": variants, "--set": settings})
        suite = Suite(Path(study), filter, metrics.split(","), python)
        experiment = suite.against(against)
        if only_list:
            _list(experiment, suite.seconds_for(experiment, presets.find(preset)))
    elif study not in studies.names() and Path(study).is_dir():
        raise InputError(f"{study} is a folder: to run its suite, name a revision, as in --against main")
    elif real:
        from xlalab.studies.releases import history_experiment, real_experiment

        _refuse("--real", {**for_suites, "--variants": variants, "--set": settings})
        experiment = (history_experiment if history else real_experiment)(_found(study), say)
    else:
        _refuse("a study", for_suites)
        experiment = _found(study).experiment(_grid(settings or []), variants)
    margin = DEFAULT_MARGIN if margin is None else margin
    measuring = Run(experiment, preset, margin, out, resume=resume, overwrite=overwrite)
    measure_and_report(measuring, Output(format, gate, ascii, plot))


def _found(study: str) -> "Study":
    from xlalab import studies

    with contextlib.redirect_stdout(sys.stderr):  # What a user's file prints must not land in the table.
        return studies.find(study)


def _refuse(beside: str, options: Mapping[str, object]) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"{given[0]} does not go with {beside}")


def _list(experiment: "Experiment", seconds: float) -> NoReturn:
    print(*(printable(case.name, needs_ascii()) for case in experiment.cases), sep="\n")
    count, time = len(experiment.cases), f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
    say(f"{count} benchmark{'s' * (count > 1)}: about {time}, and longer where a call or a set-up is slow")
    raise typer.Exit


def _grid(settings: list[str]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, values = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE,VALUE, such as n=64,512, not {setting!r}")
        grid.setdefault(name.strip(), []).extend(value.strip() for value in values.split(","))
    return grid
