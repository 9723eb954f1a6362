"""The panel that measures, for a study and for your own functions alike."""

import contextlib
import time
from collections.abc import Callable

import ipywidgets as w

from xlalab.errors import InputError, XlalabError
from xlalab.measure import doctor
from xlalab.measure.child.process import StoppedError
from xlalab.measure.experiment import Experiment
from xlalab.measure.run import Run
from xlalab.measure.shipping import settings
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.notes import sentence
from xlalab.results.records import Benchmark
from xlalab.results.refining import Step, refinements, sizes_within
from xlalab.widgets import parts
from xlalab.widgets.activity import ActivityBar
from xlalab.widgets.controls import GridControls, Several, StudyControls
from xlalab.widgets.explain_pages import ExplainPages
from xlalab.widgets.models.runs import Runs, Subject
from xlalab.widgets.models.view import View
from xlalab.widgets.pages import Page
from xlalab.widgets.viewer import Viewer
from xlalab.widgets.warming import Warming

# A redraw holds the run up, so redraws may take at most this share of its time.
_DRAWING_SHARE = 0.25
_FIRST_PASS_PAUSE = 3.0  # seconds
_AT_REST = 0.06  # seconds for which the controls must be still before the curves follow them
_MOST_REFINEMENTS = 7  # after the first

Controls = Callable[[Callable[[], None]], GridControls | StudyControls]


