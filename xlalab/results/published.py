"""Judges a row that some tool printed without its samples."""

import math
from dataclasses import replace

from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.records import Summary
from xlalab.stats.estimate import Verdict, verdict
from xlalab.stats.unpaired import ALPHA, from_errors, least_rank_p, recover

_WIDEST_ERROR = 0.25  # beyond this share of a value, its error no longer carries over to its logarithm
_FEWEST_FOR_RANK_TEST = 4
_NOISY_SPREAD = 0.10


def compare_published(row: Comparison, base: Summary, other: Summary) -> Comparison:
    """Judge two printed summaries. `row` already holds their values, if any were printed."""
    printed = _against(base, other)
    ratio, p = printed.ratio, printed.p
    if ratio is not None and not 0 <= ratio < math.inf:
        ratio = None
    if ratio and printed.interval and 0 < printed.interval[0] <= ratio <= printed.interval[1] < math.inf:
        with_interval = replace(row, estimate=recover(ratio, *printed.interval, p))
        if not (printed.significant or printed.insignificant):
            return replace(with_interval, source="imported")  # our own CSV, which brings its notes along
        if printed.significant or with_interval.verdict not in ("better", "worse"):
            return with_interval.with_notes(note("tools_test"))
    if not has_delta(printed) and (derived := _from_spreads(row, base, other)):
        return derived

    judged: Verdict = "inconclusive"
    if (printed.significant or (p is not None and p <= ALPHA)) and not printed.insignificant:
        if ratio is not None:
            judged = verdict(ratio, ratio, row.margin, row.metric.higher_is_better)
        elif base.value == 0 and other.value:
            judged = "better" if (other.value > 0) == row.metric.higher_is_better else "worse"
    elif p == 1 and base.value == other.value == 0 and not printed.insignificant:
        judged = "same"  # as our own CSV writes a count that is 0 throughout
    if ratio is None:
        ratio = ratio_of(row.base_value, row.value)

    notes = [note("negligible")] if judged == "same" and p != 1 else []
    if printed.significant:
        notes.append(note("tools_test"))
    # If no test was printed, the file's reader has often left a more exact note.
    if judged == "inconclusive" and ((why := _why_not_judged(printed)) != "no_test" or not row.findings):
        notes.append(note(why))
    if min(base.n or math.inf, other.n or math.inf) < _FEWEST_FOR_RANK_TEST:
        notes.append(note("few_for_test", least=_FEWEST_FOR_RANK_TEST))
    if ratio is not None and max(base.spread or 0, other.spread or 0) >= max(_NOISY_SPREAD, abs(ratio - 1)):
        code = "spread_hides_change" if judged == "inconclusive" else "wide_spread"
        notes.append(note(code, spread=_NOISY_SPREAD))
    # The tools that print a p use a rank test. Without its counts, nothing shows that p could be lower.
    counts = base.n or other.n or 0, other.n or base.n or 0
    least_p = min(p, least_rank_p(*counts)) if p and min(counts) > 0 else p or 0.0
    return replace(row, bare_ratio=ratio, bare_p=p, least_p=least_p, bare_verdict=judged).with_notes(*notes)


def _from_spreads(row: Comparison, base: Summary, other: Summary) -> Comparison | None:
    ratio = ratio_of(base.value, other.value)
    if not (ratio and base.error and other.error) or min(base.error, other.error) < 0:
        return None
    if max(base.error, other.error) > _WIDEST_ERROR:
        return replace(row, bare_ratio=ratio).with_notes(note("spread_like_value"))
    estimate = from_errors(ratio, (base.error, base.n), (other.error, other.n))
    return replace(row, estimate=estimate).with_notes(note("from_spreads"))


def _why_not_judged(printed: Summary) -> str:
    """The code of the note that says so."""
    if printed.insignificant or (printed.p or 0) > ALPHA:
        return "not_significant"
    if printed.ratio is not None and printed.n and printed.p is None:
        return "no_p"
    return "no_test"


def ratio_of(base: float | None, other: float | None) -> float | None:
    if base is None or other is None:
        return None
    if base == other:
        return 1.0
    return other / base if base > 0 and 0 <= other / base < math.inf else None


def _against(base: Summary, other: Summary) -> Summary:
    """`other` with its figures against `base`. A table prints them against its first column."""
    if not has_delta(base):
        return other
    if has_delta(other):
        ratio = other.ratio / base.ratio if other.ratio and base.ratio else None
        return replace(other, ratio=ratio, p=None, insignificant=False, significant=None, interval=None)
    low, high = base.interval or (0, 0)
    ratio, interval = 1 / base.ratio if base.ratio else None, (1 / high, 1 / low) if low and high else None
    tested = replace(other, p=base.p, insignificant=base.insignificant, significant=base.significant)
    return replace(tested, ratio=ratio, interval=interval)


def has_delta(summary: Summary) -> bool:
    return summary.ratio is not None or summary.p is not None or summary.insignificant
