"""The console output of Rust's criterion."""

import re
from typing import NamedTuple

from xlalab.formats.readers.pasted import without_markup
from xlalab.formats.readers.printed_rows import Cell, Rows
from xlalab.formats.readers.quantities import NUMBER, TIME, measured_time, number
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.stats.estimate import CONFIDENCE
from xlalab.stats.unpaired import error_from_interval

_PERCENT = rf"([+−-]?{NUMBER})%"
_TIME = re.compile(rf"time: \[({TIME}) ({TIME}) ({TIME})\]")
_CHANGE = re.compile(
    rf"(?:change|time): \[{_PERCENT} {_PERCENT} {_PERCENT}\](?: \(p = (\d\.\d{{1,6}}) ([<>]) [\d.]++\))?"
)
_NOT_A_NAME = re.compile(r"Benchmarking |Found \d|Warning: |\d++ \(|thrpt:|change:|Performance has|No change")
_EXAMPLE = "sort  time:   [1.19 µs 1.20 µs 1.21 µs]\n      change: [-21.0% -20.0% -19.1%] (p = 0.00 < 0.05)"


class _Result(NamedTuple):
    name: str
    cell: Cell
    change: Cell | None = None


@reader("criterion", "criterion's output", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    if "time:" not in source.text:
        return None
    alone = Rows()
    results = _results(without_markup(source.text), alone)
    compared = Rows(notes=list(alone.notes), as_one_side=alone)
    for name, cell, change in results:
        alone.add(name, "time", {ONLY_SIDE: cell})
        # The change is of the mean and the time is often a slope, so the baseline's time does not follow.
        compared.add(name, "time", {"baseline": Cell(), "new": change or cell})
    return (compared if any(result.change for result in results) else alone).reading()


def _results(text: str, rows: Rows) -> list[_Result]:
    results: list[_Result] = []
    above, is_open = "", False
    for line in text.split("\n"):
        line = " ".join(line.split())
        if match := _TIME.search(line):
            # A long name has the line above to itself.
            name, cell = line[: match.start()].strip() or above, _cell(match)
            is_open = bool(name and cell)
            if name and cell:
                results.append(_Result(name, cell))
            else:
                rows.warn_of_unread(line)
        elif match := _CHANGE.match(line):
            if is_open:
                results[-1] = results[-1]._replace(change=_changed(results[-1].cell, match))
            is_open = False
        elif "time: [" in line or line.startswith("change: ["):
            is_open = False
            rows.warn_of_unread(line)
        above = "" if "time: [" in line or _NOT_A_NAME.match(line) else line or above
    return results


def _cell(match: re.Match[str]) -> Cell | None:
    low, centre, high = map(measured_time, match.groups())
    if not (low and centre and high and low.value <= centre.value <= high.value):
        return None
    cell, wider = Cell(centre), max(centre.value - low.value, high.value - centre.value)
    cell.set_error(error_from_interval(wider, CONFIDENCE, None), None)
    return cell


def _changed(cell: Cell, match: re.Match[str]) -> Cell | None:
    ratios = []
    for text in match.groups()[:3]:
        if not (percent := number(text.lstrip("+−-"))):
            return None
        ratios.append(round(1 + (-1 if text[0] in "−-" else 1) * percent.value / 100, 12))
    low, ratio, high = ratios
    if not match[5]:
        return Cell(cell.quantity, {"ratio": ratio})
    test = {"significant" if match[5] == "<" else "insignificant": True}
    # A p of 0.00 only says that it is under 0.005.
    return Cell(cell.quantity, {"ratio": ratio, "interval": (low, high), "p": float(match[4]) or None} | test)
