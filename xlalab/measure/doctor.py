"""What this machine can resolve, found by timing identical code against itself."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xlalab import system, units
from xlalab.measure.chain import TRIPS, chain_experiment
from xlalab.measure.progress import Progress
from xlalab.measure.run import Run
from xlalab.measure.schedule.host import this_host
from xlalab.measure.worker.process import shared_worker
from xlalab.results import Results, machine
from xlalab.results.comparison import Comparison
from xlalab.results.records import Batch
from xlalab.stats import paired

_HEADINGS = ("kernel", "noise", "against itself", "95% interval", "smallest change", "verdict")


@dataclass(frozen=True)
class Report:
    results: Results
    clock_seconds: float
    floor_seconds: float

    def facts(self) -> list[str]:
        batches = self.results.of_kind(Batch)
        slow = sum(b.pairs for b in batches if b.host == "slow") / max(1, sum(b.pairs for b in batches))
        return [
            f"Machine: {machine.label(self.results.header)}",
            f"Timer: {system.clock_name()}, {units.duration(self.clock_seconds)} a reading",
            f"Floor: an empty timing loop takes {units.duration(self.floor_seconds)} a trip",
            f"Host: in a slow spell for {slow:.0%} of the blocks",
        ]

    def rows(self) -> list[tuple[str, ...]]:
        return [self._row(comparison) for comparison in self.results.comparisons]

    def conclusion(self) -> str:
        verdicts = {comparison.verdict for comparison in self.results.comparisons}
        legend = (
            "Noise is the spread of one side's time between placements and spells. The smallest change is "
            "the least that a quick run could tell from none."
        )
        if verdicts & {"better", "worse"}:
            return f"{legend} Identical code was called different: trust only thorough runs here."
        if verdicts == {"same"}:
            return f"{legend} Quick runs can judge the {self.results.header.margin:g}% margin at every size."
        return f"{legend} Where the verdict is inconclusive, use the thorough preset or a wider margin."

    def __str__(self) -> str:
        table = [_HEADINGS, *self.rows()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in table]
        return "\n".join([*self.facts(), "", *lines, "", self.conclusion()])

    def _repr_markdown_(self) -> str:
        table = ["| " + " | ".join(row) + " |" for row in (_HEADINGS, ["--:"] * len(_HEADINGS), *self.rows())]
        return "\n".join([*(f"- {fact}" for fact in self.facts()), "", *table, "", self.conclusion()])

    def _row(self, row: Comparison) -> tuple[str, ...]:
        if row.estimate is None or row.base_value is None:
            return (row.benchmark.name, "-", "-", "-", "-", "; ".join(row.notes))
        times = [b.values[row.base] for b in self.results.of_kind(Batch) if b.benchmark == row.benchmark.name]
        low, high = row.estimate.interval()
        return (
            units.duration(row.base_value),
            f"{np.std(np.log(times)):.1%}",
            f"{row.estimate.ratio - 1:+z.2%}",
            f"{low - 1:+z.2%} to {high - 1:+z.2%}",
            f"{paired.margin_for_same(row.estimate):.2f}%",
            row.verdict,
        )


def examine(on_progress: Callable[[Progress], None] | None = None) -> Report:
    experiment = chain_experiment("doctor", {size: {"old": n, "new": n} for size, n in TRIPS.items()})
    with tempfile.TemporaryDirectory() as folder:  # It is no run of the user's, to be listed with those.
        results = Run(experiment, out=Path(folder) / "doctor.jsonl").execute(on_progress)
    with shared_worker() as worker:
        return Report(results, *worker.stream(_clock_and_floor))


def _clock_and_floor() -> Iterator[float]:
    yield float(this_host().clock_seconds[0])
    yield this_host().floor
