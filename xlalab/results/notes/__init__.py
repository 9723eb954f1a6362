"""A note is a code and its details. It is worded only in this package.

In its words, what follows a `|` is advice for the person measuring, and stays out of what they post.
"""

import functools
import string
from typing import Any

from xlalab import units
from xlalab.results.amounts import percent_or_factor
from xlalab.results.notes import answers, judging, measuring, reading, searching
from xlalab.results.notes.measuring import ABOUT_TIMING as ABOUT_TIMING
from xlalab.results.records import Note, Value

_NOTES = measuring.NOTES | answers.NOTES | reading.NOTES | judging.NOTES | searching.NOTES


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> Any:
        if format_spec in ("size", "duration"):
            return getattr(units, format_spec)(value)
        if format_spec == "change":
            return percent_or_factor(value)
        return super().format_field(value, format_spec)


def note(code: str, benchmark: str | None = None, variant: str | None = None, **details: Value) -> Note:
    return Note(None, benchmark, variant, _NOTES[code][0], code, details)


def is_about_answers(note: Note) -> bool:
    return note.code in answers.NOTES


def is_warning(note: Note) -> bool:
    """Whether it concerns the whole run, and is not that run's answer."""
    return note.benchmark is None and note.code not in searching.ANSWERS


def sentence(note: Note, advice: bool = True) -> str:
    """Empty for a note that is all advice, if that is not wanted.

    Where several files or runs were read, a note on one of them starts with its name.
    """
    details = note.details or {}
    if note.text is not None or note.code is None:
        words = note.text or ""
    else:
        words = _worded(note.code, note.benchmark, note.variant, advice, **details)
    return words and ": ".join(str(part) for part in (details.get("in_file"), note.run, words) if part)


@functools.lru_cache(typed=True)  # the rows of a large table share a few notes
def _worded(code: str, case: str | None, variant: str | None, advice: bool, /, **details: Value) -> str:
    names = {"case": case, **details, "who": details.get("who", variant) or "the set-up"}
    try:
        fact, _, way_on = _NOTES[code][1].partition("|")
        return _Formatter().vformat(fact + way_on * advice, (), names)
    except (KeyError, TypeError, ValueError, OverflowError):
        # A later release may have written it.
        return " ".join([code, *(f"{name}={value}" for name, value in details.items())])
