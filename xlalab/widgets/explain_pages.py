"""The tabs that say why: source, machine code and work counts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab import explanation
from xlalab.measure.experiment import Experiment
from xlalab.plots import explanation as explanation_plots
from xlalab.widgets.activity import Activity
from xlalab.widgets.pages import Page
from xlalab.widgets.parts import hint, row, set_options

Sources = Mapping[str, Sequence[Callable[..., Any]]]


class ExplainPages:
    """Code and counts take seconds in the worker, so they wait for a click and run as the panel's job."""

    def __init__(self, experiment: Callable[[], Experiment], sources: Sources | None, activity: Activity):
        self._experiment, self._sources, self._activity = experiment, sources, activity
        self._code = [hint("The optimised LLVM IR and assembly of the chosen variants, side by side.")]
        self._work: Any = None
        self.case = w.Dropdown(description="case")
        self.code_button = activity.starter("Show the code", self._start_code, "Compile this case")
        self.work_button = activity.starter("Count the work", self._start_work, "For all the chosen cases")
        self.pages = {
            "Source": Page(self._source),
            "Code": Page(lambda: self._code, row(self.case, self.code_button)),
            "Work": Page(self._counts, row(self.work_button)),
        }

    def offer(self, experiment: Experiment) -> None:
        """Follow the panel's controls."""
        set_options(self.case, [(case.name, case.name) for case in experiment.cases])
        if self._source_is_shown:
            self.pages["Source"].refresh()

    @property
    def _source_is_shown(self) -> bool:
        return bool(self.pages["Source"].text.value)

    def _source(self) -> Iterator[str]:
        experiment = self._experiment()
        yield explanation.explain_case(
            experiment, experiment.cases[0], sources=self._sources
        ).source._repr_html_()

    def _counts(self) -> Iterator[Figure | str]:
        if self._work is None:
            yield hint("Exact counts of allocations, bytes and other work, from an instrumented build.")
            return
        yield self._work._repr_html_()
        if len(self._work.table()["benchmark"].unique()) > 1:
            yield explanation_plots.work(self._work)

    def _start_code(self) -> None:
        def job(experiment: Experiment) -> None:
            found = explanation.explain_case(experiment, self.case.value, sources=self._sources)
            self._code = [found.code._repr_html_()]

        self._start(job, "Code", "Compiling…")

    def _start_work(self) -> None:
        def job(experiment: Experiment) -> None:
            self._work = explanation.work_sweep(experiment)

        self._start(job, "Work", "Counting in an instrumented worker…")

    def _start(self, job: Callable[[Experiment], None], page: str, doing: str) -> None:
        def work() -> None:
            job(self._experiment())
            self.pages[page].refresh()
            self._activity.message.say("")

        self._activity.start(work, doing)
