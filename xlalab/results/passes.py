"""From the batches of a run's passes to a comparison on a quiet core."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, median

import numpy as np

from xlalab.results import allowances
from xlalab.results.amounts import change_and_interval
from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.paired import (
    advice,
    log_ratio,
    value_and_band,
    with_figures,
    with_groups,
    with_passes,
    with_typical,
)
from xlalab.results.records import Batch, Core, Header, Note, Record, Side
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate
from xlalab.stats.location import log_mean, trimmed_mean

_LEAST_QUIET_PASSES, _LEAST_QUIET_PROCESSES, _LEAST_SHARED_PASSES = 3, 4, 4
_TRIM = 0.2  # the share of passes that the statistic `trimmed` leaves out at each end
# A batch whose sentinel ratio is this many times the lowest was called quiet by mistake, before the
# machine's quiet level was known.
_MISTAKEN_FOR_QUIET = 1.15
_MOST_BY_SHARING = 3.0  # a shared core moves a typical call's ratio by far less than this factor
_CLEARLY_STEADIER = 0.7
# The totals stand if their log ratio lies further from the typical calls' than the first of these, by more
# than chance explains, or further than the second in any case.
_SMALLEST_GAP, _LARGEST_GAP, _CHANCE = 0.01, 0.05, 0.02


@dataclass(frozen=True)
class Conditions:
    """What judging one row needs to know about the whole run."""

    loop_seconds: Mapping[str, float]  # as `usual_loop_seconds` gives them
    sides: Mapping[str, Side] = field(default_factory=dict)

    @classmethod
    def of(cls, header: Header, batches: Sequence[Batch]) -> "Conditions":
        sides = {label: header.side(label) for label in (*header.variants, *header.sides)}
        return cls(usual_loop_seconds(batches), sides)

    def trims(self, variant: str) -> bool:
        return variant in self.sides and self.sides[variant].statistic == "trimmed"


def usual_loop_seconds(batches: Sequence[Batch]) -> dict[str, float]:
    """The run's median clock speed. It is by variant, so that runs shown side by side each keep their own."""
    by_variant = defaultdict(list)
    for batch in batches:
        for variant in batch.values if batch.reference_loop_seconds else ():
            by_variant[variant].append(batch)
    return {
        name: median(b.reference_loop_seconds or 0.0 for b in _quiet(own) or own)
        for name, own in by_variant.items()
    }


def _reported_batches(batches: Sequence[Batch]) -> tuple[Core | None, list[Batch]]:
    """The batches of one row that its figures come from: the quiet ones, or else one for every pass."""
    if batches[0].core_state is None:
        return None, list(batches)
    quiet = _quiet(batches)
    passes = len({batch.pass_number for batch in batches})
    in_enough_processes = _processes(quiet) >= min(_LEAST_QUIET_PROCESSES, _processes(batches))
    if in_enough_processes and len(quiet) >= min(_LEAST_QUIET_PASSES, passes):
        return "quiet", quiet
    return "shared", _fullest(batches)


def _fullest(batches: Sequence[Batch]) -> list[Batch]:
    """The batch with the most rounds in each pass."""
    fullest = {batch.pass_number: batch for batch in sorted(batches, key=lambda batch: batch.rounds)}
    return [batch for batch in batches if batch is fullest[batch.pass_number]]


def reported(records: Iterable[Record]) -> Iterator[Record]:
    """The records, without the batches that no row's figures use."""
    by_row = defaultdict(list)
    for record in records:
        if isinstance(record, Batch):
            by_row[record.benchmark, record.metric, *record.values].append(record)
        else:
            yield record
    for batches in by_row.values():
        yield from _reported_batches(batches)[1]


