"""One published row, and what a measurement of it shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from xlalab import units
from xlalab.results.comparison import Comparison
from xlalab.stats.estimate import verdict
from xlalab.studies.published import BASE, CHANGED, published_rows
from xlalab.studies.study import Study

Outcome = Literal[
    "same direction",
    "opposite direction",
    "no change",
    "holds",
    "moves",
    "undecided",
    "no claim",
    "not measured",
]


@dataclass(frozen=True)
class Score:
    """A published row beside a measured one."""

    published: Comparison
    measured: Comparison | None
    control: bool

    @property
    def claims_change(self) -> bool:
        return not self.control and self.published.verdict in ("better", "worse")

    @property
    def outcome(self) -> Outcome:
        ours = self.measured
        if ours is None or ours.ratio is None:
            return "not measured"
        if not (self.control or self.claims_change):
            return "no claim"
        if ours.interval is None or ours.doubted:
            return "undecided"
        if self.control:
            return _OF_A_CONTROL.get(ours.verdict, "undecided")
        if ours.verdict == "same":
            return "no change"
        direction = verdict(*ours.interval, 0, ours.metric.higher_is_better)
        if direction == "inconclusive":
            return "undecided"
        return "same direction" if direction == self.published.verdict else "opposite direction"

    @property
    def disagrees(self) -> bool:
        return self.outcome in ("opposite direction", "no change", "moves")

    @property
    def published_change(self) -> str:
        row = self.published
        if row.ratio is None or row.verdict == "inconclusive":
            return "~"
        return units.change(row.ratio) + (" (a claim, with no test)" if row.value is None else "")

    @property
    def measured_change(self) -> str:
        row = self.measured
        return "-" if row is None or row.ratio is None else units.change(row.ratio)


_OF_A_CONTROL: dict[str, Outcome] = {"same": "holds", "better": "moves", "worse": "moves"}


def scores(study: Study, rows: Sequence[Comparison]) -> list[Score]:
    """Every published row of the study, with the one of `rows` that measures it."""
    measured = {
        (row.benchmark.name, row.metric.name): row
        for row in rows
        if (row.base, row.variant) == (BASE, CHANGED)
    }
    return [
        # A change that was published as inside the margin is no change, and counts as a control.
        Score(
            row,
            measured.get((row.benchmark.name, row.metric.name)),
            control=row.benchmark.name in study.claim.controls or row.verdict == "same",
        )
        for row in published_rows(study)
    ]
