"""Files and pasted text in, Results out."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from xlalab.errors import InputError, unknown
from xlalab.formats.readers import decoding, registry
from xlalab.formats.readers.assembly import Part, assemble, labels, order_notes, pooled_labels
from xlalab.formats.readers.detection import detect
from xlalab.formats.readers.marked_sides import matched
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.formats.readers.tools import saved_run
from xlalab.results import Results
from xlalab.results.compare_runs import against_base, side_by_side
from xlalab.results.gc_pause import without_collection
from xlalab.results.records import DEFAULT_MARGIN, Record
from xlalab.results.results import check_margin

_Path = str | os.PathLike[str]
_BETWEEN = " vs "  # the sides, in the name of their comparison
_PASTED = "pasted"
_ABOUT_THE_BASE = ("base_guessed", "base_by_order")  # notes that no longer hold once a base is chosen


class _File(NamedTuple):
    name: str
    found: Reading | Results  # a saved run is Results already


def read(
    *paths: _Path, base: _Path | Iterable[_Path] = (), margin: float | None = None, format: str | None = None
) -> Results:
    """Read result files or saved runs, whatever their format.

    The first file is the base and each further file a variant; one file that holds both sides is a
    comparison by itself. With `base`, those files are the base and the others pool into one variant,
    each file counting as a process; in saved runs, each variant is compared with its namesake.
    For one file that holds a comparison, `base` may name the side that is its base.
    The margin is 2%, or that of a saved run, unless given. `format` names the one format to try.
    """
    base = [base] if isinstance(base, str | os.PathLike) else list(base)
    for path in (*paths, *base):
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected a path, not a {type(path).__name__}; pass several as read(*paths)")
        if "\n" in str(path) or "\0" in str(path):
            raise InputError("expected a path, not text; pasted text goes to read_text")
    reader = registry.named(format)
    others = list(paths)
    if base:  # a file that is named twice is still one process
        in_base, named = ({os.path.realpath(path): path for path in side} for side in (base, paths))
        base, others = [*in_base.values()], [path for real, path in named.items() if real not in in_base]
    files = [_open(path, reader) for path in others]
    try:
        base_files = [_open(path, reader) for path in base]
    except InputError:
        # A side is often called like a folder or a program that lies beside its file.
        sides = _sides(files[0]) if len(base) == len(files) == 1 else []
        if len(sides) > 1 and (base[0] in sides or not Path(base[0]).exists()):
            return _with_side_as_base(files[0], str(base[0]), margin)
        raise
    results = _combine(base_files, files, margin)
    if len(base) + len(others) == 1 and results.header.created:
        results.path = Path([*base, *others][0])
    return results


def read_text(text: str, margin: float | None = None, format: str | None = None) -> Results:
    """Read a pasted table, or the text of any file that `read` takes."""
    if not isinstance(text, str | bytes):
        raise InputError(f"expected text, not a {type(text).__name__}; files go to read")
    return _combine([], [_File(_PASTED, _parse(text, _PASTED, registry.named(format)))], margin)


def read_contents(
    files: Iterable[tuple[str, bytes | memoryview | str]],
    base: Iterable[str] = (),
    margin: float | None = None,
    format: str | None = None,
) -> Results:
    """Like `read`, for files that are already in memory. `base` holds some of their names, or a side."""
    found, reader = [], registry.named(format)
    for name, content in files:
        with _naming_file(name):
            data = content if isinstance(content, str) else bytes(content)
            found.append(_File(name, _parse(data, name, reader)))
    base = [base] if isinstance(base, str) else list(base)
    if missing := set(base) - {file.name for file in found}:
        if len(found) == len(base) == 1 and len(_sides(found[0])) > 1:
            return _with_side_as_base(found[0], base[0], margin)
        raise unknown("base file", min(missing), (file.name for file in found))
    return _combine([f for f in found if f.name in base], [f for f in found if f.name not in base], margin)


def _sides(file: _File) -> list[str]:
    return list(file.found.header.variants if isinstance(file.found, Results) else file.found.sides)


def _with_side_as_base(file: _File, side: str, margin: float | None) -> Results:
    if side not in _sides(file):
        raise unknown("base file or side", side, _sides(file))
    return with_base(_combine([], [file], margin), side)


@contextlib.contextmanager
def _naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(name) else InputError(f"{name}: {error}") from None


def _open(path: _Path, reader: Reader | None) -> _File:
    name = os.fspath(path)
    with _naming_file(name):
        return _File(name, _parse(decoding.load(Path(name)), name, reader))


@without_collection()
def _parse(content: bytes | str, name: str, reader: Reader | None) -> Reading | Results:
    reading = detect(CleanText(decoding.clean_text(content), name), reader)
    return reading if reading.run is None else reading.run


@without_collection()
def _combine(base: Sequence[_File], others: Sequence[_File], margin: float | None) -> Results:
    files = [*base, *others]
    if not files:
        raise InputError("no file to read")
    if margin is None:
        own = (f.found.header.margin if isinstance(f.found, Results) else f.found.margin for f in files)
        margin = next((found for found in own if found is not None), DEFAULT_MARGIN)
    check_margin(margin)
    names = labels([file.name for file in files])
    if len(files) == 1:
        return _alone(files[0], names[0], margin)

    for pool in (base, others) if base else ():
        _check_one_machine(pool)
    if compared := _saved_runs_compared(base, others, margin):
        return compared
    sides = [_one_side(file) for file in files]
    readings = [reading for reading in sides if reading]
    if not readings and not base:
        runs = [_alone(file, name, margin) for file, name in zip(files, names, strict=True)]
        return side_by_side(runs, names)
    if len(readings) < len(files):
        whole = files[sides.index(None)].name
        raise InputError(f"{whole} holds a comparison of its own, so it cannot be one side of another")
    if base:
        pooled = pooled_labels([file.name for file in base], [file.name for file in others or base])
        names = [pooled[0]] * len(base) + [pooled[1]] * len(others)
    parts = [
        Part(file.name, reading, dict.fromkeys([*reading.sides, ONLY_SIDE], name))
        for file, reading, name in zip(files, matched(readings), names, strict=True)
    ]
    results = assemble(parts, _BETWEEN.join(dict.fromkeys(names)), margin)
    return with_base(results, names[0]) if base else results


def _saved_runs_compared(base: Sequence[_File], others: Sequence[_File], margin: float) -> Results | None:
    """None unless all are runs that were measured, and there is a base or each has one variant."""
    files = [*base, *others]
    runs = [f.found for f in files if isinstance(f.found, Results) and f.found.header.machine]
    if len(runs) < len(files) or any(run.header.runs for run in runs):
        return None
    if base and others:
        sides = pooled_labels([file.name for file in base], [file.name for file in others])
        return against_base(runs[: len(base)], runs[len(base) :], sides, margin)
    if not base and all(len(run.header.variants) == 1 for run in runs):
        names = labels([file.name for file in files])
        both = side_by_side(runs, names).with_margin(margin)
        return Results(both.header, [*both.records, *order_notes(names)])
    return None


def _check_one_machine(pool: Sequence[_File]) -> None:
    runs = [(file.name, file.found.header.machine) for file in pool if isinstance(file.found, Results)]
    for name, machine in runs[1:]:
        if machine != runs[0][1]:
            raise InputError(f"{runs[0][0]} and {name} are from different machines, and cannot be pooled")


def _alone(file: _File, name: str, margin: float) -> Results:
    if isinstance(file.found, Results):
        return file.found.with_margin(margin)
    variants = {side: side or name for side in file.found.sides or [ONLY_SIDE]}
    return assemble([Part(file.name, file.found, variants)], name, margin)


def _one_side(file: _File) -> Reading | None:
    """None if the file holds a comparison."""
    if isinstance(file.found, Results):
        return saved_run.as_reading(file.found) if len(file.found.header.variants) == 1 else None
    return file.found.one_side()


def google_benchmark_records(text: str, variant: str) -> list[Record]:
    """The records in the output of one process of a Google Benchmark executable."""
    reading = detect(CleanText(decoding.clean_text(text)))
    return list(assemble([Part(variant, reading, {ONLY_SIDE: variant})], variant, DEFAULT_MARGIN).records)


def with_base(results: Results, variant: str) -> Results:
    """The same records, with every other variant compared against this one."""
    header = results.header
    if variant not in header.variants:
        raise unknown("variant", variant, header.variants)
    order = (variant, *(other for other in header.variants if other != variant))
    bases = header.bases
    if bases:
        # Where several runs are shown side by side, only the run that holds this variant gets a new base.
        former = bases.get(variant, variant)
        bases = {
            (former if other == variant else other): (variant if its_base == former else its_base)
            for other, its_base in bases.items()
        }
    records = (record for record in results.records if getattr(record, "code", None) not in _ABOUT_THE_BASE)
    name = _BETWEEN.join(order) if header.name == _BETWEEN.join(header.variants) else header.name
    return Results(replace(header, name=name, variants=order, bases=bases), records, results.path)
