"""A plain CSV or TSV with one sample a row: name, variant and time."""

import contextlib
import re
from collections import defaultdict
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers.pasted import unboxed
from xlalab.formats.readers.quantities import TIME_UNIT, check_decimal_point, seconds
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import Name, Reading, RunCounter, SampleKey, check_same_unit, stopped
from xlalab.formats.readers.side_labels import SIDE_KEYS
from xlalab.formats.readers.tables import FAILURES, NO_VALUE, DelimitedTable, delimited
from xlalab.formats.readers.tools import markdown
from xlalab.results.records import CLOCKS

_NAMES = ("name", "benchmark", "test", "case")
_PARAMETERS = ("n", "size", "length", "elements", "rows", "columns", "cols", "threads")
# Columns of compare.py, Google Benchmark and xlalab, whose rows must never be read as samples.
_OTHER_FORMATS = {"time_old", "error_occurred", "base_value", "ratio_low"}
_TIME = re.compile(
    rf"(?:time|duration|elapsed|wall_time|real_time|value)(?:[_/(\[]++(?:in_)?({TIME_UNIT})[)\]]?)?"
    rf"|(?!min$|h)({TIME_UNIT})(?:/op)?"  # `min` is a minimum, and `hour` a time of day
)
_WITH_UNIT = re.compile(rf"(.{{0,60}}[\d.]) ?({TIME_UNIT})")
_QUOTED_ROW = re.compile(r"^>[> ]*+(?=\|)", re.MULTILINE)
_OPENING = 20_000  # characters, which are enough to tell what kind of table it is
_NO_HEADER = re.compile(
    r"(?:[^,;\t\n]++([,;\t])[^,;\t\n\d][^,;\t\n]*+\1 ?\d[\d.e+-]*+ ?[nuµm]?s? *+(?:\n++|$)){2,}+"
)


class _Sample(NamedTuple):
    line: int
    sample_key: SampleKey
    number: str
    unit: str


@reader("csv", "a CSV or TSV of samples", "name,variant,time (ms)\nsort,old,12.5", whole_file=True)
def read(source: CleanText) -> Reading | None:
    text = _QUOTED_ROW.sub("", unboxed(source.text))
    if headless := _NO_HEADER.fullmatch(text):
        text = headless[1].join(("name", "variant", "time\n")) + text
    table = delimited(text, _is_header)
    if table is None:
        _check_columns(text[:_OPENING])
        return None
    if _has_sides_in_columns(table, source.text):
        return None
    reading = Reading()
    samples = _samples(table, reading)
    alike = defaultdict(list)
    for sample in samples if table.decimal is None else ():
        alike[sample.sample_key.name, sample.sample_key.metric, sample.unit].append(sample.number)
    for (name, *_), numbers in alike.items():
        check_decimal_point(name.text, numbers)
    for line, sample_key, number, unit in samples:
        if number.lower() in FAILURES:
            reading.keep(sample_key.name, stopped(True, number), sample_key.side)
        elif number.lower() in NO_VALUE:
            reading.note(sample_key.name, "empty_row", sample_key.side)
        elif sample_key.metric in CLOCKS:
            reading.add_sample(sample_key, seconds(table.number(number, line), unit or "s"))
        else:
            known = reading.metrics[reading.metric(sample_key.metric, unit or None)]
            check_same_unit(known, unit or sample_key.metric)
            reading.add_sample(sample_key, table.number(number, line))
    reading.choose_base()
    if len({side.casefold() for side in reading.sides}) < len(reading.sides):
        reading.warn("sides_differ_in_case")
    if not samples:
        raise InputError("no rows under the header")
    *above, last = (len(sample.number) for sample in samples)
    if not table.ended and len(above) > 1 and last < min(above):
        reading.warn("maybe_cut_off")
    if "metric" not in table.columns() and not all(s.unit or not s.number[:1].isdigit() for s in samples):
        reading.warn("taken_as_seconds")
    return reading


def _has_sides_in_columns(table: DelimitedTable, text: str) -> bool:
    """`| Test | Time | Time (PR) |` is a Markdown comparison, not a list of samples."""
    if table.delimiter in ",;" or not table.columns().keys().isdisjoint(SIDE_KEYS):
        return False
    with contextlib.suppress(InputError):
        return bool((reading := markdown.read(CleanText(text[:_OPENING]))) and len(reading.sides) > 1)
    return False


