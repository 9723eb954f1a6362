"""Saved runs: JSON Lines, a header and then one record a line."""

import contextlib
import dataclasses
import json
import os
import shutil
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from xlalab.errors import InputError, XlalabError
from xlalab.results import old_runs
from xlalab.results.anonymous import Anonymiser, with_texts, without_folders
from xlalab.results.notes import note
from xlalab.results.records import (
    Batch,
    Benchmark,
    End,
    Finished,
    GoOrigin,
    Header,
    Note,
    Probe,
    Record,
    Visit,
)

FORMAT = "xlalab-run"
VERSION = 3
_KINDS = {kind.__name__.lower(): kind for kind in typing.get_args(Record)}
# The fields that are only shown. The others name cases and variants, which must keep their whole names.
_PROSE: dict[type, tuple[str, ...]] = {
    Header: ("command", "origins"),
    Note: ("text", "details", "run"),
    GoOrigin: ("file",),
}


class SaveError(XlalabError):
    """A run could not be written."""


class Writer:
    """Creates a saved run, to which records are appended as they arrive."""

    def __init__(
        self, path: Path, header: Header, records: Iterable[Record], *, overwrite: bool = False
    ) -> None:
        self.path = path
        self._anonymiser = Anonymiser()
        text = _lines([header, *records], self._anonymiser)
        if overwrite and path.is_file():
            self._replace(text)
        else:
            self._write("w" if overwrite else "x", text)

    def append(self, records: Iterable[Record]) -> None:
        self._write("a", _lines(records, self._anonymiser))

    def _replace(self, text: str) -> None:
        """The old file stays intact until the new one is complete, and passes on its mode."""
        real = Path(os.path.realpath(self.path))
        draft = real.with_name(f".{real.name}.{os.getpid()}")
        try:
            with open(draft, "w", encoding="utf-8", newline="\n", opener=_for_owner_alone) as file:
                file.write(text)
            shutil.copymode(real, draft)
            draft.replace(real)
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            raise SaveError(f"cannot write {self.path}: {error.strerror}") from None

    def _write(self, mode: str, text: str) -> None:
        try:
            with self.path.open(mode, encoding="utf-8", newline="\n") as file:
                file.write(text)
        except FileExistsError:
            raise InputError(
                f"{self.path} exists; choose another name, or ask to resume or overwrite"
            ) from None
        except OSError as error:
            raise SaveError(f"cannot write {self.path}: {error.strerror}") from None


