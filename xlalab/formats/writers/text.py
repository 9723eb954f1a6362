"""Results as aligned text for a terminal or a log."""

import functools
from collections.abc import Callable

from rich.cells import cell_len

from xlalab.formats.writers.ascii import printable
from xlalab.formats.writers.layout import Column, Table, lay_out
from xlalab.results import Results


def to_text(results: Results, *, ascii: bool = False, warnings: bool = True) -> str:
    """`warnings=False` leaves out the run's warnings, for a caller that shows them elsewhere."""
    shown = functools.partial(printable, ascii=ascii)
    layout = lay_out(results)
    notes = [f"[{number}] {note}" for number, note in enumerate(layout.footnotes, 1)]
    notes += [*layout.remarks, *([f"To repeat it: {layout.command}"] if layout.command else [])]
    notes += [f"Warning: {warning}" for warning in layout.warnings if warnings]
    blocks = [
        [shown(layout.title), shown(layout.summary)],
        *(_table(table, shown) for table in layout.tables),
        [shown(note) for note in notes],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _table(table: Table, shown: Callable[[str], str]) -> list[str]:
    columns = [_padded(column, shown) for column in table.columns]
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return [*lines, "", *map(shown, table.geomeans)] if table.geomeans else lines


def _padded(column: Column, shown: Callable[[str], str]) -> list[str]:
    cells = [shown(cell) for cell in (column.heading, *column.cells)]
    widths = [len(cell) if cell.isascii() else cell_len(cell) for cell in cells]
    widest = max(widths)
    gaps = [" " * (widest - width) for width in widths]
    heading, *body = (
        gap + cell if column.numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)
    )
    return [heading, "-" * widest, *body]
