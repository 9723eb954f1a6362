"""`xlalab bisect`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from xlalab.cli.output import (
    INTERRUPTED,
    Ascii,
    Filter,
    Format,
    Margin,
    Metrics,
    Output,
    OutputFormat,
    Plot,
    Python,
    ending_like_ctrl_c,
    report,
    say,
)

if TYPE_CHECKING:
    from xlalab.measure.run import Run
    from xlalab.results import Results


@ending_like_ctrl_c()
def bisect(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="An asv or a pytest suite.")],
    span: Annotated[str, typer.Argument(metavar="GOOD..BAD", help="The older commit comes first.")],
    filter: Filter = None,
    metrics: Metrics = "time",
    python: Python = None,
    format: Format = OutputFormat.text,
    margin: Margin = None,
    ascii: Ascii = False,
    plot: Plot = None,
) -> None:
    """Name the commits that made a suite's benchmarks slower or faster."""
    from xlalab.measure.child.process import StoppedError
    from xlalab.measure.progress import progress_bar
    from xlalab.measure.revisions import bisecting
    from xlalab.measure.revisions.suite import Suite
    from xlalab.results.records import DEFAULT_MARGIN

    def execute(run: "Run") -> "Results":
        with progress_bar(seconds_between_lines=3) as show:
            return run.execute(show)

    suite = Suite(path, filter, metrics.split(","), python)
    try:
        results = bisecting.bisect(suite, span, DEFAULT_MARGIN if margin is None else margin, execute, say)
    except (KeyboardInterrupt, StoppedError):
        print("stopped; the same command goes on from here", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    say(f"saved in {results.path}")
    if format not in (OutputFormat.text, OutputFormat.markdown, OutputFormat.html):
        say(results.summary())
    report(results, Output(format, None, ascii, plot))
