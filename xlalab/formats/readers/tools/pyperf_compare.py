"""What `pyperf compare_to` and `pyperformance compare` print, as lines or as a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from xlalab.errors import InputError
from xlalab.formats.readers import pipe_tables
from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import NUMBER, PLUS_MINUS, allows, inverse, measured, number
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.results.records import Geomean

_VALUE = rf"{NUMBER} [^\W\d]{{1,5}}"
_CHANGE = rf"(?:({NUMBER})x (faster|slower|smaller|larger)(?: \([+-]?\d++%\))?|no change)"
_SIDE = rf"(?:\[([^\[\]]{{1,200}}+)\] )?({_VALUE})(?: {PLUS_MINUS} ({_VALUE}))?"
_STATISTIC = rf"(?:Mean|Median) {PLUS_MINUS} (?:std dev|MAD): "
_LINE = re.compile(rf"(?:(.{{1,300}}?): )??({_STATISTIC})?{_SIDE} (?:->|→) {_SIDE}: {_CHANGE}")
_ALONE = re.compile(rf"(?:(.{{1,300}}?): )??{_STATISTIC}({_VALUE}) {PLUS_MINUS} ({_VALUE})")
_CELL = re.compile(rf"({_VALUE}): {_CHANGE}")
_JUST_CHANGE = re.compile(_CHANGE)
_GROUP = re.compile(r"(Slower|Faster|Same speed) \(\d++\):")
_HEADING = re.compile(r"### (.{1,300}) ###")
_HIDDEN = re.compile(r"Benchmark hidden because not significant \((\d++)\): (.{0,200})")
_GEOMEAN = re.compile(rf"Geometric mean: {_CHANGE}")
_SIGNS = ("x faster", "x slower", "x smaller", "x larger", "no change", "std dev: ", "MAD: ")


@dataclass
class _Pair:
    name: str
    metric: str
    labels: tuple[str, str]
    base: Cell
    other: Cell


def owns(table: pipe_tables.PipeTable) -> bool:
    if table.header[:1] != ["Benchmark"]:
        return False
    is_pyperformance = table.header[3:] == ["Change", "Significance"]
    return is_pyperformance or any(_CELL.fullmatch(cell) for row in table.rows for cell in row[2:])


def read(source: CleanText) -> Reading | None:
    if not any(sign in source.text for sign in (*_SIGNS, "Benchmark hidden")):
        return None
    rows = Rows()
    geomeans = [
        geomean for table in filter(owns, pipe_tables.tables(source.text)) for geomean in _table(table, rows)
    ]
    lines = [" ".join(without_pointers(line).split()) for line in without_markup(source.text).split("\n")]
    pairs = list(_pairs(lines, rows))
    _add_pairs(pairs, rows)
    if not rows.reading():
        _add_single_run(lines, rows)
    for line in lines:
        if hidden := _HIDDEN.match(line):
            rows.warn(f"pyperf hid {hidden[1]} as not significant: {hidden[2]}")
        elif pairs and (mean := _GEOMEAN.fullmatch(line)):
            geomeans.append(Geomean(pairs[-1].labels[1], pairs[-1].metric, None, _ratio(mean[1], mean[2])))
    reading = rows.reading()
    if reading is None and any(map(_HIDDEN.match, lines)):
        raise InputError("pyperf hid every benchmark as not significant; `compare_to -v` prints them")
    # With tags, or several comparisons, a printed mean may cover only some of the rows.
    if reading and len({mean.variant for mean in geomeans}) == len(geomeans) and not reading.bases:
        reading.geomeans += [mean for mean in geomeans if mean.variant in reading.sides]
    return reading


def _table(table: pipe_tables.PipeTable, rows: Rows) -> Iterator[Geomean]:
    """Adds the rows, and gives the geometric means."""
    has_verdict = table.header[-1] == "Significance"
    labels = table.header[1:3] if has_verdict else table.header[1:]
    labels = [f"{label} ({i})" if labels.count(label) > 1 else label for i, label in enumerate(labels, 1)]
    metric = "time"
    for name, *texts in filter(None, table.rows):
        if name == "Geometric mean":
            for label, text in zip(labels[1:], texts[1:], strict=False):
                if change := _JUST_CHANGE.fullmatch(text):
                    yield Geomean(label, metric, None, _ratio(change[1], change[2]))
        elif len(texts) != len(table.header) - 1 or not (first := measured(texts[0])):
            rows.warn(f"the row of {name[:80]!r} could not be read, and is left out")
        else:
            metric, base = first[0], Cell(first[1])
            if has_verdict:
                others = [_table_cell(f"{texts[1]}: {texts[2]}", metric, base)]
                _keep_test(others[0], texts[3], implied=False)
            else:
                others = [_table_cell(text, metric, base) for text in texts[1:]]
                for other, text in zip(others, texts[1:], strict=True):
                    _keep_test(other, text, implied=True)
            rows.add(name, metric, dict(zip(labels, [base, *others], strict=True)))


def _table_cell(text: str, metric: str, base: Cell) -> Cell:
    if text == "not significant":
        return Cell()
    if not (match := _CELL.fullmatch(text)) or not (found := measured(match[1])) or found[0] != metric:
        return Cell(notes=[(f"{text[:40]!r} could not be read", "doubt")])
    return _changed(base, Cell(found[1]), match[2], match[3])


def _pairs(lines: list[str], rows: Rows) -> Iterator[_Pair]:
    heading, group = "benchmark", ""
    for line, below in pairwise([*lines, ""]):
        if match := _GROUP.fullmatch(line):
            group = match[1]
        elif match := _HEADING.fullmatch(line):
            heading, group = match[1], ""
        elif line and below and not below.strip("="):
            heading, group = line, ""
        elif (" -> " in line or " → " in line) and (match := _LINE.fullmatch(line)):
            name, statistic, base_label, base_value, base_spread, label, value, spread, factor, way = (
                match.groups()
            )
            if not (statistic or base_spread or group or label or below.startswith("Not significant")):
                continue  # prose can look like this
            (metric, base), (other_metric, other) = _cell(base_value, base_spread), _cell(value, spread)
            if metric and metric == other_metric:
                # pyperf prints only what passed its test, or says so. pyperformance always says which.
                implied = bool(spread) and (bool(label) or group in ("Slower", "Faster"))
                _keep_test(_changed(base, other, factor, way), below, implied)
                labels = (
                    (base_label, label)
                    if base_label and label != base_label and label
                    else ("base", "changed")
                )
                yield _Pair((name or heading).removeprefix("- "), metric, labels, base, other)
        elif " -> " in line and re.search(PLUS_MINUS, line):
            rows.warn_of_unread(line)


def _add_pairs(pairs: list[_Pair], rows: Rows) -> None:
    """With three files or more, a benchmark has a line for each but the first."""
    cells: dict[str, Cell] = {}
    for pair, following in pairwise([*pairs, None]):
        assert pair
        cells |= dict(zip(pair.labels, (pair.base, pair.other), strict=True))
        same = following and (following.name, following.labels[0], following.base) == (
            pair.name,
            pair.labels[0],
            pair.base,
        )
        if not (following and same) or following.labels[1] in cells:
            rows.add(pair.name, pair.metric, cells)
            cells = {}


def _add_single_run(lines: list[str], rows: Rows) -> None:
    heading = "benchmark"
    for line in lines:
        if match := _HEADING.fullmatch(line):
            heading = match[1]
        elif match := _ALONE.fullmatch(line):
            metric, cell = _cell(match[2], match[3])
            if metric:
                rows.add(match[1] or heading, metric, {ONLY_SIDE: cell})


def _cell(value: str, spread: str | None) -> tuple[str | None, Cell]:
    if not (found := measured(value)):
        return None, Cell()
    cell, deviation = Cell(found[1]), measured(spread or "")
    cell.set_spread(deviation[1] if deviation else None)
    return found[0], cell


def _ratio(factor: str | None, way: str | None) -> float | None:
    printed = number(factor or "1")
    if not printed or not printed.value:
        return None
    return 1 / printed.value if way in ("faster", "smaller") else printed.value


def _changed(base: Cell, other: Cell, factor: str | None, way: str | None) -> Cell:
    assert base.quantity and other.quantity
    if printed := number(factor or "1.00"):
        bounds = inverse(printed.bounds) if way in ("faster", "smaller") else printed.bounds
        if allows(base.quantity, other.quantity, bounds):
            other.printed["ratio"] = _ratio(factor, way)
            return other
    other.contradictory = True
    return other


def _keep_test(cell: Cell, words: str, implied: bool) -> None:
    if words.lower().startswith("not significant"):
        cell.printed["insignificant"] = True
    elif cell.printed.get("ratio") and (implied or words.startswith("Significant")):
        cell.printed["significant"] = True


READER = Reader(
    "pyperf-compare",
    "pyperf's and pyperformance's comparisons",
    read,
    example="sort: Mean +- std dev: [old] 32.0 ms +- 0.4 ms -> [new] 25.6 ms +- 0.3 ms: 1.25x faster",
)
