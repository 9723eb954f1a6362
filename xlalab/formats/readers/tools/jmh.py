"""The table that JMH prints at the end of a run."""

import re
from itertools import pairwise
from typing import NamedTuple

from xlalab.formats.readers.names import parameter
from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import NUMBER, PLUS_MINUS, metric_and_factor, number
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.results.notes import note
from xlalab.results.records import Benchmark
from xlalab.stats.unpaired import error_from_interval

_MODE = re.compile(r"\s(thrpt|avgt|sample|ss)\s++(?=[\d≈~?])")
_FIGURES = re.compile(
    rf"(?:(\d{{1,12}}) )?({NUMBER}|[≈~?] \S++)"
    rf"(?: (?:(?:{PLUS_MINUS}|[?\ufffd]) ?)?({NUMBER}|NaN))? (\S*[^\d\s]\S*)"
)
_HEADER = re.compile(r"\s*+Benchmark\s++((?:\(\S++\s++)*+)Mode\s")
_PREFIX = re.compile(r"^\s*+(?:\[\w++\]|[*#]++)(?=\s)")  # of a build tool's log, or of a comment
_CONFIDENCE = 0.999  # of the column Error
_OTHER_TIMES = {"sample": "sampled time", "ss": "single-shot time"}
_ALLOCATED = "gc.alloc.rate.norm"
_LONGEST_LINE = 2000
_EXAMPLE = "Benchmark   Mode  Cnt   Score   Error  Units\nSort.quick  avgt   10  80.000 ± 1.200  ns/op"


class _Row(NamedTuple):
    benchmark: Benchmark
    secondary: str
    mode: str
    figures: re.Match[str]


@reader("jmh", "JMH's table", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    if not _MODE.search(source.text):
        return None
    rows = Rows()
    found = _rows(without_markup(source.text), rows)
    has_one_clock = len({row.mode for row in found} - {"thrpt"}) == 1
    for benchmark, secondary, mode, figures in found:
        counted, _, per = figures[4].partition("/")
        if secondary:
            if not secondary.endswith(_ALLOCATED):
                rows.warn("only_one_secondary", result=_ALLOCATED)
                continue
            metric, factor = rows.metric("B/op", "B/op"), 1.0
        elif not (unit := metric_and_factor(per if mode == "thrpt" else counted)):
            rows.warn("unknown_unit", unit=figures[4])
            continue
        elif mode == "thrpt":
            metric, factor = rows.metric("throughput", "ops/s"), 1 / unit[1]
        else:
            clock = "time" if has_one_clock else _OTHER_TIMES.get(mode, "time")
            metric, factor = rows.metric(clock, "s"), unit[1]
        rows.add(benchmark.name, metric, {ONLY_SIDE: _cell(figures, factor)}, benchmark)
    return rows.reading()


def _rows(text: str, rows: Rows) -> list[_Row]:
    found = []
    columns: list[tuple[str, int]] = []  # each parameter, and where its column ends
    for line in text.split("\n"):
        line = _PREFIX.sub(lambda match: " " * len(match[0]), line.replace("|", " "), count=1)
        line = without_pointers(line)
        if header := _HEADER.match(line):
            keys = re.finditer(r"\((\S+)\)", header[1])
            columns = [(key[1], header.start(1) + key.end()) for key in keys]
        elif len(line) < _LONGEST_LINE and (modes := list(_MODE.finditer(line))):
            mode, left = modes[-1], line[: modes[-1].start()]
            figures = _FIGURES.fullmatch(" ".join(line[mode.end() :].split()[:6]))
            if figures and left.strip():
                name, secondary = (*re.split("[:·]", left.split()[0], maxsplit=1), "")[:2]
                found.append(_Row(_benchmark(name, left, columns), secondary, mode[1], figures))
            else:
                rows.warn_of_unread(line)
    return found


def _benchmark(family: str, left: str, columns: list[tuple[str, int]]) -> Benchmark:
    first, *values = left.split()
    keys = [key for key, _ in columns]
    ends = [left.index(first) + len(first), *(end for _, end in columns)]
    if len(values) != len(keys):
        if columns and len(left.rstrip()) == ends[-1]:  # a value holds a space
            values = [left[start:end].strip() for start, end in pairwise(ends)]
        else:
            keys = [f"arg{i + 1}" for i in range(len(values))]
    given = {key: value for key, value in zip(keys, values, strict=True) if value != "N/A"}
    name = "/".join([family, *(f"{key}={value}" for key, value in given.items())])
    return Benchmark(name, family, {key: parameter(value) for key, value in given.items()})


def _cell(figures: re.Match[str], factor: float) -> Cell:
    """JMH writes the decimal mark of its locale, and never groups digits."""
    score, error = (number((text or "").replace(",", ".")) for text in figures.group(2, 3))
    if score is None:
        return Cell(notes=[note("only_magnitude")])
    cell, count = Cell(score.times(factor)), int(figures[1] or 0)
    if error and count > 1:
        cell.set_spread(error.times(factor))
        cell.set_error(error_from_interval(error.bounds[1], _CONFIDENCE, count) * factor, count)
    return cell
