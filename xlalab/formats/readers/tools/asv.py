"""The tables of `asv compare` and `asv continuous`, with bars or without."""

import re

from xlalab.formats.readers.pasted import without_markup, without_pointers
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import allows, number
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import Reading
from xlalab.formats.readers.tools import asv_cells, asv_log
from xlalab.formats.readers.tools.asv_cells import VALUE

_GAP = r"[\s|]++"
_ROW = re.compile(
    rf"[\s|]*+(?:([-+!*x]){_GAP})?({VALUE}){_GAP}({VALUE}){_GAP}(~?)(\d{{1,20}}(?:\.\d{{1,4}})?|n/a|inf)"
    rf"{_GAP}([A-Za-z_]\w*+\.\w.{{0,2000}})"
)
_KIND = re.compile(r"\.(?:time|timeraw|mem|peakmem|track)_|\.(?:Time|Mem|PeakMem|Track)[A-Z]")
_LOOKS_LIKE_A_ROW = re.compile(rf"[\s|]*+(?:[-+!*x]{_GAP})?\d[\d.]*+±")
_COARSE_RATIO = 0.5  # below this, the ratio of the printed values is more exact than the printed ratio
_UNMARKED = "asv did not mark it: the change is under asv's factor, and no test was printed"
_UNTESTED = "asv marked it, but the printed spreads do not show that it was tested"


def is_row(line: str) -> bool:
    return _row(line) is not None


def _row(line: str) -> re.Match[str] | None:
    match = _ROW.fullmatch(without_pointers(line).rstrip(" \t|"))
    return match if match and _KIND.search(match[6]) else None


def read(source: CleanText) -> Reading | None:
    if not _KIND.search(source.text):
        return None
    rows = Rows()
    lines = without_markup(source.text).split("\n")
    for line in lines:
        if match := _row(line):
            _add(match, rows)
        elif _LOOKS_LIKE_A_ROW.match(without_pointers(line)) and ("|" in line or _KIND.search(line)):
            rows.warn_of_unread(line)
    return rows.reading() or asv_log.read(lines)


def _add(match: re.Match[str], rows: Rows) -> None:
    mark, before, after, tilde, ratio, name = match.groups()
    metric, (base, other) = asv_cells.metric_and_cells(name, [before, after], rows)
    if name.count("(") > name.count(")"):
        other.notes.append(("the name is cut off", "remark"))
    if mark == "x":
        other.notes.append(("asv found the two not comparable: the benchmark's own code changed", "doubt"))
    elif base.quantity and other.quantity and min(base.quantity.value, other.quantity.value) > 0:
        printed = number(ratio)
        exact = other.quantity.value / base.quantity.value
        wrong_mark = (mark == "+" and exact < 1) or (mark == "-" and exact > 1)
        if wrong_mark or (printed and not allows(base.quantity, other.quantity, printed.bounds)):
            other.contradictory = True
        else:
            other.printed["ratio"] = printed.value if printed and printed.value >= _COARSE_RATIO else exact
            _keep_test(mark, bool(tilde), base, other, exact)
    rows.add(name, metric, {"before": base, "after": other}, asv_cells.benchmark(name))


def _keep_test(mark: str | None, insignificant: bool, base: Cell, other: Cell, ratio: float) -> None:
    """Keeps the outcome of asv's test. With single samples or --no-stats, asv marks rows without a test."""
    spreads = base.printed.get("spread"), other.printed.get("spread")
    if insignificant:
        other.printed["insignificant"] = True
    elif mark not in ("+", "-"):
        other.notes.append((_UNMARKED, "remark"))
    elif spreads[0] and spreads[1] and abs(ratio - 1) > spreads[0] + spreads[1] * ratio:
        other.printed["significant"] = True
    else:
        other.notes.append((_UNTESTED, "remark"))


READER = Reader(
    "asv",
    "asv's tables and log",
    read,
    example="| Change | Before | After | Ratio | Benchmark (Parameter) |\n"
    "| - | 8.40±0.1ms | 4.20±0.05ms | 0.50 | sorts.time_sort(1000) |",
)