def compare_passes(blank: Comparison, batches: Sequence[Batch], run: Conditions) -> Comparison:
    base, variant = blank.base, blank.variant
    both = [batch for batch in batches if base in batch.values and variant in batch.values]
    if variant is None or not both:
        (alone_core, base_time), (_, time) = (time_alone(batches, name, run) for name in (base, variant))
        (base_value, base_band), (value, band) = map(value_and_band, (base_time, time))
        row = replace(blank, base_value=base_value, base_band=base_band, value=value, band=band)
        return replace(row, core=alone_core) if variant is None else row

    core, chosen = _reported_batches(both)
    if core == "quiet" and not run.trims(variant) and _hides_the_code(chosen, both, base, variant):
        core, chosen = "shared", _fullest(both)
    if _is_even(both, base, variant):
        chosen, both = ([_by_typical_calls(batch) for batch in own] for own in (chosen, both))
    estimate = _ratio(chosen, base, variant, run)
    ratio = estimate.ratio if estimate else math.exp(log_ratio(chosen[0], base, variant))
    if estimate and core == "shared":
        # A few slow passes move a mean, and that is no gap between a quiet and a shared core.
        usual = (
            estimate.log_ratio if run.trims(variant) else median(log_ratio(b, base, variant) for b in chosen)
        )
        estimate = paired.with_bound(estimate, _gap_to_quiet(usual, _quiet(both), base, variant))
    row = with_figures(
        replace(blank, core=core), ratio, estimate, _time(chosen, base, run), _time(chosen, variant, run)
    )
    logs = _log_times(chosen, base), _log_times(chosen, variant)
    row = with_passes(row, *logs)
    if not run.trims(variant):
        row = with_typical(with_groups(row, *logs), median(_typical(chosen, base, variant)))
    if core == "shared":
        return row.with_notes(note("seldom_quiet"))
    row = row.with_notes(*_on_a_shared_core(row, variant, both, run))
    if len(threaded := _threaded(chosen, base, variant)) == 1:
        return row.with_notes(note("one_threaded", None, threaded[0]))
    return row.with_notes(*advice(row, "processes" if _processes(chosen) > 1 else "passes"))


def _quiet(batches: Sequence[Batch]) -> list[Batch]:
    quiet = [batch for batch in batches if batch.core_state == "quiet"]
    level = min((batch.sentinel_ratio for batch in quiet if batch.sentinel_ratio), default=math.inf)
    return [batch for batch in quiet if (batch.sentinel_ratio or 0) <= _MISTAKEN_FOR_QUIET * level]


def _processes(batches: Sequence[Batch]) -> int:
    return len({batch.process for batch in batches})


def _by_process(batches: Sequence[Batch], values: Iterable[float]) -> list[list[float]]:
    by_process = defaultdict(list)
    for batch, value in zip(batches, values, strict=True):
        by_process[batch.process].append(value)
    return list(by_process.values())


def _units(batches: Sequence[Batch], logs: Sequence[float]) -> Sequence[float]:
    """What an interval is taken over: the processes' means if there are several, and otherwise the passes."""
    processes = _by_process(batches, logs)
    return [log_mean(own).centre for own in processes] if len(processes) > 1 else logs


def _trimmed(batches: Sequence[Batch], logs: Sequence[float], side: Side) -> Estimate | None:
    if _processes(batches) == 1:
        return paired.across(logs, _TRIM)
    centres = [trimmed_mean(own, int(_TRIM * len(own))).centre for own in _by_process(batches, logs)]
    # A worker's passes are trimmed already, but a guest has only one or two, and a pool holds whole runs.
    return paired.across(centres, _TRIM if side.design == "guests" or side.pooled else 0.0)


def _log_times(batches: Sequence[Batch], variant: str) -> list[float]:
    """A variant's time in each batch, as it follows from the first variant's time and its ratio to that."""

    def first(batch: Batch) -> float:
        return next(value for name, value in batch.values.items() if name not in batch.log_ratios)

    return [math.log(first(batch)) + batch.log_ratios.get(variant, 0.0) for batch in batches]


def _ratio(batches: Sequence[Batch], base: str, variant: str, run: Conditions) -> Estimate | None:
    if run.trims(variant):
        estimate = _trimmed(batches, [log_ratio(b, base, variant) for b in batches], run.sides[variant])
    else:
        estimate = paired.ratio_of_means(
            *(_units(batches, _log_times(batches, name)) for name in (variant, base))
        )
    if estimate is None:
        return None
    # Forks share the interpreter's addresses and its hash seed.
    in_one_interpreter = batches[0].placement is None and _processes(batches) == 1
    worker = allowances.ONE_INTERPRETER if in_one_interpreter else allowances.WORKER
    # The more two variants differ, the more their ratio depends on the rest of the machine.
    bound = worker.bound() + allowances.REST_OF_MACHINE.bound(estimate.log_ratio)
    if not run.trims(variant):
        bound += allowances.LARGE_CHANGE.bound(estimate.log_ratio)
    if threaded := _threaded(batches, base, variant):
        threads = allowances.BOTH_THREADED if len(threaded) == 2 else allowances.ONE_THREADED
        bound = max(bound, threads.bound(estimate.log_ratio))
    return paired.with_bound(estimate, math.hypot(bound, median(b.resolution for b in batches)))


