"""What a table of results says, as a document, and that document as text, Markdown and HTML."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean

from xlalab.document import html, markdown, text
from xlalab.document.blocks import (
    Block,
    Caution,
    Column,
    Folded,
    Items,
    Line,
    Listing,
    Name,
    Notes,
    Paragraph,
    Strong,
    Table,
    Title,
    Token,
    Words,
)
from xlalab.results import Results, machine
from xlalab.results.amounts import amount, interval, notation
from xlalab.results.comparison import Comparison
from xlalab.results.gate import GateResult
from xlalab.results.gc_pause import without_collection
from xlalab.results.notes import is_warning, sentence
from xlalab.results.records import Geomean, Header, Note

_SOURCES = {"measured": "measured", "imported": "imported samples", "published": "published figures"}
_Notation = Callable[[float], str]
_MOST_OPEN_NOTES = 3
_OUTCOMES = ("better", "worse", "same", "inconclusive", "failed", "skipped")


def to_text(results: Results, *, ascii: bool = False, warnings: bool = True) -> str:
    """`warnings=False` leaves out the run's warnings, for a caller that shows them elsewhere."""
    blocks = (block for block in document(results) if warnings or not isinstance(block, Caution))
    return text.render(blocks, ascii=ascii)


def to_markdown(
    results: Results, *, ascii: bool = False, gate: GateResult | None = None, advice: bool = False
) -> str:
    return markdown.render(document(results, gate, advice=advice), ascii=ascii)


def to_html(results: Results, *, most_rows: int | None = None, advice: bool = True) -> str:
    """The document without its summary. `most_rows` shortens each table, for a page that is often redrawn."""
    _, *rest = document(results, advice=advice)
    return html.render([_first(block, most_rows) if isinstance(block, Table) else block for block in rest])


@without_collection()
def document(results: Results, gate: GateResult | None = None, *, advice: bool = True) -> list[Block]:
    """The summary, a gate's outcome, warnings, a table for each metric and base, notes, and the origin.

    Without `advice` it is for posting.
    """
    rows = results.comparisons
    said = [row.worded_notes(advice) for row in rows]
    uses = Counter(note for notes in said for note in notes)
    footnotes = [note for note, count in uses.items() if count < len(rows)]
    numbers = {note: number for number, note in enumerate(footnotes, 1)}
    marks = {notes: _footnote_marks(notes, numbers) for notes in set(said)}
    groups: defaultdict[tuple[str, str], tuple[list[Comparison], list[str]]] = defaultdict(lambda: ([], []))
    for row, notes in zip(rows, said, strict=True):
        own, own_marks = groups[row.metric.name, row.base]
        own.append(row)
        own_marks.append(marks[notes])
    several_sources = len(_sources(rows)) > 1
    printed = [mean for mean in results.of_kind(Geomean) if mean.ratio]
    warnings = dict.fromkeys(sentence(note, advice) for note in results.notes if is_warning(note))
    everywhere = [note for note in uses if note not in numbers and note not in warnings]
    scope = "Note" if len(rows) == 1 else "Every row"
    remarks = [*(f"{scope}: {note}" for note in everywhere), _origin(results), *_builds(results.header)]
    small_print: list[Block] = [Notes([*map(_with_code, footnotes)], [])]
    if not advice and len(footnotes) > _MOST_OPEN_NOTES and not any(row.doubted for row in rows):
        small_print = [Folded("Notes", small_print[0])]
    return [
        Title(results.summary()),
        *(_to_paste(note) for note in results.notes if note.code == "suggested"),
        *(_outcome(gate) if gate else ()),
        *map(Caution, filter(None, warnings)),
        *(_table(*group, printed, several_sources, every_p=advice) for group in groups.values()),
        *small_print,
        Notes([], [*map(_with_code, remarks)], results.header.command),
    ]


def _to_paste(suggestion: Note) -> Listing:
    lines = str((suggestion.details or {}).get("line", "")).splitlines()
    return Listing([Line([Token(line)]) for line in lines], "python")


def _outcome(gate: GateResult) -> list[Block]:
    headline, details = Paragraph(Strong(f"Gate: {gate.headline}")), [*gate.details()]
    return [headline, Items(details)] if details else [headline]


def _with_code(note: str) -> Words:
    """A check that ends a note is set as code, so that it can be copied from Markdown too."""
    words, start, rest = note.partition("check=lambda ")
    return (words, Name(start + rest)) if start else note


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


def _builds(header: Header) -> list[str]:
    if not header.origins:
        return []
    versions = ", ".join(f"{name} {version}" for name, version in header.versions.items())
    return [*(f"{name}: {origin}" for name, origin in header.origins.items()), f"Run from {versions}"]


