"""The options, the printing and the exit codes that the commands share."""

import contextlib
import enum
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from xlalab.errors import InputError

if TYPE_CHECKING:
    from xlalab.measure.schedule.passes import Scheduler
    from xlalab.results import Results
    from xlalab.results.gate import GateResult

REGRESSION, CASE_FAILED, NOT_JUDGED, INTERRUPTED = 1, 3, 4, 130


class OutputFormat(enum.StrEnum):
    text = "text"
    markdown = "markdown"
    csv = "csv"
    json = "json"
    html = "html"
    benchstat = "benchstat"


# Checked as the options are parsed, so that a bad one does not wait for the end of a long run.
def _checked_margin(percent: float | None) -> float | None:
    if percent is not None:
        from xlalab.results.results import check_margin

        check_margin(percent)
    return percent


def _checked_gate(percent: float | None) -> float | None:
    if percent is not None:
        from xlalab.results.gate import check_percent

        check_percent(percent)
    return percent


def _checked_picture(path: Path | None) -> Path | None:
    if path is None:
        return None
    if (path := path.expanduser()).suffix.lower() not in (".png", ".svg"):
        raise InputError(f"--plot writes a .png or an .svg file, and {path.name} is neither")
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"cannot write {path}: name a file in a folder that exists and can be written")
    return path


Format = Annotated[OutputFormat, typer.Option("--format", help="How to print the results.")]
Margin = Annotated[
    float | None,
    typer.Option(
        "--margin",
        metavar="PERCENT",
        help="A smaller change counts as the same. 2 unless set.",
        callback=_checked_margin,
    ),
]
Gate = Annotated[
    float | None,
    typer.Option(
        "--fail-on-regression",
        metavar="PERCENT",
        help="Exit with 1 when a row is worse than this with confidence, or 4 if it cannot tell.",
        callback=_checked_gate,
    ),
]
Filter = Annotated[str | None, typer.Option(metavar="REGEX", help="Only the suite's benchmarks that match.")]
Metrics = Annotated[str, typer.Option(metavar="A,B", help="For a suite: time, cpu or both.")]
Python = Annotated[str | None, typer.Option(metavar="VERSION", help="Run a suite on this Python.")]
Ascii = Annotated[bool, typer.Option("--ascii", help="Print only ASCII characters.")]
Plot = Annotated[
    Path | None,
    typer.Option("--plot", metavar="FILE", help="Also draw it, as .png or .svg.", callback=_checked_picture),
]


@dataclass(frozen=True)
class Output:
    format: OutputFormat
    gate: float | None
    ascii: bool
    plot: Path | None


def say(words: str) -> None:
    from xlalab.document.characters import printable

    print(printable(words), file=sys.stderr, flush=True)


def needs_ascii() -> bool:
    """Whether standard output has an encoding that may lack characters such as µ and ×."""
    return not (sys.stdout.encoding or "").lower().startswith("utf")


def report(results: "Results", output: Output) -> NoReturn:
    """Print the results to stdout and all else to stderr, and exit. A regression outranks a failed case."""
    from xlalab.document.characters import printable
    from xlalab.results import gate as gating

    format, ascii = output.format, output.ascii or needs_ascii()
    gated = None if output.gate is None else gating.gate(results, output.gate)
    sys.stdout.write(_render(results, format, ascii, gated))
    sys.stdout.flush()

    lines = _warnings(results, format)
    if gated:
        lines += [f"gate: {gated.headline}", *(f"  {detail}" for detail in gated.details())]
    for line in lines:
        print(printable(line, ascii), file=sys.stderr)
    if output.plot:
        _draw(results, output.plot)
    if gated and gated.outcome == "failed":
        raise typer.Exit(REGRESSION)
    if results.failed:
        raise typer.Exit(CASE_FAILED)
    raise typer.Exit(NOT_JUDGED if gated and gated.outcome != "passed" else 0)


def measure_and_report(run: "Scheduler", output: Output) -> NoReturn:
    """An interrupted run prints what it has, and exits with 130 so that it cannot pass a gate."""
    from xlalab.measure.progress import progress_bar

    with contextlib.suppress(KeyboardInterrupt), progress_bar() as show:
        run.execute(show, gate=output.gate)
    if run.path:
        advice = "; continue it with --out and --resume" if run.stopped else ""
        print(f"saved in {run.path}{advice}", file=sys.stderr)
    if not run.stopped:
        report(run.results, output)
    with contextlib.suppress(typer.Exit):
        report(run.results, replace(output, gate=None))
    raise typer.Exit(INTERRUPTED)


def _draw(results: "Results", path: Path) -> None:
    from xlalab.plots.style import DRAWN_DPI

    try:
        results.plot().savefig(path, dpi=DRAWN_DPI)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _render(results: "Results", format: OutputFormat, ascii: bool, gate: "GateResult | None") -> str:
    from xlalab.formats.writers import benchstat_text, csv_table, json_table, results_document

    if format == OutputFormat.html:
        from xlalab.plots.report import to_report

        return to_report(results, gate)
    if format == OutputFormat.markdown:
        return results_document.to_markdown(results, ascii=ascii, gate=gate)
    if format == OutputFormat.text:
        return results_document.to_text(results, ascii=ascii, warnings=False)
    writers = {
        OutputFormat.csv: csv_table.to_csv,
        OutputFormat.json: json_table.to_json,
        OutputFormat.benchstat: benchstat_text.to_benchstat,
    }
    return writers[format](results, ascii=ascii)


def _warnings(results: "Results", format: OutputFormat) -> list[str]:
    from xlalab.results.notes import sentence

    # benchstat's layout has no place for a row's notes.
    kinds = ("failed", "doubt", "skipped") if format == OutputFormat.benchstat else ("failed",)
    notes = [note for note in results.notes if note.benchmark is not None and note.kind in kinds]
    texts = [*results.warnings, *(f"{note.benchmark}: {sentence(note)}" for note in notes)]
    return [f"warning: {text}" for text in dict.fromkeys(texts)]


@contextlib.contextmanager
def ending_like_ctrl_c() -> Iterator[None]:
    """Treats SIGTERM and SIGHUP like Ctrl-C. Our child processes have their own sessions and miss them."""
    endings = [known for known in signal.Signals if known.name in ("SIGTERM", "SIGHUP")]
    fatal = [ending for ending in endings if signal.getsignal(ending) == signal.SIG_DFL]  # not under nohup
    for ending in fatal:
        signal.signal(ending, signal.default_int_handler)
    try:
        yield
    finally:
        for ending in fatal:
            signal.signal(ending, signal.SIG_DFL)
