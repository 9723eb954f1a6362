"""Judges a row whose sides come from different runs. Machine drift between them does not cancel."""

import math
from collections.abc import Sequence
from dataclasses import replace

from xlalab.results.comparison import Comparison
from xlalab.results.paired import TOO_FEW_SAMPLES, value_and_band
from xlalab.results.passes import Conditions, time_alone
from xlalab.results.records import Batch
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate

# How far a time moves between runs of the same code, as 95% bounds on its log. See docs/method.md.
_ON_QUIET_CORES, _WITH_THREADS, _OTHERWISE = 0.25, 1.5, 0.8


def compare_runs(blank: Comparison, batches: Sequence[Batch], run: Conditions) -> Comparison:
    """Compare two runs' batches. Each side keeps the time that its own run gave."""
    names = blank.base, str(blank.variant)
    (base_core, base), (core, time) = (time_alone(batches, name, run) for name in names)
    values, bands = zip(*map(value_and_band, (base, time)), strict=True)
    row = replace(blank, base_value=values[0], value=values[1], base_band=bands[0], band=bands[1])
    if not (values[0] and values[1]):
        is_plain = any(values) and row.status == "ok"
        return row.with_notes(f"only in {names[values[0] is None]}") if is_plain else row
    row = replace(row, bare_ratio=values[1] / values[0], core=core if core == base_core else "shared")
    if not (isinstance(base, Estimate) and isinstance(time, Estimate)):
        return row.with_notes(TOO_FEW_SAMPLES)
    # Some code follows the clock speed and some does not. A change of speed therefore widens the interval,
    # and does not correct the ratio.
    ticks = run.ticks
    clock = abs(math.log(ticks[names[1]] / ticks[names[0]])) if set(names) <= set(ticks) else 0.0
    row = replace(row, estimate=paired.difference(base, time))
    if any(name in (batch.threaded or ()) for batch in batches for name in names):
        return _allowing(row, math.hypot(_WITH_THREADS, clock), ", since threads depend on the other cores")
    if row.core == "quiet":
        return _allowing(row, math.hypot(_ON_QUIET_CORES, clock), "")
    return _allowing(row, math.hypot(_OTHERWISE, clock))


def allow_for_drift(row: Comparison, given_notes: tuple[str, ...]) -> Comparison:
    """Widen the interval of a row of samples, whose core is unknown.

    The row goes back to `given_notes`, since advice about the narrower interval no longer holds.
    """
    if row.estimate is None or row.metric.unit != "s":
        return row
    return _allowing(replace(row, notes=given_notes), _OTHERWISE)


def _allowing(row: Comparison, bound: float, why: str = ", since a core may have been shared") -> Comparison:
    assert row.estimate is not None
    said = (
        f"separate runs: the interval allows for drift between them{why}; one run of both versions is sharper"
    )
    return replace(row, estimate=paired.with_bound(row.estimate, bound)).with_notes(said)
