"""`xlalab list` and `xlalab run`."""

from pathlib import Path
from typing import Annotated

import typer

from xlalab.cli.output import Ascii, Format, Gate, Margin, OutputFormat, measure_and_report
from xlalab.errors import InputError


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


def run(
    study: Annotated[str, typer.Argument(help="One of those that `xlalab list` shows.")],
    preset: Annotated[
        str, typer.Option(help="quick: 16 passes. thorough: 64, in eight processes.")
    ] = "quick",
    variants: Annotated[str | None, typer.Option(metavar="A,B", help="The first is the base.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=V,V", help="Sweep a parameter, in place of the published cases."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save the run.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Measure what --out still lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
    format: Format = OutputFormat.text,
    margin: Margin = None,
    gate: Gate = None,
    ascii: Ascii = False,
) -> None:
    """Measure a study on this machine."""
    from xlalab import studies
    from xlalab.measure.run import Run
    from xlalab.results.records import DEFAULT_MARGIN

    experiment = studies.find(study).experiment(_grid(settings or []), variants)
    margin = DEFAULT_MARGIN if margin is None else margin
    measuring = Run(experiment, preset, margin, out, resume=resume, overwrite=overwrite)
    measure_and_report(measuring, format, gate, ascii)


def _grid(settings: list[str]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, values = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE,VALUE, such as n=64,512, not {setting!r}")
        grid.setdefault(name.strip(), []).extend(value.strip() for value in values.split(","))
    return grid
