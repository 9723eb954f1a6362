"""All that is known of format versions 1 and 2.

`converted` turns their lines into today's. Version 1 measured in a way of its own, which it records as the
design `placements`. Only such runs have that design, so its judge is here too.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xlalab.errors import InputError
from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.paired import advice, log_ratio, with_figures
from xlalab.results.passes import Conditions
from xlalab.results.records import CLOCKS, Batch
from xlalab.stats import paired
from xlalab.stats.estimate import Estimate, verdict

VERSIONS = (1, 2)
_RENAMED = {
    "batch": {
        "host": "core_state",
        "pairs": "rounds",
        "crowding": "sentinel_ratio",
        "tick": "reference_loop_seconds",
    },
    "visit": {"core": "core_state"},
}
# A version 1 header gives only the name of its preset.
_PROCESSES = {"quick": 1, "thorough": 8}

_Fields = dict[str, Any]
_Lines = list[tuple[int, _Fields]]
# What the conversion raises on a field that is missing or of the wrong type.
_DAMAGE = (AttributeError, LookupError, TypeError)


def converted(header: _Fields, lines: _Lines, name: str) -> tuple[_Fields, _Lines]:
    """The header and the numbered lines of an old file, as they are written today.

    Version 2 only added to version 1, and saved a run of version 1 as it was, so both are read alike.
    """
    timed: dict[str, str] = {}
    sampled: dict[str, str] = {}
    new: _Lines = []
    for number, fields in lines:
        try:
            timed |= dict(_designs_shown(fields))
            if fields.get("source") == "measured":  # A run of memory or compile time has nothing else.
                sampled[fields["variant"]] = "interleaved"
            new += ((number, record) for record in _records(fields))
        except _DAMAGE as error:
            raise InputError(f"{name}:{number}: not a line of a saved run: {error!r}") from None
    has_finished = any(fields.get("record") == "finished" for _, fields in new)
    try:
        return _header(header, sampled | timed, has_finished), new
    except _DAMAGE as error:
        raise InputError(f"{name}:1: bad header: {error!r}") from None


def _header(old: _Fields, shown: dict[str, str], has_finished: bool) -> _Fields:
    header = dict(old)
    guests, pooled, runs = (header.pop(key, None) or () for key in ("guests", "pooled", "runs"))
    threads = header.pop("threads", None) or {}
    header["identity"] = header.pop("subject", None)
    if header.get("preset") and not (header.get("passes") or header.get("bases") or runs):
        header["identity"] = {"(title)": header["name"]}  # Version 1 did not name the functions.
        if has_finished:
            header["processes"] = _PROCESSES.get(header["preset"])

    sides: dict[str, _Fields] = {}
    for label in dict.fromkeys([*header["variants"], *shown]):
        run = max((run for run in runs if label.endswith(f" @ {run}")), key=len, default=None)
        side = {"variant": label.removesuffix(f" @ {run}") if run else label, "run": run}
        if label in threads:
            side |= {"variant": label.rpartition(", ")[0], "threads": threads[label]}
        sides[label] = side | {"pooled": label in pooled, "statistic": "trimmed"}
    # A variant that always failed was measured like the others of its run.
    of_run = {sides[label]["run"]: design for label, design in shown.items()}
    for label, side in sides.items():
        design = shown.get(label) or of_run.get(side["run"]) or _design_planned(header)
        side["design"] = "guests" if label in guests else design
    design = next((side["design"] for side in sides.values()), "imported")
    plain = {"run": None, "pooled": False, "design": design, "statistic": "trimmed"}
    sides = {label: side for label, side in sides.items() if side != plain | {"variant": label}}
    return header | {"design": design, "statistic": "trimmed", "sides": sides}


def _designs_shown(fields: _Fields) -> Iterator[tuple[str, str]]:
    """The variants whose design follows from the kind of this record."""
    kind = fields.get("record")
    if kind == "batch":
        design = "placements" if fields.get("pass_number") is None else "interleaved"
        yield from ((variant, design) for variant in fields["values"])
    elif kind in ("sample", "summary") and fields.get("source") != "measured":
        yield fields["variant"], "imported"
    elif kind == "sample" and fields["metric"] in CLOCKS:
        yield fields["variant"], "duel"


def _design_planned(header: _Fields) -> str:
    if header.get("preset"):
        return "interleaved" if header.get("passes") else "placements"
    return "duel" if header.get("machine") else "imported"


def _records(old: _Fields) -> Iterator[_Fields]:
    kind = old.get("record", "")
    fields = {_RENAMED.get(kind, {}).get(name, name): value for name, value in old.items()}
    if kind == "batch" and fields.get("core_state") in ("fast", "slow"):
        fields |= {"spell": fields["core_state"], "core_state": None}
    elif kind == "sample":
        fields.pop("source", None)
    elif kind == "finished" and (seconds := fields.pop("compile_seconds", None)):
        visit = {"pass_number": fields["process"], "variants": [*seconds], "compile_seconds": seconds}
        yield fields | visit | {"record": "visit"}
    yield fields


# A lone pair is at the mercy of one interruption; a placement or a process is already a median.
_PAIR_TRIM = 0.2
# A spell is reported when it holds at least this share of the pairs.
_SPELL_SHARE = 0.1


@dataclass(frozen=True)
class _Level:
    """The highest level that was repeated, and the batches of each of its units."""

    name: str
    groups: Sequence[Sequence[Batch]]

    def estimate(self, read: Callable[[Batch], float]) -> Estimate | None:
        means = [
            np.average([read(b) for b in group], weights=[b.rounds for b in group]) for group in self.groups
        ]
        return paired.across(means, _PAIR_TRIM if self.name == "pairs" else 0.0)

    def centre(self, variant: str) -> Estimate | None:
        return self.estimate(lambda batch: math.log(batch.values[variant]))

    def ratio(self, base: str, variant: str) -> Estimate | None:
        estimate = self.estimate(lambda batch: log_ratio(batch, base, variant))
        resolution = np.median([batch.resolution for group in self.groups for batch in group])
        if estimate is None:
            return None
        # Not paired.with_bound, which would narrow the intervals that these runs have always had.
        return replace(estimate, standard_error=math.hypot(estimate.standard_error, resolution / 2))


def compare_placements(blank: Comparison, batches: Sequence[Batch], run: Conditions) -> Comparison:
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
    scope = [] if level.name == "processes" else [note("one_process")]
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
    enough = _SPELL_SHARE * sum(batch.rounds for batch in batches)
    spells = [[batch for batch in batches if batch.spell == state] for state in ("fast", "slow")]
    if any(sum(batch.rounds for batch in spell) < enough for spell in spells):
        return row
    fast, slow = (_level(spell).ratio(row.base, variant) for spell in spells)
    if not (fast and slow and paired.differ(fast, slow, by=row.margin)):
        return row
    # One verdict would then only say which spell happened to last longer.
    conflict = len({verdict(*spell.interval(), row.margin) for spell in (fast, slow)} - {"inconclusive"}) > 1
    return row.with_notes(note("spells_conflict" if conflict else "spells", fast=fast.ratio, slow=slow.ratio))
