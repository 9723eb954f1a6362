"""The tabs that say why: source, the time of each line, machine code, work counts, and what to try next."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab.document import html
from xlalab.document.blocks import Paragraph, Strong
from xlalab.document.report import Report
from xlalab.explanation import explain_case, parts_sweep, work_sweep
from xlalab.explanation.lines.parts import Parts
from xlalab.explanation.source import Sources
from xlalab.explanation.suggesting.search import suggest_for
from xlalab.explanation.work import Work
from xlalab.formats.writers.results_document import to_html
from xlalab.jit.decorated import is_compiled
from xlalab.measure.built import refreshed
from xlalab.measure.experiment import Experiment
from xlalab.plots.explanation import parts as parts_figure
from xlalab.plots.explanation import work as work_figure
from xlalab.results import Results
from xlalab.widgets.activity import ActivityBar
from xlalab.widgets.pages import Page
from xlalab.widgets.parts import hint, row, set_options


class ExplainPages:
    """Most take seconds in a worker, so they wait for a click and run as the panel's job."""

    def __init__(
        self,
        experiment: Callable[[], Experiment],
        sources: Callable[[Experiment], Sources | None],
        activity: ActivityBar,
        named_parts: Mapping[str, Sequence[str]],
        own_code: bool,
    ):
        self._named_parts = named_parts
        self._of_controls = self._experiment = experiment
        self._sources, self._activity = sources, activity
        self._code: list[Report] = []
        self._work: Work | None = None
        self._lines: Report | None = None
        self._parts: Parts | None = None
        self._suggestion: Results | None = None
        self.case = w.Dropdown(description="case")
        self.case.observe(lambda _: self._case_chosen(), "value")
        self.code_button = activity.starter(
            "Show the code", lambda: activity.start(self._compile, "Compiling…"), "Compile this case"
        )
        self.work_button = activity.starter(
            "Count the work", lambda: activity.start(self._count, "Counting…"), "In all the chosen cases"
        )
        self.lines_button = activity.starter(
            "Time the lines", lambda: activity.start(self._profile, "Timing the lines…"), "In this case"
        )
        self.parts_button = activity.starter(
            "Take the curve apart",
            lambda: activity.start(self._take_apart, "Profiling…"),
            "In all the chosen cases",
        )
        self.kernel = w.Dropdown(description="kernel")
        self.suggest_button = activity.starter(
            "Suggest", lambda: activity.start(self._suggest, "Trying changes…"), "Try options on this kernel"
        )
        self.pages = {
            "Lines": Page(self._lines_page, row(self.case, self.lines_button)),
            "Parts": Page(self._parts_page, row(self.parts_button)),
            "Source": Page(self._source_page),
            "Code": Page(self._code_page, row(self.case, self.code_button)),
            "Work": Page(self._work_page, row(self.work_button)),
        }
        if own_code:
            self.pages["Suggest"] = Page(self._suggestion_page, row(self.kernel, self.suggest_button))

    def follow_controls(self) -> None:
        """Other variants, or a new run, may be other code than these pages show."""
        self._turn_to(self._of_controls)

    def open(self, experiment: Callable[[], Experiment], why_large: str | None) -> None:
        """Show the one case of this experiment, until a control moves."""

        def job() -> str:
            self._turn_to(experiment)
            self._profile()
            self._compile()
            self._count()
            return f"Lines, Source, Code and Work show {self.case.value}, as its code is now."

        self._turn_to(experiment)
        if why_large:
            self._activity.message.say(
                f"{self.case.value} {why_large}, so Lines, Code and Work wait for their buttons."
            )
        else:
            self._activity.start_when_free(job, f"Profiling and counting {self.case.value}…")

    def _case_chosen(self) -> None:
        self._code, self._lines = [], None
        for name in ("Lines", "Source", "Code"):
            if self.pages[name].text.value:
                self.pages[name].refresh()

    def _turn_to(self, experiment: Callable[[], Experiment]) -> None:
        now = experiment()
        self._experiment, self._code, self._work = experiment, [], None
        self._lines = self._parts = self._suggestion = None
        cases, kernels = now.cases, [name for name, f in (now.functions or {}).items() if is_compiled(f)]
        set_options(self.kernel, [(name, name) for name in kernels], self.kernel.value)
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

    def _profile(self) -> str:
        self._lines = explain_case(self._experiment(), self.case.value, {}, watch=self._activity.watch).lines
        self.pages["Lines"].refresh()
        return "The lines are timed."

    def _take_apart(self) -> str:
        self._parts = parts_sweep(self._experiment(), named=self._named_parts, watch=self._activity.watch)
        self.pages["Parts"].refresh()
        return "The curve is taken apart."

    def _suggest(self) -> str:
        activity = self._activity
        self._suggestion = suggest_for(
            self._of_controls(), self.kernel.value, activity.measure, activity.watch
        )
        self.pages["Suggest"].refresh()
        return "The changes were tried."

    def _lines_page(self) -> Iterator[str]:
        about = (
            "The time of each line and loop. Click a point of the figure, and then a line for its assembly."
        )
        yield self._lines._repr_html_() if self._lines else hint(about)

    def _parts_page(self) -> Iterator[Figure | str]:
        if self._parts is None:
            yield hint("Each variant's time at every size, stacked by its largest parts.")
            return
        yield self._parts._repr_html_()
        if self._parts.variants:
            yield parts_figure(self._parts)

    def _suggestion_page(self) -> Iterator[str]:
        if self._suggestion is None:
            yield hint(
                "Races the changes to a numba kernel that need no rewrite, and names the smallest that wins."
            )
        else:
            yield html.render([Paragraph(Strong(self._suggestion.summary()))]) + to_html(self._suggestion)

    def _source_page(self) -> Iterator[str]:
        experiment = self._experiment()
        if not self._activity.busy:
            refreshed(experiment)  # A revision reads its working tree again.
        chosen = [case for case in experiment.cases if case.name == self.case.value] or experiment.cases[:1]
        experiment = replace(experiment, cases=chosen)
        yield explain_case(experiment, chosen[0], self._sources(experiment)).source._repr_html_()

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
