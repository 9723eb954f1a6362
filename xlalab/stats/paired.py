"""Statistics of interleaved measurements. A unit is a process or a pass."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from xlalab.stats.estimate import Estimate
from xlalab.stats.location import log_mean, trimmed_mean


def across(log_ratios: Iterable[float], trim: float = 0.0) -> Estimate | None:
    """The mean over independent units, or None for fewer than two.

    With `trim`, that share is cut from each end, and the error is Tukey and McLaughlin's.
    """
    values = list(map(float, log_ratios))
    if len(values) < 2:
        return None
    mean = trimmed_mean(values, int(trim * len(values)))
    return Estimate(mean.centre, math.sqrt(mean.variance), mean.degrees_of_freedom)


def ratio_of_means(logs: Sequence[float], base_logs: Sequence[float] | None = None) -> Estimate | None:
    """From the logarithms of independent units, or None for fewer than two. With no base, their mean."""
    if len(logs) < 2:
        return None
    mean = log_mean(logs, base_logs)
    return Estimate(mean.centre, math.sqrt(mean.variance), mean.degrees_of_freedom)


def with_bound(estimate: Estimate, bound: float) -> Estimate:
    """Adds an error that no repetition removes to both ends of the interval, in quadrature."""
    below, above = estimate.allowance
    return replace(estimate, allowance=(math.hypot(below, bound), math.hypot(above, bound)))


def difference(a: Estimate, b: Estimate) -> Estimate:
    """`b` over `a`, where the two are independent."""
    error = math.hypot(a.error, b.error)
    return Estimate(b.log_ratio - a.log_ratio, error, min(a.degrees_of_freedom, b.degrees_of_freedom))


def differ(a: Estimate, b: Estimate, by: float) -> bool:
    """Whether two ratios are more than `by` percent apart, and more than their errors explain."""
    gap = difference(a, b)
    return gap.p < 0.01 and abs(gap.log_ratio) > math.log1p(by / 100)


def effort_to_settle(estimate: Estimate, margin: float) -> float:
    """How many times as many units would give a verdict, if the ratio stayed where it is."""
    edges = (math.log1p(-margin / 100), math.log1p(margin / 100))
    room = min(abs(estimate.log_ratio - edge) for edge in edges)
    return (estimate.half_width() / room) ** 2 if room > 0 else math.inf


def margin_for_same(estimate: Estimate) -> float:
    """The smallest margin, in percent, that holds the whole interval."""
    low, high = estimate.interval()
    return 100 * max(1 - low, high - 1)
