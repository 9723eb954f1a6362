"""Judges a row whose two sides were not timed in pairs, and says in words what limits the verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

from xlalab.results.comparison import Comparison
from xlalab.results.published import NEGLIGIBLE, NO_TEST, compare_published, ratio_of, with_notes
from xlalab.results.records import Sample, Summary
from xlalab.stats import unpaired
from xlalab.stats.estimate import Estimate, Verdict, verdict
from xlalab.stats.unpaired import ALPHA, TRIM_ONE_IN, Location

_NOISY_SCATTER = 0.05
_ROUND_COUNTS = (5, 10, 20, 50, 100, 200, 500, 1000)  # few, so that rows share their footnotes


@dataclass(frozen=True, slots=True)
class _Side:
    """One variant's samples, located on the log scale if they are all positive."""

    location: Location
    value: float
    band: tuple[float, float] | None


def compare_unpaired(
    blank: Comparison, base: Sequence[Sample | Summary], other: Sequence[Sample | Summary]
) -> Comparison:
    """Fill in a row that has only its names, margin and given notes. Either side may be empty."""
    finite = [[record for record in side if math.isfinite(record.value or 0)] for side in (base, other)]
    if len(finite[0]) + len(finite[1]) < len(base) + len(other):
        blank = with_notes(blank, ["values that are not finite were left out"])
    samples = [[record for record in side if isinstance(record, Sample)] for side in finite]
    if all(samples):
        return _compare_samples(blank, *samples)

    summaries = [[record for record in side if isinstance(record, Summary)] for side in finite]
    (base_value, base_band), (value, band) = map(_alone, samples, summaries)
    source = blank.source
    if any(summaries):
        source = "published"
    elif any(samples):
        source = (samples[0] or samples[1])[0].source
    row = replace(blank, source=source, base_value=base_value, value=value, base_band=base_band, band=band)
    if not any(samples) and len(summaries[0]) == len(summaries[1]) == 1:
        return compare_published(row, summaries[0][0], summaries[1][0])
    if not all(finite):
        if row.variant is None or not any(finite):
            return row
        return with_notes(row, [f"only in {row.base if finite[0] else row.variant}"])
    return with_notes(replace(row, bare_ratio=ratio_of(base_value, value)), [NO_TEST])


def _alone(
    samples: list[Sample], summaries: list[Summary]
) -> tuple[float | None, tuple[float, float] | None]:
    """The centre and band of a side that has no samples to be compared with."""
    if samples:
        side = _side(samples, _repeats_processes(samples), all(sample.value > 0 for sample in samples))
        return side.value, side.band
    values = [summary.value for summary in summaries if summary.value is not None]
    return (median(values) if values else None), None


def _repeats_processes(samples: list[Sample]) -> bool:
    return len({sample.process for sample in samples}) > 1