def _check_columns(text: str) -> None:
    """Says what a list of samples lacks. Other tables with tabs or bars are left to the Markdown reader."""
    table = delimited(text, lambda cells: any(c in _NAMES + SIDE_KEYS or _TIME.fullmatch(c) for c in cells))
    is_full = table and table.rows and len(table.rows[0].cells) == len(table.header)
    if (
        table
        and is_full
        and table.delimiter in ",;"
        and _OTHER_FORMATS.isdisjoint(columns := table.columns())
    ):
        has_time = any(map(_TIME.fullmatch, columns))
        lacking = "`name`, for the benchmark" if has_time else "`time`, with one sample a row"
        raise InputError(f"the CSV has no column {lacking}; its columns are {', '.join(table.header)[:200]}")


def _is_header(cells: list[str]) -> bool:
    has_time = any(map(_TIME.fullmatch, cells))
    return has_time and any(name in cells for name in _NAMES) and _OTHER_FORMATS.isdisjoint(cells)


def _samples(table: DelimitedTable, reading: Reading) -> list[_Sample]:
    columns = table.columns()
    name = next(columns[key] for key in _NAMES if key in columns)
    variant = next((columns[key] for key in SIDE_KEYS if key in columns), None)
    metric, process = columns.get("metric"), columns.get("process")
    unit = columns.get("unit", columns.get("time_unit"))
    times = [(index, match) for key, index in columns.items() if (match := _TIME.fullmatch(key))]
    if len(times) > 1:
        titles = ", ".join(match[0] for _, match in times)
        raise InputError(f"several columns could be the time: {titles}; keep one")
    time, header = times[0]
    parameters = {key: index for key, index in columns.items() if key in _PARAMETERS}
    used = {name, variant, metric, process, unit, time, columns.get("placement"), *parameters.values()}
    if unused := [title for index, title in enumerate(table.header) if title and index not in used]:
        reading.warn("unread_csv_columns", columns=", ".join(unused))
    needed = max(index for index in used if index is not None) + 1
    processes: dict[str, int] = {}
    table.learn_decimal_mark(_number_and_unit(own[time])[0] for _, own in table.rows if time < len(own))
    samples = []
    runs = RunCounter(grouped=False)
    for row in table.rows:
        cells = [cell.strip() for cell in row.cells]
        if row.line in table.gaps:
            runs.gap()
        if cells[0].startswith("#") and len(cells) < len(table.header):
            runs.gap(cells[0])
            continue
        if row is table.rows[-1] and (len(cells) < len(table.header) or not (table.ended or cells[time])):
            reading.warn("file_cut_off")
            continue
        table.check_width(row, needed)
        if not cells[name] or (variant is not None and not cells[variant]):
            reading.warn("nameless_line", line=row.line)
            runs.gap(" ".join(cells))
        else:
            text, unstable = _markdown_name(cells[name]) if table.delimiter == "|" else (cells[name], False)
            sizes = (f"{key}={table.count(cells[i])}" for key, i in parameters.items() if cells[i])
            sample_key = SampleKey(
                Name("/".join([text, *sizes])),
                "time" if metric is None else cells[metric],
                "" if variant is None else cells[variant],
                0 if process is None else processes.setdefault(cells[process], len(processes)),
            )
            if variant is None and process is None:  # nothing else says that the rows are of one side
                sample_key = sample_key._replace(process=runs.row(sample_key))
            if unstable:
                reading.note(sample_key.name, "marked_unstable", sample_key.side)
            number, own_unit = _number_and_unit(cells[time])
            given = own_unit or (cells[unit] if unit is not None else "") or header[1] or header[2] or ""
            samples.append(_Sample(row.line, sample_key, number, given))
    runs.warn(reading)
    return samples


def _number_and_unit(cell: str) -> tuple[str, str]:
    match = _WITH_UNIT.fullmatch(cell.strip())
    return (match[1], match[2]) if match else (cell, "")


def _markdown_name(cell: str) -> tuple[str, bool]:
    """The name without its markup, and whether nanobench marks it as unstable."""
    name, unstable, _ = cell.removeprefix(":wavy_dash:").removeprefix("〰️").partition(" (Unstable with ")
    name = name.strip()
    for mark in ("**", "`"):
        if name.startswith(mark) and name.endswith(mark) and name.count(mark) == 2:
            name = name[len(mark) : -len(mark)] or name
    return name, bool(unstable)
