"""From the readings of files to one Results: which side is which variant, and what counts as a process."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import PurePath
from typing import NamedTuple

from xlalab.formats.readers.names import benchmarks_named, metric_named
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, check_same_unit, in_several_groups
from xlalab.formats.readers.side_labels import seem_swapped
from xlalab.results import Results, notes
from xlalab.results.records import Benchmark, GoOrigin, Header, Metric, Note, Record, Sample

_DIRECTION = attrgetter("direction_known", "higher_is_better")


class Part(NamedTuple):
    file: str
    reading: Reading
    variants: dict[str, str]  # the variant that each of the file's sides becomes


def assemble(parts: Sequence[Part], title: str, margin: float) -> Results:
    """Where several files make one variant, each counts as a process of it."""
    names = _full_names(parts)
    records: list[Record] = [*_benchmarks(parts, names), *_metrics(parts), *_machine_notes(parts)]
    processes: dict[tuple[str, str], dict[tuple[int, int], int]] = defaultdict(dict)
    for index, (file, reading, variants) in enumerate(parts):
        for (name, metric, side, run, step), values in reading.samples.items():
            benchmark, variant = names[name], variants[side]
            numbers = processes[benchmark, variant]
            process = numbers.setdefault((index, run), len(numbers))
            records += [Sample(benchmark, variant, metric, value, process, step=step) for value in values]
        for name, summary in reading.summaries:
            records.append(replace(summary, benchmark=names[name], variant=variants[summary.variant]))
        for (name, side), configuration in reading.configurations.items():
            records.append(GoOrigin(names[name], variants[side], name.text, file, configuration))
        records += [replace(geomean, variant=variants[geomean.variant]) for geomean in reading.geomeans]
        for mean, own in reading.partial_geomeans:
            covered = tuple(names[name] for name in own)
            records.append(replace(mean, variant=variants[mean.variant], benchmarks=covered))
        records += _notes(parts[index], names, alone=len(parts) == 1)
    order = tuple(dict.fromkeys(variant for part in parts for variant in part.variants.values()))
    records += _side_notes(parts, names, order)
    return Results(Header(title, order, margin, bases=parts[0].reading.bases), records)


def labels(files: Sequence[str]) -> list[str]:
    """The shortest names that tell the files apart: `old`, else `old.json`, else `old/run.json`."""
    paths = [PurePath(file) for file in files]
    for candidates in (
        [PurePath(path.name.removesuffix(".gz")).stem for path in paths],
        [path.name for path in paths],
        [f"{path.parent.name}/{path.name}".lstrip("/") for path in paths],
        list(files),
    ):
        if all(candidates) and len(set(candidates)) == len(files):
            return candidates
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]


def pooled_labels(base: Sequence[str], others: Sequence[str]) -> list[str]:
    """What each side's files have in common: `old` for old1.json and old2.json."""

    def common(group: list[str]) -> str:
        stems = {re.sub(r"[-_. ]*(?:run)?[-_. ]*\d*$", "", name, count=1) for name in group}
        return group[0] if len(set(group)) == 1 else stems.pop() if len(stems) == 1 else ""

    for part in (lambda path: PurePath(path.name.removesuffix(".gz")).stem, lambda path: path.parent.name):
        found = [common([part(PurePath(file)) for file in files]) for files in (base, others)]
        if all(found) and found[0] != found[1]:
            return found
    return ["base", "new"]


def _full_names(parts: Sequence[Part]) -> dict[Name, str]:
    shared = in_several_groups(part.reading for part in parts)
    return {
        name: f"{name.text} ({name.group})" if name.group and name.text in shared else name.text
        for part in parts
        for name in part.reading.names
    }


def _benchmarks(parts: Sequence[Part], names: dict[Name, str]) -> list[Benchmark]:
    go = any(part.reading.go_names for part in parts)
    guessed = {found.name: found for found in benchmarks_named((name.text for name in names), go=go)}
    benchmarks: dict[str, Benchmark] = {}
    for part in parts:
        for name, given in part.reading.names.items():
            found = given or guessed[name.text]
            if group := names[name].removeprefix(name.text):
                found = replace(found, name=names[name], family=found.family + group)
            benchmarks.setdefault(found.name, found)
    return list(benchmarks.values())


def _metrics(parts: Sequence[Part]) -> list[Metric]:
    """Where only one file says that a metric is exact or which way is better, it holds for all."""
    metrics: dict[str, Metric] = {}
    for metric in (metric for part in parts for metric in part.reading.metrics.values()):
        first = metrics.setdefault(metric.name, metric)
        check_same_unit(first, metric.unit)
        told = _DIRECTION(metric) != _DIRECTION(metric_named(metric.name, metric.name))
        metrics[metric.name] = replace(metric if told else first, exact=first.exact or metric.exact)
    return list(metrics.values())


def _machine_notes(parts: Sequence[Part]) -> Iterator[Note]:
    for key in dict.fromkeys(key for part in parts for key in part.reading.machine):
        values = dict.fromkeys(part.reading.machine[key] for part in parts if key in part.reading.machine)
        if len(values) > 1:
            yield notes.note("files_differ", setting=key, values=" / ".join(values))


def order_notes(files: Sequence[str]) -> Iterator[Note]:
    if len(files) == 2 and seem_swapped(*files):  # a shell sorts `new` before `old`
        yield notes.note("base_by_order", base=files[0], other=files[1])


def _side_notes(parts: Sequence[Part], names: dict[Name, str], order: Sequence[str]) -> Iterator[Note]:
    """Warn if the files are swapped or share no benchmark."""
    yield from order_notes(order) if len(parts) > 1 else ()
    sides: dict[str, set[str]] = defaultdict(set)
    for part in parts if len(parts) > 1 else ():
        sides[part.variants[ONLY_SIDE]].update(names[name] for name in part.reading.names)
    for variant in order[1:]:
        if sides and sides[order[0]].isdisjoint(sides[variant]):
            yield notes.note("no_common_name", base=order[0], other=variant)


def _notes(part: Part, names: dict[Name, str], alone: bool) -> Iterator[Note]:
    said = ((name, note, tuple((note.details or {}).values())) for name, note in part.reading.notes)
    for name, note, _ in dict.fromkeys(said):
        if name is None:
            yield note if alone else replace(note, details={**(note.details or {}), "in_file": part.file})
        else:
            side = ONLY_SIDE if note.variant is None else note.variant
            yield replace(note, benchmark=names[name], variant=part.variants.get(side))
