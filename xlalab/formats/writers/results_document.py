"""What a table of results says, as a document, and that document as text, Markdown and HTML."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from xlalab.document import html, markdown, text
from xlalab.document.blocks import Block, Caution, Column, Notes, Paragraph, Table, Title
from xlalab.formats.writers.amounts import amount
from xlalab.results import Results, machine
from xlalab.results.changes import change_and_interval, percent_or_factor
from xlalab.results.comparison import Comparison
from xlalab.results.gc_pause import without_collection
from xlalab.results.records import Geomean, Header

_SOURCES = {"measured": "measured", "imported": "imported samples", "published": "published figures"}
_OUTCOMES = ("better", "worse", "same", "inconclusive", "failed", "skipped")


def to_text(results: Results, *, ascii: bool = False, warnings: bool = True) -> str:
    """`warnings=False` leaves out the run's warnings, for a caller that shows them elsewhere."""
    blocks = (block for block in document(results) if warnings or not isinstance(block, Caution))
    return text.render(blocks, ascii=ascii)


def to_markdown(results: Results, *, ascii: bool = False) -> str:
    return markdown.render(document(results), ascii=ascii)


def to_html(results: Results, *, most_rows: int | None = None, part_of: Results | None = None) -> str:
    """The document without its title. `most_rows` shortens each table, for a page that is often redrawn.

    If `results` are a selection from `part_of`, the headline counts the rows of `part_of`.
    """
    _, headline, *rest = document(results)
    if part_of and (total := len(part_of.comparisons)) > (shown := len(results.comparisons)):
        headline = Paragraph(f"{_summary(part_of)} Shown below: {shown:,} of these {total:,} rows.")
    rest = [_first(block, most_rows) if isinstance(block, Table) else block for block in rest]
    return html.render([headline, *rest])


@without_collection()
def document(results: Results) -> list[Block]:
    """The title, the headline, any warnings, a table for each metric and base, and the notes."""
    rows = results.comparisons
    uses = Counter(note for row in rows for note in dict.fromkeys(row.notes))
    footnotes = [note for note, count in uses.items() if count < len(rows)]
    numbers = {note: number for number, note in enumerate(footnotes, 1)}
    groups: dict[tuple[str, str], list[Comparison]] = {}
    for row in rows:
        groups.setdefault((row.metric.name, row.base), []).append(row)
    several_sources = len(_sources(rows)) > 1
    printed = [mean for mean in results.of_kind(Geomean) if mean.ratio]
    everywhere = [note for note in uses if note not in numbers and note not in results.warnings]
    scope = "Note" if len(rows) == 1 else "Every row"
    remarks = [*(f"{scope}: {note}" for note in everywhere), *_origins(results.header)]
    return [
        Title(results.header.name.strip() or "Results"),
        Paragraph(_summary(results)),
        *map(Caution, results.warnings),
        *(_table(group, numbers, printed, several_sources) for group in groups.values()),
        Notes(footnotes, remarks, results.header.command),
    ]


def _first(table: Table, most: int | None) -> Table:
    if most is None or len(table.keys) <= most:
        return table
    columns = [replace(column, cells=column.cells[:most]) for column in table.columns]
    return Table(
        columns, [f"The first {most:,} of {len(table.keys):,} rows.", *table.footer], table.keys[:most]
    )


def _sources(rows: Sequence[Comparison]) -> list[str]:
    """A row with no figure, such as a failed one, has no source to name."""
    with_figures = (row for row in rows if (row.base_value, row.value, row.bare_ratio) != (None, None, None))
    return list(dict.fromkeys(row.source for row in with_figures))


def _origins(header: Header) -> list[str]:
    if not header.origins:
        return []
    versions = ", ".join(f"{name} {version}" for name, version in header.versions.items())
    return [*(f"{name}: {origin}" for name, origin in header.origins.items()), f"Run from {versions}"]


