"""`xlalab compare`: judge result files from any tool."""

import sys
from typing import Annotated

import typer

from xlalab.cli.output import Ascii, Format, Gate, Margin, Output, OutputFormat, Plot, report
from xlalab.errors import InputError

_STANDARD_INPUT = "-"


def compare(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...",
            help="Result files, tables or saved runs; the first is the base. A lone - is standard input.",
            show_default=False,
        ),
    ],
    base: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|SIDE",
            help="A file of the base; repeat it for more. The other files are pooled. "
            "For one file that holds a comparison, the side that is its base.",
        ),
    ] = None,
    from_: Annotated[
        str | None,
        typer.Option("--from", metavar="NAME", help="Read only this format, such as go or benchstat."),
    ] = None,
    format: Format = OutputFormat.text,
    margin: Margin = None,
    gate: Gate = None,
    ascii: Ascii = False,
    plot: Plot = None,
) -> None:
    """Judge benchmark results from any tool: what changed, what is noise and what matters."""
    from xlalab import formats
    from xlalab.formats.readers.decoding import MAX_BYTES
    from xlalab.results.gc_pause import without_collection

    if _STANDARD_INPUT in (*files, *(base or ())) and files != [_STANDARD_INPUT]:
        raise InputError("- must be the only file; beside others, name standard input as /dev/stdin")
    with without_collection():
        if files == [_STANDARD_INPUT]:
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
            results = formats.read_contents([("stdin", content)], base or (), margin=margin, format=from_)
        else:
            results = formats.read(*files, base=base or (), margin=margin, format=from_)
        report(results, Output(format, gate, ascii, plot))
