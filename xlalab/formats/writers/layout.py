"""What a table of results says, as plain text. The text, Markdown and HTML writers only mark it up."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from xlalab import units
from xlalab.results import Results, machine
from xlalab.results.changes import change, change_and_interval
from xlalab.results.comparison import Comparison
from xlalab.results.gc_pause import without_collection
from xlalab.results.records import Geomean, Header, Metric

_SOURCES = {"measured": "measured", "imported": "imported samples", "published": "published figures"}
_PREFIXES = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
_OUTCOMES = ("better", "worse", "same", "inconclusive", "failed", "skipped")
_MISSING = "-"


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    numeric: bool = False
    is_verdict: bool = False


@dataclass(frozen=True)
class Table:
    """One metric against one base."""

    columns: list[Column]
    geomeans: list[str]
    compared: Sequence[Comparison] = ()  # the row behind each line

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


@dataclass(frozen=True)
class Layout:
    title: str
    summary: str
    tables: list[Table]
    footnotes: list[str]  # numbered from 1
    remarks: list[str]  # the notes that every row has, and where the variants came from
    warnings: list[str]
    command: str | None  # what repeats the run


@without_collection()
def lay_out(results: Results) -> Layout:
    rows = results.comparisons
    uses = Counter(note for row in rows for note in dict.fromkeys(row.notes))
    footnotes = [note for note, count in uses.items() if count < len(rows)]
    numbers = {note: number for number, note in enumerate(footnotes, 1)}
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for row in rows:
        groups.setdefault((row.metric.name, row.base), []).append(row)
    # A row with no figure, such as a failed one, has no source to name.
    with_figures = [row for row in rows if (row.base_value, row.value, row.bare_ratio) != (None, None, None)]
    sources = list(dict.fromkeys(row.source for row in with_figures))
    printed = {(mean.metric, mean.variant): mean.ratio for mean in results.of_kind(Geomean) if mean.ratio}
    everywhere = [note for note in uses if note not in numbers and note not in results.warnings]
    scope = "Note" if len(rows) == 1 else "Every row"
    return Layout(
        title=results.header.name,
        summary=_summary(results, sources),
        tables=[_table(group, numbers, printed, len(sources) > 1) for group in groups.values()],
        footnotes=footnotes,
        remarks=[*(f"{scope}: {note}" for note in everywhere), *_origins(results.header)],
        command=results.header.command,
        warnings=results.warnings,
    )


def _origins(header: Header) -> list[str]:
    if not header.origins:
        return []
    versions = ", ".join(f"{name} {version}" for name, version in header.versions.items())
    return [*(f"{name}: {origin}" for name, origin in header.origins.items()), f"Run from {versions}"]


def _summary(results: Results, sources: Sequence[str]) -> str:
    header, rows = results.header, results.comparisons
    if not rows:
        return "No results."
    words = _SOURCES | {"measured": header.how_made}
    origin = " and ".join(words[source] for source in sources).capitalize() or "No figures"
    if header.machine:
        origin += f" on {machine.label(header)}"
    if header.preset:
        origin += f", {header.preset} preset"
    if not results.finished:
        origin += ", not finished"
    by_run: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if row.variant is not None:
            by_run[header.split(row.variant)[1]][row.outcome] += 1
    if not by_run:
        return f"{origin}. One side only, so nothing is compared."
    tallies = [
        ", ".join(f"{count[name]} {name}" for name in _OUTCOMES if count[name])
        + f" in {run}" * (len(by_run) > 1)
        for run, count in by_run.items()
    ]
    return f"{origin}. At a margin of {header.margin:g}%: {'; '.join(tallies)}."


def _table(
    rows: list[Comparison],
    numbers: dict[str, int],
    printed: dict[tuple[str, str], float],
    several_sources: bool,
) -> Table:
    metric = rows[0].metric
    variants = list(dict.fromkeys(row.variant for row in rows if row.variant is not None))
    direction = ", higher is better" if metric.higher_is_better else ""
    columns = [
        Column(f"benchmark ({metric.name}{direction})", [row.benchmark.name for row in rows]),
        Column(rows[0].base, [quantity(row.base_value, metric) for row in rows], numeric=True),
    ]
    if len(variants) > 1:
        columns.append(Column("variant", [row.variant or "" for row in rows]))
    if variants:
        heading = variants[0] if len(variants) == 1 else "value"
        changes = [("", "") if r.ratio is None else change_and_interval(r.ratio, r.interval) for r in rows]
        columns += [
            Column(heading, [quantity(row.value, metric) for row in rows], numeric=True),
            Column("change", [text for text, _ in changes], numeric=True),
            Column("95% interval", [text for _, text in changes], numeric=True),
            Column("p", [_p(row.p) for row in rows], numeric=True),
            Column("verdict", [row.outcome for row in rows], is_verdict=True),
        ]
    if any(row.core == "shared" for row in rows):
        columns.append(Column("core", [row.core or "" for row in rows]))
    if several_sources:
        columns.append(Column("source", [row.source for row in rows]))
    marks = [sorted({numbers[note] for note in row.notes if note in numbers}) for row in rows]
    columns.append(Column("notes", [",".join(map(str, own)) for own in marks]))
    if (metric.name, rows[0].base) in printed:  # then the pasted table had another base
        printed = {}
    geomeans = [
        _geomean([row for row in rows if row.variant == variant], printed.get((metric.name, variant)))
        for variant in variants
    ]
    return Table(
        [column for column in columns if any(column.cells)], [line for line in geomeans if line], rows
    )


def _geomean(rows: list[Comparison], printed: float | None) -> str | None:
    """Over the rows that have both sides, so that an extra benchmark cannot move it."""
    ratios = [row.ratio for row in rows if row.ratio and not row.doubted]
    if len(ratios) < 2:
        return None
    over = (
        f"{len(ratios)} rows"
        if len(ratios) == len(rows)
        else f"the {len(ratios)} comparable rows of {len(rows)}"
    )
    mean = change(math.exp(fmean(map(math.log, ratios))))
    aside = f"not tested; printed as {change(printed)}" if printed else "not tested"
    return f"Geomean of {rows[0].variant} against {rows[0].base} over {over}: {mean} ({aside})"


def quantity(value: float | None, metric: Metric) -> str:
    """A value to three digits, with its unit where the metric's name does not give it."""
    if value is None:
        return _MISSING
    if metric.name in ("time", "cpu") or metric.unit in ("s", "s/op", "sec/op"):
        return units.duration(value)
    if metric.unit in ("B", "B/op", "B/s", "byte", "bytes"):
        return units.size(value) + ("/s" if metric.unit == "B/s" else "")
    factor, prefix = next((pair for pair in _PREFIXES if abs(value) >= 0.9995 * pair[0]), (1, ""))
    return f"{value / factor:.3g}{prefix} {'' if metric.unit == metric.name else metric.unit}".rstrip()


def _p(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
