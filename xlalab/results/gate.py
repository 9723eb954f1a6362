"""Decides whether a run shows a regression, for a CI job. What it cannot judge does not pass."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from xlalab.errors import InputError
from xlalab.results.amounts import percent_or_factor
from xlalab.results.comparison import Comparison
from xlalab.results.records import Header
from xlalab.results.results import Results
from xlalab.stats.estimate import verdict
from xlalab.stats.unpaired import ALPHA

# Factors beyond the gate. A row that is not confirmed is too far out to pass: if it is `worse`, and if not.
_FAR_IF_WORSE, _FAR = 1.15, 1.5
# A row whose interval reaches this far may hide a regression.
_MAY_HIDE = 1.25
_BEYOND_DOUBT = 1e-6  # a p so small that this early look adds next to nothing to the false alarms
_MOST_LISTED = 10
_BASE_IN_DOUBT = ("base_guessed", "base_by_order")
_ROWS_MISSING = ("unfinished", "file_cut_off")


@dataclass(frozen=True)
class GateResult:
    percent: float
    judged: int
    unjudged: int
    regressions: Sequence[Comparison] = ()
    unsettled: Sequence[tuple[Comparison, str]] = ()  # past the gate, with why that is not settled
    unconfirmed: Sequence[Comparison] = ()  # past the gate by no more than their noise explains
    obstacles: Sequence[str] = ()  # what keeps the run as a whole from passing
    left_out: Sequence[str] = ()  # the benchmarks of the rows that were skipped or doubted
    runs_apart: bool = False  # there are several runs, each compared only within itself

    @property
    def outcome(self) -> Literal["passed", "failed", "could not judge"]:
        if self.regressions:
            return "failed"
        return "could not judge" if self.unsettled or self.obstacles else "passed"

    @property
    def headline(self) -> str:
        limit = f"more than {self.percent:g}% worse"
        if self.regressions:
            return f"failed, {len(self.regressions)} of {_rows(self.judged)} {limit} with confidence"
        if self.obstacles:
            return f"not passed, {self.obstacles[0]}"
        if self.unsettled:
            return f"not passed, {_rows(len(self.unsettled))} may be {limit} and could not be judged"
        passed = "only within each run" if self.runs_apart else "passed"
        return f"{passed}, none of {_rows(self.judged)} is {limit} with confidence"

    def details(self) -> Iterator[str]:
        yield from self.obstacles[0 if self.regressions else 1 :]
        if self.runs_apart:
            yield "the runs were not compared with each other: for that, name the earlier one with --base"
        yield from (f"regression: {_row_text(row)}" for row in self.regressions)
        yield from _first([f"not settled: {_row_text(row)}; {why}" for row, why in self.unsettled])
        yield from _first([f"past the gate without confidence: {_row_text(r)}" for r in self.unconfirmed])
        if self.judged and self.unjudged:
            yield f"{_rows(self.unjudged)} had no test that the gate can use"
        if self.left_out:
            more = ", ..." * (len(self.left_out) > _MOST_LISTED)
            yield f"skipped or in doubt: {', '.join(self.left_out[:_MOST_LISTED])}{more}"


def check_percent(percent: float) -> None:
    if not 0 <= percent < math.inf:
        raise InputError(f"the gate is a percentage of 0 or more, not {percent!r}")


def gate(results: Results, percent: float) -> GateResult:
    """All rows together have one 5% chance of an interval that misses (Bonferroni)."""
    check_percent(percent)
    rows = results.comparisons
    if guess := next((note for note in results.notes if note.code in _BASE_IN_DOUBT), None):
        base = (guess.details or {}).get("base")
        ask = f"it is not certain that {base} is the base: name the base with --base"
        return GateResult(percent, 0, len(rows), obstacles=[ask])

    judged = sum(map(_is_tested, rows))
    alpha = ALPHA / max(judged, 1)
    regressions, unsettled, unconfirmed = [], [], []
    for row in rows:
        if not _is_past(row, _ratio(row), percent):
            if _is_masked(row, percent):
                unsettled.append(
                    (row, f"for a typical call the change is {percent_or_factor(row.typical or 1)}")
                )
        elif _is_tested(row) and _is_confirmed(row, percent, alpha):
            regressions.append(row)
        elif why := _why_unsettled(row, percent, alpha):
            unsettled.append((row, why))
        else:
            unconfirmed.append(row)
    left_out = dict.fromkeys(row.benchmark.name for row in rows if row.doubted or row.status == "skipped")
    return GateResult(
        percent,
        judged,
        len(rows) - judged,
        regressions,
        unsettled,
        unconfirmed,
        [*_obstacles(results, judged)],
        [*left_out],
        _lie_apart(results.header),
    )


def suspects(rows: Sequence[Comparison], percent: float) -> list[str]:
    """The benchmarks that deserve further passes: those past the gate, and those too noisy to tell.

    A row that is beyond all doubt needs none.
    """

    def is_suspect(row: Comparison) -> bool:
        if row.doubted or (row.estimate and _is_confirmed(row, percent, _BEYOND_DOUBT)):
            return False
        return _is_past(row, _ratio(row), percent) or any(
            _is_past(row, end, percent, _MAY_HIDE) for end in row.interval or ()
        )

    return list(dict.fromkeys(row.benchmark.name for row in rows if is_suspect(row)))


def _obstacles(results: Results, judged: int) -> Iterator[str]:
    if results.failed:
        yield "a case failed"
    if not judged:
        yield "no row could be judged; a row needs repeats on both sides, and no failed check"
    if any(note.code in _ROWS_MISSING for note in results.notes):
        yield "the results are incomplete"


def _lie_apart(header: Header) -> bool:
    within = [header.side(variant).run == header.side(base).run for variant, base in header.bases.items()]
    return bool(header.runs and within) and all(within)


def _is_tested(row: Comparison) -> bool:
    # asv and pyperf test, but print no p.
    by_tool = row.verdict != "inconclusive" or any(note.code == "not_significant" for note in row.findings)
    return not row.doubted and row.metric.direction_known and (row.p is not None or by_tool)


def _ratio(row: Comparison) -> float:
    """A row's ratio, also from a base of 0 or less. It is 1 where a side is missing."""
    if row.ratio is not None:
        return row.ratio
    if row.base_value is None or row.value is None:
        return 1.0
    return 1 + (row.value - row.base_value) / (abs(row.base_value) or math.ulp(0))


