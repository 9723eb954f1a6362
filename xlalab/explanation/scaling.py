"""The variants' costs along one curve."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xlalab.explanation.curves import Curve
from xlalab.explanation.gain import Gain
from xlalab.formats.layout import quantity
from xlalab.results.records import Metric
from xlalab.stats.growth import SIZES_TO_FIT, Growth, fit_growth


@dataclass(frozen=True)
class Series:
    """One variant's points, by ascending size."""

    sizes: Sequence[float]
    values: Sequence[float]

    @functools.cached_property
    def growth(self) -> Growth | None:
        return fit_growth(self.sizes, self.values) if len(self.sizes) >= SIZES_TO_FIT else None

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

    def amount(self, value: float) -> str:
        return quantity(value, self.metric) if value else "0"
