"""pytest-benchmark's JSON, and the tables that it prints."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from xlalab.errors import InputError
from xlalab.formats.readers import side_labels
from xlalab.formats.readers.json_text import checked, first_row, read_runs
from xlalab.formats.readers.names import parameter, unnamed_parameters
from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import TIME_UNIT, Quantity, metric_and_factor, number
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, SampleKey
from xlalab.formats.readers.side_labels import AFTER, BEFORE, SIDE_KEYS
from xlalab.results.notes import note
from xlalab.results.records import Benchmark, Value
from xlalab.stats.unpaired import error_from_deviation

_JSON_EXAMPLE = """\
{"benchmarks": [{"fullname": "test_sort",
                 "stats": {"data": [0.012, 0.013]}}]}"""

# JSON, from `--benchmark-json` or `--benchmark-save`


class _Stats(msgspec.Struct):
    data: list[float | str] = []  # people shorten it with "..."
    rounds: int | None = None
    median: float | None = None
    mean: float | None = None
    stddev: float | None = None


class _Test(msgspec.Struct):
    stats: _Stats
    fullname: str = ""
    name: str = ""
    params: dict[str, Any] | None = None


class _Machine(msgspec.Struct):
    cpu: dict[str, Any] | str | None = None
    python_version: str | None = None


class _Document(msgspec.Struct):
    benchmarks: list[_Test]
    machine_info: _Machine | None = None


@reader("pytest-json", "pytest-benchmark's JSON", _JSON_EXAMPLE, whole_file=True)
def read_json(source: CleanText) -> Reading | None:
    reading = read_runs(source.documents, _recognises, _add_run)
    return reading and _compared(reading)


def _recognises(document: dict[str, Any]) -> bool:
    return "stats" in first_row(document, "benchmarks") or "machine_info" in document


def _add_run(given: dict[str, Any], process: int, reading: Reading) -> None:
    document = checked(given, _Document)
    if not document.benchmarks:
        raise InputError("no benchmark was run")
    for test in document.benchmarks:
        name, stats = Name(test.fullname or test.name), test.stats
        if not name.text:
            raise InputError("a benchmark has no `fullname`")
        reading.names[name] = _benchmark(name.text, test.params or {})
        times = [time for time in stats.data if isinstance(time, float)]
        if times and len(times) == len(stats.data) == (stats.rounds or len(times)):
            for time in times:
                reading.add_sample(SampleKey(name, "time", process=process), time)
        elif (centre := stats.mean if stats.median is None else stats.median) is None:
            raise InputError(f"{name.text[:80]!r} has no `data`, `median` or `mean`")
        else:
            spread = (stats.stddev or 0) / stats.mean if stats.mean else None
            reading.add_summary(name, "time", ONLY_SIDE, centre, spread=spread, n=stats.rounds)
            reading.note(name, "samples_incomplete" if stats.data else "samples_not_saved")
    if machine := document.machine_info:
        cpu = machine.cpu.get("brand_raw") if isinstance(machine.cpu, dict) else machine.cpu
        known = {"cpu": cpu, "python": machine.python_version}
        reading.machine |= {key: str(own) for key, own in known.items() if own}


def _benchmark(name: str, params: dict[str, Any]) -> Benchmark | None:
    family, bracket, identifier = name.partition("[")
    if not bracket:
        return None
    values = {key: _parameter(value) for key, value in params.items()}
    return Benchmark(name, family, values or {"arg": parameter(identifier.removesuffix("]"))})


def _parameter(value: Any) -> Value:
    is_number = isinstance(value, int | float) and abs(value) < 10**300 and math.isfinite(value)
    return value if isinstance(value, str | None) or is_number else ascii(value)


# The console

_HEADER = re.compile(rf"\s*+Name \(time in ({TIME_UNIT})\)(.*)")
_RELATIVE = re.compile(r"\((?:>?[\d.]++|inf|nan)\)")
_FIGURE = re.compile(r"\d[\d,.;]{0,30}")
_RUN = re.compile(r"(.+) \((NOW|\d{4}(?:_[^()]*+)?)\)")
_MEDIAN_ERROR = 1.2533  # times that of the mean, for normal samples
_IQR = 1.349  # standard deviations
_CONSOLE_EXAMPLE = "Name (time in us)   Median     IQR  Rounds\ntest_sort[1000]    19.8000  0.4000     150"


@reader("pytest-benchmark-console", "pytest-benchmark's table", _CONSOLE_EXAMPLE)
def read_console(source: CleanText) -> Reading | None:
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
            rows.add(name, "time", {ONLY_SIDE: cell}, _printed_benchmark(name))
        reading = rows.reading()
        return reading and _compared(reading)
    for name, cells in by_name.items():
        # Rows are sorted by speed. Saved runs are numbered, and NOW is the latest.
        rows.add(name, "time", {run: cells[run] for run in sorted(cells)}, _printed_benchmark(name))
    return rows.reading()


def _printed_benchmark(name: str) -> Benchmark | None:
    if "[" not in name or not name.endswith("]"):
        return None
    family, values = _split_name(name)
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
        cell.notes.append(note("no_median", column=centre))
    rounds = figures.get("Rounds")
    spread = figures.get({"Median": "IQR", "Mean": "StdDev"}.get(centre, ""))
    if spread and rounds and rounds.value > 1:
        deviation = spread.value * (_MEDIAN_ERROR / _IQR if centre == "Median" else 1)
        cell.set_error(error_from_deviation(deviation * factor, int(rounds.value)), int(rounds.value))
    return " ".join(words), cell


# A test's parameter may name the sides, as in `test_sort[old-1000]` and `test_sort[new-1000]`

_Split = dict[Name, tuple[Benchmark, str]]  # each test without its side, and that side


def _split_name(name: str) -> tuple[str, list[str]]:
    """`test_sort[old-1000]` is the family `test_sort`, with the parameters `old` and `1000`."""
    family, _, identifier = name.partition("[")
    return family, identifier.removesuffix("]").split("-")


def _compared(reading: Reading) -> Reading:
    """The comparison within one file, if there is one. Beside other files, each test stays a benchmark."""
    families: dict[str, dict[Name, Benchmark]] = defaultdict(dict)
    for name, benchmark in reading.names.items():
        if benchmark:
            families[benchmark.family][name] = benchmark
    split: _Split = {}
    sides: dict[str, None] = {}
    for family in map(_split, families.values()):
        own = list(dict.fromkeys(side for _, side in family.values()))
        own = own and side_labels.base_first(own)[0]
        if own and (not sides or next(iter(sides)) in own):  # all share one base
            split |= family
            sides |= dict.fromkeys(own)
    if not sides:
        return reading

    base = next(iter(sides))
    both = Reading(sides=sides, machine=reading.machine, pools_runs=reading.pools_runs, as_one_side=reading)
    moved = {}
    for name, benchmark in reading.names.items():
        benchmark, side = split.get(name, (benchmark, base))
        moved[name] = Name(benchmark.name) if benchmark else name, side
        both.names[moved[name][0]] = benchmark
        if name not in split:
            both.note(name, "no_side_parameter", None)
    both.include(reading, moved)
    both.choose_base()
    return both


def _split(tests: Mapping[Name, Benchmark]) -> _Split:
    """Empty unless one place in the tests' identifiers holds the sides."""
    parts = {name: _split_name(name.text)[1] for name in tests}
    for place in range(min(8, *map(len, parts.values()))):
        sides = {name: own[place] for name, own in parts.items()}
        words = {side.lower() for side in sides.values()}
        named = (side in (str(tests[n].params.get(key)) for key in SIDE_KEYS) for n, side in sides.items())
        has_both = not (words.isdisjoint(BEFORE) or words.isdisjoint(AFTER))
        if has_both or (all(named) and len(words) > 1 and "" not in words):
            return {name: (_without(tests[name], parts[name], place), side) for name, side in sides.items()}
    return {}


def _without(test: Benchmark, parts: list[str], place: int) -> Benchmark:
    side, rest = parts[place], "-".join(parts[:place] + parts[place + 1 :])
    # A function is saved as `UNSERIALIZABLE[<function old at 0x7f...>]`.
    params = {
        key: value
        for key, value in test.params.items()
        if rest and str(value) not in (side, "-".join(parts)) and not str(value).startswith("UNSERIALIZABLE")
    }
    return Benchmark(f"{test.family}[{rest}]" if rest else test.family, test.family, params)
