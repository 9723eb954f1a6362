"""Results as Markdown, for a pull request or a notebook."""

import functools
import html
import re
from collections.abc import Callable, Iterable

from xlalab.formats.writers.ascii import printable, to_ascii
from xlalab.formats.writers.layout import Table, lay_out
from xlalab.results import Results

# An underscore inside a word is no markup, and most names have one.
_MARKUP = re.compile(r"[\\`*\[\]~|$]|(?<![^\W_])_|_(?![^\W_])")
_SMALL_P = re.compile(r"&lt;(?=0\.\d+$)")  # a p-value opens no tag, and stays readable in the source
_BLOCK_START = re.compile(r"^(\d+(?=[.)]\s)|(?=[#+-]+\s|--))")
# GitHub and MathJax look for formulas, mentions, references and emoji after Markdown's escapes are gone.
_FOUND_LATER = re.compile(r"\\\$|(?<!\w)@(?=\w)|(?<![\w&])#(?=\d)|(?<![\w:]):(?=\w+:)|:(?=//)")


def to_markdown(results: Results, *, ascii: bool = False) -> str:
    @functools.cache  # most cells come many times
    def shown(text: str) -> str:
        return escape(to_ascii(text) if ascii else text)

    layout = lay_out(results)
    blocks = [f"**{shown(layout.title.strip() or 'Results')}**", shown(layout.summary)]
    blocks += [f"> **Warning:** {shown(warning)}" for warning in layout.warnings]
    for table in layout.tables:
        blocks += [table_markdown(table, shown), *map(shown, table.geomeans)]
    blocks.append("\n".join(f"{number}. {shown(note)}" for number, note in enumerate(layout.footnotes, 1)))
    blocks.append("\n".join(f"- {shown(note)}" for note in layout.remarks))
    if layout.command:
        command = printable(layout.command, ascii)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
        blocks += ["To repeat it:", f"{fence}text\n{command}\n{fence}"]
    return "\n\n".join(block for block in blocks if block) + "\n"


def escape(text: str) -> str:
    """Text that GitHub and JupyterLab show as it is."""
    escaped = _MARKUP.sub(_escape_mark, _SMALL_P.sub("<", html.escape(printable(text), quote=False)))
    return _FOUND_LATER.sub(r"<span>\g<0></span>", _BLOCK_START.sub(r"\1\\", escaped))


def _escape_mark(match: re.Match[str]) -> str:
    mark = match[0]
    # To JupyterLab, a bracket after a backslash opens a formula.
    return f"&#{ord(mark)};" if mark in "[]\\" else f"\\{mark}"


def table_markdown(table: Table, shown: Callable[[str], str] = escape) -> str:
    columns = [
        [
            f"**{cell}**" if column.is_verdict and cell in ("better", "worse") else shown(cell)
            for cell in column.cells
        ]
        for column in table.columns
    ]
    return "\n".join(
        [
            _line(shown(column.heading) for column in table.columns),
            _line("--:" if column.numeric else ":--" for column in table.columns),
            *map(_line, zip(*columns, strict=True)),
        ]
    )


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
