"""Judges the batches of a run that was saved in format version 1, as that release did."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlalab.results.changes import percent_or_factor
from xlalab.results.comparison import Comparison
from xlalab.results.paired import advice, log_ratio, with_figures
from xlalab.results.records import Batch
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate, verdict

# A lone pair is at the mercy of one interruption; a placement or a process is already a median.
PAIR_TRIM = 0.2
# A spell is reported when it holds at least this share of the pairs.
SPELL_SHARE = 0.1


@dataclass(frozen=True)
class _Level:
    """The highest level that was repeated, and the batches of each of its units."""

    name: str
    groups: Sequence[Sequence[Batch]]

    def estimate(self, read: Callable[[Batch], float]) -> Estimate | None:
        means = [
            np.average([read(b) for b in group], weights=[b.pairs for b in group]) for group in self.groups
        ]
        return paired.across(means, PAIR_TRIM if self.name == "pairs" else 0.0)

    def centre(self, variant: str) -> Estimate | None:
        return self.estimate(lambda batch: math.log(batch.values[variant]))

    def ratio(self, base: str, variant: str) -> Estimate | None:
        estimate = self.estimate(lambda batch: log_ratio(batch, base, variant))
        resolution = np.median([batch.resolution for group in self.groups for batch in group])
        if estimate is None:
            return None
        # Not paired.with_bound, which would narrow the intervals that these runs have always had.
        return replace(estimate, standard_error=math.hypot(estimate.standard_error, resolution / 2))


def compare_version_1(blank: Comparison, batches: Sequence[Batch]) -> Comparison:
    base, variant = blank.base, blank.variant
    both = [batch for batch in batches if base in batch.values and variant in batch.values]
    if variant is None or not both:
        base_value, base_band = _alone(batches, base)
        value, band = _alone(batches, variant)
        return replace(blank, base_value=base_value, base_band=base_band, value=value, band=band)

    level = _level(both)
    estimate = level.ratio(base, variant)
    ratio = estimate.ratio if estimate else math.exp(log_ratio(both[0], base, variant))
    base_time, time = (level.centre(name) or both[0].values[name] for name in (base, variant))
    row = _with_spells(with_figures(blank, ratio, estimate, base_time, time), variant, both)
    scope = [] if level.name == "processes" else ["the interval is within one process"]
    return row.with_notes(*advice(row, level.name), *scope)


def _level(batches: Sequence[Batch]) -> _Level:
    if len({batch.process for batch in batches}) > 1:
        return _Level("processes", _grouped(batches, lambda batch: batch.process))
    if all(batch.placement is not None for batch in batches):
        return _Level("placements", _grouped(batches, lambda batch: batch.placement))
    return _Level("pairs", [[batch] for batch in batches])


def _grouped(batches: Sequence[Batch], key: Callable[[Batch], object]) -> list[list[Batch]]:
    groups = defaultdict(list)
    for batch in batches:
        groups[key(batch)].append(batch)
    return list(groups.values())


def _alone(batches: Sequence[Batch], variant: str | None) -> tuple[float | None, tuple[float, float] | None]:
    own = [batch for batch in batches if variant in batch.values]
    if variant is None or not own:
        return None, None
    centre = _level(own).centre(variant)
    return (centre.ratio, centre.interval()) if centre else (own[0].values[variant], None)


def _with_spells(row: Comparison, variant: str, batches: Sequence[Batch]) -> Comparison:
    enough = SPELL_SHARE * sum(batch.pairs for batch in batches)
    spells = [[batch for batch in batches if batch.host == state] for state in ("fast", "slow")]
    if any(sum(batch.pairs for batch in spell) < enough for spell in spells):
        return row
    fast, slow = (_level(spell).ratio(row.base, variant) for spell in spells)
    if not (fast and slow and paired.differ(fast, slow, by=row.margin)):
        return row
    text = (
        f"the ratio depends on the host's state: {percent_or_factor(fast.ratio)} in its fast spells, "
        f"{percent_or_factor(slow.ratio)} in its slow ones"
    )
    # One verdict would then only say which spell happened to last longer.
    conflict = len({verdict(*spell.interval(), row.margin) for spell in (fast, slow)} - {"inconclusive"}) > 1
    text += "; a machine with a core to itself would settle it" if conflict else ""
    return replace(row, doubted=row.doubted or conflict).with_notes(text)