def _for_owner_alone(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep every other run from writing this file until the block ends."""
    real = Path(os.path.realpath(path))
    marker = real.parent / f".{real.name}.lock"
    lock = filelock.FileLock(marker, thread_local=False)
    try:
        if real.parent.is_dir():  # filelock would create it
            lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"another run is writing {path}; wait for it, or choose another name") from None
    except (OSError, NotImplementedError):
        pass  # Writing the file itself will say what is wrong with its folder.
    try:
        yield
    finally:
        if lock.is_locked:
            with contextlib.suppress(OSError):
                marker.unlink()
            lock.release()


def save(path: Path, header: Header, records: Iterable[Record], *, overwrite: bool = False) -> None:
    """Write a whole run, or nothing."""
    if (existed := path.exists()) and not overwrite:
        raise InputError(f"{path} exists; choose another name, or ask to overwrite")
    try:
        Writer(path, header, records, overwrite=overwrite)
    except SaveError:
        if not existed:
            with contextlib.suppress(OSError):
                path.unlink()
        raise


def as_text(header: Header, records: Iterable[Record]) -> str:
    return _lines([header, *records], Anonymiser())


def load(path: Path, like: Iterable[Header | Record] = ()) -> tuple[Header, list[Record]]:
    """`like` is the start of a run that continues this one. Its paths get back the user's name."""
    anonymiser = Anonymiser()
    _lines(like, anonymiser)
    return parse(read(path), str(path), anonymiser.originals())


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def parse(text: str, name: str, originals: Mapping[str, str] | None = None) -> tuple[Header, list[Record]]:
    numbered = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    version, head = _first_line(numbered[0][1] if numbered else "", name)
    lines, torn = [], []
    for number, line in numbered[1:]:
        try:
            lines.append((number, json.loads(line)))
        except (ValueError, RecursionError) as error:
            if not (isinstance(error, json.JSONDecodeError) and number == numbered[-1][0]):
                raise _bad_line(name, number, error) from None
            torn.append(note("torn_line", file=Path(name).name))
    if version != VERSION:
        head, lines = old_runs.converted(head, lines, name)
    if originals:
        head, lines = with_texts((head, lines), lambda saved: originals.get(saved, saved))
    header, records = _header(head, name), []
    for number, fields in lines:
        try:
            records.append(_record(fields))
        except (ValueError, OverflowError, RecursionError) as error:
            raise _bad_line(name, number, error) from None
    return header, [*records, *torn]


def _bad_line(name: str, number: int, error: Exception) -> InputError:
    return InputError(f"{name}:{number}: not a line of a saved run: {error}")


def _first_line(line: str, name: str) -> tuple[int, dict[str, Any]]:
    """The format version, and the header's fields."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.pop("format", None) != FORMAT:
        raise InputError(f"{name} is not a saved run: its first line is not an {FORMAT} header")
    if (version := fields.pop("version", None)) not in (*old_runs.VERSIONS, VERSION):
        raise InputError(
            f"{name} has format version {version!r}, and this xlalab reads up to {VERSION}: upgrade xlalab"
        )
    return version, fields


def _header(fields: dict[str, Any], name: str) -> Header:
    try:
        header: Header = _checked(Header, fields)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{name}:1: bad header: {error}") from None
    if not header.variants:
        raise InputError(f"{name}:1: bad header: no variants")
    counts = header.processes, header.passes, *(side.threads for side in header.sides.values())
    if any(count is not None and count < 1 for count in counts):
        raise InputError(f"{name}:1: bad header: processes, passes and threads are counts of 1 or more")
    return header


def whole_visits(records: Sequence[Record]) -> list[Record]:
    """The records without those of a last visit that was only partly written."""
    ends = [i for i, record in enumerate(records) if isinstance(record, Visit | Finished | End | Benchmark)]
    return list(records[: ends[-1] + 1]) if ends else []


def _record(fields: Any) -> Record:
    tag = fields.pop("record", None) if isinstance(fields, dict) else None
    if not isinstance(tag, str) or tag not in _KINDS:
        raise ValueError(f"unknown record {tag!r}")
    record = _checked(_KINDS[tag], fields)
    if isinstance(record, Batch) and not _is_sound(record):
        raise ValueError("a batch needs rounds, positive times and a finite ratio for each variant but one")
    if isinstance(record, Probe) and not (1e-100 if record.kind == "inputs" else 0) <= record.value < 1e100:
        raise ValueError("a probe needs a positive, finite value")
    return record


def _checked(kind: Any, fields: dict[str, Any]) -> Any:
    """Make a record or header from its fields. A bad one raises ValueError, naming the field."""
    import msgspec  # a timing process imports this module, and reads no run

    if not fields.keys() <= kind.__dataclass_fields__.keys():  # msgspec would drop it
        raise ValueError(f"unknown field {min(fields.keys() - kind.__dataclass_fields__.keys())!r}")
    return msgspec.convert(fields, kind)


def _is_sound(batch: Batch) -> bool:
    readings = batch.reference_loop_seconds, batch.sentinel_ratio, *(batch.typical or {}).values()
    return (
        0 < batch.rounds < 2**53
        and 0 <= batch.resolution < 1e100
        and all(1e-100 < value < 1e100 for value in batch.values.values())
        and all(1e-100 < value < 1e100 for value in readings if value is not None)
        and (batch.typical or batch.values).keys() == batch.values.keys()
        and batch.log_ratios.keys() < batch.values.keys()
        and len(batch.log_ratios) == len(batch.values) - 1
        and all(abs(value) < 100 for value in batch.log_ratios.values())
    )


def _lines(entries: Iterable[Header | Record], anonymiser: Anonymiser) -> str:
    """All that is ever written of a run passes through here."""
    lines = []
    for entry in entries:
        is_header = isinstance(entry, Header)
        tags = (
            {"format": FORMAT, "version": VERSION} if is_header else {"record": type(entry).__name__.lower()}
        )
        line = _ENCODER.encode(tags | _fields(entry))
        if "/" in line or "\\" in line:
            fields = with_texts(json.loads(line), anonymiser)
            for name in fields.keys() & _PROSE.get(type(entry), ()):
                fields[name] = with_texts(fields[name], without_folders, keys=False)
            line = _ENCODER.encode(fields)
        lines.append(line + "\n")
    return "".join(lines)


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    return {
        field.name: getattr(value, field.name)
        for field in dataclasses.fields(value)
        if not (field.default is None and getattr(value, field.name) is None)
    }


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_fields)
