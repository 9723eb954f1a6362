"""Google Benchmark's CSV."""

from xlalab.errors import InputError
from xlalab.formats.readers import delimited
from xlalab.formats.readers.boundaries import RunCounter
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import CUT_OFF, Reading, is_time_unit, seconds
from xlalab.formats.readers.tools.google import (
    CLOCK_OF_FIELD,
    DRY_RUN,
    GoogleRun,
    add_runs,
    failed_or_skipped,
    mark_dry_run,
)

_NEEDED = {"name", "iterations", "real_time", "cpu_time", "time_unit"}
_NOT_COUNTERS = {*_NEEDED, "label", "error_occurred", "error_message", "time", "cpu", ""}


def read(source: CleanText) -> Reading | None:
    table = delimited.find(source.text, _NEEDED.issubset)
    if table is None:
        return None
    reading = Reading()
    columns = table.columns()
    counters = {
        name: index for index, name in enumerate(table.header) if delimited.key(name) not in _NOT_COUNTERS
    }
    rows = [row for row in table.rows if len(row.cells) > 1]  # an appended run brings its preamble
    if table.rows and not table.ended and len(table.rows[-1].cells) < len(table.header):
        reading.warn(CUT_OFF)
        rows = [row for row in rows if row is not table.rows[-1]]
    named = [
        (line, {name: cells[i].strip() for name, i in columns.items() if i < len(cells)})
        for line, cells in rows
    ]
    table.learn_decimal_mark(cells.get(clock, "") for _, cells in named for clock in CLOCK_OF_FIELD)
    runs, processes = [], RunCounter(grouped=False)
    above = 0
    for (line, cells), row in zip(named, rows, strict=True):
        if not _NEEDED.issubset(cells):
            if not row.cells[0].startswith("Load Average"):
                reading.warn(f"line {line} is not a whole row and is left out")
            continue
        run = _run(cells, line, table)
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
    add_runs(runs, reading)
    if DRY_RUN.search(source.text, endpos=10_000):
        mark_dry_run(runs, reading)
    return reading


def _run(cells: dict[str, str], line: int, table: delimited.DelimitedTable) -> GoogleRun:
    run = GoogleRun(cells["name"], table.number(cells["iterations"], line) if cells["iterations"] else None)
    if (failed := cells.get("error_occurred", "").lower() == "true") or cells.get("error_message"):
        run.problem = failed_or_skipped(failed, cells.get("error_message", ""))
    elif is_time_unit(unit := cells["time_unit"]):
        run.values = {
            metric: seconds(table.number(cells[key], line), unit) for key, metric in CLOCK_OF_FIELD.items()
        }
    else:  # as in the rows of a percentage or a fitted curve, which are not used
        run.problem = ("remark", f"no value: {unit[:20]!r} is not a unit of time")
    return run


READER = Reader(
    "google-csv",
    "Google Benchmark's CSV",
    read,
    example="name,iterations,real_time,cpu_time,time_unit\nBM_Sort/64,1000,120,119,ns",
    whole_file=True,
)
