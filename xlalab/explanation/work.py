"""Exact counts of the work in one operation, from an instrumented build of the same source."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xlalab.document.blocks import Block, Heading, Paragraph, Table
from xlalab.document.report import Report
from xlalab.errors import InputError
from xlalab.explanation.counts import TRACED_PEAK, count_call
from xlalab.explanation.jobs import Watch, apply_to_calls, experiment_of
from xlalab.measure.costs import heap
from xlalab.measure.experiment import Experiment
from xlalab.measure.grid import Grid
from xlalab.native.counting import INSTRUMENTED
from xlalab.results.records import Benchmark
from xlalab.studies.study import Study

if TYPE_CHECKING:
    import pandas as pd

Counts = Mapping[str, Mapping[str, int]]  # by variant, then by counter

_MEMORY_COUNTERS = (*heap.COUNTERS, TRACED_PEAK)
# With its own statistics on, numba's runtime refuses another allocator.
_ENVIRONMENT = {**INSTRUMENTED, "NUMBA_NRT_STATS": "0"}


@dataclass(frozen=True, repr=False)
class Work(Report):
    name: str
    benchmarks: Sequence[Benchmark]
    by_case: Mapping[str, Counts]
    notes: Sequence[str]

    @property
    def counts(self) -> Counts:
        """The counts, where there is only one case."""
        if len(self.by_case) != 1:
            raise InputError(f"there are {len(self.by_case)} cases: use by_case[name] or table()")
        return next(iter(self.by_case.values()))

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(variant for counts in self.by_case.values() for variant in counts))

    @property
    def counters(self) -> list[str]:
        return list(dict.fromkeys(counter for _, _, counter, _ in self._rows()))

    def table(self) -> "pd.DataFrame":
        """One row for each benchmark, variant and counter."""
        import pandas as pd

        return pd.DataFrame(self._rows(), columns=["benchmark", "variant", "counter", "count"])

    def blocks(self) -> Iterator[Block]:
        one = len(self.by_case) == 1
        yield Heading(f"Work in one operation: {next(iter(self.by_case)) if one else self.name}")
        variants = self.variants
        rows = [
            (counter, *([] if one else [case]), *(_cell(counts.get(name, {}), counter) for name in variants))
            for counter in self.counters
            for case, counts in self.by_case.items()
        ]
        if rows:
            labels = ["counter"] if one else ["counter", "benchmark"]
            yield Table.of((*labels, *variants), rows, "<" * len(labels) + ">", scrolls=True)
        yield from map(Paragraph, self.notes)

    def _rows(self) -> list[tuple[str, str, str, int]]:
        return [
            (case, variant, counter, count)
            for case, counts in self.by_case.items()
            for variant, own in counts.items()
            for counter, count in own.items()
        ]


def work_sweep(
    study: Study | Experiment,
    grid: Grid | None = None,
    variants: Iterable[str] | None = None,
    *,
    watch: Watch = lambda: None,
) -> Work:
    """Count the work of a study's cases, chosen as for `study.run`, or of all the cases of an experiment."""
    return work_of(experiment_of(study, grid, variants), watch)


def work_of(experiment: Experiment, watch: Watch) -> Work:
    found, notes = apply_to_calls(experiment, count_call, watch, own_worker=_ENVIRONMENT)
    by_case = {case: {name: each.counts for name, each in own.items()} for case, own in found.items()}
    notes += [f"{name} {each.remark}" for own in found.values() for name, each in own.items() if each.remark]
    return Work(experiment.name, experiment.benchmarks(), _filled(by_case), list(dict.fromkeys(notes)))


def _filled(by_case: Mapping[str, Counts]) -> dict[str, Counts]:
    """Adds a zero for each counter that only other variants used: a counter exists only in compiled code."""
    moved = {name: 0 for counts in by_case.values() for own in counts.values() for name in own if own[name]}
    marked = [name for name in moved if name not in _MEMORY_COUNTERS]
    return {
        case: {
            variant: {name: own.get(name, 0) for name in marked}
            | {name: own[name] for name in _MEMORY_COUNTERS if name in own}
            for variant, own in counts.items()
        }
        for case, counts in by_case.items()
    }


def _cell(counts: Mapping[str, int], counter: str) -> str:
    return f"{counts[counter]:,}" if counter in counts else "not counted"
