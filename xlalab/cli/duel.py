"""`xlalab duel`: measure two Google Benchmark executables against each other."""

from pathlib import Path
from typing import Annotated

import typer

from xlalab.cli.output import (
    Ascii,
    Format,
    Gate,
    Margin,
    Output,
    OutputFormat,
    Plot,
    ending_like_ctrl_c,
    measure_and_report,
)


def duel(
    old: Annotated[Path, typer.Argument(metavar="OLD_EXECUTABLE", help="The base.", show_default=False)],
    new: Annotated[Path, typer.Argument(metavar="NEW_EXECUTABLE", help="The change.", show_default=False)],
    filter: Annotated[str, typer.Option(metavar="REGEX", help="As for --benchmark_filter.")] = ".",
    processes: Annotated[int, typer.Option(help="Processes a side, for each benchmark.")] = 10,
    min_time: Annotated[float, typer.Option(metavar="SECONDS", help="Time measured in a process.")] = 0.1,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="A process fails after this.")] = 600,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the run here.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Measure what --out still lacks.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the --out file.")] = False,
    format: Format = OutputFormat.text,
    margin: Margin = None,
    gate: Gate = None,
    ascii: Ascii = False,
    plot: Plot = None,
) -> None:
    """Run two Google Benchmark executables in turn, in random order, and compare them."""
    from xlalab.measure.duel import Duel, Settings
    from xlalab.results.records import DEFAULT_MARGIN

    settings = Settings(filter, processes, min_time, timeout, DEFAULT_MARGIN if margin is None else margin)
    with ending_like_ctrl_c():
        contest = Duel(old, new, settings, out, resume=resume, overwrite=overwrite)
        measure_and_report(contest, Output(format, gate, ascii, plot))
