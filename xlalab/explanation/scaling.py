"""The variants' costs along one curve."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xlalab.explanation.curves import Curve
from xlalab.explanation.gain import Gain
from xlalab.formats.layout import quantity
from xlalab.results.records import Metric
from xlalab.stats.growth import SIZES_TO_FIT, SIZES_TO_NAME, Fit, Growth, fit_growth

_STEPS_TRIED = 32


@dataclass(frozen=True)
class Series:
    """One variant's points, by ascending size."""

    sizes: Sequence[float]
    values: Sequence[float]

    @functools.cached_property
    def growth(self) -> Growth | None:
        """Of all the points or, where no law fits those, of the points below a step such as a cache's."""
        count = len(self.sizes)
        if count < SIZES_TO_FIT:
            return None
        whole = fit_growth(self.sizes, self.values)
        stops = range(count - 1, max(SIZES_TO_NAME, count // 2) - 1, -max(1, count // _STEPS_TRIED))
        parts = (fit_growth(self.sizes[:stop], self.values[:stop]) for stop in stops)
        return whole if whole.candidates else next((part for part in parts if part.candidates), whole)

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
    series: Mapping[str, Series]
    gains: Mapping[str, Gain]  # of each variant but the base
    too_noisy: Sequence[str]  # the benchmarks that were left out
    caches: Mapping[str, float]  # the size at which the working set outgrows each cache
    on_shared_core: Sequence[float]  # the sizes that were measured there, if others were not

    def amount(self, value: float) -> str:
        return quantity(value, self.metric) if value else "0"
