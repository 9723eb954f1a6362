"""The tables that pytest-benchmark prints."""

import re
from collections import defaultdict
from collections.abc import Iterator

from xlalab.formats.readers.names import parameter, unnamed_parameters
from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import TIME_UNIT, Quantity, metric_and_factor, number
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.formats.readers.tools import pytest_sides
from xlalab.results.records import Benchmark
from xlalab.stats.unpaired import error_from_deviation

_HEADER = re.compile(rf"\s*+Name \(time in ({TIME_UNIT})\)(.*)")
_RELATIVE = re.compile(r"\((?:>?[\d.]++|inf|nan)\)")
_FIGURE = re.compile(r"\d[\d,.;]{0,30}")
_RUN = re.compile(r"(.+) \((NOW|\d{4}(?:_[^()]*+)?)\)")
_MEDIAN_ERROR = 1.2533  # times that of the mean, for normal samples
_IQR = 1.349  # standard deviations


def read(source: CleanText) -> Reading | None:
    if "Name (time in" not in source.text:
        return None
    rows = Rows()
    found = list(_rows(without_markup(source.text), rows))
    runs = [_RUN.fullmatch(name) for name, _ in found]
    by_name: dict[str, dict[str, Cell]] = defaultdict(dict)
    for run, (_, cell) in zip(runs, found, strict=True):
        if run:
            by_name[run[1]][run[2]] = cell
    if sum(map(len, by_name.values())) < len(found):
        for name, cell in found:
            rows.add(name, "time", {ONLY_SIDE: cell}, _benchmark(name))
        reading = rows.reading()
        return reading and pytest_sides.compared(reading)
    for name, cells in by_name.items():
        # Rows are sorted by speed. Saved runs are numbered, and NOW is the latest.
        rows.add(name, "time", {run: cells[run] for run in sorted(cells)}, _benchmark(name))
    return rows.reading()


def _benchmark(name: str) -> Benchmark | None:
    if "[" not in name or not name.endswith("]"):
        return None
    family, values = pytest_sides.split_name(name)
    return Benchmark(name, family, unnamed_parameters([parameter(value) for value in values]))


def _rows(text: str, rows: Rows) -> Iterator[tuple[str, Cell]]:
    columns: list[str] = []
    factor, rules = 1.0, 0
    for line in text.split("\n"):
        if (header := _HEADER.match(line)) and (unit := metric_and_factor(header[1])):
            columns = [word.partition("(")[0] for word in header[2].split() if not word.startswith("(")]
            factor, rules = unit[1], 0
        elif line.strip().startswith("---"):
            rules += 1
            columns = columns if rules < 2 else []
        elif columns and line.strip():
            if row := _row(without_pointers(line).split(), columns, factor):
                yield row
            else:
                rows.warn_of_unread(line)


def _row(words: list[str], columns: list[str], factor: float) -> tuple[str, Cell] | None:
    """Read from the right, since a name may hold spaces."""
    figures: dict[str, Quantity | None] = {}
    for column in reversed(columns):
        if words and _RELATIVE.fullmatch(words[-1]):
            words.pop()
        if not words or not _FIGURE.fullmatch(words[-1]) or (";" in words[-1]) != (column == "Outliers"):
            return None
        figures[column] = number(words.pop())
    centre = next((column for column in ("Median", "Mean", "Min") if figures.get(column)), None)
    if not words or not centre or not (value := figures[centre]):
        return None
    cell = Cell(value.times(factor))
    if centre != "Median":
        cell.notes.append((f"the value is the column {centre}, since no median was printed", "remark"))
    rounds = figures.get("Rounds")
    spread = figures.get({"Median": "IQR", "Mean": "StdDev"}.get(centre, ""))
    if spread and rounds and rounds.value > 1:
        deviation = spread.value * (_MEDIAN_ERROR / _IQR if centre == "Median" else 1)
        error = value.relative_error(error_from_deviation(deviation, int(rounds.value)))
        cell.printed = {"n": int(rounds.value), "error": error}
    return " ".join(words), cell


READER = Reader(
    "pytest-benchmark-console",
    "pytest-benchmark's table",
    read,
    example="Name (time in us)   Median     IQR  Rounds\ntest_sort[1000]    19.8000  0.4000     150",
)
