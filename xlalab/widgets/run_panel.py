"""The panel that measures, for a study and for your own functions alike."""

import html
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import ipywidgets as w

from xlalab import studies
from xlalab.errors import InputError
from xlalab.explanation.source import Sources
from xlalab.measure import doctor
from xlalab.measure.experiment import Experiment
from xlalab.measure.grid import Grid
from xlalab.measure.journal import Destination
from xlalab.measure.presets import PRESETS, Preset
from xlalab.measure.run import Run
from xlalab.measure.shipping.edits import code_hashes
from xlalab.measure.worker import warm
from xlalab.results import Results, load
from xlalab.results.comparison import Comparison
from xlalab.results.library import saved_runs, side_by_side
from xlalab.results.notes import sentence
from xlalab.results.records import DEFAULT_MARGIN, Header
from xlalab.studies.scorecard import BASE, CHANGED, published_rows
from xlalab.studies.study import Study
from xlalab.widgets import parts
from xlalab.widgets.activity import Activity
from xlalab.widgets.controls import GridControls, Several, StudyControls
from xlalab.widgets.explain_pages import ExplainPages
from xlalab.widgets.pages import Page
from xlalab.widgets.viewer import Viewer

# A redraw holds the run up, so redraws may take at most this share of its time.
_DRAWING_SHARE = 0.4


@dataclass(frozen=True)
class Subject:
    """What a panel measures."""

    variants: Sequence[str]
    chosen: Sequence[str]
    controls: Callable[[Callable[[], None]], GridControls | StudyControls]
    experiment: Callable[[Grid | None, list[str]], Experiment]
    heading: str = ""  # HTML
    sources: Sources | None = None
    published: Sequence[Comparison] = ()
    recordings: Mapping[str, Path] = field(default_factory=dict)  # the first is shown until there is a run
    fewest_variants: int = 2
    preset: Preset = PRESETS["quick"]
    margin: float = DEFAULT_MARGIN
    destination: Destination = field(default_factory=Destination)


@dataclass(frozen=True)
class _Request:
    """What a run was started with, so that it can be resumed whatever the controls say by then."""

    grid: Grid | None
    variants: list[str]
    preset: Preset
    destination: Destination
    code: Mapping[str, str] = field(default_factory=dict)  # as the stopped run had it


