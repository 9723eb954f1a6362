"""What this machine can resolve, found by repeating a quick run of ordinary kernels."""

import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median

from xlalab import system, units
from xlalab.document.blocks import Block, Items, Paragraph, Table
from xlalab.document.report import Report
from xlalab.errors import XlalabError
from xlalab.measure.doctor_kernels import TWIN, doctor_experiment
from xlalab.measure.presets import PRESETS, Preset
from xlalab.measure.progress import Progress
from xlalab.measure.run import Run
from xlalab.measure.schedule.processor import this_processor
from xlalab.measure.worker.warm import shared_worker
from xlalab.results import Results, machine
from xlalab.results.comparison import Comparison
from xlalab.stats import paired
from xlalab.stats.repeats import Repeats

RUNS = 3
_SURVEY_SECONDS = 0.4  # before each run
_HEADINGS = (
    "kernel",
    "time",
    "change",
    "scatter",
    "interval",
    "held the mean",
    "against itself",
    "smallest change",
)
_LEGEND = (
    "Each row is one pair of kernels in {runs} quick runs. Scatter is how much the change moved between "
    "runs, and the interval is what one run claimed. The smallest change is the least that a run could tell "
    "from none."
)


@dataclass(frozen=True, repr=False)
class Diagnosis(Report):
    runs: Sequence[Results]
    quiet_share: float
    clock_seconds: float
    floor_seconds: float

    def facts(self) -> list[str]:
        rows = [row for run in self.runs for row in run.comparisons]
        quiet = sum(row.core == "quiet" for row in rows)
        return [
            f"Machine: {machine.label(self.runs[0].header)}",
            f"Timer: {system.clock_name()}, {units.duration(self.clock_seconds)} a reading",
            f"Floor: an empty timing loop takes {units.duration(self.floor_seconds)} a trip",
            f"Core: quiet {self.quiet_share:.0%} of the time, and enough for {quiet} of {len(rows)} rows",
        ]

    def rows(self) -> list[tuple[str, ...]]:
        return [self._row(kernel) for kernel in self._kernels]

    def conclusion(self) -> str:
        legend, margin = _LEGEND.format(runs=len(self.runs)), self.runs[0].header.margin
        twins = {row.verdict for kernel in self._kernels for row in self._of(kernel, TWIN)}
        if twins & {"better", "worse"}:
            return f"{legend} Identical code was called different: trust only thorough runs here."
        if any(_repeats(self._of(kernel, "new")).contradicted for kernel in self._kernels):
            return f"{legend} Two runs gave different verdicts: trust only thorough runs here."
        if twins == {"same"}:
            return f"{legend} Quick runs can judge the {margin:g}% margin on all of these."
        return f"{legend} Where it is over {margin:g}%, use the thorough preset or a wider margin."

    def blocks(self) -> Iterator[Block]:
        yield Items(self.facts())
        yield Table.of(_HEADINGS, self.rows(), "<>")
        yield Paragraph(self.conclusion())

    @property
    def _kernels(self) -> list[str]:
        return list(dict.fromkeys(row.benchmark.name for row in self.runs[0].comparisons))

    def _of(self, kernel: str, variant: str) -> list[Comparison]:
        rows = (row for run in self.runs for row in run.comparisons)
        return [row for row in rows if (row.benchmark.name, row.variant) == (kernel, variant)]

    def _row(self, kernel: str) -> tuple[str, ...]:
        changed, twin = (_repeats(self._of(kernel, variant)) for variant in ("new", TWIN))
        return (
            kernel,
            units.duration(median(row.base_value or 0 for row in self._of(kernel, "new"))),
            units.change(math.exp(changed.mean)),
            f"{changed.scatter:.1%}",
            f"±{median(estimate.half_width() for estimate in changed.estimates):.1%}",
            f"{changed.covered} of {len(changed.estimates)}",
            units.change(math.exp(twin.mean)),
            f"{median(map(paired.margin_for_same, twin.estimates)):.1f}%",
        )


def _repeats(rows: Sequence[Comparison]) -> Repeats:
    return Repeats([row.estimate for row in rows if row.estimate], [row.verdict for row in rows])


def diagnose(
    on_progress: Callable[[Progress], None] = lambda _: None, preset: Preset = PRESETS["quick"]
) -> Diagnosis:
    runs: list[Results] = []
    surveys = []

    def report(progress: Progress) -> None:
        done, label = len(runs) * progress.total + progress.done, f"run {len(runs) + 1} of {RUNS}"
        on_progress(replace(progress, done=done, total=RUNS * progress.total, label=label, seconds_left=None))

    with tempfile.TemporaryDirectory() as folder:  # The doctor's runs stay out of the user's saved runs.
        for salt in range(RUNS):
            with shared_worker() as worker:
                surveys.append(worker.call(_survey))
            run = Run(doctor_experiment(), replace(preset, salt=salt), out=Path(folder) / f"{salt}.jsonl")
            runs.append(run.execute(report))
            if runs[-1].failed:
                said = [*runs[-1].warnings, *(note for row in runs[-1].comparisons for note in row.notes)]
                raise XlalabError(f"the doctor's own kernels failed: {said[0]}")
    return Diagnosis(runs, *map(fmean, zip(*surveys, strict=True)))


def _survey() -> tuple[float, float, float]:
    processor = this_processor()
    return processor.survey(_SURVEY_SECONDS), processor.clock_seconds["time"], processor.floor
