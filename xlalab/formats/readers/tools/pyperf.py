"""pyperf's JSON, and what `pyperf compare_to` and `pyperformance compare` print."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import msgspec

from xlalab.errors import InputError, unknown
from xlalab.formats.readers import quantities
from xlalab.formats.readers.json_text import checked, first_row, read_runs
from xlalab.formats.readers.names import told_apart
from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import NUMBER, PLUS_MINUS, allows, measured, number
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, SampleKey, quoting
from xlalab.formats.readers.tables import DrawnTable, drawn
from xlalab.results.records import Geomean

# JSON. Each of its runs is a process

_METRICS = {"second": ("time", "s"), "byte": ("memory", "B"), "integer": ("count", "count")}
_MACHINE = ("cpu_model_name", "cpu_count")
_JSON_EXAMPLE = """\
{"version": "1.0", "metadata": {"name": "sort"},
 "benchmarks": [{"runs": [{"values": [0.012, 0.013]}]}]}"""


class _Metadata(msgspec.Struct):
    name: str | None = None
    unit: str | None = None
    cpu_model_name: str | None = None
    cpu_count: int | str | None = None


class _Described(msgspec.Struct, kw_only=True):
    """A suite, a benchmark or a run. Each inherits the metadata of the one that holds it."""

    metadata: _Metadata | None = None
    common_metadata: _Metadata | None = None  # in version 5

    def given(self) -> dict[str, Any]:
        own = msgspec.structs.asdict(self.metadata or self.common_metadata or _Metadata())
        return {key: value for key, value in own.items() if value is not None}


class _Run(_Described):
    values: list[float] = []  # none while calibrating
    samples: list[float] = []  # in version 5


class _Benchmark(_Described):
    runs: list[_Run]


class _Suite(_Described):
    benchmarks: list[_Benchmark]


@reader("pyperf-json", "pyperf's JSON", _JSON_EXAMPLE, whole_file=True)
def read_json(source: CleanText) -> Reading | None:
    return read_runs(source.documents, lambda run: "runs" in first_row(run, "benchmarks"), _add_run)


def _add_run(document: dict[str, Any], process: int, reading: Reading) -> None:
    suite = checked(document, _Suite)
    for benchmark in suite.benchmarks:
        inherited = suite.given() | benchmark.given()
        for index, run in enumerate(benchmark.runs):
            metadata = inherited | run.given()
            name, values = Name(metadata.get("name", "unnamed")), run.values or run.samples
            metric = reading.metric(*_metric(metadata, values, whole="version" in document))
            for value in values:
                reading.add_sample(SampleKey(name, metric, process=process << 32 | index), value)
        reading.machine |= {key: str(inherited[key]) for key in _MACHINE if key in inherited}
    if not reading.names:
        raise InputError("no values: the file has only calibration runs")


def _metric(metadata: dict[str, Any], values: list[float], whole: bool) -> tuple[str, str]:
    # The unit stands at the end of the file. Without it, whole numbers could be bytes or counts.
    if "unit" not in metadata and not whole and values and all(value.is_integer() for value in values):
        raise InputError("the file is cut off before it gives the unit of its values")
    unit = metadata.get("unit", "second")
    if unit not in _METRICS:
        raise unknown("unit", unit, _METRICS)
    return _METRICS[unit]


# Comparisons, as lines or as a table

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
_EXAMPLE = "sort: Mean +- std dev: [old] 32.0 ms +- 0.4 ms -> [new] 25.6 ms +- 0.3 ms: 1.25x faster"


class _Pair(NamedTuple):
    name: str
    metric: str
    base_label: str
    base: Cell
    label: str
    other: Cell


def owns(table: DrawnTable) -> bool:
    if table.header[:1] != ["Benchmark"]:
        return False
    is_pyperformance = table.header[3:] == ["Change", "Significance"]
    return is_pyperformance or any(_CELL.fullmatch(cell) for row in table.rows for cell in row[2:])


@reader("pyperf-compare", "pyperf's and pyperformance's comparisons", _EXAMPLE)
def read_comparison(source: CleanText) -> Reading | None:
    if not any(sign in source.text for sign in (*_SIGNS, "Benchmark hidden")):
        return None
    rows = Rows()
    geomeans = [geomean for table in filter(owns, drawn(source.text)) for geomean in _table(table, rows)]
    lines = [" ".join(without_pointers(line).split()) for line in without_markup(source.text).split("\n")]
    pairs = list(_pairs(lines, rows))
    _add_pairs(pairs, rows)
    if not rows.reading():
        _add_single_run(lines, rows)
    for line in lines:
        if hidden := _HIDDEN.match(line):
            rows.warn("hidden_rows", count=hidden[1], names=hidden[2])
        elif pairs and (mean := _GEOMEAN.fullmatch(line)):
            geomeans.append(Geomean(pairs[-1].label, pairs[-1].metric, None, _ratio(mean[1], mean[2])))
    reading = rows.reading()
    if reading is None and any(map(_HIDDEN.match, lines)):
        raise InputError("pyperf hid every benchmark as not significant; `compare_to -v` prints them")
    # With tags, or several comparisons, a printed mean may cover only some of the rows.
    if reading and len({mean.variant for mean in geomeans}) == len(geomeans) and not reading.bases:
        reading.geomeans += [mean for mean in geomeans if mean.variant in reading.sides]
    return reading


def _table(table: DrawnTable, rows: Rows) -> Iterator[Geomean]:
    """Adds the rows, and gives the geometric means."""
    has_verdict = table.header[-1] == "Significance"
    labels = told_apart(table.header[1:3] if has_verdict else table.header[1:])
    metric = "time"
    for name, *texts in filter(any, table.rows):
        if name == "Geometric mean":
            for label, text in zip(labels[1:], texts[1:], strict=False):
                if change := _JUST_CHANGE.fullmatch(text):
                    yield Geomean(label, metric, None, _ratio(change[1], change[2]))
        elif len(texts) != len(table.header) - 1 or not (first := measured(texts[0])):
            rows.warn("unread_row", name=name)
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
        return Cell(notes=[quoting("unread_cell", cell=text[:40])])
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
            name, statistic, base_label, base_value, base_spread = match.groups()[:5]
            label, value, spread, factor, way = match.groups()[5:]
            if not (statistic or base_spread or group or label or below.startswith("Not significant")):
                continue  # prose can look like this
            (metric, base), (other_metric, other) = _cell(base_value, base_spread), _cell(value, spread)
            if metric and metric == other_metric:
                # pyperf prints only what passed its test, or says so. pyperformance always says which.
                implied = bool(spread) and (bool(label) or group in ("Slower", "Faster"))
                _keep_test(_changed(base, other, factor, way), below, implied)
                if not (base_label and label and label != base_label):
                    base_label, label = "base", "changed"
                yield _Pair((name or heading).removeprefix("- "), metric, base_label, base, label, other)
        elif " -> " in line and re.search(PLUS_MINUS, line):
            rows.warn_of_unread(line)


def _add_pairs(pairs: list[_Pair], rows: Rows) -> None:
    """With three files or more, a benchmark has a line for each but the first."""
    for (name, metric, label, base), group in groupby(pairs, lambda pair: pair[:4]):
        cells = {label: base}
        for pair in group:
            if pair.label in cells:
                rows.add(name, metric, cells)
                cells = {label: base}
            cells[pair.label] = pair.other
        rows.add(name, metric, cells)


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
        bounds = quantities.inverse(printed.bounds) if way in ("faster", "smaller") else printed.bounds
        if (ratio := _ratio(factor, way)) and allows(base.quantity, other.quantity, bounds):
            other.printed["ratio"] = quantities.finer_ratio(base.quantity, other.quantity, ratio, bounds)
            return other
    other.contradictory = True
    return other


def _keep_test(cell: Cell, words: str, implied: bool) -> None:
    if words.lower().startswith("not significant"):
        cell.printed["insignificant"] = True
    elif cell.printed.get("ratio") and (implied or words.startswith("Significant")):
        cell.printed["significant"] = True
