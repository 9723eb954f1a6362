"""The tabs that say why: source, machine code and work counts."""

from collections.abc import Callable, Iterator

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab.document.report import Report
from xlalab.explanation import explain_case, work_sweep
from xlalab.explanation.source import Sources
from xlalab.explanation.work import Work
from xlalab.measure.experiment import Experiment
from xlalab.plots.explanation import work as work_figure
from xlalab.widgets.activity import ActivityBar
from xlalab.widgets.pages import Page
from xlalab.widgets.parts import hint, row, set_options


class ExplainPages:
    """Code and counts take seconds in the worker, so they wait for a click and run as the panel's job."""

    def __init__(
        self,
        experiment: Callable[[], Experiment],
        sources: Callable[[Experiment], Sources | None],
        activity: ActivityBar,
    ):
        self._of_controls = self._experiment = experiment
        self._sources, self._activity = sources, activity
        self._code: list[Report] = []
        self._work: Work | None = None
        self.case = w.Dropdown(description="case")
        self.code_button = activity.starter(
            "Show the code", lambda: activity.start(self._compile, "Compiling…"), "Compile this case"
        )
        self.work_button = activity.starter(
            "Count the work", lambda: activity.start(self._count, "Counting…"), "In all the chosen cases"
        )
        self.pages = {
            "Source": Page(self._source_page),
            "Code": Page(self._code_page, row(self.case, self.code_button)),
            "Work": Page(self._work_page, row(self.work_button)),
        }

    def follow_controls(self) -> None:
        """Other variants, or a new run, may be other code than these pages show."""
        self._turn_to(self._of_controls)

    def open(self, experiment: Callable[[], Experiment]) -> None:
        """Show the one case of this experiment, until a control moves."""

        def job() -> str:
            self._turn_to(experiment)
            self._compile()
            self._count()
            return f"Source, Code and Work show {self.case.value}, as its code is now."

        self._turn_to(experiment)
        self._activity.start_when_free(job, f"Compiling and counting {self.case.value}…")

    def _turn_to(self, experiment: Callable[[], Experiment]) -> None:
        cases = experiment().cases
        self._experiment, self._code, self._work = experiment, [], None
        set_options(self.case, [(case.name, case.name) for case in cases], self.case.value)
        for page in self.pages.values():
            if page.text.value:
                page.refresh()

    def _compile(self) -> str:
        self._code = explain_case(self._experiment(), self.case.value, watch=self._activity.watch).compiled()
        self.pages["Code"].refresh()
        return "Compiled."

    def _count(self) -> str:
        self._work = work_sweep(self._experiment(), watch=self._activity.watch)
        self.pages["Work"].refresh()
        return "Counted."

    def _source_page(self) -> Iterator[str]:
        experiment = self._experiment()
        yield explain_case(experiment, experiment.cases[0], self._sources(experiment)).source._repr_html_()

    def _code_page(self) -> Iterator[str]:
        if not self._code:
            yield hint("The assembly and LLVM IR of numba variants, or the HLO of JAX ones, side by side.")
        yield from (report._repr_html_() for report in self._code)

    def _work_page(self) -> Iterator[Figure | str]:
        if self._work is None:
            yield hint("Exact counts of allocations, bytes and other work, from an instrumented build.")
            return
        yield self._work._repr_html_()
        if self._work.counters:
            yield work_figure(self._work)
