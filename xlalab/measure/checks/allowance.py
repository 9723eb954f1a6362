"""Which passes have their answers checked: as many as a tenth of the time allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xlalab.results.records import Note

_SHARE = 0.1  # of the visits' time
_HEAD_START = 0.02  # seconds


class Outcome(NamedTuple):
    """Of checking one pass."""

    notes: Sequence[Note]
    seconds: float


@dataclass
class Allowance:
    """For one case. A check is due unless the earlier ones have overspent, so the first always is."""

    variants: list[str]  # those whose answers have all agreed so far
    seconds: float = _HEAD_START
    checks: int = 0

    def due(self, timed: Sequence[str]) -> list[str]:
        """The variants to compare in this pass, if any. The first is the reference."""
        variants = [name for name in self.variants if name in timed]
        return variants if len(variants) > 1 and (self.seconds >= 0 or not self.checks) else []

    def earn(self, visit_seconds: float) -> None:
        self.seconds += _SHARE * visit_seconds

    def spend(self, outcome: Outcome) -> None:
        self.seconds -= outcome.seconds
        self.checks += 1
        self.variants = [
            name for name in self.variants if all(name != each.variant for each in outcome.notes)
        ]
