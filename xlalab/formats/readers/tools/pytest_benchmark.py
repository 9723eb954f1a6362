"""pytest-benchmark's JSON, from `--benchmark-json` or `--benchmark-save`."""

import math
from typing import Any

from xlalab.errors import InputError
from xlalab.formats.readers.json_text import as_number, as_numbers, as_string, mapping, objects, read_runs
from xlalab.formats.readers.names import parameter
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, SampleKey
from xlalab.formats.readers.tools import pytest_sides
from xlalab.results.records import Benchmark, Value


def read(source: CleanText) -> Reading | None:
    reading = read_runs(source.documents, _recognises, _add_run)
    return reading and pytest_sides.compared(reading)


def _recognises(document: dict[str, Any]) -> bool:
    rows = document.get("benchmarks")
    has_stats = isinstance(rows, list) and any(isinstance(row, dict) and "stats" in row for row in rows[:1])
    return has_stats or "machine_info" in document


def _add_run(document: dict[str, Any], process: int, reading: Reading) -> None:
    rows = objects(document, "benchmarks")
    if not rows:
        raise InputError("no benchmark was run")
    for row in rows:
        name = Name(as_string(row.get("fullname") or row.get("name"), "fullname"))
        reading.names[name] = _benchmark(name.text, mapping(row, "params"))
        stats = mapping(row, "stats")
        data = stats.get("data")
        if isinstance(data, list) and data and len(data) == stats.get("rounds", len(data)):
            for value in as_numbers(data, "data"):
                reading.add_sample(SampleKey(name, "time", process=process), value)
        else:
            _add_summary(name, stats, reading)
            why = "are incomplete" if data else "were not saved (see --benchmark-save-data)"
            reading.note(name, f"the value is the file's median, since its samples {why}")
    machine = mapping(document, "machine_info")
    known = {"cpu": mapping(machine, "cpu").get("brand_raw"), "python": machine.get("python_version")}
    reading.machine |= {key: as_string(value, key) for key, value in known.items() if isinstance(value, str)}


def _benchmark(name: str, params: dict[str, Any]) -> Benchmark | None:
    family, bracket, identifier = name.partition("[")
    if not bracket:
        return None
    values = {as_string(key, "params"): _parameter(value) for key, value in params.items()}
    return Benchmark(name, family, values or {"arg": parameter(identifier.removesuffix("]"))})


def _add_summary(name: Name, stats: dict[str, Any], reading: Reading) -> None:
    median = as_number(stats.get("median", stats.get("mean")), "median")
    mean, deviation = (as_number(stats.get(key) or 0, key) for key in ("mean", "stddev"))
    rounds = stats["rounds"] if type(stats.get("rounds")) is int else None
    reading.add_summary(name, "time", ONLY_SIDE, median, spread=deviation / mean if mean else None, n=rounds)


def _parameter(value: Any) -> Value:
    if isinstance(value, str):
        return as_string(value, "params")
    is_number = isinstance(value, int | float) and abs(value) < 10**300 and math.isfinite(value)
    return value if value is None or is_number else ascii(value)


READER = Reader(
    "pytest-json",
    "pytest-benchmark's JSON",
    read,
    example='{"benchmarks": [{"fullname": "test_sort",\n'
    '                 "stats": {"data": [0.012, 0.013]}}]}',
    whole_file=True,
)
