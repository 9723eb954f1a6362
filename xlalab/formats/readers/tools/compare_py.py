"""The table of Google Benchmark's compare.py.

It prints its times without their unit, so only its changes are figures; the numbers go into a note.
"""

import re
from collections import defaultdict
from statistics import geometric_mean
from typing import NamedTuple

from xlalab.formats.readers.pasted import lines_of, without_markup
from xlalab.formats.readers.printed_rows import fits
from xlalab.formats.readers.quantities import rounded, ungrouped
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import Name, Reading, RunCounter
from xlalab.results.records import CLOCKS, Geomean
from xlalab.stats.unpaired import ALPHA

_CHANGE = r"[+-]\d{1,20}+[.,]\d{4}"
_TIME = r"\d{1,30}+(?:[.,]\d{1,30}+)?+"
_P = r"[01][.,]\d{4}"
_CELLS = re.compile(
    rf"(?<=\s)(?:({_CHANGE})[ \t]++({_CHANGE})((?:[ \t]++{_TIME}){{4}})(?!\S)"
    rf"|({_P})[ \t]++({_P})[ \t]++U Test, Repetitions: (\d{{1,9}})(?: vs (\d{{1,9}}))?)"
)
_PART_OF_A_ROW = re.compile(rf"\s(?:[+-]\d|{_P})")
_EXAMPLE = """\
Benchmark     Time      CPU  Time Old  Time New  CPU Old  CPU New
BM_Sort    -0.2500  -0.2500       120        90      120       90"""


class _Row(NamedTuple):
    ratios: tuple[float, float]  # of each clock
    printed: list[str]  # old and new time, old and new CPU time


class _Test(NamedTuple):
    p: tuple[float, float]
    counts: tuple[int, int]


class _Table(NamedTuple):
    rows: dict[str, list[_Row]]
    tests: dict[str, _Test]


@reader("compare-py", "compare.py's table", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    text = source.text
    if not re.search(r"[+-]\d+[.,]\d{4}\s", text):
        return None
    reading = Reading(sides={"old": None, "new": None})
    tables: dict[int, _Table] = defaultdict(lambda: _Table(defaultdict(list), {}))
    runs = RunCounter(grouped=False)
    lines = lines_of(without_markup(text).replace("|", " "), _CELLS)
    for line in lines:
        if not (cells := _CELLS.search(line)) or not (name := " ".join(line[: cells.start()].split())):
            runs.gap()
            continue
        rows, tests = tables[runs.row(name)]
        if cells[1]:
            rows[name].append(_Row((_ratio(cells[1]), _ratio(cells[2])), cells[3].split()))
        else:
            p = (ungrouped(cells[4]), ungrouped(cells[5]))
            tests[name.removesuffix("_pvalue")] = _Test(p, (int(cells[6]), int(cells[7] or cells[6])))
    if _PART_OF_A_ROW.search(lines[-1]) and not _CELLS.search(lines[-1]):
        reading.warn("file_cut_off")
    distinct = list({repr(table): table for table in tables.values()}.values())
    if len(distinct) > 1:
        reading.warn("tables_numbered")
    for number, (rows, tests) in enumerate(distinct, 1):
        geomeans = rows.pop("OVERALL_GEOMEAN", [])
        for row in geomeans if len(geomeans) == len(distinct) == 1 else ():
            reading.geomeans += [Geomean("new", clock, None, row.ratios[i]) for i, clock in enumerate(CLOCKS)]
        for name, chosen in _benchmarks(rows, tests).items():
            _add(Name(name, f"table {number}" if number > 1 else ""), chosen, tests.get(name), reading)
    reading.warn("only_ratios")
    return reading if reading.summaries else None


def _benchmarks(rows: dict[str, list[_Row]], tests: dict[str, _Test]) -> dict[str, list[_Row]]:
    """The rows that stand for each benchmark: its median, else its mean, else its repetitions."""
    repeated = {name for name, own in rows.items() if len(own) > 1} | set(tests)
    repeated |= {name.removesuffix("_stddev") for name in rows if name.endswith("_stddev")}
    chosen = {}
    for name, own in rows.items():
        stem = name.rpartition("_")[0]
        has_aggregates = name.endswith(("_mean", "_stddev", "_cv")) or f"{stem}_mean" in rows or stem in tests
        if name in repeated or stem not in repeated:
            chosen[name] = own
        elif name.endswith("_median") or (name.endswith("_mean") and f"{stem}_median" not in rows):
            chosen[stem] = own
        elif not has_aggregates:
            chosen[name] = own
    return chosen


def _add(name: Name, rows: list[_Row], test: _Test | None, reading: Reading) -> None:
    old_count, new_count = test.counts if test else (None, None)
    for index, clock in enumerate(CLOCKS):
        ratios = [row.ratios[index] for row in rows]
        ratio = ratios[0] if len(ratios) == 1 else geometric_mean(ratios) if min(ratios) > 0 else None
        p = test.p[index] if test else None
        reading.add_summary(name, clock, "old", None, n=old_count)
        tested = {"p": p, "insignificant": (p or 0) > ALPHA}
        reading.add_summary(name, clock, "new", None, n=new_count, ratio=ratio, **tested)
        for row in rows:
            old, new = map(rounded, row.printed[2 * index : 2 * index + 2])
            if not fits(old, new, row.ratios[index]):
                reading.note(name, "change_misfits", None, metric=clock)
    if test is None:
        reading.note(name, "no_test", None)
    if len(rows) == 1:
        times = dict(zip(("old", "new", "old_cpu", "new_cpu"), rows[0].printed, strict=True))
        reading.note(name, "unitless_times", None, **times)
    else:
        reading.note(name, "geomean_of_rows", None, count=len(rows))


def _ratio(change: str) -> float:
    return max(round(1 + ungrouped(change), 12), 0.0)
