"""A plain CSV or TSV with one sample a row: name, variant and time."""

import re
from typing import NamedTuple

from xlalab.errors import InputError
from xlalab.formats.readers import delimited
from xlalab.formats.readers.boundaries import RunCounter
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import (
    CUT_OFF,
    ONLY_SIDE,
    Name,
    Reading,
    SampleKey,
    check_same_unit,
    seconds,
)
from xlalab.formats.readers.side_labels import SIDE_KEYS
from xlalab.formats.readers.tools import markdown_table
from xlalab.results.records import CLOCKS

_NAMES = ("name", "benchmark", "test", "case")
_PARAMETERS = ("n", "size", "length", "elements", "rows", "columns", "cols", "threads")
# Columns of compare.py, Google Benchmark and xlalab, whose rows must never be read as samples.
_OTHER_FORMATS = {"time_old", "error_occurred", "base_value", "ratio_low"}
_UNITS = {"nanoseconds": "ns", "microseconds": "us", "milliseconds": "ms", "seconds": "s", "secs": "s"}
_UNIT = rf"{'|'.join(_UNITS)}|sec|[pnuµμm]?s"
_TIME = re.compile(
    rf"(?:time|duration|elapsed|wall_time|real_time|value)(?:[_/(\[]++(?:in_)?({_UNIT})[)\]]?)?"
    rf"|({_UNIT})(?:/op)?"
)
_WITH_UNIT = re.compile(rf"(.{{0,60}}[\d.]) ?({_UNIT})")
_NO_VALUE = {"", "-", "na", "n/a", "#n/a", "null", "none"}
_FAILURES = {"error", "fail", "failed", "timeout"}
_NO_HEADER = re.compile(
    r"(?:[^,;\t\n]++([,;\t])[^,;\t\n\d][^,;\t\n]*+\1 ?\d[\d.e+-]*+ ?[nuµm]?s? *+(?:\n++|$)){2,}+"
)


class _Sample(NamedTuple):
    line: int
    sample_key: SampleKey
    number: str
    unit: str


def read(source: CleanText) -> Reading | None:
    text = source.text
    if headless := _NO_HEADER.fullmatch(text):
        text = headless[1].join(("name", "variant", "time\n")) + text
    table = delimited.find(text, _is_header)
    if table is None or _has_sides_in_columns(table, source):
        return None
    reading = Reading()
    samples = _samples(table, reading)
    for line, sample_key, number, unit in samples:
        if number.lower() in _FAILURES:
            reading.note(sample_key.name, f"failed: {number}", sample_key.side, "failed")
        elif number.lower() in _NO_VALUE or number.lower() == "skipped":
            reading.note(sample_key.name, "a row with no value is left out", sample_key.side)
        elif sample_key.metric in CLOCKS:
            reading.add_sample(sample_key, seconds(table.number(number, line), _UNITS.get(unit, unit or "s")))
        else:
            known = reading.metrics[reading.metric(sample_key.metric, unit or None)]
            check_same_unit(known, unit or sample_key.metric)
            reading.add_sample(sample_key, table.number(number, line))
    if len({side.casefold() for side in reading.sides}) < len(reading.sides):
        reading.warn("some variants differ only in case, and are kept apart")
    if not samples:
        raise InputError("no rows under the header")
    if (
        not table.ended
        and len(samples) > 2
        and all(len(samples[-1].number) < len(s.number) for s in samples[:-1])
    ):
        reading.warn(
            "the last value is shorter than all others and has no line break: the file may be cut off"
        )
    if "metric" not in table.columns() and not all(s.unit or not s.number[:1].isdigit() for s in samples):
        reading.warn("times with no unit are taken as seconds; name another in the header, as in `time (ms)`")
    return reading


