"""Results as today's benchstat prints them with its default flags."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Literal, NamedTuple

from xlalab import units
from xlalab.document.characters import printable
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.gc_pause import without_collection
from xlalab.results.notes import sentence
from xlalab.results.passes import reported
from xlalab.results.records import Batch, GoOrigin, Metric, Sample, Summary
from xlalab.stats import benchstat
from xlalab.stats.unpaired import ALPHA

# The tables: one for each configuration and unit

_CLOCK_UNITS = {"time": "sec/op", "cpu": "cpu-sec/op"}


@dataclass(slots=True)
class Observed:
    """One benchmark in one column: its samples or, failing those, what some tool printed."""

    benchmark: str
    samples: list[float] = field(default_factory=list)
    summary: Summary | None = None


@dataclass
class UnitTable:
    configuration: dict[str, str]
    unit: str
    metric: Metric
    rows: list[str]
    columns: dict[str, str]  # each variant's heading
    entries: dict[tuple[str, str], Observed]  # by row and variant


def unit_tables(results: Results) -> list[UnitTable]:
    metrics = {metric.name: metric for metric in results.of_kind(Metric)}
    origins = {(origin.benchmark, origin.variant): origin for origin in results.of_kind(GoOrigin)}
    variants = {variant: rank for rank, variant in enumerate(results.header.variants)}
    grouped: dict[tuple[frozenset[tuple[str, str]], str, str], UnitTable] = {}
    row_ranks: dict[str, int] = {}
    headings = _headings(results)
    for record in sorted(_observations(results), key=lambda record: variants.get(record.variant, 0)):
        origin = origins.get((record.benchmark, record.variant))
        row, configuration = (origin.printed, origin.config) if origin else (record.benchmark, {})
        row_ranks.setdefault(row, len(row_ranks))
        metric = metrics.get(record.metric) or metrics.setdefault(record.metric, Metric(record.metric, ""))
        unit = _unit(metric, record.value, from_go=origin is not None)
        key = frozenset(configuration.items()), unit, metric.name
        if (table := grouped.get(key)) is None:
            table = grouped[key] = UnitTable(dict(configuration), unit, metric, [], {}, {})
        table.columns[record.variant] = headings.get(record.variant, record.variant)
        entry = table.entries.setdefault((row, record.variant), Observed(record.benchmark))
        if isinstance(record, Summary):
            entry.summary = record
        else:
            entry.samples.append(record.value)
    for table in grouped.values():
        table.rows = sorted({row for row, _ in table.entries}, key=row_ranks.__getitem__)
    return _in_order([*grouped.values()])


def _observations(results: Results) -> Iterator[Sample | Summary]:
    for record in reported(results.records):
        if isinstance(record, Batch):
            for variant, value in record.values.items():
                yield Sample(record.benchmark, variant, record.metric, value)
        elif isinstance(record, Sample | Summary) and math.isfinite(record.value or 0):
            yield record


def _unit(metric: Metric, value: float | None, *, from_go: bool) -> str:
    if value == 0 and metric.printed_unit:  # benchstat converts a unit only where that changes the value
        return metric.printed_unit
    return _CLOCK_UNITS.get(metric.name) or (metric.unit if from_go else metric.name)


def _headings(results: Results) -> dict[str, str]:
    """A variant that is one whole Go file goes by the name of that file."""
    pairs = {(origin.variant, origin.file) for origin in results.of_kind(GoOrigin)}
    variants, files = Counter(variant for variant, _ in pairs), Counter(file for _, file in pairs)
    return {variant: file for variant, file in pairs if variants[variant] == files[file] == 1}


def _in_order(found: list[UnitTable]) -> list[UnitTable]:
    """By each configuration key in turn and then by unit, all as first seen."""
    keys = dict.fromkeys(key for table in found for key in table.configuration)
    for table in found:
        table.configuration = {key: table.configuration.get(key, "") for key in keys}
    fields = [(*table.configuration.values(), table.unit) for table in found]
    seen = [list(dict.fromkeys(values)) for values in zip(*fields, strict=True)]
    ranks = [{value: rank for rank, value in enumerate(values)} for values in seen]
    places = [[rank[value] for rank, value in zip(ranks, own, strict=True)] for own in fields]
    return [table for _, table in sorted(zip(places, found, strict=True), key=lambda pair: pair[0])]


# What is printed for one sample, one comparison or one number

_FEWEST_TO_DETECT = 4
_DECIMALS_FROM = {"99.995": 1, "9.9995": 2, "0.99995": 3}
# Each step is the least value, the prefix, its factor and the decimals.
_DECIMAL_STEPS = [
    (float(f"{least}e{3 * power}"), prefix, float(f"1e{3 * power}"), decimals)
    for prefix, power in reversed(units.PREFIXES.items())
    if -3 <= power <= 4
    for least, decimals in _DECIMALS_FROM.items()
]
_BINARY_STEPS = [
    (units.unprefixed(float(least), prefix), prefix, units.unprefixed(1.0, prefix), decimals)
    for prefix in units.BINARY_PREFIXES
    for least, decimals in _DECIMALS_FROM.items()
]


class Centre(NamedTuple):
    value: float
    spread: str
    footnote: str = ""


class Delta(NamedTuple):
    change: str
    test: str
    footnote: str = ""


def sample_centre(samples: Sequence[float], exact: bool) -> Centre:
    ordered = sorted(samples)
    if exact:
        [(mode, count)] = Counter(ordered).most_common(1)
        ends = " to ".join(repr(float(end)).removesuffix(".0") for end in (ordered[0], ordered[-1]))
        varies = f"exact distribution expected, but values range from {ends}" if count < len(ordered) else ""
        return Centre(mode, _spread(ordered[0], mode, ordered[-1]), varies)
    median, ranks = benchstat.median(ordered), benchstat.median_ranks(len(ordered))
    if ranks is None:
        return Centre(median, "∞", f"need >= 6 samples for confidence interval at level {benchstat.LEVEL}")
    return Centre(median, _spread(ordered[ranks[0] - 1], median, ordered[ranks[1] - 1]))


def _spread(low: float, middle: float, high: float) -> str:
    if len({(value > 0) - (value < 0) for value in (low, middle, high)}) > 1:
        return "?"
    return f"{100 * max(high / middle - 1, 1 - low / middle):.0f}%" if middle else "0%"


def sample_delta(
    old: Sequence[float], new: Sequence[float], centres: tuple[float, float], exact: bool
) -> Delta:
    p = 0.0 if exact else benchstat.u_test(old, new)
    if p is None:
        return Delta("~", _test(1.0, len(old), len(new)), "all samples are equal")
    test = _test(p, len(old), len(new))
    if p > ALPHA:
        short = f"need >= {_FEWEST_TO_DETECT} samples to detect a difference at alpha level {ALPHA}"
        return Delta("~", test, short if max(len(old), len(new)) < _FEWEST_TO_DETECT else "")
    before, after = centres
    if before == after:
        return Delta("0.00%", test)
    return Delta(percent(after / before) if before else "?", test)


def printed_centre(value: float, summary: Summary) -> Centre:
    known = summary.spread is not None and math.isfinite(summary.spread)
    return Centre(value, f"{summary.spread:.0%}" if known else "")


def printed_delta(old: Summary, new: Summary, ratio: float | None, p: float | None) -> Delta:
    """For summaries that came without samples, their own figures are repeated."""
    insignificant = old.insignificant or new.insignificant or (p or 0) > ALPHA
    change = "~" if insignificant else "?" if ratio is None else percent(ratio)
    if p is None:
        return Delta(change, "")
    # A printed 0.000 was rounded, so it is not the exact 0 that benchstat leaves out.
    return Delta(change, _test(p or math.ulp(0), old.n, new.n) if old.n and new.n else f"(p={p:.3f})")


def _test(p: float, n1: int, n2: int) -> str:
    sizes = f"n={n1}" if n1 == n2 else f"n={n1}+{n2}"
    return f"(p={p:.3f} {sizes})" if p else f"({sizes})"


def percent(ratio: float) -> str:
    return f"{(ratio - 1) * 100:+.2f}%"


def row_format(values: Iterable[float], unit: str) -> Callable[[float], str]:
    """One prefix and one number of decimals for a row, chosen so that its smallest value has four digits."""
    smallest = min((abs(value) for value in values if value), default=1.0)
    steps = _BINARY_STEPS if _in_bytes(unit) else _DECIMAL_STEPS
    _, prefix, factor, decimals = next((step for step in steps if smallest >= step[0]), steps[-1])
    while decimals < 10 and smallest < steps[-1][0] and smallest / factor < float(f"9.9995e{2 - decimals}"):
        decimals += 1
    return lambda value: f"{value / factor:.{decimals}f}{prefix}"


@functools.lru_cache(maxsize=256)
def _in_bytes(unit: str) -> bool:
    return not {"B", "MB", "bytes"}.isdisjoint(re.split(r"[-*\s]", unit.partition("/")[0]))


# The layout of cells that may span columns

# str.center would put an odd space on the other side.
_PAD: dict[str, Callable[[str, int], str]] = {"<": str.ljust, ">": str.rjust, "^": "{:^{}}".format}


class AlignedCell(NamedTuple):
    column: int
    text: str
    align: Literal["<", "^", ">"] = "<"
    margin: str = " "  # printed before the text; a column is as wide as its longest margin and text together
    span: int = 1


def align(rows: Sequence[Sequence[AlignedCell]]) -> list[str]:
    """Each row lists its cells from left to right. A span that needs more room widens its first column."""
    shapes = {(span, column, len(margin), len(text)) for row in rows for column, text, _, margin, span in row}
    margins = [0] * max(column + span for span, column, _, _ in shapes)
    for _, column, margin, _ in shapes:
        margins[column] = max(margins[column], margin)
    widths = [0] * len(margins)
    for span, column, _, length in sorted(shapes):
        widths[column] += max(0, margins[column] + length - sum(widths[column : column + span]))
    starts = [0, *accumulate(widths)]

    lines = []
    for row in rows:
        line = ""
        for column, text, side, before, span in row:
            start, margin = starts[column], margins[column]
            room = starts[column + span] - start - margin
            line = line.ljust(start) + before.rjust(margin) + _PAD[side](text, room)
        lines.append(line.rstrip())
    return lines


# The text

_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_BAR = " │ "
# Each side has a value, its spread and their footnote, and then a change, its test and their footnote.
_VALUE, _SPREAD, _VALUE_NOTE, _CHANGE, _TEST, _CHANGE_NOTE = range(6)
_HALF, _WHOLE = 3, 6


@without_collection()
def to_benchstat(results: Results, *, ascii: bool = False) -> str:
    shown = functools.cache(functools.partial(printable, ascii=ascii))  # most cells come many times
    found = unit_tables(results)
    has_summaries = any(entry.summary for table in found for entry in table.entries.values())
    rows = results.comparisons if has_summaries else []
    judged = {(row.benchmark.name, row.metric.name, row.base, row.variant): row for row in rows}
    blocks = []
    previous: Mapping[str, str] | None = None
    for table in found:
        lines = [
            shown(f"{key}: {value}")
            for key, value in table.configuration.items()
            if value != (previous[key] if previous else "")
        ]
        blocks.append("\n".join([*lines, *_Printer(table, judged).lines(shown)]) + "\n")
        previous = table.configuration
    unfinished = [note for note in results.notes if note.code == "unfinished" and not note.benchmark]
    return "\n".join([*blocks, *(f"{shown(sentence(note))}\n" for note in unfinished)])


class _Printer:
    def __init__(
        self, table: UnitTable, judged: Mapping[tuple[str, str, str, str | None], Comparison]
    ) -> None:
        self.table = table
        self.judged = judged
        self.footnotes: dict[str, str] = {}
        self.centres = {key: own for key, entry in table.entries.items() if (own := self._centre(entry))}

    def lines(self, shown: Callable[[str], str]) -> list[str]:
        rows = [*self._headings(), *map(self._row, self.table.rows)]
        if len(self.table.rows) > 1:
            rows.append(self._geomeans())
        for row in rows:
            row[:] = [own._replace(text=shown(own.text), margin=shown(own.margin)) for own in row if own.text]
        return [*align(rows), *(shown(f"{mark} {text}") for text, mark in self.footnotes.items())]

    def _centre(self, entry: Observed) -> Centre | None:
        if entry.samples:
            return sample_centre(entry.samples, self.table.metric.exact)
        if entry.summary and entry.summary.value is not None:
            return printed_centre(entry.summary.value, entry.summary)
        return None

    def _headings(self) -> list[list[AlignedCell]]:
        names, metrics = [], []
        for side, heading in enumerate(self.table.columns.values()):
            start = _start(side)
            names.append(AlignedCell(start, heading, "^", _BAR, _start(side + 1) - start))
            metrics.append(AlignedCell(start, self.table.unit, "^", _BAR, _HALF))
            if side:
                metrics.append(AlignedCell(start + _CHANGE, "vs base", "<", "  ", _HALF))
        edge = AlignedCell(_start(len(self.table.columns)), _BAR.strip())
        return [[*names, edge], [*metrics, edge]]

    def _row(self, name: str) -> list[AlignedCell]:
        centres = [self.centres.get((name, column)) for column in self.table.columns]
        scaled = row_format((centre.value for centre in centres if centre), self.table.unit)
        row = [AlignedCell(0, name, margin="")]
        for side, (column, centre) in enumerate(zip(self.table.columns, centres, strict=True)):
            start = _start(side)
            if centre:
                row += [
                    AlignedCell(start + _VALUE, scaled(centre.value), ">"),
                    AlignedCell(start + _SPREAD, centre.spread, ">", " ± "),
                    AlignedCell(start + _VALUE_NOTE, self._mark(centre.footnote)),
                ]
            if side and (delta := self._delta(name, column)):
                row += [
                    AlignedCell(start + _CHANGE, delta.change, ">"),
                    AlignedCell(start + _TEST, delta.test),
                    AlignedCell(start + _CHANGE_NOTE, self._mark(delta.footnote)),
                ]
        return row

    def _delta(self, name: str, column: str) -> Delta | None:
        keys = (name, next(iter(self.table.columns))), (name, column)
        old, new = map(self.table.entries.get, keys)
        if old is None or new is None:
            return None
        if old.samples and new.samples:
            before, after = (self.centres[key].value for key in keys)
            return sample_delta(old.samples, new.samples, (before, after), self.table.metric.exact)
        row = self.judged.get((new.benchmark, self.table.metric.name, keys[0][1], column))
        if row and old.summary and new.summary:
            return printed_delta(old.summary, new.summary, row.ratio, row.p)
        return Delta("?", "")

    def _geomeans(self) -> list[AlignedCell]:
        names, centres = self.table.rows, self.centres
        sides = [{n: centres[n, at].value for n in names if (n, at) in centres} for at in self.table.columns]
        row = [AlignedCell(0, "geomean", margin="")]
        for side, values in enumerate(sides):
            start, notes = _start(side), []
            pairs = [(sides[0][name], value) for name, value in values.items() if name in sides[0]]
            if len(pairs) != len(sides[0]):
                notes.append("benchmark set differs from baseline; geomeans may not be comparable")
            if (mean := benchstat.geomean([*values.values()])) is None:
                notes.append("summaries must be >0 to compute geomean")
            else:
                row.append(AlignedCell(start + _VALUE, row_format([mean], self.table.unit)(mean), ">"))
            if side:
                ratio = None
                if all(old or not new for old, new in pairs):
                    ratio = benchstat.geomean([1.0 if old == new else new / old for old, new in pairs])
                    notes += ["ratios must be >0 to compute geomean"] if ratio is None else []
                cell = AlignedCell(start + _CHANGE, "?")
                row.append(cell if ratio is None else cell._replace(text=percent(ratio), align=">"))
            row.append(AlignedCell(_start(side + 1) - 1, " ".join(map(self._mark, notes))))
        return row

    def _mark(self, footnote: str) -> str:
        if not footnote:
            return ""
        return self.footnotes.setdefault(footnote, str(len(self.footnotes) + 1).translate(_SUPERSCRIPTS))


def _start(side: int) -> int:
    """The first column of a side. The names come first, and the base has no change to show."""
    return 1 + (_HALF + _WHOLE * (side - 1) if side else 0)
