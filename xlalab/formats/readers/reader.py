"""The interface of a format: a function under `@reader`, which `registry` lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from xlalab.errors import InputError
from xlalab.formats.readers import json_text
from xlalab.formats.readers.reading import Reading


@dataclass
class CleanText:
    """The clean text that every reader is offered."""

    text: str
    name: str = ""  # of its file, for messages

    @property
    def documents(self) -> json_text.Documents | None:
        """The text as JSON, parsed once for all readers."""
        if isinstance(self._json, InputError):
            raise self._json
        return self._json

    @cached_property
    def _json(self) -> json_text.Documents | InputError | None:
        try:
            return json_text.documents(self.text)
        except InputError as error:
            return error


@dataclass(frozen=True)
class Reader:
    """`read` gives None for another format's text, and raises InputError for its own that is damaged."""

    name: str  # forces the format, as in `--from go`
    title: str  # in messages and the docs
    example: str  # about two lines that it reads, shown when it refuses
    read: Callable[[CleanText], Reading | None]
    whole_file: bool = False  # JSON or CSV. These are tried first, and cannot be mixed with other formats
    reads_captions: bool = False  # whether it finds the sides under captions by itself

    def __call__(self, source: CleanText) -> Reading | None:
        return self.read(source)


def reader(name: str, title: str, example: str = "", **traits: bool) -> Callable[[Any], Reader]:
    return lambda read: Reader(name, title, example, read, **traits)
