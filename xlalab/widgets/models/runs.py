"""A measuring panel's runs: what to measure next, what was measured, and which run is in view."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from xlalab.errors import InputError
from xlalab.explanation.jobs import Watch, apply_to_calls
from xlalab.explanation.source import Sources
from xlalab.measure import sketch, unasked
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.grid import Grid
from xlalab.measure.journal import Destination
from xlalab.measure.presets import PRESETS, Preset
from xlalab.measure.run import OtherInputError, Run
from xlalab.measure.schedule.passes import FURTHER_PASSES
from xlalab.measure.shipping.edits import code_hashes
from xlalab.results import Results, load, machine
from xlalab.results.compare_runs import side_by_side
from xlalab.results.comparison import Comparison
from xlalab.results.facets import facets
from xlalab.results.library import saved_runs
from xlalab.results.notes import note
from xlalab.results.overlay import Overlay
from xlalab.results.records import DEFAULT_MARGIN, Batch, Benchmark, End, Header, Note, Sample, Side
from xlalab.results.refining import Step
from xlalab.studies.published import BASE, CHANGED

Choice = Path | str  # a saved run, or the label of a recording


@dataclass(frozen=True)
class Subject:
    """What a panel measures."""

    variants: Sequence[str]
    chosen: Sequence[str]
    experiment: Callable[[Grid | None, list[str]], Experiment]
    grid: Grid | None = None  # all the cases that it offers; None for a study's own
    shipped: Sequence[str] = ()  # the variants that are xlalab's own
    sources: Callable[[Experiment], Sources | None] = lambda experiment: None
    parts: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of its time, by their functions
    ablations: Sequence[str] = ()  # the variants that are offered with the cases
    live: bool = False  # whether the curves follow the controls from the start
    overlays: Sequence[Overlay] = ()
    recordings: Mapping[str, Callable[[], Results]] = field(
        default_factory=dict
    )  # the first is shown at first
    fewest_variants: int = 2
    preset: Preset = PRESETS["quick"]
    margin: float = DEFAULT_MARGIN
    destination: Destination = field(default_factory=Destination)
    left_behind: Callable[[], Sequence[str]] = list  # the names that no longer hold what the panel was given


class Runs:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.presets = PRESETS | {subject.preset.name: subject.preset}
        self.ticked = list(subject.chosen)
        self.latest: Results | None = None
        self.latest_is_live = False
        self.previous: Results | None = None
        self.viewed: Choice | None = None  # None follows the latest
        self.overlay: Choice | None = None
        self._whole = subject.experiment(subject.grid, list(subject.variants))
        self._cases = {case.name: case for case in self._whole.cases}  # and all that were measured since
        self._code: dict[Path | None, Mapping[str, str]] = {}  # as each run of this panel had it
        self._sketch: list[Batch] = []  # stands for the cases that the run in progress has yet to reach
        self._measuring: unasked.Code | None = None
        self._measured: list[tuple[unasked.Code, Results]] = []
        self._recording = functools.cache(lambda label: subject.recordings[label]())

    def experiment(self, grid: Grid | None, variants: list[str]) -> Experiment:
        if len(variants) < (fewest := self.subject.fewest_variants):
            raise InputError("choose two variants or more" if fewest == 2 else "choose a variant")
        return self.subject.experiment(grid, variants)

    def experiment_of(self, row: Comparison) -> Callable[[], Experiment]:
        """Gives the one case and the variants of a row, whichever run it is from and is shown later."""
        header = (self.shown() or Results(Header("", ()), [])).header
        sides = [header.side(name) for name in (row.base, row.variant) if name is not None]
        runs = filter(None, (self.alone(), self._open(self.overlay) if self.overlay else None))
        own_run = next((run for run in runs if sides[0].run in (None, _label(run))), None)

        def as_it_is_now() -> Experiment:
            return self._of_cases([self._case(row.benchmark)], sides)

        if (experiment := as_it_is_now()).cases[0].name != row.benchmark.name:
            raise InputError(f"this panel has no case {row.benchmark.name}")
        if own_run:
            self._refuse_edits("open that case", own_run, experiment)
        return as_it_is_now

    def why_large(self, experiment: Experiment, case: Case | None = None, *runs: Results) -> str | None:
        """Of the case, by default the first. `runs` tell of its time, beside those that this panel knows."""
        case = case or experiment.cases[0]
        recorded = map(self._recording, list(self.subject.recordings)[:1])
        known = [*recorded, *(run for _, run in self._measured), *runs]
        offered = self._whole.benchmarks() if self.subject.grid else []
        return unasked.why_large(case, replace(experiment, cases=[case]).benchmarks()[0], known, offered)

    def to_compile_ahead(self, grids: Sequence[Grid | None], variants: list[str]) -> Experiment | None:
        """The part of these grids that is xlalab's own code."""
        if not any(name in self.subject.shipped for name in variants):
            return None
        first, *others = (self.experiment(grid, variants) for grid in grids)
        cases = {case.name: case for experiment in (first, *others) for case in experiment.cases}
        ours = {name: prepare for name, prepare in first.variants.items() if name in self.subject.shipped}
        return replace(first, cases=[*cases.values()], variants=ours)

    def new_run(self, experiment: Experiment, preset: str, margin: float, name: str = "") -> Run:
        to = self.subject.destination
        options: dict[str, Any] = {"resume": to.resume, "overwrite": to.overwrite, "run_name": name.strip()}
        run = Run(experiment, self.presets[preset], margin, to.out, remarks=self._remarks(), **options)
        self.previous = self.latest or self.previous
        return self._started(run)

    def live_run(self, experiment: Experiment, margin: float, watch: Watch) -> Run:
        """A quick run that takes over what this panel has measured of this code, and skips large cases."""
        preset = self.subject.preset if self.subject.preset.processes == 1 else PRESETS["quick"]
        code = unasked.Code.of(experiment)
        alike = [(then, run) for then, run in self._measured if run.header.preset == preset.name]
        begin = functools.partial(Run, experiment, preset, margin, remarks=self._remarks(), watch=watch)
        try:
            run = begin(known=unasked.taken_over(code, alike))
        except OtherInputError:
            self._measured.clear()
            run = begin()
        self._hold_large_cases(run)
        self.previous = None
        self._started(run, code)
        self.latest_is_live = True
        return run

    def sketch_ahead(self, run: Run, watch: Watch) -> bool:
        """Glance at the cases that the run has yet to measure, if all its variants are xlalab's own."""
        experiment, known = run.experiment, {batch.benchmark for batch in run.results.of_kind(Batch)}
        if not {*experiment.variants} <= {*self.subject.shipped}:
            return False
        ahead = (case for case in experiment.cases if case.name not in known)
        if cases := [case for case in ahead if not self.why_large(experiment, case)]:
            glances, _ = apply_to_calls(replace(experiment, cases=cases), sketch.glance, watch)
            self._sketch = list(sketch.as_batches(experiment, glances))
            self.latest = run.results
        return bool(cases)

    def ended(self, results: Results, replaced: Results | None = None) -> None:
        """The file of the run that is `replaced` goes, if these results hold all that it does."""
        self.latest, self._sketch = results, []
        if self._measuring:
            self._measured.append((self._measuring, results))
        if replaced and replaced.path and results.path and _holds(results, replaced):
            replaced.path.unlink(missing_ok=True)
            self.viewed, self.overlay = (
                None if choice == replaced.path else choice for choice in (self.viewed, self.overlay)
            )

    def unsettled(self, margin: float) -> list[str]:
        """The cases of the run in view that further passes could decide. Each gets those only once."""
        run = self.alone()
        if run is None or run.header.recorded or not run.finished:
            return []
        had_them = {note.benchmark for note in run.of_kind(Note) if note.code in FURTHER_PASSES}
        rows = (row for row in run.with_margin(margin).comparisons if row.estimate and row.status == "ok")
        names = (row.benchmark.name for row in rows if row.verdict == "inconclusive" and not row.doubted)
        return [name for name in dict.fromkeys(names) if name not in had_them or not run.of_kind(End)]

    def settled(self, margin: float, name: str = "") -> Run:
        """The run in view as a new run, in which the inconclusive rows get further passes."""
        if not ((cases := self.unsettled(margin)) and (shown := self.alone())):
            raise InputError("the run in view has no row that further passes could settle")
        experiment = self._unedited(shown, "settle it")
        remarks = [note("settled", case) for case in cases]
        name = name.strip() or _renamed(shown, "further passes")
        return self._started(
            Run(experiment, self._preset(shown), margin, run_name=name, extending=shown, remarks=remarks)
        )

    def resumed(self, margin: float) -> Run:
        stopped = self._own_run()
        experiment = self._unedited(stopped, "resume")
        run = Run(experiment, self._preset(stopped), margin, stopped.path, resume=True)
        was_live = stopped is self.latest and self.latest_is_live
        if was_live or any(note.code == "large" for note in stopped.of_kind(Note)):
            self._hold_large_cases(run)
        return self._started(run)

    def extended(self, steps: Sequence[Step], margin: float, name: str = "") -> Run:
        """The run in view with more cases, as a new run. A recording lends its cases, but not its figures."""
        shown = self.alone()
        assert shown is not None
        cases = {case.name: case for case in map(self._case, shown.of_kind(Benchmark))}
        for like, parameter, size in steps:
            added = self._case_at({**cases[like.name].params, parameter: size})
            cases.setdefault(added.name, added)
        sides = list(map(shown.header.side, self.ticked)) if shown.header.recorded else _sides(shown)
        experiment = self._of_cases([*cases.values()], sides)
        in_order = (
            case for facet in facets(experiment.benchmarks(), steps[0][1]) for case in facet.in_order()
        )
        experiment = replace(experiment, cases=[cases[case.name] for case in in_order])
        if shown.header.recorded:
            return self._started(Run(experiment, self.subject.preset, margin, run_name=name.strip()))
        self._refuse_edits("add sizes", shown, experiment)
        name = name.strip() or _renamed(shown, "more sizes")
        return self._started(Run(experiment, self._preset(shown), margin, run_name=name, extending=shown))

    @property
    def can_resume(self) -> bool:
        run = self.alone()
        return bool(run and run.path and not (run.finished or run.header.recorded))

    def earlier(self) -> list[tuple[str, Choice]]:
        """The recordings and this experiment's saved runs, newest first, each with a label of its own."""
        latest = self.latest and self.latest.path
        saved = [run for run in saved_runs() if self._is_own(run.header) and run.path != latest]
        labels = [
            f"{r.header.run_name or r.path.stem}, {r.header.preset}, {' '.join(r.header.variants)}"
            for r in saved
        ]
        numbered = (
            f"{text} ({labels[i:].count(text)})" if labels.count(text) > 1 else text
            for i, text in enumerate(labels)
        )
        return [
            *((label, label) for label in self.subject.recordings),
            *zip(numbered, (r.path for r in saved), strict=True),
        ]

    @property
    def stands_in(self) -> bool:
        """Whether a recording is in view only because nothing has been measured yet."""
        return bool(self.subject.recordings and not (self.viewed or self.latest))

    def alone(self) -> Results | None:
        """The run in view, without any that is laid over it."""
        if not self.stands_in:
            return self._open(self.viewed) if self.viewed else self.latest
        run = self._open(next(iter(self.subject.recordings)))
        ticked = tuple(name for name in run.header.variants if name in self.ticked)
        return Results(replace(run.header, variants=ticked), run.records, run.path) if ticked[1:] else run

    def shown(self) -> Results | None:
        run, over = self.alone(), self._open(self.overlay) if self.overlay else None
        if run and self._sketch and run is self.latest:
            reached = {row.benchmark.name for row in run.comparisons}
            ahead = (batch for batch in self._sketch if batch.benchmark not in reached)
            run = Results(run.header, [*run.records, *ahead], run.path)
        if run and over and over.path != run.path:
            return side_by_side([run, over], [_label(run), _label(over)])
        if not (run or over) and any(overlay.rows for overlay in self.subject.overlays):
            return Results(Header(self._whole.name, (BASE, CHANGED)), [])
        return run or over

    def label(self) -> str:
        """Where the figures in view come from."""
        if (run := self.alone()) is None:
            return "Published. Press Run to measure it here." if self.shown() and not self.overlay else ""
        if run.header.recorded:
            return "A recorded run." + " Press Run to measure it here." * self.stands_in
        return "Measured here." if run.header.machine == machine.current() else "Measured on another machine."

    def behind(self) -> Results | None:
        """The run to draw faintly."""
        return None if self.viewed or self.overlay else self.previous

    def _open(self, choice: Choice) -> Results:
        return load(choice) if isinstance(choice, Path) else self._recording(choice)

    def _own_run(self) -> Results:
        if not (self.can_resume and (run := self.alone())):
            raise InputError("the run in view has nothing left to measure")
        return run

    def _preset(self, run: Results) -> Preset | str:
        return self.presets.get(run.header.preset or "", run.header.preset or "")

    def _hold_large_cases(self, run: Run) -> None:
        run.why_large = lambda case: self.why_large(run.experiment, case, run.results)

    def _unedited(self, run: Results, action: str) -> Experiment:
        """The run's experiment, unless its code has changed since."""
        experiment = self._of_cases([*map(self._case, run.of_kind(Benchmark))], _sides(run))
        self._refuse_edits(action, run, experiment)
        return experiment

    def _remarks(self) -> list[Note]:
        return [note("left_behind", name=name) for name in self.subject.left_behind()]

    def _started(self, run: Run, code: unasked.Code | None = None) -> Run:
        self._measuring, self.latest_is_live = code or unasked.Code.of(run.experiment), False
        self._cases |= {case.name: case for case in run.experiment.cases}
        self._code[run.path] = code_hashes(run.experiment)
        self.viewed = None
        return run

    def _refuse_edits(self, action: str, run: Results, experiment: Experiment) -> None:
        now = code_hashes(experiment)
        if edited := [
            name for name, then in self._code.get(run.path, {}).items() if now.get(name, then) != then
        ]:
            raise InputError(f"cannot {action}: {' and '.join(edited)} changed since that run; press Run")

    def _of_cases(self, cases: list[Case], sides: Sequence[Side]) -> Experiment:
        given = [side.variant for side in sides]
        if unknown := [name for name in given if name not in self.subject.variants]:
            raise InputError(f"this panel has no variant {unknown[0]}")
        experiment = self.experiment(self.subject.grid, list(dict.fromkeys(given)))
        if unknown := [side.name for side in sides if side.name not in experiment.variants]:
            raise InputError(f"this panel has no variant {unknown[0]}")
        variants = {side.name: experiment.variants[side.name] for side in sides}
        return replace(experiment, cases=cases, variants=variants)

    def _case(self, benchmark: Benchmark) -> Case:
        """A run saves only the label of a value that is no number and no text."""
        if benchmark.name in self._cases:
            return self._cases[benchmark.name]
        known = zip(self._whole.benchmarks(), self._whole.cases, strict=True)
        values = {
            (name, label): case.params[name] for saved, case in known for name, label in saved.params.items()
        }
        return self._case_at(
            {name: values.get((name, label), label) for name, label in benchmark.params.items()}
        )

    def _case_at(self, params: Mapping[str, Any]) -> Case:
        grid = {name: [value] for name, value in params.items()}
        return self.subject.experiment(grid, list(self.subject.chosen)).cases[0]

    def _is_own(self, header: Header) -> bool:
        whole = self._whole
        if header.identity:
            return header.identity.items() <= {"(title)": whole.name, **(whole.identity or {})}.items()
        return not whole.identity and header.name == whole.name


def _sides(run: Results) -> list[Side]:
    return [run.header.side(label) for label in run.header.variants]


def _renamed(run: Results, addition: str) -> str:
    return f"{(run.header.run_name or 'a run').partition(' + ')[0]} + {addition}"


def _holds(run: Results, earlier: Results) -> bool:
    timings = {repr(record) for record in run.records if isinstance(record, Batch | Sample)}
    return all(repr(record) in timings for record in earlier.records if isinstance(record, Batch | Sample))


def _label(run: Results) -> str:
    return "recorded" if run.header.recorded else run.header.run_name or "run"
