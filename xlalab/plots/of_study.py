"""A study's run beside what was published, and its course over XLA's releases."""

import itertools
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xlalab.errors import InputError
from xlalab.plots.figures import metric_label, overview, provenance, select
from xlalab.plots.history import draw_history
from xlalab.plots.sheet import Frame, sheet
from xlalab.plots.style import FAINT, tidy
from xlalab.results import Results
from xlalab.studies.published import BASE, CHANGED, is_of_releases, overlays
from xlalab.studies.study import Study

_FEW_RELEASES = 4  # Such charts share a row.


def study_figure(study: Study, results: Results | None = None, **options: Any) -> Figure:
    """The recorded `old` and `new`, beside the claim and XLA's releases. Takes the options of `overview`.

    `results` takes the place of the run of its own kind: our model's, or that of XLA's releases.
    """
    releases = results if results and is_of_releases(study, results) else None
    model = study.recorded() if results is releases else results
    assert model
    if model is not results:  # Other variants would flatten the change that was published.
        model = Results(replace(model.header, variants=(BASE, CHANGED)), model.records)
    return overview(model, overlays=overlays(study, releases), **options)


def releases_figure(*studies: Study) -> Figure:
    """The recorded times of XLA's own C++ from release to release, with the one that holds the change.

    One study shows each case that was followed. Several show their first.
    """
    if not studies:
        raise InputError("give the studies whose releases are to be shown")
    runs = [study.recorded("history") for study in studies]
    charts = [
        (study, run, case)
        for study, run in zip(studies, runs, strict=True)
        if study.releases
        for case in study.releases.followed[: None if len(studies) == 1 else 1]
    ]
    wide = [[chart] for chart in charts if len(chart[1].header.variants) > _FEW_RELEASES]
    narrow = [chart for chart in charts if len(chart[1].header.variants) <= _FEW_RELEASES]
    rows = [*wide, *filter(None, [narrow])]
    sources = dict.fromkeys(provenance(run, run.comparisons, False) for run in runs)
    footer = " ".join(
        [*sources, "Bars are 95% intervals.", *["Each study is a run of its own."] * (len(runs) > 1)]
    )
    title = "Did the gains last? XLA's own C++, release by release"
    figure, grid = sheet(Frame(title, footer), {}, [(2.5, len(row)) for row in rows])
    for axes, chart in zip(itertools.chain(*grid), itertools.chain(*rows), strict=True):
        _draw_course(axes, *chart)
    return figure


def _draw_course(axes: Axes, study: Study, run: Results, case: str) -> None:
    assert study.releases
    metric = study.metrics[-1]  # CPU time where there are threads
    rows, steps = (
        [row for row in select(own, metric) if row.benchmark.name == case] for own in (run, run.stepwise())
    )
    name = f"{study.name}: {case.removeprefix('BM_').removesuffix('/process_time')}"
    tidy(axes, name, study.releases.package, metric_label(rows[0].metric))
    draw_history(axes, run.header, rows, steps)
    place = run.header.variants.index(study.releases.new)
    axes.axvspan(place - 0.5, place + 0.5, color=FAINT, alpha=0.6, linewidth=0, zorder=0)
    versions = [f"{each}\nthe change" if each == study.releases.new else each for each in run.header.variants]
    axes.set_xticks(range(len(versions)), versions)
