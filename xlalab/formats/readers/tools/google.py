"""Google Benchmark's JSON, CSV and console output."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from xlalab import units
from xlalab.errors import InputError
from xlalab.formats.readers.json_text import checked, first_row, read_runs
from xlalab.formats.readers.pasted import lines_of, without_grouping, without_markup
from xlalab.formats.readers.quantities import rounded, seconds, ungrouped
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, RunCounter, SampleKey, quoting, stopped
from xlalab.formats.readers.tables import DelimitedTable, delimited, key_of
from xlalab.results.notes import note
from xlalab.results.records import CLOCKS, Note

# What the three have in common: runs and their aggregates

_DRY_RUN = re.compile(r"(?<!\S)dry_run: true\b")  # in the preamble of the console and the CSV
_STATISTICS = ("mean", "median", "stddev", "cv")
_FITS = ("BigO", "RMS")
_AGGREGATES = _STATISTICS + _FITS  # the suffixes of rows that sum up others
_ENDS_IN_ARGUMENT = re.compile(r"(?:[/:]-?[\d.]{1,20}[kMG]?|/(?:process|real|manual)_time)$")
_UNITS = {"bytes_per_second": "B/s", "items_per_second": "items/s", "max_bytes_used": "B"}
_MOST_REPETITIONS = 100  # in doubt, a row with more iterations than this is a run


@dataclass(slots=True)
class _Run:
    name: str
    iterations: float | None = None
    values: dict[str, float] = field(default_factory=dict)  # by metric, times in seconds
    steps: dict[str, float] = field(default_factory=dict)  # how coarsely each was rounded
    process: int = 0
    is_aggregate: bool | None = None  # None where the format does not say
    statistic: str = ""  # such as `mean`; the name is without it
    repetitions: int | None = None
    problem: Note | None = None


def _add_runs(runs: list[_Run], reading: Reading) -> Reading:
    """Runs become samples. Aggregates are used only for a benchmark that has nothing else."""
    _find_aggregates([run for run in runs if run.is_aggregate is None])
    aggregates: dict[tuple[str, int], dict[str, _Run]] = defaultdict(dict)
    sampled = set()
    for run in runs:
        name = Name(run.name)
        if run.statistic in _FITS:
            continue
        reading.names.setdefault(name)
        if run.is_aggregate:
            aggregates[run.name, run.process][run.statistic] = run
            continue
        sampled.add(run.name)
        if run.problem:
            reading.keep(name, run.problem)
        for metric, value in run.values.items():
            key = SampleKey(name, metric, ONLY_SIDE, run.process, run.steps.get(metric, 0.0))
            reading.metric(metric, _UNITS.get(metric))
            reading.add_sample(key, value)
    for (text, _), statistics in aggregates.items():
        if text not in sampled:
            _add_summary(Name(text), statistics, reading)
    return reading


def _mark_dry_run(runs: list[_Run], reading: Reading) -> None:
    reading.warn("dry_run")
    for run in runs:
        if run.values:
            reading.note(Name(run.name), "from_dry_run")


def _add_summary(name: Name, statistics: dict[str, _Run], reading: Reading) -> None:
    centre = statistics.get("median") or statistics.get("mean")
    if centre is None:
        held = ", ".join(statistic or "unnamed" for statistic in statistics)
        reading.note(name, "no_centre", held=held)
        return
    if centre.problem:
        reading.keep(name, centre.problem)
    reading.note(name, "only_aggregates", statistic=centre.statistic)
    # The printed cv is wrongly scaled in some versions.
    means, deviations = (statistics[key].values if key in statistics else {} for key in ("mean", "stddev"))
    for metric, value in centre.values.items():
        mean = means.get(metric)
        spread = abs(deviations[metric] / mean) if mean and metric in deviations else None
        reading.metric(metric, _UNITS.get(metric))
        reading.add_summary(name, metric, ONLY_SIDE, value, spread=spread, n=centre.repetitions)


def _find_aggregates(runs: list[_Run]) -> None:
    """Tells aggregates by their suffix and their neighbours, since `BM_running_mean` may be a benchmark."""
    if not any(run.name.endswith(_AGGREGATES) for run in runs):
        return
    counts = Counter((run.name, run.process) for run in runs)
    present = {(run.name, run.iterations) for run in runs}
    only_suffixed = all(run.name.rpartition("_")[2] in _AGGREGATES for run in runs)
    above: _Run | None = None  # the aggregate in the row above
    for run in runs:
        stem, _, suffix = run.name.rpartition("_")
        few = run.iterations is not None and run.iterations <= _MOST_REPETITIONS
        if above and run.name.startswith(f"{above.name}_") and run.iterations == above.iterations:
            # A statistic of the user's own, such as `_max`, follows the standard ones.
            own = run.name[len(above.name) + 1 :]
            if "/" not in own and counts[run.name, run.process] == 1 and suffix not in _FITS:
                run.is_aggregate, stem, suffix = True, above.name, own
        if suffix in _FITS:
            run.is_aggregate = run.iterations is None
        elif stem and suffix in _STATISTICS and not run.is_aggregate:
            has_own = (f"{run.name}_mean", run.process) in counts
            run.is_aggregate = not has_own and (
                bool(_ENDS_IN_ARGUMENT.search(stem[-40:]))
                or (few and only_suffixed)
                or 1 < counts[stem, run.process] == run.iterations
                or (
                    {(f"{stem}_mean", run.iterations), (f"{stem}_stddev", run.iterations)} <= present
                    and (few or counts[run.name, run.process] == 1)
                )
            )
        if run.is_aggregate:
            run.name, run.statistic = stem, suffix
            run.repetitions = int(run.iterations) if few and run.iterations else None
        above = run if run.is_aggregate else None


# JSON

_JSON_FIELDS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "real_time", "cpu_time", "time", "cpu", "rms", "cpu_coefficient", "real_coefficient"),
}
_MEMORY_TOTALS = ("total_allocated_bytes", "net_heap_growth")
_MEMORY_ITERATIONS = 16  # at most
_CONTEXT = ("num_cpus", "library_version", "library_build_type")
_JSON_EXAMPLE = """\
{"benchmarks": [{"name": "BM_Sort/64", "iterations": 1000,
                 "real_time": 120, "cpu_time": 119, "time_unit": "ns"}]}"""


class _JsonRow(msgspec.Struct):
    """A counter may have the name of any of the numbers here, so each may be a float."""

    name: str
    iterations: float | None = None
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: str = "ns"  # always ns before the field was added
    run_type: str | None = None
    aggregate_name: str | None = None
    repetitions: int | float | None = None
    family_index: int | float | None = None
    threads: float = 1
    error_occurred: bool | float = False
    skipped: bool | float = False
    error_message: str = ""
    skip_message: str = ""


class _Document(msgspec.Struct):
    benchmarks: list[_JsonRow]
    context: dict[str, Any] | None = None


@reader("google-json", "Google Benchmark's JSON", _JSON_EXAMPLE, whole_file=True)
def read_json(source: CleanText) -> Reading | None:
    return read_runs(source.documents, _recognises, _add_document)


def _recognises(document: dict[str, Any]) -> bool:
    """pyperf and pytest-benchmark have `benchmarks` too."""
    is_another = "machine_info" in document or {"runs", "stats"} & set(first_row(document, "benchmarks"))
    return "benchmarks" in document and not is_another


def _add_document(given: dict[str, Any], process: int, reading: Reading) -> None:
    document = checked(given, _Document)
    if not document.benchmarks:
        raise InputError("no benchmark was run: does the filter match any?")
    runs = []
    families: dict[str, dict[int, int]] = defaultdict(dict)
    for row, fields in zip(document.benchmarks, given["benchmarks"], strict=True):
        run = _json_run(row, fields, process)
        runs.append(run)
        # Two source files may each register a `BM_Copy`. Their rows are not repetitions of one benchmark.
        if isinstance(row.family_index, int):
            known = families[run.name]
            if (place := known.setdefault(row.family_index, len(known) + 1)) > 1:
                run.name += f" ({place})"
                reading.warn("namesakes_numbered")
        # Memory totals cover a few iterations of one thread. The sides may differ in how many, so divide.
        if "allocs_per_iter" in fields and run.iterations and not run.is_aggregate:
            for metric in filter(run.values.__contains__, _MEMORY_TOTALS):
                run.values[metric] /= min(_MEMORY_ITERATIONS, max(run.iterations / max(row.threads, 1), 1))
                reading.metric(metric, "B/op")
    _add_runs(runs, reading)
    context = document.context or {}
    if context.get("dry_run") in (True, "true"):
        _mark_dry_run(runs, reading)
    reading.machine |= {key: str(context[key]) for key in _CONTEXT if key in context}
    if context.get("cpu_scaling_enabled") is True:
        reading.warn("cpu_scaling")


def _json_run(row: _JsonRow, fields: dict[str, Any], process: int) -> _Run:
    run = _Run(row.name, row.iterations, process=process)
    if row.run_type is not None:
        run.is_aggregate = row.run_type != "iteration"
    if run.is_aggregate:
        stem, _, suffix = run.name.rpartition("_")
        run.statistic = row.aggregate_name or (suffix if stem and suffix in _AGGREGATES else "")
        run.name = run.name.removesuffix(f"_{run.statistic}")
        run.repetitions = row.repetitions if isinstance(row.repetitions, int) else None
    elif "big_o" in fields or "rms" in fields:
        run.is_aggregate, run.statistic = True, "BigO"

    times = {"time": row.real_time, "cpu": row.cpu_time}
    if row.error_occurred is True or row.skipped is True:
        run.problem = stopped(row.error_occurred is True, row.error_message or row.skip_message)
    elif row.real_time is None and row.cpu_time is None:
        run.problem = note("no_time_given")
    elif run.statistic not in _FITS:
        run.values = {clock: seconds(own, row.time_unit) for clock, own in times.items() if own is not None}
        counters = {k: n for k, n in fields.items() if k not in _JSON_FIELDS and type(n) in (int, float)}
        run.values |= checked(counters, dict[str, float]) if counters else {}
    return run


# CSV

_CLOCKS = {"real_time": "time", "cpu_time": "cpu"}
_NEEDED = {"name", "iterations", "real_time", "cpu_time", "time_unit"}
_CSV_COLUMNS = {*_NEEDED, "label", "error_occurred", "error_message", "time", "cpu", ""}
_CSV_EXAMPLE = "name,iterations,real_time,cpu_time,time_unit\nBM_Sort/64,1000,120,119,ns"


@reader("google-csv", "Google Benchmark's CSV", _CSV_EXAMPLE, whole_file=True)
def read_csv(source: CleanText) -> Reading | None:
    table = delimited(source.text, _NEEDED.issubset)
    if table is None:
        return None
    reading = Reading()
    columns = table.columns()
    counters = {name: index for index, name in enumerate(table.header) if key_of(name) not in _CSV_COLUMNS}
    rows = [row for row in table.rows if len(row.cells) > 1]  # an appended run brings its preamble
    if table.rows and not table.ended and len(table.rows[-1].cells) < len(table.header):
        reading.warn("file_cut_off")
        rows = [row for row in rows if row is not table.rows[-1]]
    named = [(line, {k: own[i].strip() for k, i in columns.items() if i < len(own)}) for line, own in rows]
    table.learn_decimal_mark(cells.get(clock, "") for _, cells in named for clock in _CLOCKS)
    runs, processes = [], RunCounter(grouped=False)
    above = 0
    for (line, cells), row in zip(named, rows, strict=True):
        if not _NEEDED.issubset(cells):
            if not row.cells[0].startswith("Load Average"):
                reading.warn("partial_line", line=line)
            continue
        run = _csv_run(cells, line, table)
        if line > above + 1 + sum(cell.count("\n") for cell in row.cells):
            processes.gap()
        run.process, above = processes.row(run.name), line
        if run.values:
            given = ((name, row.cells[i].strip()) for name, i in counters.items() if i < len(row.cells))
            run.values |= {name: table.number(cell, line) for name, cell in given if cell}
        runs.append(run)
    if not runs:
        raise InputError("no rows under the header: is the file cut off, or does the filter match nothing?")
    processes.warn(reading)
    _add_runs(runs, reading)
    if _DRY_RUN.search(source.text, endpos=10_000):
        _mark_dry_run(runs, reading)
    return reading


def _csv_run(cells: dict[str, str], line: int, table: DelimitedTable) -> _Run:
    run = _Run(cells["name"], table.number(cells["iterations"], line) if cells["iterations"] else None)
    if (failed := cells.get("error_occurred", "").lower() == "true") or cells.get("error_message"):
        run.problem = stopped(failed, cells.get("error_message", ""))
    elif (unit := cells["time_unit"]) in units.TIMES:
        run.values = {clock: seconds(table.number(cells[key], line), unit) for key, clock in _CLOCKS.items()}
    else:  # as in the rows of a percentage or a fitted curve, which are not used
        run.problem = quoting("not_a_time_unit", unit=unit)
    return run


# The console

_NUMBER = r"\d{1,30}+(?:[.,]\d{1,30}+)?+(?:e[+-]\d{1,3})?+"
_UNIT = r"(?:[nuµm]?s|%)"
_HEADER = re.compile(r"Benchmark\s++Time(?:\((\w++)\))?\s++CPU(?:\(\w++\))?\s++Iterations(.*)")
_CELLS = re.compile(
    rf"(?<=\s)(?P<time>{_NUMBER}) (?P<time_unit>{_UNIT})[ \t]++(?P<cpu>{_NUMBER}) (?P<cpu_unit>{_UNIT})"
    r"[ \t]++(?P<iterations>\d{1,20}+)(?!\S)"
)
_UNITLESS_CELLS = re.compile(
    rf"(?<=\s)(?P<time>{_NUMBER})(?P<time_unit>)[ \t]++(?P<cpu>{_NUMBER})(?P<cpu_unit>)"
    rf"[ \t]++(?P<iterations>\d{{1,20}}+)(?!\S)(?![ \t]++{_NUMBER}(?!\S))"
)
_TWO_TIMES = re.compile(r"\d [nuµm]?s[ \t]++[\d.,]++ [nuµm]?s\b")
_PROBLEM = re.compile(r"(?<=\s)(ERROR OCCURRED|SKIPPED): '(.*)")
_ROW, _UNITLESS_ROW = (
    re.compile(rf"{cells.pattern}|(?<=\s)(?:ERROR OCCURRED|SKIPPED): '")
    for cells in (_CELLS, _UNITLESS_CELLS)
)
_HEADER_IN_A_LINE = re.compile(r" (?=Benchmark Time\S* CPU)")
_VALUE = re.compile(rf"(-?(?:{_NUMBER}|nan|inf))([kKMGTPE]i?|[munpfa])?(/s|s|%)?(?!\S)")
_COUNTER = re.compile(rf'\s*+([^\s=,"][^=,"]{{0,80}}+)=(?={_VALUE.pattern})')
_OLD_RATE = re.compile(rf"\s*+({_NUMBER})([kMGT]?)(B/s| items/s)")
_RUN_ON = re.compile(r"Run on \((\d++) X")
_PREAMBLE = re.compile(r"\s*+(?:Run on|Running|CPU Caches|L\d |Load Average|\*\*\*WARNING|\d{4}-\d\d)")
_CONSOLE_EXAMPLE = "Benchmark     Time     CPU  Iterations\nBM_Sort     120 ns  119 ns        1000"


@reader("google-console", "Google Benchmark's console", _CONSOLE_EXAMPLE)
def read_console(source: CleanText) -> Reading | None:
    text = source.text
    if not (_HEADER.search(text) or _CELLS.search(text)):
        return None
    reading = Reading()
    runs: list[_Run] = []
    old_item_rates: list[tuple[_Run, int]] = []
    unit, columns, processes = None, "", RunCounter(grouped=True)
    cells_or_problem = _UNITLESS_ROW if "Time(" in text else _ROW
    lines = lines_of(_HEADER_IN_A_LINE.sub("\n", without_grouping(without_markup(text))), cells_or_problem)
    for index, line in enumerate(lines):
        if machine := _RUN_ON.search(line):
            reading.machine["num_cpus"] = machine[1]
        if header := _HEADER.search(line):
            unit = header[1]
            processes.gap()
            columns = "" if "UserCounters" in header[2] else header[2].partition("--")[0].rstrip()
            continue
        cells = (_UNITLESS_CELLS if unit else _CELLS).search(line)
        trouble = _PROBLEM.search(line) if "'" in line else None
        found = trouble or cells
        name = line[: found.start()].strip() if found else ""
        if index == len(lines) - 1 and _is_cut(line, name, lines[index - 1] if runs else ""):
            reading.warn("file_cut_off")
        elif not name:
            if _TWO_TIMES.search(line):
                reading.warn_of_unread(line)
            processes.gap("" if _PREAMBLE.match(line) else line)
        else:
            label = line[cells.end() :] if cells and not columns else ""
            run = _Run(name, process=processes.row(name, label and _remark(label)))
            if trouble:
                run.problem = stopped(trouble[1] != "SKIPPED", trouble[2].rstrip().removesuffix("'"))
            elif cells:
                _take_times(cells, unit, run)
                if tail := _take_old_rates(line[cells.end() :], run, old_item_rates):
                    counters = _in_columns(tail, columns, reading) if columns else _keyed(tail)
                    _take_counters(counters, run, reading)
            runs.append(run)
    _scale_item_rates(old_item_rates)
    processes.warn(reading)
    _add_runs(runs, reading)
    if "dry_run" in text and _DRY_RUN.search(text):
        _mark_dry_run(runs, reading)
    return reading if runs else None


def _remark(tail: str) -> str:
    """The words after the counters."""
    words = tail.rpartition("=")[2].split()
    return " ".join(word for word in words if not _VALUE.match(word) and "/s" not in word)


def _is_cut(line: str, name: str, above: str) -> bool:
    """Whether a last line with no line break after it is part of a row."""
    if not name:
        return bool(line.strip()) and above.lstrip()[:3].startswith(line.strip()[:3]) and "_RMS" not in line
    if _PROBLEM.search(line):
        return not line.rstrip().endswith("'")
    last, last_above = line.split()[-1], "".join(above.split()[-1:])
    # A counter has lost its end if it lacks the `s` or `/s` that it has elsewhere.
    has_unit = "_per_second=" in last or (last_above.endswith("s") and not last.isdigit())
    return has_unit and not last.endswith(("s", "%"))


def _take_times(cells: re.Match[str], header_unit: str | None, run: _Run) -> None:
    run.iterations = float(cells["iterations"])
    for clock in CLOCKS:
        unit = cells[f"{clock}_unit"] or header_unit or ""
        if unit == "%":
            continue
        if (printed := rounded(cells[clock])).value:
            run.values[clock], run.steps[clock] = (seconds(own, unit) for own in printed)
        else:
            run.problem = note("printed_as_zero", printed=f"{cells[clock]} {unit}")


def _take_old_rates(tail: str, run: _Run, item_rates: list[tuple[_Run, int]]) -> str:
    """`211.669MB/s` and `38.300M items/s`, from before rates were counters."""
    while rate := _OLD_RATE.match(tail):
        metric = "bytes_per_second" if rate[3] == "B/s" else "items_per_second"
        if metric in run.values:
            break
        run.values[metric] = units.unprefixed(ungrouped(rate[1]), rate[2], binary=rate[3] == "B/s")
        if metric == "items_per_second":
            item_rates.append((run, units.power_of(rate[2])))
        tail = tail[rate.end() :]
    return tail


def _scale_item_rates(rates: list[tuple[_Run, int]]) -> None:
    """Some builds meant 1024 by the k of `k items/s`. The right reading gives whole items per iteration."""

    def misfit(scale: float) -> float:
        items = (run.values["items_per_second"] * scale**n * run.values.get("cpu", 0) for run, n in rates)
        return sum(abs(count - round(count)) for count in items if count < 20)

    if misfit(1.024) < misfit(1.0) / 2:
        for run, power in rates:
            run.values["items_per_second"] *= 1.024**power


def _keyed(tail: str) -> Iterator[tuple[str, re.Match[str]]]:
    """`key=value` counters. They are printed sorted, so words that break the order belong to the label."""
    position, previous = 0, ""
    while (counter := _COUNTER.match(tail, position)) and (counter[1] > previous or " " not in counter[1]):
        value = _VALUE.match(tail, counter.end())
        assert value
        yield counter[1], value
        position, previous = value.end(), counter[1]


def _in_columns(tail: str, columns: str, reading: Reading) -> list[tuple[str, re.Match[str]]]:
    """Counters under a tabular header. A name with spaces ends where its cells do."""
    values = []
    for word in re.finditer(r"\S+", tail):
        if not (value := _VALUE.match(tail, word.start())):
            break
        values.append(value)
    names = tuple(columns.split(None, len(values)))
    if len(values) < len(names):
        ends = [value.end() for value in values]
        aligned = all(columns[end : end + 1] in ("", " ") for end in ends) and ends[-1:] == [len(columns)]
        names = tuple(columns[start:end].strip() for start, end in zip([0, *ends], ends, strict=False))
        if not aligned or not all(names):
            if values:
                reading.warn("unread_counters")
            return []
    return list(zip(names, values, strict=False))


def _take_counters(counters: Iterable[tuple[str, re.Match[str]]], run: _Run, reading: Reading) -> None:
    for name, value in counters:
        digits, prefix, suffix = value.groups("")
        if suffix == "%" or name in CLOCKS:
            continue
        # Before version 1.8.3, bytes were printed as `M/s` and meant `Mi/s`.
        run.values[name] = units.unprefixed(ungrouped(digits), prefix, binary=name == "bytes_per_second")
        if suffix and not name.endswith("_per_second"):
            reading.metric(name, "1/s" if suffix == "/s" else "s")
