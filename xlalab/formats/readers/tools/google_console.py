"""What Google Benchmark prints to a terminal."""

import re
from collections.abc import Iterable, Iterator

from xlalab.formats.readers.boundaries import RunCounter
from xlalab.formats.readers.pasted import lines_of, without_grouping, without_markup
from xlalab.formats.readers.quantities import last_place, ungrouped
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import CUT_OFF, Reading, seconds
from xlalab.formats.readers.tools.google import DRY_RUN, GoogleRun, add_runs, failed_or_skipped, mark_dry_run
from xlalab.results.records import CLOCKS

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
_LARGE, _SMALL = "KMGTPE", "munpfa"


def read(source: CleanText) -> Reading | None:
    text = source.text
    if not (_HEADER.search(text) or _CELLS.search(text)):
        return None
    reading = Reading()
    runs: list[GoogleRun] = []
    old_item_rates: list[tuple[GoogleRun, int]] = []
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
            reading.warn(CUT_OFF)
        elif not name:
            if _TWO_TIMES.search(line):
                reading.warn_of_unread(line)
            processes.gap("" if _PREAMBLE.match(line) else line)
        else:
            label = line[cells.end() :] if cells and not columns else ""
            run = GoogleRun(name, process=processes.row(name, label and _remark(label)))
            if trouble:
                run.problem = failed_or_skipped(
                    trouble[1] != "SKIPPED", trouble[2].rstrip().removesuffix("'")
                )
            elif cells:
                _take_times(cells, unit, run)
                if tail := _take_old_rates(line[cells.end() :], run, old_item_rates):
                    _take_counters(
                        _in_columns(tail, columns, reading) if columns else _keyed(tail), run, reading
                    )
            runs.append(run)
    _scale_item_rates(old_item_rates)
    processes.warn(reading)
    add_runs(runs, reading)
    if "dry_run" in text and DRY_RUN.search(text):
        mark_dry_run(runs, reading)
    return reading if runs else None


def _remark(tail: str) -> str:
    """The words after the counters."""
    return " ".join(
        word for word in tail.rpartition("=")[2].split() if not _VALUE.match(word) and "/s" not in word
    )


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


def _take_times(cells: re.Match[str], header_unit: str | None, run: GoogleRun) -> None:
    run.iterations = float(cells["iterations"])
    for clock in CLOCKS:
        unit = cells[f"{clock}_unit"] or header_unit or ""
        if unit == "%":
            continue
        if value := ungrouped(cells[clock]):
            run.values[clock], run.steps[clock] = (
                seconds(value, unit),
                seconds(last_place(cells[clock]), unit),
            )
        else:
            run.problem = (
                "remark",
                f"printed as {cells[clock]} {unit}, which is no time: use a finer unit or JSON",
            )


def _take_old_rates(tail: str, run: GoogleRun, item_rates: list[tuple[GoogleRun, int]]) -> str:
    """`211.669MB/s` and `38.300M items/s`, from before rates were counters."""
    while rate := _OLD_RATE.match(tail):
        power = _LARGE.find(rate[2].upper()) + 1 if rate[2] else 0
        metric = "bytes_per_second" if rate[3] == "B/s" else "items_per_second"
        if metric in run.values:
            break
        run.values[metric] = ungrouped(rate[1]) * (1024 if rate[3] == "B/s" else 1000) ** power
        if metric == "items_per_second":
            item_rates.append((run, power))
        tail = tail[rate.end() :]
    return tail


def _scale_item_rates(rates: list[tuple[GoogleRun, int]]) -> None:
    """Some builds meant 1024 by the k of `k items/s`. The right reading gives whole items per iteration."""

    def misfit(scale: float) -> float:
        items = (
            run.values["items_per_second"] * scale**power * run.values.get("cpu", 0) for run, power in rates
        )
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
                reading.warn("counters that do not line up with their header are left out")
            return []
    return list(zip(names, values, strict=False))


def _take_counters(
    counters: Iterable[tuple[str, re.Match[str]]],
    run: GoogleRun,
    reading: Reading,
) -> None:
    for name, value in counters:
        digits, prefix, suffix = value.groups("")
        if suffix == "%" or name in CLOCKS:
            continue
        if prefix and prefix in _SMALL:
            scale = 1000.0 ** -(_SMALL.index(prefix) + 1)
        else:
            # Before version 1.8.3, bytes were printed as `M/s` and meant `Mi/s`.
            base = 1024 if prefix.endswith("i") or name == "bytes_per_second" else 1000
            scale = base ** (_LARGE.index(prefix[0].upper()) + 1) if prefix else 1
        run.values[name] = ungrouped(digits) * scale
        if suffix and not name.endswith("_per_second"):
            reading.metric(name, "1/s" if suffix == "/s" else "s")


READER = Reader(
    "google-console",
    "Google Benchmark's console",
    read,
    example="Benchmark     Time     CPU  Iterations\nBM_Sort     120 ns  119 ns        1000",
)
