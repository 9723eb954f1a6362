"""How well several runs of one comparison agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from xlalab.stats.estimate import Estimate, Verdict


@dataclass(frozen=True)
class Repeats:
    estimates: Sequence[Estimate]  # two or more
    verdicts: Sequence[Verdict]

    @property
    def mean(self) -> float:
        """The mean of the log ratios."""
        return fmean(estimate.log_ratio for estimate in self.estimates)

    @property
    def scatter(self) -> float:
        return stdev(estimate.log_ratio for estimate in self.estimates)

    @property
    def covered(self) -> int:
        """The runs whose interval holds the mean."""
        mean = math.exp(self.mean)
        return sum(low <= mean <= high for low, high in (each.interval() for each in self.estimates))

    @property
    def contradicted(self) -> int:
        """The runs that give a verdict other than the most usual one. An inconclusive run gives none."""
        given = [verdict for verdict in self.verdicts if verdict != "inconclusive"]
        return len(given) - max(map(given.count, given), default=0)
