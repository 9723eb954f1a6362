"""xlalab's own table of comparisons, as CSV or JSON: no samples, but enough to judge each row again."""

import json
import math
from collections import defaultdict
from typing import Any, get_args

from xlalab.errors import InputError, unknown
from xlalab.formats.readers import delimited, direction
from xlalab.formats.readers.json_text import Documents, as_number, as_string
from xlalab.formats.readers.names import benchmarks_named
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import CUT_OFF, Name, Reading
from xlalab.formats.writers.csv_table import restore_text
from xlalab.results.comparison import COLUMNS, Status
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, Core, NoteKind, Value
from xlalab.stats.estimate import verdict

_TEXTS = ("benchmark", "metric", "unit", "base", "variant", "verdict", "note")
_LATER = ("status", "core")  # columns that the first release did not write
_NUMBERS = ("base_value", "value", "ratio", "ratio_low", "ratio_high", "p", "margin")


def read(source: CleanText) -> Reading | None:
    return _read_csv(source.text) or _read_json(source.documents)


def _read_json(documents: Documents | None) -> Reading | None:
    if documents is None or not _recognises(documents.found[0]):
        return None
    reading = Reading()
    if documents.cut_off:
        reading.warn(CUT_OFF)
    return _add_rows(documents.found[0], reading)


def _read_csv(text: str) -> Reading | None:
    table = delimited.find(text, {"benchmark", "ratio_low", "ratio_high"}.issubset)
    if table is None:
        return None
    reading = Reading()
    columns, rows = table.columns(), table.rows
    if missing := [key for key in (*_TEXTS, *_NUMBERS[:-1], "params") if key not in columns]:
        raise InputError(f"xlalab's own CSV, but without the column {missing[0]!r}")
    last = rows[-1].cells if rows else []
    if not table.ended and (len(last) < len(table.header) or last[-1].lower() in ("", "t", "tr", "tru")):
        reading.warn(CUT_OFF)
        rows = rows[:-1]
    for line, cells in rows:
        if len(cells) < len(table.header):
            raise InputError(f"line {line} has {len(cells)} cells, and the header has {len(table.header)}")
    table.learn_decimal_mark(cells[columns[key]] for _, cells in rows for key in _NUMBERS if key in columns)
    return _add_rows(
        [_typed({key: cells[i] for key, i in columns.items()}, line, table) for line, cells in rows], reading
    )


def _recognises(document: Any) -> bool:
    return isinstance(document, list) and all(
        isinstance(row, dict) and set(COLUMNS) - set(_LATER) <= set(row) for row in document
    )


def _add_rows(rows: list[dict[str, Any]], reading: Reading) -> Reading:
    if not rows:
        raise InputError("no rows under the header")
    rows = [_checked(row) for row in rows]
    reading.margin = rows[0]["margin"]
    families = {found.name: found.family for found in benchmarks_named(row["benchmark"] for row in rows)}
    seen = set()
    for row in rows:
        name, metric = Name(row["benchmark"]), row["metric"]
        reading.names[name] = Benchmark(name.text, families[name.text], row["params"])
        reading.metrics[metric] = direction.metric(metric, row["unit"], row["higher_is_better"])
        reading.sides |= dict.fromkeys([row["base"], row["variant"] or row["base"]])
        if row["variant"]:
            reading.bases[row["variant"]] = row["base"]
        if row["base_value"] is not None or row["ratio"] is not None:
            if (name, metric, row["base"]) not in seen:
                reading.add_summary(name, metric, row["base"], row["base_value"])
            seen.add((name, metric, row["base"]))
        if row["variant"] and (row["value"] is not None or row["ratio"] is not None):
            printed = {
                "ratio": row["ratio"],
                "p": row["p"],
                "interval": _interval(row),
                "core": row["core"] or None,
            }
            undecided = row["verdict"] == "inconclusive" and row["p"] is not None and not printed["interval"]
            reading.add_summary(
                name, metric, row["variant"], row["value"], insignificant=undecided, **printed
            )
    if len(set(reading.bases.values())) < 2:
        reading.bases = {}
    _add_notes(rows, reading)
    return reading


def _typed(cells: dict[str, str], line: int, table: delimited.DelimitedTable) -> dict[str, Any]:
    row: dict[str, Any] = {key: restore_text(cells[key].strip(" ")) for key in _TEXTS}
    row |= {key: table.number(cells[key], line) for key in _NUMBERS if cells.get(key, "").strip()}
    row |= {key: cells[key].strip() for key in _LATER if key in cells}
    if higher := cells.get("higher_is_better", "").strip():
        row["higher_is_better"] = higher.lower() == "true"
    try:
        return row | {"params": json.loads(cells["params"] or "{}")}
    except (ValueError, RecursionError):
        raise InputError(f"line {line}: `params` is not JSON") from None


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {key: as_string(given[key] or "", key) for key in _TEXTS}
    row |= {key: None if given.get(key) is None else as_number(given[key], key) for key in _NUMBERS}
    row |= {key: as_string(given.get(key) or "", key).lower() for key in _LATER}
    for key, known in (("status", get_args(Status)), ("core", get_args(Core))):
        if row[key] and row[key] not in known:
            raise unknown(key, row[key][:40], known)
    if not row["metric"] or not row["base"]:
        raise InputError(f"the row {row['benchmark'][:80]!r} has no metric or no base")
    params = given["params"]
    if not isinstance(params, dict) or not all(isinstance(value, Value) for value in params.values()):
        raise InputError(f"`params` must map names to plain values, not {params!r:.40}")
    higher = given.get("higher_is_better")
    return row | {"params": params, "higher_is_better": None if higher is None else bool(higher)}


def _interval(row: dict[str, Any]) -> tuple[float, float] | None:
    low, high = row["ratio_low"], row["ratio_high"]
    return (low, high) if low is not None and high is not None and 0 < low <= high < math.inf else None


def _add_notes(rows: list[dict[str, Any]], reading: Reading) -> None:
    """Notes apply to all of a benchmark's metrics, so a note on only one is prefixed with that metric."""
    margin = DEFAULT_MARGIN if reading.margin is None else reading.margin
    groups = defaultdict(list)
    for row in rows:
        groups[row["benchmark"], row["variant"] or row["base"]].append(row)
    for (benchmark, side), own in groups.items():
        shared = set.intersection(*(set(row["note"].split("; ")) for row in own))
        for row in own:
            interval = _interval(row)
            decided = interval and verdict(*interval, margin) != "inconclusive"
            directed = reading.metrics[row["metric"]].direction_known
            doubted = decided and directed and row["verdict"] == "inconclusive"
            kind: NoteKind = "doubt" if doubted else "remark"
            # In a file with no status column, only the note tells of a failure.
            said_failed = row["note"].startswith("failed") and None in (row["base_value"], row["value"])
            status = row["status"] or ("failed" if said_failed else "ok")
            if status in ("failed", "skipped"):
                kind = "failed" if status == "failed" else "skipped"
            words = row["note"] or (status if status != "ok" else "in doubt" if doubted else "")
            for text in filter(None, words.split("; ")):
                worded = text if text in shared else f"{row['metric']}: {text}"
                reading.note(
                    Name(benchmark), worded, side, kind, "unfinished" if status == "partial" else None
                )


READER = Reader(
    "xlalab-table",
    "xlalab's table as CSV or JSON",
    read,
    whole_file=True,
)
