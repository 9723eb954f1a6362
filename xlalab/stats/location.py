"""The centres of values, which both paired and unpaired measurements use.

They are plain Python, since a file may have many rows of few samples, and numpy's calls would dominate.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Location:
    """A centre and its uncertainty."""

    centre: float
    variance: float  # of the centre, from the scatter of the samples
    degrees_of_freedom: float
    count: int
    rounding_variance: float = 0.0  # more samples do not shrink it


def mean(values: Sequence[float]) -> Location:
    return trimmed_mean(values, 0)


def log_mean(logs: Sequence[float], base_logs: Sequence[float] | None = None) -> Location:
    """The logarithm of the mean, from logarithms. With the partners' `base_logs`, that of the means' ratio.

    The variance is the jackknife's, so a mean that rests on one value is as uncertain as that value is large.
    """
    count = len(logs)
    centre, without_each = _log_means(logs)
    if base_logs is not None:
        base, base_without_each = _log_means(base_logs)
        centre -= base
        without_each = [own - its for own, its in zip(without_each, base_without_each, strict=True)]
    middle = sum(without_each) / count
    squares = sum([(each - middle) * (each - middle) for each in without_each])
    return Location(centre, squares * (count - 1) / count, count - 1, count)


def log_harmonic_mean(logs: Sequence[float], base_logs: Sequence[float] | None = None) -> Location:
    """For rates: the rate at the mean cost."""
    costs = log_mean([-log for log in logs], base_logs and [-log for log in base_logs])
    return replace(costs, centre=-costs.centre)


def _log_means(logs: Sequence[float]) -> tuple[float, list[float]]:
    """The log of the mean, and how far that of all values but each in turn lies from the largest."""
    top, count = max(logs), len(logs)
    if top == min(logs):
        return top, [0.0] * count
    values = [math.exp(log - top) for log in logs]
    total = math.fsum(values)
    # Without a value that dwarfs all others, the rest may round to nothing.
    without_each = [math.log(max(total - value, 1e-16) / (count - 1)) for value in values]
    return top + math.log(total / count), without_each


def trimmed_mean(values: Iterable[float], cut: int) -> Location:
    """The mean without `cut` values at each end, with Tukey and McLaughlin's variance."""
    ordered = sorted(values)
    count = len(ordered)
    kept = ordered[cut : count - cut]
    if kept[0] == kept[-1]:
        return Location(kept[0], 0.0, len(kept) - 1, count)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean = sum(winsorized) / count
    squares = sum([(value - mean) * (value - mean) for value in winsorized])
    return Location(sum(kept) / len(kept), squares / (len(kept) * (len(kept) - 1)), len(kept) - 1, count)