class Panel(parts.Frame):
    """Choose cases and variants, and press Run. `results` holds the latest run, and None before the first."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._latest: Results | None = None
        self._stopped: _Request | None = None
        self._next_draw = 0.0
        self._diagnosis = parts.hint("Press Doctor to see how well a run repeats on this machine.")

        self.cases = subject.controls(self._controls_changed)
        ticked = [subject.variants.index(name) for name in subject.chosen]
        self.variants = Several(subject.variants, ticked, self._controls_changed)
        self._presets = PRESETS | {subject.preset.name: subject.preset}
        self.preset = w.ToggleButtons(options=list(self._presets), value=subject.preset.name)
        self.activity = activity = Activity()
        self.run_button = activity.starter("Run", self.run, "Measure", icon="play", button_style="primary")
        self.resume_button = activity.starter("Resume", self.resume, "Finish the stopped run")
        self.doctor_button = activity.starter("Doctor", self.examine, "See how well a run repeats here")
        self.overlay = w.Dropdown(
            description="lay over", tooltip="An earlier run, to be shown beside this one"
        )
        first = self._experiment()  # a bad argument raises here, in the cell that gave it
        self._name, self._variant_names = first.name, {*subject.variants, *first.variants}
        self.explain = ExplainPages(self._experiment, subject.sources, activity)
        self.viewer = Viewer(
            [self.overlay],
            self.explain.pages | {"Doctor": Page(lambda: [self._diagnosis])},
            published=subject.published,
            empty="press Run to measure",
            speed_up=first.threads is not None,
        )
        self.viewer.margin.value = subject.margin
        super().__init__(
            *([w.HTML(subject.heading)] if subject.heading else []),
            self.cases,
            parts.field("variants", self.variants, tooltip="The first that is chosen is the base"),
            parts.field("preset", self.preset, tooltip="quick: 16 passes; thorough: 64, in eight processes"),
            parts.field("", self.run_button, activity.stop_button, self.resume_button, self.doctor_button),
            activity,
            self.viewer,
        )
        parts.set_visible(self.resume_button, False)
        self._list_earlier_runs()
        self.overlay.observe(lambda _: self._show_or_complain(), "value")
        self._controls_changed()
        self._show_or_complain()

    @property
    def results(self) -> Results | None:
        """As far as it has come, judged by the margin that the panel shows."""
        return self._latest and self._latest.with_margin(self.viewer.margin.value)

    def run(self) -> None:
        """Start a run with the controls as they are now, and return at once."""
        if not self.activity.busy:
            with self.activity.message.catching():
                preset, destination = self._presets[self.preset.value], self._subject.destination
                self._start(_Request(self.cases.grid(), self._chosen_variants(), preset, destination))

    def resume(self) -> None:
        if self._stopped and not self.activity.busy:
            with self.activity.message.catching():
                self._start(self._stopped)

    def examine(self) -> None:
        def job() -> str:
            self._diagnosis = parts.rendered(doctor.examine(self.activity.watch)._repr_markdown_())
            self.viewer.tabs.select("Doctor").refresh()
            return "The doctor's report is below."

        self.activity.start(job, "Repeating a quick run of ordinary kernels…")

    def wait(self) -> Results | None:
        """Block until the panel is idle."""
        self.activity.wait()
        return self.results

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        warm.warm_up()
        return super()._repr_mimebundle_(**options)

    def _outcome(self) -> str:
        return self.viewer.as_html() if self._latest else ""

    def _experiment(self) -> Experiment:
        return self._subject.experiment(self.cases.grid(), self._chosen_variants())

    def _chosen_variants(self) -> list[str]:
        if len(variants := self.variants.chosen()) < (fewest := self._subject.fewest_variants):
            raise InputError("choose two variants or more" if fewest == 2 else "choose a variant")
        return variants

    def _controls_changed(self) -> None:
        """During a run the change waits for the next one, and the status line stays the run's."""
        message = parts.Message() if self.activity.busy else self.activity.message
        with message.catching():
            experiment = self._experiment()
            self.explain.offer(experiment)
            count, (base, *others) = len(experiment.cases), experiment.variants
            compared = f"{', '.join(others)} against {base}" if others else f"{base} alone"
            message.say(f"Ready: {count} case{'s' * (count > 1)}, {compared}.")

    def _start(self, request: _Request) -> None:
        experiment = self._subject.experiment(request.grid, request.variants)
        code, to = code_hashes(experiment), request.destination
        if edited := [name for name, before in request.code.items() if code[name] != before]:
            raise InputError(
                f"cannot resume: {' and '.join(edited)} changed since the run stopped; press Run"
            )
        margin = self.viewer.margin.value
        run = Run(experiment, request.preset, margin, to.out, resume=to.resume, overwrite=to.overwrite)

        def job() -> str:
            started = time.monotonic()
            self._next_draw = 0.0
            self.explain.forget()
            parts.set_visible(self.resume_button, False)
            self._latest = self.activity.measure(run, self._grown)
            self._stopped = None
            if run.stopped and run.path:
                self._stopped = replace(request, destination=Destination(run.path, resume=True), code=code)
            parts.set_visible(self.resume_button, self._stopped is not None)
            ending = _ending(self._latest, run.stopped, time.monotonic() - started)
            self.activity.message.say(ending)  # before the redraw, so that Stop answers at once
            self._list_earlier_runs()
            self._show()
            self._keep_outcome()
            if run.stopped:  # stopping within a case ends the worker
                warm.warm_up()
            return ending

        self.activity.start(job, "Starting…")

    def _grown(self, results: Results) -> None:
        self._latest = results
        started = time.monotonic()
        # An empty frame would only delay the first point, which is then drawn as soon as it comes.
        if started >= self._next_draw and results.comparisons:
            self._show()
            self._next_draw = started + (time.monotonic() - started) / _DRAWING_SHARE

    def _show_or_complain(self) -> None:
        with self.activity.message.catching():
            self._show()

    def _show(self) -> None:
        results, label, title = self._latest, "latest", None
        if results is None and self._subject.recordings:
            results, label = load(next(iter(self._subject.recordings.values()))), "recorded"
            title = f"{self._name}: the recorded run, until you press Run"
        elif results is None and self._subject.published:
            results = Results(Header(self._name, (BASE, CHANGED)), [])
        if self.overlay.value and (results is None or self.overlay.value != results.path):
            earlier, title = load(self.overlay.value), None
            labels = [label, "recorded" if self.overlay.label.startswith("recorded") else "earlier"]
            results = side_by_side([results, earlier], labels) if results and results.records else earlier
        self.viewer.show(results, title)

    def _measures(self, header: Header) -> bool:
        """A sweep need not have a name, and is known by its variants."""
        if header.name in studies.names() or self._name in studies.names():
            return header.name == self._name
        return set(header.variants) <= self._variant_names

    def _list_earlier_runs(self) -> None:
        latest = self._latest and self._latest.path
        runs = [run for run in saved_runs() if self._measures(run.header) and run.path != latest]
        earlier = [*self._subject.recordings.items(), *((_describe(run.header), run.path) for run in runs)]
        parts.set_options(self.overlay, [("nothing", None), *earlier])