def _origin(results: Results) -> str:
    """What was measured and where, and how many rows got each verdict."""
    header, rows = results.header, results.comparisons
    words = _SOURCES | {"measured": header.how_made}
    origin = " and ".join(words[source] for source in _sources(rows)) or "no figures"
    origin = f"{header.name.strip() or 'Results'}: {origin}"
    if header.machine:
        origin += f" on {machine.label(header)}"
    if header.preset:
        origin += f", {header.preset} preset"
    by_run: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for (variant, outcome), count in Counter((row.variant, row.outcome) for row in rows).items():
        if variant is not None:
            by_run[header.side(variant).run][outcome.removeprefix("base ")] += count
    if not by_run:
        return f"{origin}."
    tallies = [
        ", ".join(f"{counts[name]} {name}" for name in _OUTCOMES if counts[name])
        + f" in {run}" * (len(by_run) > 1)
        for run, counts in by_run.items()
    ]
    return f"{origin}. At a margin of {header.margin:g}%: {'; '.join(tallies)}."


def _table(
    rows: list[Comparison],
    marks: list[str],
    printed: list[Geomean],
    several_sources: bool,
    every_p: bool,
) -> Table:
    """Without `every_p`, p is shown only where a row has no interval to say it better."""
    metric = rows[0].metric
    variants = list(dict.fromkeys(row.variant for row in rows if row.variant is not None))
    written = notation(row.ratio for row in rows if row.ratio is not None)
    direction = ", higher is better" if metric.higher_is_better else ""
    columns = [
        Column(f"benchmark ({metric.name}{direction})", [row.benchmark.name for row in rows]),
        Column(rows[0].base, [amount(row.base_value, metric) for row in rows], numeric=True),
    ]
    if len(variants) > 1:
        columns.append(Column("variant", [row.variant or "" for row in rows]))
    if variants:
        heading = variants[0] if len(variants) == 1 else "value"
        shows_p = every_p or any(row.bare_p is not None and not row.estimate for row in rows)
        columns += [
            Column(heading, [amount(row.value, metric) for row in rows], numeric=True),
            Column("change", ["" if row.ratio is None else written(row.ratio) for row in rows], numeric=True),
            Column(
                "95% interval", [interval(row.interval, written) for row in rows], numeric=True, minor=True
            ),
            Column("p", [_p(row.p if shows_p else None) for row in rows], numeric=True, minor=True),
            Column("verdict", [row.outcome for row in rows], is_verdict=True),
        ]
    if any(row.core == "shared" for row in rows):
        columns.append(Column("core", [row.core or "" for row in rows]))
    if several_sources:
        columns.append(Column("source", [row.source for row in rows]))
    columns.append(Column("notes", marks))
    printed = [mean for mean in printed if mean.metric == metric.name]
    if any(mean.variant == rows[0].base for mean in printed):  # then the pasted table had another base
        printed = []
    geomeans = [
        line
        for variant in variants
        for line in _geomeans(
            [row for row in rows if row.variant == variant],
            written,
            [m for m in printed if m.variant == variant],
        )
    ]
    return Table(
        [column for column in columns if any(column.cells)],
        [line for line in geomeans if line],
        [row.key for row in rows],
    )


def _footnote_marks(notes: Sequence[str], numbers: dict[str, int]) -> str:
    return ",".join(map(str, sorted({numbers[note] for note in notes if note in numbers})))


def _geomeans(rows: list[Comparison], written: _Notation, printed: list[Geomean]) -> list[str | None]:
    """One line on all the rows, or one for each pasted table that printed its own geomean."""
    by_name = {row.benchmark.name: row for row in rows}
    tables = [
        (own, mean.ratio)
        for mean in printed
        if (own := [by_name[name] for name in mean.benchmarks or () if name in by_name])
    ]
    if tables:
        return [_geomean(own, written, ratio, f" from {own[0].benchmark.name} on") for own, ratio in tables]
    ratios = {mean.ratio for mean in printed if mean.benchmarks is None}
    return [_geomean(rows, written, ratios.pop() if len(ratios) == 1 else None)]


def _geomean(
    rows: list[Comparison], written: _Notation, printed: float | None, which: str = ""
) -> str | None:
    """Over the rows that have both sides, so that an extra benchmark cannot move it."""
    ratios = [row.ratio for row in rows if row.ratio and not row.doubted]
    if len(ratios) < 2:
        return None
    over = (
        f"{len(ratios)} rows"
        if len(ratios) == len(rows)
        else f"the {len(ratios)} comparable rows of {len(rows)}"
    )
    mean = written(math.exp(fmean(map(math.log, ratios))))
    aside = f"not tested; printed as {written(printed)}" if printed else "not tested"
    return f"Geomean of {rows[0].variant} against {rows[0].base} over {over}{which}: {mean} ({aside})"


def _p(p: float | None) -> str:
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{p:.3f}"
