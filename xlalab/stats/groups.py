"""Passes that fall into two groups, as when some layouts or inputs are slow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlalab.stats.estimate import Estimate

_FEWEST = 5
_LEAST_EFFECT = 0.01  # of the smaller group on the log ratio
_NORMAL = 1.96  # standard errors in a 95% interval


@dataclass(frozen=True)
class Groups:
    counts: tuple[int, int]  # the group with the lower ratio comes first
    ratios: tuple[float, float]
    reach: tuple[float, float]  # how far down and up the log ratio goes with other shares of the two, at 95%

    def allowed_for(self, estimate: Estimate) -> Estimate:
        """Widens each end that the scatter alone leaves short of the groups' reach."""
        scatter = replace(estimate, allowance=(0.0, 0.0)).half_width()
        below, above = (
            math.sqrt(known**2 + max(reach**2 - scatter**2, 0.0))
            for known, reach in zip(estimate.allowance, self.reach, strict=True)
        )
        return replace(estimate, allowance=(below, above))


def find(base_logs: Sequence[float], logs: Sequence[float]) -> Groups | None:
    """The two groups among pairs of logarithms, in the order in which they were taken. None if only one."""
    if len(logs) < _FEWEST or (is_high := _split(np.subtract(logs, base_logs))) is None:
        return None
    both = np.array([base_logs, logs])
    values = np.exp(np.maximum(both - both.max(), -600))
    low, high = values[:, ~is_high].mean(axis=1), values[:, is_high].mean(axis=1)

    def log_ratio(share: float) -> float:
        base, other = (1 - share) * low + share * high
        return math.log(other / base)

    share = float(is_high.mean())
    centre = log_ratio(share)
    if abs(centre - log_ratio(round(share))) < _LEAST_EFFECT:
        return None
    least, most = _share_interval(share, _independent_count(is_high))
    return Groups(
        (int((~is_high).sum()), int(is_high.sum())),
        (math.exp(log_ratio(0)), math.exp(log_ratio(1))),
        (centre - log_ratio(least), log_ratio(most) - centre),
    )


def _split(values: np.ndarray) -> np.ndarray | None:
    """Which values lie above the best cut, if the two sides are further apart than chance would put them."""
    ordered, count = np.sort(values) - values.mean(), len(values)
    below, sums = np.arange(1, count), ordered.cumsum()[:-1]
    gaps = -sums / (count - below) - sums / below
    explained = gaps**2 * below * (count - below) / count
    cut = int(explained.argmax())
    within = math.sqrt(max(float(ordered @ ordered - explained[cut]), 0.0) / (count - 2))
    # Simulated: one normal sample passes this about once in a hundred times, or less.
    if gaps[cut] <= max((3.5 + 28 / (count - 2)) * within, _LEAST_EFFECT):
        return None
    is_high: np.ndarray = values > np.sort(values)[cut]
    return is_high


def _independent_count(is_high: np.ndarray) -> float:
    """Passes that stay in one group for a stretch tell less about its share than passes that alternate."""
    count, high = len(is_high), int(is_high.sum())
    switches = int((is_high != np.roll(is_high, 1)).sum())
    alike = max(1 - switches / (2 * high * (count - high) / (count - 1)), 0.0)
    alike = min(alike * (1 + 4 / count), 1 - 1 / count)  # a short series understates it
    return count * (1 - alike) / (1 + alike)


def _share_interval(share: float, count: float) -> tuple[float, float]:
    """Wilson's, which unlike Student's allows that a rare group was met too seldom."""
    pull = _NORMAL**2 / count
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