def _side(samples: list[Sample], over_processes: bool, logarithms: bool) -> _Side:
    values = [sample.value for sample in samples]
    units = list(map(math.log, values)) if logarithms else values
    if over_processes:
        processes: dict[int, list[float]] = {}
        for sample, unit in zip(samples, units, strict=True):
            processes.setdefault(sample.process, []).append(unit)
        units = [own[0] if len(own) == 1 else unpaired.locate(own).centre for own in processes.values()]
    location = unpaired.locate(units)
    if not logarithms:
        return _Side(location, location.centre, None)
    if rounding := unpaired.rounding_variance(values, max(sample.step for sample in samples)):
        location = replace(location, rounding_variance=rounding)
    # A centre that is one of the samples keeps its digits, which exp(log(x)) would not.
    middle = sorted(values)[len(values) // 2]
    value = middle if math.log(middle) == location.centre else math.exp(location.centre)
    return _Side(location, value, unpaired.band(location) if location.count > 1 else None)


def _compare_samples(
    blank: Comparison, base_samples: list[Sample], other_samples: list[Sample]
) -> Comparison:
    over_processes = _repeats_processes(base_samples) or _repeats_processes(other_samples)
    positive = all(sample.value > 0 for sample in base_samples + other_samples)
    base, other = (_side(samples, over_processes, positive) for samples in (base_samples, other_samples))
    row = replace(
        blank,
        source=base_samples[0].source,
        base_value=base.value,
        value=other.value,
        base_band=base.band,
        band=other.band,
        bare_ratio=ratio_of(base.value, other.value),
    )
    if row.metric.exact and all(len({s.value for s in side}) == 1 for side in (base_samples, other_samples)):
        return with_notes(
            _judge_exact(row, base.value, other.value), ["declared exact, so it needs no repeats"]
        )
    if min(len(base_samples), len(other_samples)) == 1:
        how_many = "a side" if len(base_samples) == len(other_samples) else "on one side"
        return with_notes(
            row, [f"one sample {how_many} gives no interval: repeat it {TRIM_ONE_IN} times or more"]
        )

    estimate = unpaired.difference(base.location, other.location)
    notes = _design_notes(row, base.location, other.location, over_processes)
    if not positive or abs(estimate.log_ratio) > 700:  # beyond this, a ratio is not a float
        return with_notes(_judge_difference(row, base.value, estimate), notes)
    row = replace(row, estimate=estimate)
    return with_notes(
        row, notes + _verdict_notes(row, estimate, base.location, other.location, over_processes)
    )


def _judge_exact(row: Comparison, base: float, other: float) -> Comparison:
    if min(base, other) > 0 and row.bare_ratio:
        return replace(row, estimate=Estimate(math.log(row.bare_ratio), 0.0, 1.0))
    return _judge_difference(row, base, Estimate(other - base, 0.0, 1.0))


def _judge_difference(row: Comparison, base: float, difference: Estimate) -> Comparison:
    """For counts that reach zero or below, where there is no logarithm."""
    if row.metric.name in ("time", "cpu"):
        return with_notes(row, ["a time of 0 or less cannot be judged: use a finer unit or more work"])
    half_width = difference.half_width()
    low, high = difference.log_ratio - half_width, difference.log_ratio + half_width
    scale = abs(base) or math.ulp(0)  # any change from zero is beyond the margin
    judged: Verdict = verdict(1 + low / scale, 1 + high / scale, row.margin, row.metric.higher_is_better)
    row = replace(row, bare_p=difference.p if math.isfinite(half_width) else None, bare_verdict=judged)
    return with_notes(row, ["values of 0 or less: judged by their difference, with no interval of the ratio"])


def _design_notes(row: Comparison, base: Location, other: Location, over_processes: bool) -> list[str]:
    """What the way of sampling leaves out of the interval."""
    notes = []
    fewest = min(base.count, other.count)
    if not over_processes:
        notes.append(
            "not interleaved, one process a side: the interval is over its samples, "
            "and drift between the two runs is not in it"
        )
    elif row.source == "imported":
        notes.append("not interleaved: a change in the machine between the sides would pass for a result")
    if fewest == 1:
        notes.append("one side has one process, which is taken to vary as the other side's processes do")
    elif fewest < TRIM_ONE_IN:
        what = "processes" if over_processes else "samples"
        notes.append(f"short of samples: with under {TRIM_ONE_IN} {what} a side, no outlier is set aside")
    return notes


def _verdict_notes(
    row: Comparison, estimate: Estimate, base: Location, other: Location, over_processes: bool
) -> list[str]:
    if row.doubted:
        return []
    judged, significant = row.verdict, estimate.p < ALPHA
    if judged != "inconclusive":
        return [NEGLIGIBLE] if judged == "same" and significant else []

    notes = []
    below, above = math.log1p(-row.margin / 100), math.log1p(row.margin / 100)
    if significant and below <= estimate.log_ratio <= above:
        notes.append("significant but probably negligible: the estimate is inside the margin")
    if not significant and max(side.variance * side.count for side in (base, other)) > _NOISY_SCATTER**2:
        notes.append(f"too noisy to mean anything: the samples scatter by more than {_NOISY_SCATTER:.0%}")
    if base.rounding_variance + other.rounding_variance > base.variance + other.variance:
        return [
            *notes,
            "the values are rounded too coarsely: more digits, as in JSON output, would settle it",
        ]
    distance = min(abs(estimate.log_ratio - below), abs(estimate.log_ratio - above))
    needed = max(unpaired.samples_needed(base, other, distance), min(base.count, other.count) + 1)
    enough = next((count for count in _ROUND_COUNTS if count >= needed), None)
    if enough is None:
        return [
            *notes,
            "too near the margin for this noise: a quieter machine or another margin would settle it",
        ]
    return [*notes, f"about {enough} {'processes' if over_processes else 'samples'} a side would settle it"]
