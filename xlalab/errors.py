"""The errors that xlalab raises on purpose."""

from collections.abc import Iterable


class XlalabError(Exception):
    """Something that the user can put right. The message names the cause."""


class InputError(XlalabError, ValueError):
    """A bad argument, file or text."""


def unknown(kind: str, given: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the valid ones."""
    return InputError(f"unknown {kind} {given!r}; choose from {', '.join(map(str, choices))}")
