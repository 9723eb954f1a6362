"""Google Benchmark's JSON."""

from typing import Any

from xlalab.errors import InputError
from xlalab.formats.readers.json_text import as_number, as_string, mapping, objects, read_runs
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import Reading, seconds
from xlalab.formats.readers.tools.google import (
    AGGREGATES,
    CLOCK_OF_FIELD,
    FITS,
    GoogleRun,
    add_runs,
    failed_or_skipped,
    mark_dry_run,
)

_NOT_COUNTERS = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("iterations", "real_time", "cpu_time", "time", "cpu", "rms", "cpu_coefficient", "real_coefficient"),
}
_MEMORY_TOTALS = ("total_allocated_bytes", "net_heap_growth")
_MEMORY_ITERATIONS = 16  # at most
_CONTEXT = ("num_cpus", "library_version", "library_build_type")


def read(source: CleanText) -> Reading | None:
    return read_runs(source.documents, _recognises, _add_run)


def _recognises(document: dict[str, Any]) -> bool:
    """pyperf and pytest-benchmark have `benchmarks` too."""
    rows = document.get("benchmarks")
    first = rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}
    return "benchmarks" in document and "machine_info" not in document and not {"runs", "stats"} & set(first)


def _add_run(document: dict[str, Any], process: int, reading: Reading) -> None:
    rows = objects(document, "benchmarks")
    if not rows:
        raise InputError("no benchmark was run: does the filter match any?")
    runs = [_run(row, process) for row in rows]
    _number_namesakes(runs, rows, reading)
    for run, row in zip(runs, rows, strict=True):
        _totals_per_iteration(run, row, reading)
    add_runs(runs, reading)
    context = mapping(document, "context")
    if context.get("dry_run") in (True, "true"):
        mark_dry_run(runs, reading)
    reading.machine |= {key: ascii(context[key]).strip("'") for key in _CONTEXT if key in context}
    if context.get("cpu_scaling_enabled") is True:
        reading.warn("CPU frequency scaling was on, which adds noise")


def _totals_per_iteration(run: GoogleRun, row: dict[str, Any], reading: Reading) -> None:
    """Memory totals cover a few iterations of one thread. The sides may differ in how many, so divide."""
    for metric in _MEMORY_TOTALS:
        if metric in run.values and "allocs_per_iter" in row and run.iterations and not run.is_aggregate:
            threads = max(as_number(row.get("threads", 1), "threads"), 1)
            run.values[metric] /= min(_MEMORY_ITERATIONS, max(run.iterations / threads, 1))
            reading.metric(metric, "B/op")


def _number_namesakes(runs: list[GoogleRun], rows: list[dict[str, Any]], reading: Reading) -> None:
    """Two source files may each register a `BM_Copy`. Their rows are not repetitions of one benchmark."""
    families: dict[str, dict[int, int]] = {}
    for run, row in zip(runs, rows, strict=True):
        if type(family := row.get("family_index")) is int:
            known = families.setdefault(run.name, {})
            if (place := known.setdefault(family, len(known) + 1)) > 1:
                run.name += f" ({place})"
                reading.warn("benchmarks that share a name are kept apart, and numbered in the file's order")


def _run(row: dict[str, Any], process: int) -> GoogleRun:
    run = GoogleRun(as_string(row.get("name"), "name"), process=process)
    if "iterations" in row:
        run.iterations = as_number(row["iterations"], "iterations")
    if "run_type" in row:
        run.is_aggregate = row["run_type"] != "iteration"
    if run.is_aggregate:
        stem, _, suffix = run.name.rpartition("_")
        known = suffix if stem and suffix in AGGREGATES else ""
        run.statistic = as_string(row.get("aggregate_name", known), "aggregate_name")
        run.name = run.name.removesuffix(f"_{run.statistic}")
        run.repetitions = row["repetitions"] if type(row.get("repetitions")) is int else None
    elif "big_o" in row or "rms" in row:
        run.is_aggregate, run.statistic = True, "BigO"

    if row.get("error_occurred") or row.get("skipped"):
        message = as_string(row.get("error_message", row.get("skip_message", "")), "error_message")
        run.problem = failed_or_skipped(bool(row.get("error_occurred")), message)
    elif not any(clock in row for clock in CLOCK_OF_FIELD):
        run.problem = ("remark", "no value: the file gives no time")
    elif run.statistic not in FITS:
        unit = as_string(row.get("time_unit", "ns"), "time_unit")  # always ns before the field was added
        run.values = {
            name: seconds(as_number(row[key], key), unit)
            for key, name in CLOCK_OF_FIELD.items()
            if key in row
        }
        for key, value in row.items():
            if key not in _NOT_COUNTERS and type(value) in (int, float):
                run.values[as_string(key, "counter")] = as_number(value, key)
    return run


READER = Reader(
    "google-json",
    "Google Benchmark's JSON",
    read,
    example='{"benchmarks": [{"name": "BM_Sort/64", "iterations": 1000,\n'
    '                 "real_time": 120, "cpu_time": 119, "time_unit": "ns"}]}',
    whole_file=True,
)