def _is_past(row: Comparison, ratio: float, percent: float, by: float = 1.0) -> bool:
    """Whether a ratio is worse than the gate allows, by a further factor."""
    higher = row.metric.higher_is_better
    ratio = ratio * by if higher else ratio / by
    return row.metric.direction_known and verdict(ratio, ratio, percent, higher) == "worse"


def _is_confirmed(row: Comparison, percent: float, alpha: float) -> bool:
    if row.estimate:
        return all(_is_past(row, end, percent) for end in row.estimate.interval(1 - alpha))
    return (row.p or 0) <= alpha and row.verdict != "inconclusive"


def _is_masked(row: Comparison, percent: float) -> bool:
    """Whether a few stray values leave the mean open, while most show a large regression."""
    is_open = any(_is_past(row, end, percent) for end in row.interval or ())
    return is_open and _is_past(row, row.typical or 1, percent, _FAR_IF_WORSE)


def _why_unsettled(row: Comparison, percent: float, alpha: float) -> str | None:
    if not _is_tested(row):
        return "its verdict is withheld" if row.doubted else "it has no test"
    if row.least_p > alpha:
        return f"it has too few samples to reach p = {alpha:.2g}, however large the change"
    far = _FAR_IF_WORSE if row.verdict == "worse" else _FAR
    if _is_past(row, _ratio(row), percent, far) or _is_masked(row, percent):
        return "the change is large, but the measurements are too few or too noisy to confirm it"
    return None


def _first(lines: Sequence[str]) -> Iterator[str]:
    yield from lines[:_MOST_LISTED]
    if len(lines) > _MOST_LISTED:
        yield f"and {len(lines) - _MOST_LISTED} more like these"


def _row_text(row: Comparison) -> str:
    moved = f"from {row.base_value:g} to {row.value:g}" if row.ratio is None else percent_or_factor(row.ratio)
    return f"{row.benchmark.name}, {row.metric.name}, {row.variant}: {moved}"


def _rows(count: int) -> str:
    return f"{count} row" if count == 1 else f"{count} rows"
