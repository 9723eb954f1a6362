"""Judges a row of samples, and notes what limits the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.paired import with_groups, with_passes, with_typical
from xlalab.results.published import compare_published, has_delta, ratio_of
from xlalab.results.records import Metric, Note, Sample, Summary
from xlalab.stats import unpaired
from xlalab.stats.estimate import Estimate, verdict
from xlalab.stats.location import Location, log_harmonic_mean, log_mean, mean
from xlalab.stats.unpaired import ALPHA, TRIM_ONE_IN, Centre

_NOISY_SCATTER = 0.05
_ROUND_COUNTS = (5, 10, 20, 50, 100, 200, 500, 1000)  # few, so that rows share their footnotes
_LARGEST_LOG = 700  # beyond this, a ratio is not a float
_ONE_SAMPLE_EACH = note("one_sample_each", least=TRIM_ONE_IN)
_PER_SECOND = ("/s", "/sec", "_per_second", "_per_sec")
_Band = tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class _Side:
    """One variant's samples, located on the log scale if the row's are all positive."""

    location: Location
    by_process: dict[int, float]  # empty unless processes were repeated
    value: float
    band: _Band


def compare_samples(
    blank: Comparison,
    base: Sequence[Sample | Summary],
    other: Sequence[Sample | Summary],
    *,
    in_rounds: bool,
    trimmed: bool,
) -> Comparison:
    """Fill in a row that has only its names, margin and given notes. Either side may be empty.

    `in_rounds` says that the two sides' samples of one process were taken back to back.
    """
    if len(base) == len(other) == 1 and (row := _compare_single(blank, base[0], other[0])):
        return row
    finite = [[record for record in side if math.isfinite(record.value or 0)] for side in (base, other)]
    if len(finite[0]) + len(finite[1]) < len(base) + len(other):
        blank = blank.with_notes(note("not_finite"))
    samples = [[record for record in side if isinstance(record, Sample)] for side in finite]
    if all(samples):
        return _compare_sides(blank, samples, in_rounds, trimmed)

    summaries = [[record for record in side if isinstance(record, Summary)] for side in finite]
    pooled = [own or _as_processes(centres) for own, centres in zip(samples, summaries, strict=True)]
    if all(map(_repeats_processes, pooled)):
        return _compare_sides(blank, pooled, in_rounds, trimmed)

    (base_value, base_band), (value, band) = (
        _alone(*side, blank.metric, trimmed) for side in zip(samples, summaries, strict=True)
    )
    source = "published" if any(summaries) else blank.source
    row = replace(blank, source=source, base_value=base_value, value=value, base_band=base_band, band=band)
    if not any(samples) and len(summaries[0]) == len(summaries[1]) == 1:
        return compare_published(replace(row, core=summaries[1][0].core), summaries[0][0], summaries[1][0])
    if all(finite):
        return replace(row, bare_ratio=ratio_of(base_value, value)).with_notes(note("no_test"))
    if row.variant is None or row.doubted or not any(finite):
        return row
    return row.with_notes(note("no_partner", side=row.base if finite[0] else row.variant))


def _compare_single(blank: Comparison, base: Sample | Summary, other: Sample | Summary) -> Comparison | None:
    """A fast path for the most numerous kind of row: one positive sample on each side."""
    if not (isinstance(base, Sample) and isinstance(other, Sample)) or blank.metric.exact:
        return None
    if not (0 < base.value < math.inf and 0 < other.value < math.inf):
        return None
    return replace(
        blank,
        base_value=base.value,
        value=other.value,
        bare_ratio=ratio_of(base.value, other.value),
        findings=(*blank.findings, _ONE_SAMPLE_EACH),
    )


def _as_processes(summaries: list[Summary]) -> list[Sample]:
    """Treat each summary as one process. A side has several when it pools files."""
    return [
        Sample(summary.benchmark, summary.variant, summary.metric, summary.value, process)
        for process, summary in enumerate(summaries)
        if summary.value is not None and not has_delta(summary)
    ]


def _alone(
    samples: list[Sample], summaries: list[Summary], metric: Metric, trimmed: bool
) -> tuple[float | None, _Band]:
    """The centre and band of a side that has no samples to be compared with."""
    if samples:
        positive = all(sample.value > 0 for sample in samples)
        side = _side(samples, _centre(metric, trimmed, positive), _repeats_processes(samples), positive)
        return side.value, side.band
    values = [summary.value for summary in summaries if summary.value is not None]
    return (median(values) if values else None), None


def _repeats_processes(samples: list[Sample]) -> bool:
    return len({sample.process for sample in samples}) > 1


def _centre(metric: Metric, trimmed: bool, logarithms: bool) -> Centre:
    if trimmed or not logarithms:
        return unpaired.trimmed if trimmed else mean
    return log_harmonic_mean if _is_rate(metric) else log_mean


def _is_rate(metric: Metric) -> bool:
    return metric.higher_is_better and metric.unit.lower().endswith(_PER_SECOND)


def _side(
    samples: list[Sample], centre: Centre, over_processes: bool, logarithms: bool, step: float = 0.0
) -> _Side:
    values = [sample.value for sample in samples]
    scaled = list(map(math.log, values)) if logarithms else values
    processes: dict[int, list[float]] = {}
    if over_processes:
        for sample, value in zip(samples, scaled, strict=True):
            processes.setdefault(sample.process, []).append(value)
    by_process = {process: unpaired.locate(own, centre).centre for process, own in processes.items()}
    location = unpaired.locate([*by_process.values()] or scaled, centre)
    step = max(step, *(sample.step for sample in samples))
    if rounding := unpaired.rounding_variance(values, step, logarithms):
        location = replace(location, rounding_variance=rounding)
    if not logarithms:
        return _Side(location, by_process, location.centre, None)
    # A centre that is one of the samples keeps its digits, which exp(log(x)) would not.
    middle = sorted(values)[len(values) // 2]
    value = middle if math.log(middle) == location.centre else _from_log(location.centre, centre)
    return _Side(location, by_process, value, unpaired.band(location) if location.count > 1 else None)


def _from_log(log: float, centre: Centre) -> float:
    value = math.exp(min(log, _LARGEST_LOG))
    return value if centre is unpaired.trimmed else float(f"{value:.13g}")  # the mean of 1 and 3 is just 2


def _compare_sides(
    blank: Comparison, sides: Sequence[list[Sample]], in_rounds: bool, trimmed: bool
) -> Comparison:
    values = [[sample.value for sample in side] for side in sides]
    over_processes = any(map(_repeats_processes, sides))
    positive = min(map(min, values)) > 0
    step = unpaired.shared_step(*values)
    centre = _centre(blank.metric, trimmed, positive)
    base, other = (_side(side, centre, over_processes, positive, step) for side in sides)
    row = replace(
        blank,
        base_value=base.value,
        value=other.value,
        base_band=base.band,
        band=other.band,
        bare_ratio=ratio_of(base.value, other.value),
    )
    locations = base.location, other.location
    if not positive and row.metric.name in ("time", "cpu"):
        return replace(row, bare_ratio=None).with_notes(note("no_time"))
    if row.metric.exact and all(min(side) == max(side) for side in values):
        estimate = Estimate(other.location.centre - base.location.centre, 0.0, 1.0)
        notes = [note("declared_exact")] if row.source == "imported" else []
    elif min(map(len, sides)) == 1:
        code = "one_sample_each" if max(map(len, sides)) == 1 else "one_sample"
        return row.with_notes(note(code, least=TRIM_ONE_IN))
    else:
        if in_rounds and over_processes and base.by_process.keys() == other.by_process.keys():
            locations = _by_rounds(base, other, centre)
        estimate = unpaired.difference(*locations)
        notes = [*_design_notes(row, min(side.count for side in locations), over_processes, trimmed)]

    if not positive:
        return _judge_difference(row, base.value, estimate).with_notes(*notes)
    if abs(estimate.log_ratio) > _LARGEST_LOG:
        return row.with_notes(note("too_far_apart"))
    row = replace(row, estimate=estimate)
    if locations[0] is not base.location:
        # The variant's centre follows from the rounds' ratio, so that the three figures of a row agree.
        value = base.value * estimate.ratio
        band = other.band and (other.band[0] * value / other.value, other.band[1] * value / other.value)
        row = replace(row, value=value, band=band)
        rounds = _partners(base, other)
        row = with_passes(row, *rounds)
        row = with_groups(row, *rounds) if centre is log_mean else row
    if not trimmed:
        row = with_typical(row, ratio_of(*map(median, values)))
    return row.with_notes(*notes, *_verdict_notes(row, estimate, *locations, over_processes))


def _partners(base: _Side, other: _Side) -> tuple[list[float], list[float]]:
    return [*base.by_process.values()], [other.by_process[turn] for turn in base.by_process]


def _by_rounds(base: _Side, other: _Side, centre: Centre) -> tuple[Location, Location]:
    """The two samples of a round were taken back to back, so their difference is free of drift."""
    before, after = _partners(base, other)
    if centre in (log_mean, log_harmonic_mean):
        changes = (log_mean if centre is log_mean else log_harmonic_mean)(after, before)
    else:
        changes = unpaired.locate([new - old for old, new in zip(before, after, strict=True)], centre)
    return (
        replace(base.location, centre=0.0, variance=0.0),
        replace(changes, rounding_variance=other.location.rounding_variance),
    )


def _judge_difference(row: Comparison, base: float, difference: Estimate) -> Comparison:
    """For counts that reach zero or below, where there is no logarithm."""
    half_width = difference.half_width()
    scale = abs(base) or math.ulp(0)  # any change from zero is beyond the margin
    low, high = (1 + (difference.log_ratio + error) / scale for error in (-half_width, half_width))
    judged = verdict(low, high, row.margin, row.metric.higher_is_better)
    row = replace(row, bare_p=difference.p if math.isfinite(half_width) else None, bare_verdict=judged)
    return row.with_notes(note("by_difference"))


def _design_notes(row: Comparison, fewest: int, over_processes: bool, trimmed: bool) -> Iterator[Note]:
    """Notes on what the interval leaves out, given how the samples were taken."""
    if not over_processes:
        yield note("one_process_each" if row.source == "measured" else "one_import_each")
    elif row.source == "imported":
        yield note("not_interleaved")
    if fewest == 1:
        yield note("lone_process")
    elif fewest < TRIM_ONE_IN:
        code = "untrimmed" if trimmed else "few_samples"
        yield note(code, least=TRIM_ONE_IN, unit="processes" if over_processes else "samples")


def _verdict_notes(
    row: Comparison, estimate: Estimate, base: Location, other: Location, over_processes: bool
) -> Iterator[Note]:
    judged, significant = row.verdict, estimate.p < ALPHA
    if judged == "same" and significant:
        yield note("negligible")
    if judged != "inconclusive" or row.doubted or row.moved_an_unknown_way:
        return
    below, above = math.log1p(-row.margin / 100), math.log1p(row.margin / 100)
    if significant and below <= estimate.log_ratio <= above:
        yield note("probably_negligible")
    if not significant and max(side.variance * side.count for side in (base, other)) > _NOISY_SCATTER**2:
        yield note("scattered", scatter=_NOISY_SCATTER)
    if base.rounding_variance + other.rounding_variance > base.variance + other.variance:
        yield note("coarsely_rounded")
        return
    distance = min(abs(estimate.log_ratio - below), abs(estimate.log_ratio - above))
    needed = max(unpaired.samples_needed(base, other, distance), min(base.count, other.count) + 1)
    if enough := next((count for count in _ROUND_COUNTS if count >= needed), None):
        yield note("needs_samples", count=enough, unit="processes" if over_processes else "samples")
    else:
        yield note("near_margin")
