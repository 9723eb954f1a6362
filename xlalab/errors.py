"""The errors that xlalab raises on purpose."""

import re
from collections.abc import Iterable

_MESSAGE_LENGTH = 300


class XlalabError(Exception):
    """Something that the user can put right. The message names the cause."""


class InputError(XlalabError, ValueError):
    """A bad argument, file or text."""


def unknown(kind: str, given: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the valid ones."""
    return InputError(f"unknown {kind} {given!r}; choose from {', '.join(map(str, choices))}")


def message_of(error: BaseException) -> str:
    """An error's message, without the colour codes that numba adds wherever colorama is installed."""
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))


def one_line(error: BaseException) -> str:
    """An error on one line. numba's typing errors run to pages, of which the first lines say most."""
    text = re.sub(r"Failed in nopython mode pipeline \(.*?\)", "", message_of(error))
    text = " ".join(re.split(r"\n\s*(?:During:|There are \d+ candidate)", text)[0].split())[:_MESSAGE_LENGTH]
    return text if isinstance(error, XlalabError) else f"{type(error).__name__}: {text}".removesuffix(": ")
