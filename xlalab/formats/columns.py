"""Lays out cells that may span columns, with the spacing of benchstat's tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal


@dataclass(frozen=True, slots=True)
class Cell:
    column: int
    text: str
    align: Literal["<", "^", ">"] = "<"
    margin: str = " "  # printed before the text; a column is as wide as its longest margin and text together
    span: int = 1


def align(rows: Sequence[Sequence[Cell]]) -> list[str]:
    """Each row lists its cells from left to right. A span that needs more room widens its first column."""
    cells = sorted((cell for row in rows for cell in row), key=lambda cell: cell.span)
    margins: defaultdict[int, int] = defaultdict(int)
    for cell in cells:
        margins[cell.column] = max(margins[cell.column], len(cell.margin))
    widths = [0] * max(cell.column + cell.span for cell in cells)
    for cell in cells:
        room = sum(widths[cell.column : cell.column + cell.span])
        widths[cell.column] += max(0, margins[cell.column] + len(cell.text) - room)
    starts = [0, *accumulate(widths)]

    lines = []
    for row in rows:
        line = ""
        for cell in row:
            start, margin = starts[cell.column], margins[cell.column]
            room = starts[cell.column + cell.span] - start - margin
            line = f"{line:<{start}}{cell.margin:>{margin}}{cell.text:{cell.align}{room or ''}}"
        lines.append(line.rstrip())
    return lines