def study_panel(study: Study) -> Panel:
    """The panel of a study: as it ships, or on the user's own inputs."""
    subject = Subject(
        variants=[*study.variants, *study.ablations],
        chosen=(BASE, CHANGED),
        controls=lambda changed: StudyControls(study, changed, "given"),
        experiment=study.experiment,
        heading=f"<b>{html.escape(study.question)}</b>",
        sources=study.sources or None,
    )
    # On other inputs a study keeps its name, but the claim and the recordings are not about them.
    if study.name not in studies.names() or study.case is not studies.find(study.name).case:
        return Panel(subject)
    parts_recorded = {"recorded": None} | {f"recorded: {part}": part for part in study.recordings}
    paths = {label: study.recording_path(part) for label, part in parts_recorded.items()}
    return Panel(
        replace(
            subject,
            controls=lambda changed: StudyControls(study, changed),
            heading=_heading(study),
            published=published_rows(study),
            recordings={label: path for label, path in paths.items() if path.exists()},
        )
    )


def _heading(study: Study) -> str:
    """The question, which unfolds into the claim and how sure we are of having rebuilt it."""
    claim = study.claim
    about = parts.hint(f"{claim.summary} Source: {claim.source}. {claim.caveat}")
    return f"<details><summary><b>{html.escape(study.question)}</b></summary>{about}</details>"


def _describe(header: Header) -> str:
    try:
        when = f"{datetime.fromisoformat(header.created or '').astimezone():%d %b %H:%M:%S}"
    except ValueError:
        when = "undated"
    return f"{header.run_name or when}, {header.preset}, {' '.join(header.variants)}"


def _ending(results: Results, stopped: bool, seconds: float) -> str:
    count = len({row.benchmark.name for row in results.comparisons})
    cases = f"{count} case{'s' * (count != 1)}"
    said = f"Stopped, with {cases} kept." if stopped else f"Finished {cases} in {seconds:.0f} s."
    said += "".join(f" {sentence(n)}." for n in results.notes if n.code == "unfinished" and not n.benchmark)
    return said + (" A variant failed: see the notes under the table." if results.failed else "")
