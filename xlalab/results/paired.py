"""From batches of interleaved blocks to a comparison."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlalab import units
from xlalab.results.comparison import Comparison
from xlalab.results.records import Batch
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate, verdict

# A lone pair is at the mercy of one interruption; a placement or a process is already a median.
PAIR_TRIM = 0.2
# A spell is reported when it holds at least this share of the pairs.
SPELL_SHARE = 0.1
HOPELESS_EFFORT = 50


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
        estimate = self.estimate(lambda batch: _log_ratio(batch, base, variant))
        resolution = np.median([batch.resolution for group in self.groups for batch in group])
        return estimate and paired.with_resolution(estimate, float(resolution))


def _log_ratio(batch: Batch, base: str, variant: str) -> float:
    # A batch's ratios are against its own first variant, which need not be the base that was asked for.
    return batch.log_ratios.get(variant, 0.0) - batch.log_ratios.get(base, 0.0)


def compare_paired(blank: Comparison, batches: Sequence[Batch]) -> Comparison:
    base, variant = blank.base, blank.variant
    both = [batch for batch in batches if base in batch.values and variant in batch.values]
    if variant is None or not both:
        base_value, base_band = _alone(batches, base)
        value, band = _alone(batches, variant)
        return replace(blank, base_value=base_value, base_band=base_band, value=value, band=band)

    level = _level(both)
    estimate = level.ratio(base, variant)
    base_value, base_band = _alone(both, base)
    assert base_value is not None
    ratio = estimate.ratio if estimate else math.exp(_log_ratio(both[0], base, variant))
    # The variant's centre follows from the paired ratio, so that the three figures of a row agree.
    value = base_value * ratio
    spread = level.centre(variant)
    row = replace(
        blank,
        base_value=base_value,
        base_band=base_band,
        value=value,
        band=replace(spread, log_ratio=math.log(value)).interval() if spread else None,
        estimate=estimate,
        bare_ratio=ratio,
    )
    row = _with_spells(row, variant, both)
    return replace(row, notes=(*row.notes, *_advice(row, level), *_scope(level)))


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


def _scope(level: _Level) -> Iterator[str]:
    if level.name != "processes":
        yield f"interval over {'code placements' if level.name == 'placements' else 'pairs'} in one process"


def _advice(row: Comparison, level: _Level) -> Iterator[str]:
    if row.verdict != "inconclusive" or row.doubted:
        return
    if row.estimate is None:
        yield "too few samples for an interval: resume or repeat the run"
        return
    effort = paired.effort_to_settle(row.estimate, row.margin)
    wider = f"a margin of {math.ceil(paired.margin_for_same(row.estimate) * 10) / 10:g}% would call it same"
    remedy = "use a quieter machine" if level.name == "processes" else "try the thorough preset"
    if effort > HOPELESS_EFFORT:
        noisy = row.estimate.half_width() > row.margin / 100
        cause = "too noisy for" if noisy else "the change sits right on"
        yield f"{cause} the {row.margin:g}% margin: {remedy}, or {wider}"
    else:
        yield f"about {math.ceil(effort)}× the {level.name} would settle it ({remedy}), or {wider}"


def _with_spells(row: Comparison, variant: str, batches: Sequence[Batch]) -> Comparison:
    enough = SPELL_SHARE * sum(batch.pairs for batch in batches)
    spells = [[batch for batch in batches if batch.host == state] for state in ("fast", "slow")]
    if any(sum(batch.pairs for batch in spell) < enough for spell in spells):
        return row
    fast, slow = (_level(spell).ratio(row.base, variant) for spell in spells)
    if not (fast and slow and paired.differ(fast, slow, by=row.margin)):
        return row
    text = (
        f"the ratio depends on the host's state: {units.change(fast.ratio)} in its fast spells, "
        f"{units.change(slow.ratio)} in its slow ones"
    )
    # One verdict would then only say which spell happened to last longer.
    conflict = len({verdict(*spell.interval(), row.margin) for spell in (fast, slow)} - {"inconclusive"}) > 1
    text += "; a machine with a core to itself would settle it" if conflict else ""
    return replace(row, notes=(*row.notes, text), doubted=row.doubted or conflict)
