"""The scorecard as a figure."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xlalab import units
from xlalab.plots import charts, scales
from xlalab.plots.series import Rows
from xlalab.plots.sheet import Frame, framed
from xlalab.plots.style import INK, MUTED, VERDICT_COLOURS, plain
from xlalab.results.comparison import Comparison
from xlalab.results.facets import Facet
from xlalab.results.overlay import Overlay
from xlalab.results.records import Benchmark, Header, Metric
from xlalab.studies.published import BASE, CHANGED, RELEASES
from xlalab.studies.scorecard.card import Scorecard, scorecard
from xlalab.studies.scorecard.evidence import MODEL, Evidence
from xlalab.studies.scorecard.findings import CONTROL_RULE, OTHER_CHANGES, Finding
from xlalab.studies.scorecard.scores import Score

_TIME = Metric("time", "s")
_ROW_HEIGHT = 0.26  # inches
_NOTE_LINE = 10.5  # points, as are the columns' distances from the chart
_PUBLISHED_COLUMN, _SIDE_COLUMNS = 6, (54, 178)
_NOTE_LENGTH = 110  # characters


def scorecard_figure(card: Scorecard | None = None) -> Figure:
    """Every published row of every study beside its measurements, by default the recorded ones."""
    card = card or scorecard()
    parts = [_part(found) for found in card.findings]
    lines = [
        [replace(s, label=s.label.replace(CHANGED, MODEL)) for s in r.ratios(facet)] for r, facet in parts
    ]
    margin = parts[0][0].margin
    legend, _ = charts.legend(
        [(facet, own) for (_, facet), own in zip(parts, lines, strict=True)], (), margin
    )
    caption = " ".join((card.where, "Bars are 95% intervals.", CONTROL_RULE, OTHER_CHANGES)).strip()
    notes = [textwrap.wrap(found.releases.about, _NOTE_LENGTH) for found in card.findings]
    rows = [len(found.model.scores) for found in card.findings]
    height = 0.2 + 0.75 * len(rows) + _ROW_HEIGHT * sum(rows) + _NOTE_LINE / 72 * sum(map(len, notes))
    figure = framed(Frame("Do the published changes go the same way when measured?", caption), legend, height)
    grid = figure.subplots(len(parts), squeeze=False, height_ratios=rows)[:, 0]
    ratios = [ratio for own in lines for series in own for ratio in series.extent()]
    for axes, found, (_, facet), own, note in zip(grid, card.findings, parts, lines, notes, strict=True):
        label = f"{CHANGED} against {BASE}" if axes is grid[-1] else ""
        charts.draw_ratios(axes, facet, own, label, _TIME, margin)
        scales.ratio_axis(axes.xaxis, ratios, _TIME)
        _head(axes, found.study.name, note)
        published = [(score.published_change.partition(" ")[0], INK) for score in found.model.scores]
        _column(axes, _PUBLISHED_COLUMN, "published", published)
        for offset, side in zip(_SIDE_COLUMNS, found.sides, strict=True):
            _column(axes, offset, side.name, [_cell(side, score) for score in side.scores])
    return figure


def _part(found: Finding) -> tuple[Rows, Facet]:
    """A list has a line for each name, so each row is renamed to tell its metrics apart."""
    names = [Benchmark(_short_name(found, score), found.study.name) for score in found.model.scores]

    def renamed(rows: Sequence[Comparison | None]) -> list[Comparison]:
        return [replace(row, benchmark=name) for name, row in zip(names, rows, strict=True) if row]

    releases, model = (renamed([score.measured for score in side.scores]) for side in found.sides)
    published = renamed([score.published for score in found.model.scores])
    header = Header("", (), recorded=found.model.header.recorded if found.model.header else None)
    overlays = [Overlay("published", published), Overlay(RELEASES, releases, header=found.releases.header)]
    return Rows(model, header, overlays), Facet("", names)


def _short_name(found: Finding, score: Score) -> str:
    name = found.name(score).removeprefix("BM_").replace("/process_time", "")
    return name + ", control" * score.control


def _head(axes: Axes, title: str, note: Sequence[str]) -> None:
    """The title's padding makes room for the note, which must not widen the layout."""
    below = _NOTE_LINE + 6
    axes.set_title(
        title, loc="left", size=10, weight="bold", color=INK, pad=below + 3 + _NOTE_LINE * len(note)
    )
    place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
    axes.annotate(plain("\n".join(note)), (0, 1), (0, below), size=7.5, color=MUTED, in_layout=False, **place)


def _column(axes: Axes, offset: float, heading: str, cells: Sequence[tuple[str, str]]) -> None:
    """Text to the right of the chart's lines, each with its colour."""
    place: dict[str, Any] = {"textcoords": "offset points", "size": 8, "annotation_clip": False}
    axes.annotate(heading, (1, 1), (offset, 2), xycoords="axes fraction", va="bottom", color=MUTED, **place)
    for line, (text, colour) in enumerate(cells):
        along = ("axes fraction", "data")
        axes.annotate(text, (1, line), (offset, 0), xycoords=along, va="center", color=colour, **place)


def _cell(side: Evidence, score: Score) -> tuple[str, str]:
    if score.measured is None or score.measured.ratio is None:
        return score.outcome if side.possible else side.answer, MUTED
    colour = VERDICT_COLOURS["better"] if score.outcome in ("same direction", "holds") else MUTED
    text = f"{units.change(score.measured.ratio)}  {score.outcome}"
    return text, VERDICT_COLOURS["worse"] if score.disagrees else colour
