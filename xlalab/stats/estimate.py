"""A ratio with its uncertainty, and the verdict that follows from it."""

import math
from dataclasses import dataclass, field
from typing import Literal

import scipy  # scipy loads its submodules on first use, so a timing process pays little for this.

CONFIDENCE = 0.95

Verdict = Literal["better", "worse", "same", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """Variant over base. The scatter of the log ratio follows Student's t."""

    log_ratio: float
    standard_error: float
    degrees_of_freedom: float
    # 95% bounds, below and above, on an error that the scatter does not show. They count as known, so having
    # few units does not widen them.
    allowance: tuple[float, float] = field(default=(0.0, 0.0), kw_only=True)

    @property
    def ratio(self) -> float:
        return math.exp(self.log_ratio)

    def interval(self, confidence: float = CONFIDENCE) -> tuple[float, float]:
        below, above = self.reach(confidence)
        return _exp(self.log_ratio - below), _exp(self.log_ratio + above)

    def reach(self, confidence: float = CONFIDENCE) -> tuple[float, float]:
        """How far the interval goes below and above the log ratio."""
        scatter = self._student(confidence) * self.standard_error
        stretch = 1.0 if confidence == CONFIDENCE else _normal(confidence) / _normal(CONFIDENCE)
        below, above = self.allowance
        return math.hypot(scatter, stretch * below), math.hypot(scatter, stretch * above)

    def half_width(self, confidence: float = CONFIDENCE) -> float:
        return sum(self.reach(confidence)) / 2

    @property
    def error(self) -> float:
        """The standard error that would give the interval's end towards a ratio of 1, with no allowance."""
        bound = self.allowance[self.log_ratio < 0]
        return math.hypot(self.standard_error, bound and bound / self._student(CONFIDENCE))

    @property
    def p(self) -> float:
        """Two-sided, against a ratio of 1."""
        if (error := self.error) == 0:
            return float(self.log_ratio == 0)
        return 2 * float(scipy.special.stdtr(self.degrees_of_freedom, -abs(self.log_ratio) / error))

    def _student(self, confidence: float) -> float:
        return float(scipy.special.stdtrit(self.degrees_of_freedom, (1 + confidence) / 2))


@dataclass(frozen=True)
class PrintedEstimate(Estimate):
    """Keeps a printed interval, which need not be symmetric about its ratio, and a printed p."""

    bounds: tuple[float, float]
    printed_p: float | None

    def interval(self, confidence: float = CONFIDENCE) -> tuple[float, float]:
        if confidence == CONFIDENCE or not self.standard_error:
            return self.bounds
        stretch = self.half_width(confidence) / self.half_width()
        low, high = (self.log_ratio + stretch * (math.log(end) - self.log_ratio) for end in self.bounds)
        return _exp(low), _exp(high)

    @property
    def p(self) -> float:
        return super().p if self.printed_p is None else self.printed_p


def verdict(low: float, high: float, margin: float, higher_is_better: bool = False) -> Verdict:
    """Judge an interval of ratios against a margin in percent."""
    below, above = 1 - margin / 100, 1 + margin / 100
    if high < below:
        return "worse" if higher_is_better else "better"
    if low > above:
        return "better" if higher_is_better else "worse"
    return "same" if below <= low and high <= above else "inconclusive"


def _normal(confidence: float) -> float:
    return float(scipy.special.ndtri((1 + confidence) / 2))


def _exp(x: float) -> float:
    return math.exp(x) if x < 700 else math.inf