def _summary(results: Results) -> str:
    header, rows = results.header, results.comparisons
    if not rows:
        return "No results."
    words = _SOURCES | {"measured": header.how_made}
    origin = " and ".join(words[source] for source in _sources(rows)).capitalize() or "No figures"
    if header.machine:
        origin += f" on {machine.label(header)}"
    if header.preset:
        origin += f", {header.preset} preset"
    if not results.finished:
        origin += ", not finished"
    by_run: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for (variant, outcome), count in Counter((row.variant, row.outcome) for row in rows).items():
        if variant is not None:
            by_run[header.split(variant)[1]][outcome] += count
    if not by_run:
        return f"{origin}. One side only, so nothing is compared."
    tallies = [
        ", ".join(f"{counts[name]} {name}" for name in _OUTCOMES if counts[name])
        + f" in {run}" * (len(by_run) > 1)
        for run, counts in by_run.items()
    ]
    return f"{origin}. At a margin of {header.margin:g}%: {'; '.join(tallies)}."


def _table(
    rows: list[Comparison],
    numbers: dict[str, int],
    printed: list[Geomean],
    several_sources: bool,
) -> Table:
    metric = rows[0].metric
    variants = list(dict.fromkeys(row.variant for row in rows if row.variant is not None))
    direction = ", higher is better" if metric.higher_is_better else ""
    columns = [
        Column(f"benchmark ({metric.name}{direction})", [row.benchmark.name for row in rows]),
        Column(rows[0].base, [amount(row.base_value, metric) for row in rows], numeric=True),
    ]
    if len(variants) > 1:
        columns.append(Column("variant", [row.variant or "" for row in rows]))
    if variants:
        heading = variants[0] if len(variants) == 1 else "value"
        changes = [("", "") if r.ratio is None else change_and_interval(r.ratio, r.interval) for r in rows]
        columns += [
            Column(heading, [amount(row.value, metric) for row in rows], numeric=True),
            Column("change", [size for size, _ in changes], numeric=True),
            Column("95% interval", [interval for _, interval in changes], numeric=True),
            Column("p", [_p(row.p) for row in rows], numeric=True),
            Column("verdict", [row.outcome for row in rows], is_verdict=True),
        ]
    if any(row.core == "shared" for row in rows):
        columns.append(Column("core", [row.core or "" for row in rows]))
    if several_sources:
        columns.append(Column("source", [row.source for row in rows]))
    marks = {notes: _footnote_marks(notes, numbers) for notes in {row.notes for row in rows}}
    columns.append(Column("notes", [marks[row.notes] for row in rows]))
    printed = [mean for mean in printed if mean.metric == metric.name]
    if any(mean.variant == rows[0].base for mean in printed):  # then the pasted table had another base
        printed = []
    geomeans = [
        line
        for variant in variants
        for line in _geomeans(
            [row for row in rows if row.variant == variant], [m for m in printed if m.variant == variant]
        )
    ]
    return Table(
        [column for column in columns if any(column.cells)],
        [line for line in geomeans if line],
        [row.key for row in rows],
    )


def _footnote_marks(notes: Sequence[str], numbers: dict[str, int]) -> str:
    return ",".join(map(str, sorted({numbers[note] for note in notes if note in numbers})))


def _geomeans(rows: list[Comparison], printed: list[Geomean]) -> list[str | None]:
    """One line on all the rows, or one for each pasted table that printed its own geomean."""
    by_name = {row.benchmark.name: row for row in rows}
    tables = [
        (own, mean.ratio)
        for mean in printed
        if (own := [by_name[name] for name in mean.benchmarks or () if name in by_name])
    ]
    if tables:
        return [_geomean(own, ratio, f" from {own[0].benchmark.name} on") for own, ratio in tables]
    ratios = {mean.ratio for mean in printed if mean.benchmarks is None}
    return [_geomean(rows, ratios.pop() if len(ratios) == 1 else None)]


def _geomean(rows: list[Comparison], printed: float | None, which: str = "") -> str | None:
    """Over the rows that have both sides, so that an extra benchmark cannot move it."""
    ratios = [row.ratio for row in rows if row.ratio and not row.doubted]
    if len(ratios) < 2:
        return None
    over = (
        f"{len(ratios)} rows"
        if len(ratios) == len(rows)
        else f"the {len(ratios)} comparable rows of {len(rows)}"
    )
    mean = percent_or_factor(math.exp(fmean(map(math.log, ratios))))
    aside = f"not tested; printed as {percent_or_factor(printed)}" if printed else "not tested"
    return f"Geomean of {rows[0].variant} against {rows[0].base} over {over}{which}: {mean} ({aside})"


def _p(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
