"""Turns records into comparisons. Every table, figure and verdict goes through `judge`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xlalab.results.between_runs import allow_for_drift, compare_between_runs
from xlalab.results.comparison import Comparison, Status
from xlalab.results.extent import shortfall
from xlalab.results.gc_pause import without_collection
from xlalab.results.notes import ABOUT_TIMING, note
from xlalab.results.old_runs import compare_placements
from xlalab.results.passes import Conditions, compare_passes
from xlalab.results.probes import with_probes
from xlalab.results.records import (
    CLOCKS,
    Batch,
    Benchmark,
    Header,
    Metric,
    Note,
    Probe,
    Record,
    Sample,
    Side,
    Summary,
)
from xlalab.results.samples import compare_samples

# The designs that time in batches, each with its judge. All else is judged from samples.
_JUDGES = {"interleaved": compare_passes, "guests": compare_passes, "placements": compare_placements}


@dataclass
class _Observed:
    """One benchmark in one metric."""

    batches: list[Batch] = field(default_factory=list)
    sides: defaultdict[str | None, list[Sample | Summary]] = field(default_factory=lambda: defaultdict(list))


class _Pairing(NamedTuple):
    base: str
    variant: str | None
    sides: tuple[Side, Side]


@without_collection()
def judge(header: Header, records: Sequence[Record]) -> list[Comparison]:
    benchmarks: dict[str, Benchmark] = {}
    metrics = {name: Metric(name, "s") for name in CLOCKS}
    observed: defaultdict[str, defaultdict[str, _Observed]] = defaultdict(lambda: defaultdict(_Observed))
    notes: defaultdict[str, list[Note]] = defaultdict(list)
    probes: defaultdict[str, list[Probe]] = defaultdict(list)
    for record in (*records, *shortfall(header, records)):
        if isinstance(record, Sample | Summary):
            observed[record.benchmark][record.metric].sides[record.variant].append(record)
        elif isinstance(record, Batch):
            observed[record.benchmark][record.metric].batches.append(record)
        elif isinstance(record, Benchmark):
            benchmarks.setdefault(record.name, record)
        elif isinstance(record, Metric):
            metrics[record.name] = record
        elif isinstance(record, Note) and record.benchmark is not None:
            notes[record.benchmark].append(record)
        elif isinstance(record, Probe):
            probes[record.benchmark].append(record)

    run = Conditions.of(header, [record for record in records if isinstance(record, Batch)])
    pairings = _pairings(header)
    rows: list[Comparison] = []
    for name in dict.fromkeys([*benchmarks, *observed, *notes]):
        benchmark = benchmarks.get(name) or Benchmark(name, name)
        # A case that only failed still gets its row; one that a stopped run never reached gets none.
        by_metric = observed.get(name) or ({"time": _Observed()} if name in notes else {})
        for metric_name, seen in by_metric.items():
            metric = metrics.get(metric_name) or Metric(metric_name, metric_name)
            timed = metric_name in CLOCKS
            own = [each for each in notes.get(name, []) if timed or each.code not in ABOUT_TIMING]
            compared = _compare(pairings, header.margin, benchmark, metric, seen, own, run)
            rows += (
                (with_probes(row, probes[name]) for row in compared) if timed and name in probes else compared
            )
    if any(isinstance(record, Note) and record.code == "other_processor" for record in records):
        return [replace(row, doubted=row.doubted or row.metric.unit == "s") for row in rows]
    return rows


def _compare(
    pairings: Sequence[_Pairing],
    margin: float,
    benchmark: Benchmark,
    metric: Metric,
    seen: _Observed,
    notes: Sequence[Note],
    run: Conditions,
) -> Iterator[Comparison]:
    for base, variant, sides in pairings:
        own = tuple(each for each in notes if each.variant in (None, base, variant))
        batches = [batch for batch in seen.batches if base in batch.values or variant in batch.values]
        samples = seen.sides[base], seen.sides[variant]
        if not (own or batches or any(samples)):
            continue
        is_measured = sides[0].design != "imported"
        blank = Comparison(
            benchmark,
            metric,
            "measured" if is_measured else "imported",
            base,
            variant,
            margin,
            findings=own,
            doubted=any(each.kind in ("doubt", "failed") for each in own),
            status=_status(own),
        )
        one_run = sides[0].run == sides[1].run
        statistics = {side.statistic for side in sides}
        if one_run and metric.name in CLOCKS and sides[0].design in _JUDGES:
            yield _JUDGES[sides[0].design](blank, batches, run)
        elif not (one_run or any(samples)):
            row = compare_between_runs(blank, batches, run)
            yield row.with_notes(note("other_statistic")) if len(statistics) > 1 and row.ratio else row
        else:
            row = compare_samples(
                blank, *samples, in_rounds=is_measured and one_run, trimmed="mean" not in statistics
            )
            row = row if one_run else allow_for_drift(row, own)
            yield row.with_notes(note("unknown_way")) if row.moved_an_unknown_way else row


def _status(notes: Sequence[Note]) -> Status:
    kinds = {note.kind for note in notes}
    if "failed" in kinds or "skipped" in kinds:
        return "failed" if "failed" in kinds else "skipped"
    return "partial" if any(note.code == "unfinished" for note in notes) else "ok"


def _pairings(header: Header) -> list[_Pairing]:
    first, *others = header.variants
    pairs: list[tuple[str, str | None]] = [(base, variant) for variant, base in header.bases.items()]
    pairs = pairs or [(first, other) for other in others] or [(first, None)]
    return [_Pairing(base, other, (header.side(base), header.side(other or base))) for base, other in pairs]
