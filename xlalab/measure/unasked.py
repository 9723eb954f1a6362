"""What a run that nobody pressed Run for may leave out: what is known already, and what is large."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from xlalab import units
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.run import identity
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.results import Results
from xlalab.results.curves import is_number
from xlalab.results.records import CLOCKS, Batch, Benchmark, Metric, Note, Probe, Record, Sample, Visit
from xlalab.results.runfile import whole_visits

_MOST_BYTES = 2**28
_MOST_SECONDS = 0.1  # for one call of each variant
_STEEPEST = 3  # the power of its size with which a time is taken to grow, at most


class Code(NamedTuple):
    """What a run is of, as hashes by name."""

    variants: dict[str, str]
    cases: dict[str, str]

    @classmethod
    def of(cls, experiment: Experiment) -> "Code":
        def alone(name: str) -> Experiment:
            threads = {name: experiment.threads[name]} if experiment.threads else None
            bare = replace(experiment, name="", cases=[], functions=None, identity=None, threads=threads)
            return replace(bare, variants={name: experiment.variants[name]})

        variants = {name: identity(alone(name)) for name in experiment.variants}
        return cls(variants, {case.name: Fingerprint(case).hex for case in experiment.cases})


def taken_over(code: Code, runs: Sequence[tuple[Code, Results]]) -> list[Record]:
    """For each case, its records in the last of the runs that had this code for all these variants."""
    fitting = [(then, run) for then, run in runs if code.variants.items() <= then.variants.items()]
    found: list[Record] = [metric for _, run in fitting for metric in run.of_kind(Metric)]
    for case, digest in code.cases.items():
        for then, run in reversed(fitting):
            if then.cases.get(case) != digest:
                continue
            own = [
                record for record in whole_visits(run.records) if getattr(record, "benchmark", None) == case
            ]
            # A doubt may be about a variant that is no longer there, and a failure's cause may be gone.
            barred = ("failed", "skipped") + ("doubt",) * (list(code.variants) != list(then.variants))
            is_sound = not any(isinstance(record, Note) and record.kind in barred for record in own)
            if is_sound and any(isinstance(record, Visit) for record in own):
                found += _of_variants(own, list(code.variants))
                break
    return found


def _of_variants(records: Iterable[Record], names: Sequence[str]) -> Iterator[Record]:
    base, *others = names
    for record in records:
        if isinstance(record, Batch):
            logs = {name: record.log_ratios.get(name, 0.0) for name in names}
            yield replace(
                record,
                values={name: record.values[name] for name in names},
                log_ratios={name: logs[name] - logs[base] for name in others},
                typical=record.typical and {name: record.typical[name] for name in names},
                threaded=tuple(name for name in record.threaded or () if name in names) or None,
            )
        elif isinstance(record, Visit):
            yield replace(record, variants=tuple(names))
        elif not isinstance(record, Note | Probe | Sample) or record.variant in (None, *names):
            yield record


def why_large(
    case: Case, benchmark: Benchmark, runs: Iterable[Results], offered: Sequence[Benchmark] = ()
) -> str | None:
    """Such as `needs 8 GiB`. Its time is foreseen from those of its curve in these runs.

    If they tell nothing, it is large if it lies above all the cases that the user has `offered`.
    """
    if case.memory > _MOST_BYTES:
        return f"needs {units.size(case.memory)} of memory"
    seconds = _foreseen(benchmark, dict(pair for run in runs for pair in _call_seconds(run)).values())
    if seconds is not None:
        return f"may take {units.duration(seconds)} a call" if seconds > _MOST_SECONDS else None
    for name, size in benchmark.params.items():
        sizes: list = [size, *(other.params.get(name) for other in offered)]
        if offered and all(map(is_number, sizes)) and sizes[0] > max(sizes[1:]):
            return "lies beyond the grid"
    return None


def _call_seconds(run: Results) -> Iterator[tuple[str, tuple[Benchmark, float]]]:
    cases = {case.name: case for case in run.of_kind(Benchmark)}
    for batch in run.of_kind(Batch):
        if batch.metric in CLOCKS and batch.benchmark in cases:
            yield batch.benchmark, (cases[batch.benchmark], sum(batch.values.values()))


def _foreseen(case: Benchmark, known: Iterable[tuple[Benchmark, float]]) -> float | None:
    """From the two nearest cases that are no larger, if there are any."""
    below = sorted((growth, seconds) for other, seconds in known if (growth := _growth(other, case)))
    if not below:
        return None
    (growth, seconds), *further = below
    power = 1.0
    if further and further[0][0] > growth:
        power = math.log(seconds / further[0][1]) / math.log(further[0][0] / growth)
    return seconds * growth ** min(max(power, 1), _STEEPEST)


def _growth(smaller: Benchmark, case: Benchmark) -> float | None:
    """How many times as large the case is, if it differs only in one number that is no smaller."""
    changed = [name for name, value in case.params.items() if smaller.params.get(name) != value]
    if smaller.family != case.family or len(changed) > 1:
        return None
    if not changed:
        return 1.0
    sizes: tuple = (smaller.params.get(changed[0]), case.params[changed[0]])
    if not (all(map(is_number, sizes)) and 0 < sizes[0] < sizes[1]):
        return None
    return (
        max(case.elements / smaller.elements, 1)
        if case.elements and smaller.elements
        else sizes[1] / sizes[0]
    )
