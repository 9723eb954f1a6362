"""JSON as benchmark tools leave it: after a preamble, cut off, or not quite valid."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from xlalab.errors import InputError
from xlalab.formats.readers.reading import Reading

_START = re.compile(r'^[ \t]*+(?=(?:\[\s{0,200}+)?\{\s{0,200}+")', re.MULTILINE)
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
# Old Google Benchmark wrote `nan`, `inf`, `12%`, and Windows paths with bare backslashes.
_INVALID = re.compile(
    rf"({_STRING})|(?<![\w.])(?:-?nan(?:\(ind\))?|(-?)inf|(-?[\d.]++)%)(?!\w)|,(?=\s*+[\]}}])"
)
_ESCAPE = re.compile(r'(\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4}))|\\')
_STRUCTURE = re.compile(rf'"(benchmarks|results|runs)"\s*+:\s*+\[|{_STRING}|([\[\]{{}}])')
# Half of a surrogate pair cannot be written to a file or a terminal.
_LONE_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_T = TypeVar("_T")
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class Documents:
    found: list[Any]  # several where runs were appended to one file
    cut_off: bool = False


def documents(text: str) -> Documents | None:
    """None if no line of the text opens a JSON object."""
    if not _START.search(text):
        return None
    text = _LONE_SURROGATE.sub(lambda match: match[1] or "\ufffd", text)
    try:
        try:
            return _decode(text, salvage=False)
        except json.JSONDecodeError:
            return _decode(_INVALID.sub(_mend, text), salvage=True)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}: {error.msg}"
        raise InputError(f"not valid JSON, or cut off before its first result: {cause}") from None
    except (RecursionError, ValueError):
        raise InputError("JSON that is nested too deeply, or holds a number of thousands of digits") from None


def read_runs(
    runs: Documents | None,
    recognises: Callable[[dict[str, Any]], bool],
    add: Callable[[dict[str, Any], int, Reading], None],
) -> Reading | None:
    """Each document is one process. None if the first is not this tool's."""
    own = [isinstance(run, dict) and recognises(run) for run in runs.found] if runs else [False]
    if runs is None or not own[0]:
        return None
    if not all(own):
        raise InputError("the results are followed by JSON of another kind; give each its own file")
    reading = Reading()
    for process, run in enumerate(runs.found):
        add(run, process, reading)
    reading.warn_of_runs(len(runs.found))
    for each in filter(None, (reading, reading.as_one_side)) if runs.cut_off else ():
        each.warn("file_cut_off")
    return reading


def _decode(text: str, salvage: bool) -> Documents:
    found: list[Any] = []
    position = 0
    while start := _START.search(text, position):
        try:
            document, position = _DECODER.raw_decode(text, start.end())
        except json.JSONDecodeError:
            whole = _complete_rows(text[start.end() :]) if salvage else None
            if whole is None or not (whole or found):
                raise
            return Documents([*found, _DECODER.decode(whole)] if whole else found, cut_off=True)
        found.append(document)
    return Documents(found)


def _mend(match: re.Match[str]) -> str:
    string, sign, percent = match.groups()
    if string:
        return _ESCAPE.sub(lambda escape: escape[1] or "\\\\", string) if "\\" in string else string
    if percent:
        return f"{percent}e-2"
    return "" if match[0] == "," else "NaN" if sign is None else f"{sign}Infinity"


def _complete_rows(text: str) -> str | None:
    """The text up to its last complete row, closed. Empty if it has none; None if it is not cut off."""
    opened: tuple[Any, ...] | None = None  # a stack: (closer, holds rows, the rest)
    end, open_at_end = 0, None
    for token in _STRUCTURE.finditer(text):
        rows, bracket = token.groups()
        if rows or bracket in ("[", "{"):
            holds_rows = bool(rows) or (opened is None and bracket == "[")
            opened = ("}" if bracket == "{" else "]", holds_rows, opened)
        elif bracket:
            opened = opened[2] if opened else None
            if opened is None:
                return None
            if opened[1]:
                end, open_at_end = token.end(), opened
    closers = []
    while open_at_end:
        closer, _, open_at_end = open_at_end
        closers.append(closer)
    return text[:end] + "".join(closers)


def checked(value: Any, kind: type[_T]) -> _T:
    """Parsed JSON as this type, or an error that says which field is wrong."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


def first_row(document: dict[str, Any], key: str) -> dict[str, Any]:
    """The first object in a list, whose fields tell one tool's file from another's."""
    rows = document.get(key)
    return rows[0] if isinstance(rows, list) and rows and isinstance(rows[0], dict) else {}
