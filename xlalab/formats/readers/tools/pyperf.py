"""pyperf's JSON. Each of its runs is a process."""

from typing import Any

from xlalab.errors import InputError, unknown
from xlalab.formats.readers.json_text import as_numbers, as_string, mapping, objects, read_runs
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import Name, Reading, SampleKey

_METRICS = {"second": ("time", "s"), "byte": ("memory", "B"), "integer": ("count", "count")}
_MACHINE = ("cpu_model_name", "cpu_count")


def read(source: CleanText) -> Reading | None:
    return read_runs(source.documents, _recognises, _add_run)


def _recognises(document: dict[str, Any]) -> bool:
    rows = document.get("benchmarks")
    return isinstance(rows, list) and any(isinstance(row, dict) and "runs" in row for row in rows[:1])


def _add_run(document: dict[str, Any], process: int, reading: Reading) -> None:
    shared = _metadata(document)
    for benchmark in objects(document, "benchmarks"):
        inherited = shared | _metadata(benchmark)
        for index, run in enumerate(objects(benchmark, "runs")):
            metadata = inherited | _metadata(run)
            name = Name(as_string(metadata.get("name", "unnamed"), "name"))
            values = as_numbers(run.get("values", run.get("samples", [])), "values")  # none while calibrating
            metric = reading.metric(*_metric(metadata, values, whole="version" in document))
            for value in values:
                reading.add_sample(SampleKey(name, metric, process=process << 32 | index), value)
        reading.machine |= {key: ascii(inherited[key]).strip("'") for key in _MACHINE if key in inherited}
    if not reading.names:
        raise InputError("no values: the file has only calibration runs")


def _metadata(parent: dict[str, Any]) -> dict[str, Any]:
    found = mapping(parent, "metadata") or mapping(parent, "common_metadata")
    return {key: found[key] for key in ("name", "unit", *_MACHINE) if key in found}


def _metric(metadata: dict[str, Any], values: list[float], whole: bool) -> tuple[str, str]:
    # The unit stands at the end of the file. Without it, whole numbers could be bytes or counts.
    if "unit" not in metadata and not whole and values and all(value.is_integer() for value in values):
        raise InputError("the file is cut off before it gives the unit of its values")
    unit = as_string(metadata.get("unit", "second"), "unit")
    if unit not in _METRICS:
        raise unknown("unit", unit, _METRICS)
    return _METRICS[unit]


READER = Reader(
    "pyperf-json",
    "pyperf's JSON",
    read,
    example='{"version": "1.0", "metadata": {"name": "sort"},\n'
    ' "benchmarks": [{"runs": [{"values": [0.012, 0.013]}]}]}',
    whole_file=True,
)
