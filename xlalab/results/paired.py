"""What all rows of interleaved measurements have in common."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.records import Batch, Note
from xlalab.stats import groups, paired
from xlalab.stats.estimate import Estimate

HOPELESS_EFFORT = 50  # times as much measuring, beyond which a note advises no more of it
_WIDEST_MARGIN = 10  # percent; a wider one is no advice
_FAR_FROM_TYPICAL = 1.1


def log_ratio(batch: Batch, base: str, variant: str) -> float:
    # A batch's ratios are against its own first variant, which need not be the base that was asked for.
    return batch.log_ratios.get(variant, 0.0) - batch.log_ratios.get(base, 0.0)


def value_and_band(time: Estimate | float | None) -> tuple[float | None, tuple[float, float] | None]:
    """A time's centre and interval. A time from a single pass is a plain number, and has no interval."""
    return (time.ratio, time.interval()) if isinstance(time, Estimate) else (time, None)


def with_figures(
    blank: Comparison,
    ratio: float,
    estimate: Estimate | None,
    base_time: Estimate | float,
    time: Estimate | float,
) -> Comparison:
    """Fill in a row. The variant's value is the base's times the paired ratio, so that the three agree."""
    base_value = base_time.ratio if isinstance(base_time, Estimate) else base_time
    value = base_value * ratio
    return replace(
        blank,
        base_value=base_value,
        base_band=base_time.interval() if isinstance(base_time, Estimate) else None,
        value=value,
        band=replace(time, log_ratio=math.log(value)).interval() if isinstance(time, Estimate) else None,
        estimate=estimate,
        bare_ratio=ratio,
    )


def with_passes(row: Comparison, base_logs: Sequence[float], logs: Sequence[float]) -> Comparison:
    ratios = (math.exp(min(log - base, 700)) for base, log in zip(base_logs, logs, strict=True))
    return replace(row, passes=tuple(ratios))


def with_groups(row: Comparison, base_logs: Sequence[float], logs: Sequence[float]) -> Comparison:
    """If the passes fall into groups, the row says so and its interval allows for it."""
    if row.estimate is None or (found := groups.find(base_logs, logs)) is None:
        return row
    (low_count, high_count), (low, high) = found.counts, found.ratios
    said = note("groups", low=low, low_count=low_count, high=high, high_count=high_count)
    return replace(row, estimate=found.allowed_for(row.estimate), groups=found).with_notes(said)


def with_typical(row: Comparison, typical: float | None) -> Comparison:
    """Says so where a typical call's ratio is not the mean's: far from it, or outside its interval."""
    if not (typical and row.ratio and row.interval):
        return row
    is_inside = row.interval[0] <= typical <= row.interval[1]
    enough = max(_FAR_FROM_TYPICAL if is_inside else 1, 1 + row.margin / 100)
    if max(typical / row.ratio, row.ratio / typical) <= enough:
        return row
    row = replace(row, typical=typical)
    return row if row.groups else row.with_notes(note("typical", typical=typical))


def advice(row: Comparison, unit: str) -> Iterator[Note]:
    """Advice on what would settle an inconclusive row. `unit` is what its interval is taken over."""
    if row.verdict != "inconclusive" or row.doubted or row.status != "ok":
        return
    if row.estimate is None:
        yield note("too_few_passes")
        return
    effort = paired.effort_to_settle(row.estimate, row.margin)
    wider = math.ceil(paired.margin_for_same(row.estimate) * 10) / 10
    level = "processes" if unit == "processes" else "passes"
    if wider > _WIDEST_MARGIN:
        yield note(f"wide_{level}")
    elif effort > HOPELESS_EFFORT:
        cause = "noisy" if row.estimate.half_width() > row.margin / 100 else "borderline"
        yield note(f"{cause}_{level}", margin=row.margin, wider=wider)
    else:
        yield note(f"needs_{level}", factor=math.ceil(effort), unit=unit, wider=wider)