def _has_sides_in_columns(table: delimited.DelimitedTable, source: CleanText) -> bool:
    """`| Test | Time | Time (PR) |` is a Markdown comparison, not a list of samples."""
    if table.delimiter != "|" or not table.columns().keys().isdisjoint(SIDE_KEYS):
        return False
    reading = markdown_table.read(source)
    return reading is not None and len(reading.sides) > 1


def _is_header(cells: list[str]) -> bool:
    has_time = any(map(_TIME.fullmatch, cells))
    return has_time and any(name in cells for name in _NAMES) and _OTHER_FORMATS.isdisjoint(cells)


def _samples(table: delimited.DelimitedTable, reading: Reading) -> list[_Sample]:
    columns = table.columns()
    name = next(columns[key] for key in _NAMES if key in columns)
    variant = next((columns[key] for key in SIDE_KEYS if key in columns), None)
    metric, process, unit = (
        columns.get("metric"),
        columns.get("process"),
        columns.get("unit", columns.get("time_unit")),
    )
    times = [(index, match) for key, index in columns.items() if (match := _TIME.fullmatch(key))]
    if len(times) > 1:
        raise InputError(
            f"several columns could be the time: {', '.join(match[0] for _, match in times)}; keep one"
        )
    time, header = times[0]
    parameters = {key: index for key, index in columns.items() if key in _PARAMETERS}
    used = {name, variant, metric, process, unit, time, columns.get("placement"), *parameters.values()}
    if unused := [title for index, title in enumerate(table.header) if title and index not in used]:
        reading.warn(f"not read: {', '.join(unused)}; rows that differ only there count as repetitions")
    needed = max(index for index in used if index is not None) + 1
    processes: dict[str, int] = {}
    table.learn_decimal_mark(
        _number_and_unit(row.cells[time].strip())[0] for row in table.rows if time < len(row.cells)
    )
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
            reading.warn(CUT_OFF)
        elif len(cells) < needed or any(cells[len(table.header) :]):
            raise InputError(
                f"line {row.line} has {len(cells)} cells, and the header has {len(table.header)}"
            )
        elif not cells[name] or (variant is not None and not cells[variant]):
            reading.warn(f"line {row.line} has no name or no variant, and is left out")
            runs.gap(" ".join(cells))
        else:
            text, remark = _markdown_name(cells[name]) if table.delimiter == "|" else (cells[name], "")
            sizes = (f"{key}={table.count(cells[i])}" for key, i in parameters.items() if cells[i])
            sample_key = SampleKey(
                Name("/".join([text, *sizes])),
                "time" if metric is None else cells[metric],
                ONLY_SIDE if variant is None else cells[variant],
                0 if process is None else processes.setdefault(cells[process], len(processes)),
            )
            if variant is None and process is None:  # nothing else says that the rows are of one side
                sample_key = sample_key._replace(process=runs.row(sample_key))
            if remark:
                reading.note(sample_key.name, remark, sample_key.side, "doubt")
            number, own_unit = _number_and_unit(cells[time])
            given = own_unit or (cells[unit] if unit is not None else "") or header[1] or header[2] or ""
            samples.append(_Sample(row.line, sample_key, number, given))
    runs.warn(reading)
    return samples


def _number_and_unit(cell: str) -> tuple[str, str]:
    match = _WITH_UNIT.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, "")


def _markdown_name(cell: str) -> tuple[str, str]:
    """The name without its markup, and the remark that nanobench puts around it."""
    name, unstable, _ = cell.removeprefix(":wavy_dash:").removeprefix("〰️").partition(" (Unstable with ")
    name = name.strip()
    for mark in ("**", "`"):
        if name.startswith(mark) and name.endswith(mark) and name.count(mark) == 2:
            name = name[len(mark) : -len(mark)] or name
    return name, "nanobench marks this time as unstable" if unstable else ""


READER = Reader(
    "csv",
    "a CSV or TSV of samples",
    read,
    example="name,variant,time (ms)\nsort,old,12.5",
    whole_file=True,
)
