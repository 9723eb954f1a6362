"""Decides whether a run shows a regression, for a CI job."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xlalab.errors import InputError
from xlalab.results.changes import percent_or_factor
from xlalab.results.comparison import Comparison
from xlalab.results.records import Header
from xlalab.stats.estimate import verdict
from xlalab.stats.unpaired import ALPHA

_MOST_SUSPECTS = 10


@dataclass(frozen=True)
class GateResult:
    percent: float
    judged: int
    unjudged: int
    regressions: list[Comparison]
    suspects: list[Comparison]  # their ratio is past the gate, but not with confidence
    left_out: Sequence[str] = ()  # the benchmarks of the rows that were skipped or doubted

    def report(self, header: Header | None = None) -> list[str]:
        """Lines for a log."""
        limit = f"more than {self.percent:g}% worse"
        apart = header is not None and _lie_apart(header)
        if not self.judged:
            lines = [
                "gate: no row could be judged, so nothing was checked; a row needs repeats on both sides"
            ]
        elif self.regressions:
            lines = [f"gate: failed, {len(self.regressions)} of {_rows(self.judged)} {limit} with confidence"]
        else:
            passed = "only within each run" if apart else "passed"
            lines = [f"gate: {passed}, none of {_rows(self.judged)} is {limit} with confidence"]
        if apart:
            lines.append(
                "  the runs were not compared with each other: for that, name the earlier one with --base"
            )
        lines += [f"  regression: {_row_text(row)}" for row in self.regressions]
        lines += [
            f"  past the gate without confidence: {_row_text(row)}" for row in self.suspects[:_MOST_SUSPECTS]
        ]
        if len(self.suspects) > _MOST_SUSPECTS:
            lines.append(f"  and {len(self.suspects) - _MOST_SUSPECTS} more without confidence")
        if self.judged and self.unjudged:
            lines.append(f"  {_rows(self.unjudged)} could not be judged")
        if self.left_out:
            more = ", ..." * (len(self.left_out) > _MOST_SUSPECTS)
            lines.append(f"  skipped or in doubt: {', '.join(self.left_out[:_MOST_SUSPECTS])}{more}")
        return lines


def check_percent(percent: float) -> None:
    if not 0 <= percent < math.inf:
        raise InputError(f"the gate is a percentage of 0 or more, not {percent!r}")


def gate(rows: Sequence[Comparison], percent: float) -> GateResult:
    """Find the regressions. All rows together have one 5% chance of a false alarm (Bonferroni)."""
    check_percent(percent)
    judged = [row for row in rows if _can_judge(row)]
    alpha = ALPHA / max(len(judged), 1)
    regressions, suspects = [], []
    for row in rows:
        if _can_judge(row) and _is_regression(row, percent, alpha):
            regressions.append(row)
        elif row.ratio is not None and _is_past(row, row.ratio, row.ratio, percent):
            suspects.append(row)
    left_out = dict.fromkeys(row.benchmark.name for row in rows if row.doubted or row.status == "skipped")
    return GateResult(percent, len(judged), len(rows) - len(judged), regressions, suspects, list(left_out))


def _lie_apart(header: Header) -> bool:
    """Whether there are several runs, each compared only within itself."""
    within = [header.split(variant)[1] == header.split(base)[1] for variant, base in header.bases.items()]
    return bool(header.runs and within) and all(within)


def _can_judge(row: Comparison) -> bool:
    is_tested = row.p is not None or row.verdict != "inconclusive"  # asv and pyperf test, but print no p
    return not row.doubted and is_tested and row.metric.direction_known


def _is_past(row: Comparison, low: float, high: float, percent: float) -> bool:
    return row.metric.direction_known and verdict(low, high, percent, row.metric.higher_is_better) == "worse"


def _is_regression(row: Comparison, percent: float, alpha: float) -> bool:
    if row.estimate:
        return _is_past(row, *row.estimate.interval(1 - alpha), percent)
    # With no interval, require a significant difference and a ratio past the gate.
    if (row.p or 0) > alpha or row.verdict == "inconclusive":
        return False
    return row.verdict == "worse" if row.ratio is None else _is_past(row, row.ratio, row.ratio, percent)


def _row_text(row: Comparison) -> str:
    moved = f"from {row.base_value:g} to {row.value:g}" if row.ratio is None else percent_or_factor(row.ratio)
    return f"{row.benchmark.name}, {row.metric.name}, {row.variant}: {moved}"


def _rows(count: int) -> str:
    return f"{count} row" if count == 1 else f"{count} rows"
