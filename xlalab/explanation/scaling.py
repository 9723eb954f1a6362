"""The variants' costs along one curve."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xlalab.explanation.gain import Gain
from xlalab.results.amounts import amount
from xlalab.results.curves import Curve
from xlalab.results.records import Metric
from xlalab.stats.growth import SIZES_TO_FIT, SIZES_TO_NAME, Fit, Growth, fit_growth, rises

_STEPS_TRIED = 32
_RISING, _RISEN, _STEEP = 1.05, 1.2, 1.5  # factors of the cost per element
_NEAR_A_CACHE = 2  # A cache starts to miss before it is full, and keeps some hits after.


class Rise(NamedTuple):
    """A step up in the cost per element, between two of the points."""

    start: int
    stop: int
    caches: Sequence[str]  # that the working set outgrows there


@dataclass(frozen=True)
class Costs:
    """One variant's points, by ascending size."""

    sizes: Sequence[float]
    values: Sequence[float]
    caches: Mapping[str, float] = field(default_factory=dict)  # the size at which each is outgrown

    @functools.cached_property
    def growth(self) -> Growth | None:
        """The fit of all the points. If that names no law, the fit of the points below a step in cost."""
        count = len(self.sizes)
        if count < SIZES_TO_FIT:
            return None
        whole = fit_growth(self.sizes, self.values)
        if whole.law:
            return whole
        if self.rises:
            stops = [rise.start + 1 for rise in reversed(self.rises) if rise.start + 1 >= SIZES_TO_NAME]
            return next((part for part in map(self._up_to, stops) if part.law), whole)
        fewer = range(count - 1, max(SIZES_TO_NAME, count // 2) - 1, -max(1, count // _STEPS_TRIED))
        return (
            whole if whole.candidates else next((p for p in map(self._up_to, fewer) if p.candidates), whole)
        )

    @functools.cached_property
    def rises(self) -> list[Rise]:
        """The rises that level off, are steep, or lie at a cache size. Any other may be ordinary growth."""
        each = [value / size for size, value in zip(self.sizes, self.values, strict=True)]
        found = []
        for start, stop in rises(each, _RISING, _RISEN):
            low, high = self.sizes[start] / _NEAR_A_CACHE, self.sizes[stop] * _NEAR_A_CACHE
            caches = [cache for cache, size in self.caches.items() if low <= size <= high]
            steep = stop - start <= 2 and each[stop] > _STEEP * each[start]
            if stop < len(each) - 1 or (start > 0 and (steep or caches)):
                found.append(Rise(start, stop, caches))
        return found if len(found) <= len(each) / 4 else []  # More than that is noise.

    def _up_to(self, stop: int) -> Growth:
        return fit_growth(self.sizes[:stop], self.values[:stop])

    @property
    def fitted(self) -> Sequence[float]:
        """The sizes that `growth` describes."""
        return self.sizes[: len(self.growth.fit.residuals)] if self.growth else []

    @property
    def lasting_fit(self) -> Fit | None:
        """The fit, if it is a named law that holds up to the largest size, and so may be extrapolated."""
        holds = self.growth and self.growth.law and len(self.fitted) == len(self.sizes)
        return self.growth.fit if self.growth and holds else None

    def slope(self, start: int = 0, stop: int = -1) -> float:
        """The cost of one more element, between two of the points."""
        return (self.values[stop] - self.values[start]) / (self.sizes[stop] - self.sizes[start])


@dataclass(frozen=True)
class Scaling:
    curve: Curve
    metric: Metric
    element: str  # what one unit of size is called
    series: Mapping[str, Costs]
    gains: Mapping[str, Gain]  # of each variant but the base
    too_noisy: Sequence[str]  # the benchmarks that were left out
    caches: Mapping[str, float]  # the size at which the working set outgrows each cache
    on_shared_core: Sequence[float]  # the sizes that were measured there, if others were not

    def amount(self, value: float) -> str:
        return amount(value, self.metric) if value else "0"
