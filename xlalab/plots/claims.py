"""Our measurements beside what was published."""

from dataclasses import replace
from typing import Any

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from xlalab.plots import scales
from xlalab.plots.charts import Charts, extent
from xlalab.plots.figures import overview
from xlalab.plots.sheet import headed, label_right
from xlalab.plots.style import MUTED, VERDICT_COLOURS
from xlalab.results import Results
from xlalab.results.facets import Facet
from xlalab.results.records import Benchmark, Header
from xlalab.studies.scorecard import BASE, CHANGED, Finding, Scorecard, published_rows, scorecard
from xlalab.studies.study import Study

_OUTCOME_COLOURS = {"reproduces": VERDICT_COLOURS["better"], "does not reproduce": VERDICT_COLOURS["worse"]}


def study_figure(study: Study, results: Results | None = None, **options: Any) -> Figure:
    """A run, by default the recorded one, beside the published figures. Takes the options of `overview`."""
    results = results or study.recorded()
    options.setdefault("title", f"{study.name}: {results.header.how_made} beside published")
    return overview(results, published=published_rows(study), **options)


def scorecard_figure(card: Scorecard | None = None) -> Figure:
    """Every published row of every study beside ours, by default from the recorded runs."""
    card = card or scorecard()
    parts = [_part(found) for found in card.findings]
    lines = [charts.ratios(facet) for charts, facet in parts]
    legend: dict[str, Artist] = {}
    for (charts, _), own in zip(parts, lines, strict=True):
        legend |= charts.legend(own, margin=True)
    legend = dict(sorted(legend.items(), key=lambda entry: entry[0].startswith("margin")))
    caption = (
        f"{card.how_made.capitalize()} on {card.machines}. Bars are 95% intervals. " if card.machines else ""
    )
    caption += "Directions are judged, sizes are not."
    heights = [0.55 + 0.22 * len(found.scores) for found in card.findings]
    figure = headed("Do the published changes reproduce?", caption, legend, sum(heights) + 0.2)
    grid = figure.subplots(len(parts), squeeze=False, height_ratios=[len(f.scores) for f in card.findings])
    ratios = [ratio for own in lines for series in own for ratio in extent(series)]
    for axes, found, (charts, facet), own in zip(grid[:, 0], card.findings, parts, lines, strict=True):
        charts.draw_ratios(
            axes, facet, own, f"change from {BASE} to {CHANGED}" if axes is grid[-1, 0] else ""
        )
        scales.ratio_axis(axes.xaxis, ratios)
        texts = [f"{score.outcome}{' (control)' if score.control else ''}" for score in found.scores]
        for label, score in zip(label_right(axes, texts), found.scores, strict=True):
            label.set_color(_OUTCOME_COLOURS.get(score.outcome, MUTED))
    return figure


def _part(found: Finding) -> tuple[Charts, Facet]:
    """A list has a line for each name, so each row is renamed to tell its metrics apart."""
    names = [Benchmark(found.name(score), found.study.name) for score in found.scores]
    pairs = list(zip(names, found.scores, strict=True))
    measured = [replace(score.measured, benchmark=name) for name, score in pairs if score.measured]
    published = [replace(score.published, benchmark=name) for name, score in pairs]
    return Charts(measured, published, Header("", (), recorded=found.how_made == "recorded")), Facet(
        f"{found.study.name}: {found.outcome}", names
    )
