"""xlalab's own table of comparisons, as CSV or JSON: no samples, but enough to judge each row again."""

import json
import math
from collections import defaultdict
from typing import Annotated, Any

import msgspec

from xlalab.errors import InputError
from xlalab.formats.readers.json_text import Documents, checked
from xlalab.formats.readers.names import benchmarks_named, metric_named
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import Name, Reading, stopped
from xlalab.formats.readers.tables import DelimitedTable, delimited
from xlalab.formats.writers.csv_table import restore_text
from xlalab.results.comparison import COLUMNS, Status
from xlalab.results.notes import note
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, Core, Note, NoteKind, Value
from xlalab.stats.estimate import verdict

_TEXTS = ("benchmark", "metric", "unit", "base", "variant", "verdict", "note")
_LATER = ("status", "core")  # columns that the first release did not write
_NUMBERS = ("base_value", "value", "ratio", "ratio_low", "ratio_high", "p", "margin")


class _Row(msgspec.Struct):
    benchmark: str
    metric: Annotated[str, msgspec.Meta(min_length=1)]
    base: Annotated[str, msgspec.Meta(min_length=1)]
    params: dict[str, Value]
    unit: str | None = None
    variant: str | None = None
    verdict: str | None = None
    note: str | None = None
    status: Status | None = None
    core: Core | None = None
    higher_is_better: bool | None = None
    base_value: float | None = None
    value: float | None = None
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    p: float | None = None
    margin: float | None = None

    @property
    def interval(self) -> tuple[float, float] | None:
        low, high = self.ratio_low, self.ratio_high
        return (low, high) if low is not None and high is not None and 0 < low <= high < math.inf else None


@reader("xlalab-table", "xlalab's table as CSV or JSON", whole_file=True)
def read(source: CleanText) -> Reading | None:
    return _read_csv(source.text) or _read_json(source.documents)


def _read_json(documents: Documents | None) -> Reading | None:
    rows, needed = documents and documents.found[0], set(COLUMNS) - set(_LATER)
    if not (documents and type(rows) is list and all(type(r) is dict and needed <= set(r) for r in rows)):
        return None
    reading = Reading()
    if documents.cut_off:
        reading.warn("file_cut_off")
    return _add_rows(documents.found[0], reading)


def _read_csv(text: str) -> Reading | None:
    table = delimited(text, {"benchmark", "ratio_low", "ratio_high"}.issubset)
    if table is None:
        return None
    reading = Reading()
    columns, rows = table.columns(), table.rows
    if missing := [key for key in (*_TEXTS, *_NUMBERS[:-1], "params") if key not in columns]:
        raise InputError(f"xlalab's own CSV, but without the column {missing[0]!r}")
    last = rows[-1].cells if rows else []
    halves = {"", "t", "tr", "tru"} - ({row.cells[-1] for row in rows[:-1]} or {""})  # of the last cell
    if not table.ended and (len(last) < len(table.header) or last[-1].lower() in halves):
        reading.warn("file_cut_off")
        rows = rows[:-1]
    for row in rows:
        table.check_width(row, len(table.header))
    table.learn_decimal_mark(cells[columns[key]] for _, cells in rows for key in _NUMBERS if key in columns)
    typed = [_typed({key: cells[i] for key, i in columns.items()}, line, table) for line, cells in rows]
    return _add_rows(typed, reading)


def _add_rows(given: list[dict[str, Any]], reading: Reading) -> Reading:
    if not given:
        raise InputError("no rows under the header")
    rows = checked(given, list[_Row])
    reading.margin = rows[0].margin
    families = {found.name: found.family for found in benchmarks_named(row.benchmark for row in rows)}
    seen = set()
    for row in rows:
        name, metric = Name(row.benchmark), row.metric
        reading.names[name] = Benchmark(name.text, families[name.text], row.params)
        reading.metrics[metric] = metric_named(metric, row.unit or "", row.higher_is_better)
        reading.sides |= dict.fromkeys([row.base, row.variant or row.base])
        if row.variant:
            reading.bases[row.variant] = row.base
        if row.base_value is not None or row.ratio is not None:
            if (name, metric, row.base) not in seen:
                reading.add_summary(name, metric, row.base, row.base_value)
            seen.add((name, metric, row.base))
        if row.variant and (row.value is not None or row.ratio is not None):
            printed = {"ratio": row.ratio, "p": row.p, "interval": row.interval, "core": row.core}
            undecided = row.verdict == "inconclusive" and row.p is not None and not row.interval
            reading.add_summary(name, metric, row.variant, row.value, insignificant=undecided, **printed)
    if len(set(reading.bases.values())) < 2:
        reading.bases = {}
    _add_notes(rows, reading)
    return reading


def _typed(cells: dict[str, str], line: int, table: DelimitedTable) -> dict[str, Any]:
    row: dict[str, Any] = {key: restore_text(cells[key].strip(" ")) for key in _TEXTS}
    row |= {key: table.number(cells[key], line) for key in _NUMBERS if cells.get(key, "").strip()}
    row |= {key: cells[key].strip().lower() or None for key in _LATER if key in cells}
    if higher := cells.get("higher_is_better", "").strip():
        row["higher_is_better"] = higher.lower() == "true"
    try:
        return row | {"params": json.loads(cells["params"] or "{}")}
    except (ValueError, RecursionError):
        raise InputError(f"line {line}: `params` is not JSON") from None


def _add_notes(rows: list[_Row], reading: Reading) -> None:
    """Notes apply to all of a benchmark's metrics, so a note on only one is prefixed with that metric."""
    margin = DEFAULT_MARGIN if reading.margin is None else reading.margin
    groups = defaultdict(list)
    for row in rows:
        groups[row.benchmark, row.variant or row.base].append(row)
    for (benchmark, side), own in groups.items():
        shared = set.intersection(*(set((row.note or "").split("; ")) for row in own))
        for row in own:
            decided = row.interval and verdict(*row.interval, margin) != "inconclusive"
            directed = reading.metrics[row.metric].direction_known
            doubted = decided and directed and row.verdict == "inconclusive"
            kind: NoteKind = "doubt" if doubted else "remark"
            # In a file with no status column, only the note tells of a failure.
            said_failed = (row.note or "").startswith("failed") and None in (row.base_value, row.value)
            status = row.status or ("failed" if said_failed else "ok")
            if status in ("failed", "skipped"):
                kind = "failed" if status == "failed" else "skipped"
            code = "unfinished" if status == "partial" else None
            # The file holds its notes as words.
            parts = filter(None, (row.note or "").split("; "))
            texts = [text if text in shared else f"{row.metric}: {text}" for text in parts]
            for text in texts or ([status] if code else []):
                reading.keep(Name(benchmark), Note(text, kind=kind, code=code), side)
            if not texts and kind != "remark":
                said = note("saved_in_doubt") if kind == "doubt" else stopped(kind == "failed")
                reading.keep(Name(benchmark), said, side)