class Panel(parts.Frame):
    """Choose cases and variants, and press Run. `results` holds the latest run, and None before the first."""

    def __init__(self, subject: Subject, controls: Controls, heading: str = "") -> None:
        settings.follow_cells()
        self.runs = runs = Runs(subject)
        self._next_draw, self._cases_drawn = 0.0, 0
        self._listing = self._is_measuring = False
        self.warming = Warming()
        self._diagnosis = ""

        self.cases = controls(self._controls_changed)
        main = [name for name in subject.variants if name not in subject.ablations]
        self.variants = Several(main, list(map(main.index, subject.chosen)), self._controls_changed)
        self.ablations = Several(subject.ablations, [], self._controls_changed)
        self.live = w.Checkbox(subject.live, description="Live", indent=False)
        self.live.tooltip = "Measure whenever a control moves"
        self.preset = w.ToggleButtons(options=list(runs.presets), value=subject.preset.name)
        self.run_name = w.Text(placeholder="a name for the next run", layout={"width": "200px"})
        self.activity = activity = ActivityBar()
        self.run_button = activity.starter("Run", self.run, "Measure", icon="play", button_style="primary")
        self.resume_button = activity.starter("Resume", self.resume, "Finish the run in view")
        self.settle_button = activity.starter(
            "Settle", self.settle, "Measure the inconclusive rows for longer"
        )
        self.refine_button = activity.starter("Refine", self.refine, "Add sizes around a crossover or a jump")
        self.more_button = activity.starter("Measure more sizes here", self.measure_more, "Within this range")
        self.doctor_button = activity.starter("Doctor", self.diagnose, "See how well a run repeats here")
        self.viewed = w.Dropdown(description="run", tooltip="The run to view, resume, refine or share")
        self.overlay = w.Dropdown(description="lay over", tooltip="Another run, to be shown beside it")
        self.explain = ExplainPages(
            self._experiment, subject.sources, activity, subject.parts, own_code=not subject.shipped
        )
        activity.children += (self.settle_button, self.resume_button)
        self.viewer = self._new_viewer()
        super().__init__(*([w.HTML(heading).add_class("xlalab-question")] if heading else []), self.viewer)
        for chooser in (self.viewed, self.overlay):
            chooser.observe(lambda _: self._run_chosen(), "value")
        self.live.observe(lambda change: self._controls_changed() if change.new else None, "value")
        self._say_ready()
        self._list_runs()
        self._show()

    def _new_viewer(self) -> Viewer:
        subject = self.runs.subject
        ablations = [parts.field("ablations", self.ablations)] if subject.ablations else []
        preset = parts.field(
            "preset", self.preset, self.run_name, tooltip="quick: 16 passes; thorough: 64, in eight processes"
        )
        return Viewer(
            View("press Run to measure", subject.overlays, margin=subject.margin),
            buttons=[self.run_button, self.activity.stop_button],
            beside=[
                *self.cases.size,
                parts.field("variants", self.variants, tooltip="The first that is chosen is the base"),
                self.live,
            ],
            below=[self.activity],
            groups={
                "Cases": Page(list, self.cases, *ablations, parts.field("", self.refine_button)),
                "Runs": Page(
                    lambda: [self._diagnosis],
                    preset,
                    parts.field("show", self.viewed, self.overlay),
                    parts.field("this machine", self.doctor_button),
                ),
            },
            why=self.explain.pages,
            when_zoomed=[self.more_button],
            open_case=self.open_case,
            changed=self._view_changed,
        )

    @property
    def results(self) -> Results | None:
        """As far as it has come, judged by the margin that the panel shows."""
        return self.runs.latest and self.runs.latest.with_margin(self._margin)

    def run(self) -> None:
        """Start a run with the controls as they are now, and return at once."""

        def begin() -> Run:
            run = self.runs.new_run(self._experiment(), self.preset.value, self._margin, self.run_name.value)
            self.viewer.view.zoom = None
            return run

        self._start(begin)

    def resume(self) -> None:
        self._start(lambda: self.runs.resumed(self._margin))

    def settle(self) -> None:
        self._start(lambda: self.runs.settled(self._margin, self.run_name.value))

    def measure_more(self) -> None:
        """Add a few sizes to the run in view, within the range that is zoomed into."""

        def begin() -> Run:
            zoom = self.viewer.view.zoom
            if not (steps := sizes_within(self._rows_in_view(), *zoom) if zoom else []):
                raise InputError("this range has no room for more sizes")
            return self.runs.extended(steps, self._margin, self.run_name.value)

        self._start(begin)

    def refine(self) -> None:
        """Add sizes to the run in view, until each crossover and jump is pinned down."""
        name = self.run_name.value

        def steps() -> list[Step]:
            return refinements(self._rows_in_view(), self.viewer.view.along)

        def go_on(ending: str) -> str:
            for _ in range(_MOST_REFINEMENTS):
                self.runs.viewed, last_round = None, self.runs.latest  # whatever was chosen meanwhile
                if not (more := steps()):
                    return "Refined: each crossover and jump now lies between sizes within 10% of each other."
                ending = self._measure(run := self.runs.extended(more, self._margin, name), last_round)
                if run.stopped:
                    return ending
            return f"{ending} Press Refine to go on."

        def begin() -> Run:
            if not steps():
                raise InputError("there is no crossover or jump left to pin down")
            return self.runs.extended(steps(), self._margin, name)

        self._start(begin, go_on)

    def open_case(self, row: Comparison) -> None:
        with self.activity.message.catching():
            experiment = self.runs.experiment_of(row)
            self.explain.open(experiment, self.runs.why_large(experiment()))
            self.viewer.why.select("Lines")
            self.viewer.tabs.select("Why")

    def diagnose(self) -> None:
        def job() -> str:
            self._diagnosis = doctor.diagnose(self.activity.watch)._repr_html_()
            self.viewer.tabs.select("Runs").refresh()
            return "The doctor's report is below."

        self.activity.start(job, "Repeating a quick run of ordinary kernels…")

    def wait(self) -> Results | None:
        """Block until the panel is idle."""
        self.activity.wait()
        return self.results

    def _ipython_display_(self) -> None:
        with parts.Message().catching():
            self.warming.start(self.runs.to_compile_ahead(self.cases.first_grids(), self.runs.ticked))
        super()._ipython_display_()

    def _leave(self) -> None:
        self.warming.end()
        self.activity.stop()

    def still(self) -> bytes:
        return self.viewer.picture()

    def _outcome(self) -> str:
        return self.viewer.as_html()

    @property
    def _margin(self) -> float:
        return self.viewer.view.margin

    def _experiment(self) -> Experiment:
        return self.runs.experiment(self.cases.grid(), self.runs.ticked)

    def _rows_in_view(self) -> list[Comparison]:
        view, run = self.viewer.view, self.runs.alone()
        rows = run.with_margin(self._margin).comparisons if run else []
        return [
            row
            for row in rows
            if row.metric.name == view.metric and view.family in (None, row.benchmark.family)
        ]

    def _controls_changed(self) -> None:
        """During a run that was asked for, the change waits for the next one."""
        ticked = [*self.variants.chosen(), *self.ablations.chosen()]
        ticked, self.runs.ticked = self.runs.ticked, ticked
        if self.live.value:
            self.activity.start_when_free(self._follow, "Measuring…", gives_way=True)
        elif not self.activity.busy:
            self._say_ready()
            if ticked != self.runs.ticked and self.runs.stands_in:
                self._show()

    def _say_ready(self) -> None:
        with self.activity.message.catching():
            experiment = self._experiment()
            self.explain.follow_controls()
            count, (base, *others) = len(experiment.cases), experiment.variants
            compared = f"{', '.join(others)} against {base}" if others else f"{base} alone"
            self.activity.message.say(f"Ready: {count} case{'s' * (count > 1)}, {compared}.")

    def _follow(self) -> str:
        try:
            self.activity.pause(_AT_REST)
            replaced = self.runs.latest if self.runs.latest_is_live else None
            run = self.runs.live_run(self._experiment(), self._margin, self.activity.watch)
            self.viewer.view.zoom = None
            return self._measure(run, replaced)
        finally:
            # The run that gave way to this one left the last word to it.
            if self.viewer.view.measuring and not self.activity.is_giving_way:
                self._show()

    def _start(self, begin: Callable[[], Run], go_on: Callable[[str], str] = str) -> None:
        def job() -> str:
            ending = self._measure(run)
            return ending if run.stopped else go_on(ending)

        self.activity.make_way()
        if not self.activity.busy:
            with self.activity.message.catching():
                run = begin()
                self.run_name.value = ""
                self.activity.start(job, "Starting…")

    def _measure(self, run: Run, replaced: Results | None = None) -> str:
        """`replaced` is an earlier run, whose file goes if this run holds all of it."""
        started = time.monotonic()
        self._next_draw, self._cases_drawn = 0.0, 0
        self.warming.end()
        with contextlib.suppress(StoppedError, XlalabError):  # The run meets the same, and says so.
            if self.runs.sketch_ahead(run, self.activity.watch):
                self.activity.watch()
                self._show(measuring=True)
                self._next_draw = time.monotonic() + _FIRST_PASS_PAUSE
        self._is_measuring = True
        try:
            results = self.activity.measure(run, self._grown)
        finally:
            self._is_measuring = False
        self.runs.ended(results, replaced)
        ending = _ending(results, run.stopped, time.monotonic() - started)
        if self.activity.is_giving_way:
            return ""
        if run.stopped:
            self.activity.message.say(ending)  # before the redraw, so that Stop answers at once
        with parts.Message().catching():  # The controls may hold a slip that this run does not share.
            self.explain.follow_controls()
        self._list_runs()
        self._show()
        if run.stopped:  # Stopping in a long call without a fork ends the worker.
            self.warming.start()
        return ending

    def _grown(self, results: Results) -> None:
        """The first point and the whole curve are drawn as soon as they come."""
        self.runs.latest, started = results, time.monotonic()
        cases = len({row.benchmark.name for row in results.comparisons})
        is_whole = cases == len(results.of_kind(Benchmark))
        if cases and (started >= self._next_draw or (is_whole and cases > self._cases_drawn)):
            self._show(measuring=True)
            pause = max((time.monotonic() - started) / _DRAWING_SHARE, 0 if is_whole else _FIRST_PASS_PAUSE)
            self._next_draw, self._cases_drawn = started + pause, cases

    def _list_runs(self) -> None:
        earlier, self._listing = self.runs.earlier(), True
        latest = f"latest: {self.runs.latest.header.run_name}" if self.runs.latest else "latest"
        parts.set_options(self.viewed, [(latest, ""), *earlier], self.runs.viewed)
        parts.set_options(self.overlay, [("nothing", ""), *earlier], self.runs.overlay)
        self._listing = False

    def _run_chosen(self) -> None:
        if not self._listing:
            self.runs.viewed, self.runs.overlay = self.viewed.value or None, self.overlay.value or None
            self.viewer.view.hidden = set()
            with self.activity.message.catching():
                self._show(measuring=self._is_measuring)

    def _show(self, measuring: bool = False) -> None:
        runs = self.runs
        parts.set_visible(self.resume_button, runs.can_resume and not measuring)
        parts.set_visible(self.settle_button, False)
        self.viewer.change(
            results=runs.shown(),
            alone=runs.alone(),
            previous=runs.behind(),
            label=runs.label(),
            measuring=measuring and runs.viewed is None,
        )

    def _view_changed(self) -> None:
        parts.set_visible(self.settle_button, bool(self.runs.unsettled(self._margin)))
        self._keep_outcome()


def _ending(results: Results, stopped: bool, seconds: float) -> str:
    waiting = [note for note in results.notes if note.code == "large"]
    count = len({row.benchmark.name for row in results.comparisons}) - len(waiting)
    cases = f"{count} case{'s' * (count != 1)}"
    said = f"Stopped, with {cases} kept." if stopped else f"Finished {cases} in {seconds:.0f} s."
    said += "".join(f" {sentence(n)}." for n in results.notes if n.code == "unfinished" and not n.benchmark)
    if waiting:
        said += f" {len(waiting)} large {'cases wait' if waiting[1:] else 'case waits'} until you press Run."
    return said + (" A variant failed: see the notes under the table." if results.failed else "")