def _typical(batches: Sequence[Batch], base: str, variant: str) -> list[float]:
    """The ratio of a typical call in each batch."""
    return [
        b.typical[variant] / b.typical[base] if b.typical else math.exp(log_ratio(b, base, variant))
        for b in batches
    ]


def _is_even(batches: Sequence[Batch], base: str, variant: str) -> bool:
    """Whether typical calls can stand for the totals, which also hold the machine's brief interruptions.

    The survey must have found no pause, and the totals of all rounds must agree.
    """
    if any(not batch.typical or {base, variant} & {*(batch.uneven or ())} for batch in batches):
        return False
    by_pass = defaultdict(list)
    for batch, typical in zip(batches, _typical(batches, base, variant), strict=True):
        by_pass[batch.pass_number].append((log_ratio(batch, base, variant) - math.log(typical), batch.rounds))
    if not (gap := paired.across(fmean(*zip(*own, strict=True)) for own in by_pass.values())):
        return False
    return abs(gap.log_ratio) < (_SMALLEST_GAP if gap.p < _CHANCE else _LARGEST_GAP)


def _by_typical_calls(batch: Batch) -> Batch:
    assert batch.typical
    first = next(seconds for name, seconds in batch.typical.items() if name not in batch.log_ratios)
    return replace(batch, log_ratios={n: math.log(batch.typical[n] / first) for n in batch.log_ratios})


def _hides_the_code(quiet: Sequence[Batch], batches: Sequence[Batch], base: str, variant: str) -> bool:
    """Whether the quiet passes miss something that the others met, such as a slow input."""
    kept, every = _typical(quiet, base, variant), _typical(_fullest(batches), base, variant)
    return max(max(every) / max(kept), min(kept) / min(every)) > _MOST_BY_SHARING


def _threaded(batches: Sequence[Batch], *variants: str) -> list[str]:
    return [name for name in variants if any(name in (batch.threaded or ()) for batch in batches)]


def _gap_to_quiet(shared: float, quiet: Sequence[Batch], base: str, variant: str) -> float:
    """A bound on how far the quiet log ratio lies from the shared one.

    Any quiet passes give it. With none, a general rule does.
    """
    gaps = [abs(log_ratio(batch, base, variant) - shared) for batch in quiet]
    return 2 * fmean(gaps) if gaps else allowances.NEVER_QUIET.bound(shared)


def _time(batches: Sequence[Batch], variant: str, run: Conditions) -> Estimate | float:
    """A variant's time at the run's usual clock speed. One pass gives a bare figure."""

    def as_read(batch: Batch) -> float:
        return math.log(batch.values[variant])

    def at_usual_speed(batch: Batch) -> float:
        loop = batch.reference_loop_seconds
        return as_read(batch) + (math.log(run.loop_seconds[variant] / loop) if loop else 0.0)

    # Time spent waiting for memory, or asleep, does not follow the clock speed. Times are left unscaled only
    # if that is clearly steadier, since noise alone could make it look so.
    scaled, unscaled = (np.std([read(batch) for batch in batches]) for read in (at_usual_speed, as_read))
    read = as_read if unscaled < _CLEARLY_STEADIER * scaled else at_usual_speed
    logs = [read(batch) for batch in batches]
    if run.trims(variant):
        return _trimmed(batches, logs, run.sides[variant]) or math.exp(logs[0])
    return paired.ratio_of_means(_units(batches, logs)) or math.exp(logs[0])


def time_alone(
    batches: Sequence[Batch], variant: str | None, run: Conditions
) -> tuple[Core | None, Estimate | float | None]:
    """A variant's time without a partner, and the state of the core that it holds for."""
    own = [batch for batch in batches if variant in batch.values]
    if variant is None or not own:
        return None, None
    core, chosen = _reported_batches(own)
    return core, _time(chosen, variant, run)


def _on_a_shared_core(
    row: Comparison, variant: str, batches: Sequence[Batch], run: Conditions
) -> Iterator[Note]:
    shared = [batch for batch in batches if batch.core_state == "shared"]
    if row.estimate and len(shared) >= _LEAST_SHARED_PASSES:
        estimate = _ratio(shared, row.base, variant, run)
        if estimate and paired.differ(row.estimate, estimate, by=row.margin):
            change, interval = change_and_interval(estimate.ratio, estimate.interval())
            yield note("when_shared", change=change, interval=interval)
