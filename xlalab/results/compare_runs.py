"""Several runs as one Results: side by side, or each variant against its namesake in an earlier run."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from xlalab.errors import InputError
from xlalab.results import machine
from xlalab.results.notes import note
from xlalab.results.passes import reported
from xlalab.results.records import (
    Batch,
    End,
    Finished,
    Geomean,
    GoOrigin,
    Header,
    Note,
    Probe,
    Record,
    Sample,
    Side,
    Summary,
    Visit,
)
from xlalab.results.results import Results


def side_by_side(runs: Sequence[Results], labels: Sequence[str] | None = None) -> Results:
    """Several runs, never pooled: `new @ label` is compared with its own `old @ label`."""
    records: list[Record] = []
    sides: dict[str, Side] = {}
    bases: dict[str, str] = {}
    for run, label in zip(runs, _distinct(labels or [_short_name(run) for run in runs]), strict=True):
        own = _sides([run], label)
        sides |= {side.label: side for side in own.values()}
        first, *others = run.header.variants
        own_bases = run.header.bases or dict.fromkeys(others, first)
        bases |= {own[variant].label: own[base].label for variant, base in own_bases.items()}
        if where := machine.label(run.header):
            records.append(note("measured_on", run=label, machine=where))
        records += _relabelled(run, own, label)
    if not bases:  # Runs of one variant each are compared with the first.
        records += machine.differences([run.header for run in runs])
    lead = runs[0].header
    header = Header(lead.name, tuple(sides), lead.margin, lead.preset, design=lead.design)
    return Results(replace(header, statistic=lead.statistic, bases=bases, sides=sides), records)


def against_base(
    base: Sequence[Results], others: Sequence[Results], labels: Sequence[str], margin: float
) -> Results:
    """Compare `others` with `base`. The runs of each side are pooled, and `labels` names the two sides."""
    pools = dict(zip(labels, (base, others), strict=True))
    sides = {label: _sides(runs, label) for label, runs in pools.items()}
    before, after = sides.values()
    pairs = [(*before, *after)] if len(before) == len(after) == 1 else [(v, v) for v in before if v in after]
    if not pairs:
        raise InputError(
            f"the runs have no variant in common: {labels[0]} has {', '.join(before)}, "
            f"and {labels[1]} has {', '.join(after)}"
        )
    bases = {after[new].label: before[old].label for old, new in pairs}
    paired = {name for pair in pairs for name in pair}
    records: list[Record] = [
        note("only_in", name=name, run=label)
        for label, own in sides.items()
        for name in own
        if name not in paired
    ]
    records += machine.differences([base[0].header, others[0].header])
    numbers = itertools.count()
    for label, runs in pools.items():
        for run in runs:
            records += _numbered(_relabelled(run, sides[label], label), numbers, whole=len(runs) > 1)
    first, last = base[0].header, others[0].header
    header = Header(
        f"{last.name}: {labels[1]} against {labels[0]}",
        tuple(name for variant, its_base in bases.items() for name in (its_base, variant)),
        margin,
        machine=first.machine if first.machine == last.machine else {},
        bases=bases,
        design=first.design,
        statistic=first.statistic,
        sides={side.label: side for own in sides.values() for side in own.values()},
    )
    return Results(header, records)


def _short_name(run: Results) -> str:
    return run.path.stem if run.path else run.header.run_name or run.header.created or "run"


def _distinct(labels: Sequence[str]) -> list[str]:
    return [f"{label} ({i + 1})" if labels.count(label) > 1 else label for i, label in enumerate(labels)]


def _sides(pool: Sequence[Results], label: str) -> dict[str, Side]:
    """What the variants of these runs become, once the runs go by this label."""
    if len({run.header.statistic for run in pool}) > 1:
        raise InputError(
            f"some runs of {label} give the mean and some a typical call, so they cannot be pooled"
        )
    found = {name: run.header.side(name) for run in pool for name in run.header.variants}
    return {
        name: replace(
            side, run=f"{side.run} @ {label}" if side.run else label, pooled=side.pooled or len(pool) > 1
        )
        for name, side in found.items()
    }


def _relabelled(run: Results, sides: Mapping[str, Side], label: str) -> list[Record]:
    """A run's records with its variants renamed, so that they can be shown beside another run's."""
    names = {name: sides[name].label for name in run.header.variants}
    records = (*(record for record in run.records if not isinstance(record, Note)), *run.notes)
    return [renamed for record in records for renamed in _renamed(record, names, label)]


def _renamed(record: Record, names: Mapping[str, str], label: str) -> list[Record]:
    def keys(by_variant: Mapping[str, float]) -> dict[str, float]:
        return {names.get(variant, variant): value for variant, value in by_variant.items()}

    def listed(variants: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return variants and tuple(names.get(variant, variant) for variant in variants)

    match record:
        case Batch():
            record = replace(record, threaded=listed(record.threaded), uneven=listed(record.uneven))
            values, log_ratios = keys(record.values), keys(record.log_ratios)
            typical = record.typical and keys(record.typical)
            return [replace(record, values=values, log_ratios=log_ratios, typical=typical)]
        case Visit() | Finished() | End():
            return []  # The run's notes already say how far it came.
        case Note(benchmark=None):
            return [replace(record, run=f"{label}: {record.run}" if record.run else label)]
        case Note(variant=None):  # It now concerns only this run's variants, and still blames none of them.
            details = {"who": None, **(record.details or {})}
            return [replace(record, variant=name, details=details) for name in names.values()]
        case Sample() | Summary() | GoOrigin() | Geomean() | Note() | Probe():
            return [replace(record, variant=names.get(str(record.variant), str(record.variant)))]
    return [record]


def _numbered(records: Sequence[Record], numbers: Iterator[int], whole: bool) -> Iterator[Record]:
    """Renumber processes and passes, so that none is paired with one of another run.

    With `whole`, the whole run counts as one process.
    """
    given: dict[tuple[str, int], int] = {}

    def number(kind: str, own: int) -> int:
        if (kind, own) not in given:
            given[kind, own] = next(numbers)
        return given[kind, own]

    for record in reported(records) if whole else records:
        if isinstance(record, Batch | Sample):
            record = replace(record, process=number("process", 0 if whole else record.process))
        if isinstance(record, Batch) and record.pass_number is not None:
            record = replace(record, pass_number=number("pass", record.pass_number))
        yield record
