"""Judges a row whose sides come from different runs. Machine drift between them does not cancel."""

import math
from collections.abc import Sequence
from dataclasses import replace

from xlalab.results import allowances
from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.paired import value_and_band
from xlalab.results.passes import Conditions, time_alone
from xlalab.results.records import Batch, Note
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate


def compare_between_runs(blank: Comparison, batches: Sequence[Batch], run: Conditions) -> Comparison:
    """Compare two runs' batches. Each side keeps the time that its own run gave."""
    names = blank.base, str(blank.variant)
    (base_core, base), (core, time) = (time_alone(batches, name, run) for name in names)
    values, bands = zip(*map(value_and_band, (base, time)), strict=True)
    row = replace(blank, base_value=values[0], value=values[1], base_band=bands[0], band=bands[1])
    if not (values[0] and values[1]):
        is_plain = any(values) and row.status == "ok"
        return row.with_notes(note("no_partner", side=names[values[0] is None])) if is_plain else row
    row = replace(row, bare_ratio=values[1] / values[0], core=core if core == base_core else "shared")
    if not (isinstance(base, Estimate) and isinstance(time, Estimate)):
        return row.with_notes(note("too_few_passes"))
    # Some code follows the clock speed and some does not. A change of speed therefore widens the interval,
    # and does not correct the ratio.
    loops = run.loop_seconds
    clock = abs(math.log(loops[names[1]] / loops[names[0]])) if set(names) <= set(loops) else 0.0
    row = replace(row, estimate=paired.difference(base, time))
    if any(name in (batch.threaded or ()) for batch in batches for name in names):
        row = _allowing(row, "drift_threads", math.hypot(allowances.THREADED_RUNS.bound(), clock))
        # A short call that waits for a thread's turn on a CPU may take any multiple of its time.
        slower, its_core = (names[1], core) if values[1] > values[0] else (names[0], base_core)
        may_have_waited = its_core == "shared" and row.verdict != "inconclusive"
        return row.with_notes(note("threads_shared", side=slower)) if may_have_waited else row
    if row.core == "quiet":
        return _allowing(row, "drift", math.hypot(allowances.QUIET_RUNS.bound(), clock))
    return _allowing(row, "drift_shared", math.hypot(allowances.OTHER_RUNS.bound(), clock))


def allow_for_drift(row: Comparison, given: tuple[Note, ...]) -> Comparison:
    """Widen the interval of a row of samples, whose core is unknown.

    The row goes back to the `given` notes, since advice about the narrower interval no longer holds.
    """
    if row.estimate is None or row.metric.unit != "s":
        return row
    return _allowing(replace(row, findings=given), "drift_shared", allowances.OTHER_RUNS.bound())


def _allowing(row: Comparison, code: str, bound: float) -> Comparison:
    assert row.estimate is not None
    return replace(row, estimate=paired.with_bound(row.estimate, bound)).with_notes(note(code))
