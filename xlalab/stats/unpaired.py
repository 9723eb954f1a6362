"""Two sets of samples that have no partners: Welch's test on their centres."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import median_low

import scipy

from xlalab.stats.estimate import CONFIDENCE, Estimate, PrintedEstimate
from xlalab.stats.location import Location, trimmed_mean

ALPHA = 0.05
TRIM_ONE_IN = 5  # from each end
_BLOCKS, _BLOCKS_OF_MEAN = 20, 10
_MOST_FOR_EXACT_RANKS = 8  # beyond this, a tool may use the normal approximation, whose p is larger
_ASSUMED_DIGITS = 3  # Go and Google Benchmark print no fewer for a value of 1 or more
_FREEDOM_RANGE = (0.0, 20.0)  # as logarithms

Centre = Callable[[Sequence[float]], Location]


def trimmed(values: Sequence[float]) -> Location:
    """With this centre, Welch's test is Yuen's."""
    return trimmed_mean(values, len(values) // TRIM_ONE_IN)


def locate(values: Sequence[float], centre: Centre) -> Location:
    """The centre of values in the order in which they were taken.

    Neighbours in a long series are alike, so it counts as a few blocks, not as many independent values.
    """
    if len(values) < TRIM_ONE_IN * _BLOCKS:
        return centre(values)
    count = _BLOCKS if centre is trimmed else _BLOCKS_OF_MEAN
    edges = [len(values) * i // count for i in range(count + 1)]
    of_blocks = centre([centre(values[start:end]).centre for start, end in pairwise(edges)])
    # The blocks differ in length, so the mean of their means is not quite the mean.
    whole = of_blocks if centre is trimmed else centre(values)
    return replace(of_blocks, centre=whole.centre, count=len(values))


def rounding_variance(values: Sequence[float], step: float, logarithms: bool) -> float:
    """The variance that rounding adds. Samples that tie all share one error, which never averages out.

    `step` is the value of the last printed digit. Where it is 0, that of positive values is read off them.
    """
    distinct = set(values)
    if len(distinct) == len(values):
        return 0.0
    if logarithms:
        middle = median_low(values)
        step = min((step or _decimal_step(distinct, middle)) / middle, 1.0)
    # Twice a uniform error's, so that two sides' interval spans a whole step: 8 and 9 may be 8.49 and 8.51.
    return step * step / 6


def shared_step(base: Sequence[float], other: Sequence[float]) -> float:
    """The step of a coarse clock or a small count, where values on both sides show it; else 0.

    3,3,3,3,4 and 4,4,4,4,3 may be 3.49 and 3.51, and would otherwise clearly differ.
    """
    shared = set(base).intersection(other)
    if not shared or (len(shared) == 1 and median_low(base) == median_low(other)):
        return 0.0
    return min(high - low for low, high in pairwise(sorted({*base, *other})))


def _decimal_step(values: set[float], middle: float) -> float:
    leading = math.floor(math.log10(middle) + 1e-9)
    for digits in range(_ASSUMED_DIGITS, 7):
        step = 10.0 ** (leading + 1 - digits)
        if step and all(abs(math.remainder(value, step)) < 1e-6 * step for value in values):
            return step
    return 0.0


def difference(base: Location, other: Location) -> Estimate:
    """Other minus base: the log ratio, when both are locations of logarithms.

    One side may be a single value. It is then taken to scatter as the other side does.
    """
    rounding = base.rounding_variance + other.rounding_variance
    if min(base.count, other.count) == 1:
        known = base if base.count > 1 else other
        parts = [(known.variance * (1 + known.count), known.degrees_of_freedom)]
    else:
        parts = [(side.variance, side.degrees_of_freedom) for side in (base, other)]
    return _combined(other.centre - base.centre, parts, rounding)


def band(side: Location) -> tuple[float, float]:
    """The 95% interval of one side's centre, given the location of its logarithms."""
    return _combined(
        side.centre, [(side.variance, side.degrees_of_freedom)], side.rounding_variance
    ).interval()


def _combined(centre: float, parts: list[tuple[float, float]], known_variance: float) -> Estimate:
    """Adds up variances, with Satterthwaite's degrees of freedom."""
    total = sum(variance for variance, _ in parts) + known_variance
    doubt = sum((variance / total) ** 2 / freedom for variance, freedom in parts if variance)
    return Estimate(centre, math.sqrt(total), 1 / max(doubt, 1e-9))


def samples_needed(base: Location, other: Location, distance: float) -> float:
    """The samples a side needs for an 80% chance that the interval stays within `distance` of its centre."""
    room = (distance / 2.8) ** 2 - base.rounding_variance - other.rounding_variance
    scatter = base.variance * base.count + other.variance * other.count
    return scatter / room if room > 0 else math.inf


def least_rank_p(first: int, second: int) -> float:
    """The least p that a rank test gives for two sides of these sizes, however far apart they lie."""
    if min(first, second) <= _MOST_FOR_EXACT_RANKS:
        return min(2 / math.comb(first + second, first), 1.0)
    pairs = first * second
    return math.erfc((pairs - 1) / 2 / math.sqrt(pairs * (first + second + 1) / 6))


def error_from_deviation(deviation: float, count: int) -> float:
    """The standard error of a mean. As in `locate`, a long series counts as a few blocks."""
    return deviation / math.sqrt(count if count < TRIM_ONE_IN * _BLOCKS else _BLOCKS)


def error_from_interval(half_width: float, confidence: float, count: int | None) -> float:
    """The standard error behind a printed interval of a mean."""
    return half_width / float(scipy.special.stdtrit(_freedom(count), (1 + confidence) / 2))


def from_errors(ratio: float, *sides: tuple[float, int | None]) -> Estimate:
    """Welch's estimate from each side's relative standard error and count."""
    return _combined(math.log(ratio), [(error * error, _freedom(count)) for error, count in sides], 0.0)


def _freedom(count: int | None) -> float:
    return max(count - 1, 1) if count else math.exp(_FREEDOM_RANGE[1])


def recover(ratio: float, low: float, high: float, p: float | None) -> Estimate:
    """The estimate behind a ratio, interval and p that were written down."""
    fit = _symmetric(ratio, low, high, p)
    return PrintedEstimate(fit.log_ratio, fit.standard_error, fit.degrees_of_freedom, (low, high), p)


def _symmetric(ratio: float, low: float, high: float, p: float | None) -> Estimate:
    from scipy import optimize  # slow to import, and seldom needed

    log_ratio, half_width = math.log(ratio), (math.log(high) - math.log(low)) / 2

    def candidate(log_freedom: float) -> Estimate:
        freedom = math.exp(log_freedom)
        return Estimate(
            log_ratio, half_width / float(scipy.special.stdtrit(freedom, (1 + CONFIDENCE) / 2)), freedom
        )

    def excess(log_freedom: float) -> float:
        return candidate(log_freedom).p - (p or 0.0)

    fewest, most = _FREEDOM_RANGE
    if excess(fewest) * excess(most) < 0:
        return candidate(optimize.brentq(excess, fewest, most))
    return candidate(min(most, fewest, key=lambda end: abs(excess(end))))
