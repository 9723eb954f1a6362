"""The panel that measures every study's claim on this machine."""

from collections.abc import Iterator

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab import studies
from xlalab.measure.presets import PRESETS
from xlalab.measure.run import Run
from xlalab.results import Results
from xlalab.studies.published import BASE, CHANGED
from xlalab.studies.scorecard.card import Scorecard, scorecard
from xlalab.studies.scorecard.figure import scorecard_figure
from xlalab.widgets import parts
from xlalab.widgets.activity import ActivityBar
from xlalab.widgets.controls import Several
from xlalab.widgets.pages import Page


class ScorecardPanel(parts.Frame):
    """`results` maps the name of each study that was measured to its latest run."""

    def __init__(self) -> None:
        self.results: dict[str, Results] = {}
        self.studies = Several(studies.names(), range(len(studies.names())), lambda: None)
        self.preset = w.ToggleButtons(options=list(PRESETS))
        self.activity = activity = ActivityBar()
        self.run_button = activity.starter("Run", self.run, "Measure", icon="play", button_style="primary")
        self.table, self.figure = Page(self._table), Page(self._figure)
        super().__init__(
            parts.field("studies", self.studies),
            parts.field("preset", self.preset),
            parts.field("", self.run_button, activity.stop_button),
            activity,
            self.table,
            self.figure,
        )
        activity.message.say("Press Run to measure our models on this machine, beside the recorded releases.")

    def run(self) -> None:
        names, preset = self.studies.chosen(), self.preset.value

        def job() -> str:
            for index, name in enumerate(names, 1):
                run = Run(studies.find(name).experiment(variants=(BASE, CHANGED)), preset)
                prefix = f"{name}, study {index} of {len(names)}: "
                self.results[name] = self.activity.measure(run, prefix=prefix)
                self.table.refresh()
                self.figure.refresh()
                self._keep_outcome()
                self.activity.watch()
            return "Finished." if names else "Choose a study first."

        self.activity.start(job, "Starting…")

    def _outcome(self) -> str:
        return self.table.as_html() + self.figure.as_html()

    def _table(self) -> Iterator[str]:
        yield scorecard(self.results)._repr_html_()

    def _figure(self) -> Iterator[Figure]:
        findings = scorecard(self.results).findings
        yield scorecard_figure(Scorecard([found for found in findings if found.study.name in self.results]))


def scorecard_panel() -> ScorecardPanel:
    return ScorecardPanel()
