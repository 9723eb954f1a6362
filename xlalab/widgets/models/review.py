"""What a review panel was given, and the choices that belong to each input."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from xlalab import formats
from xlalab.errors import InputError
from xlalab.formats.readers import decoding
from xlalab.results import Results


@dataclass
class Choices:
    """The base and margin chosen for one input. The text and the files each have their own."""

    base: str | None = None
    margin: float | None = None


@dataclass
class Review:
    text: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)  # files that are left out, each with the reason
    base_files: list[str] = field(default_factory=list)
    shows_files: bool = False
    text_problem: str | None = None  # why the text was left out in favour of the files
    _of_text: Choices = field(default_factory=Choices)
    _of_files: Choices = field(default_factory=Choices)

    @property
    def choices(self) -> Choices:
        return self._of_files if self.shows_files else self._of_text

    @property
    def readable(self) -> list[str]:
        return [name for name in self.files if name not in self.unread]

    def paste(self, text: str) -> None:
        """Files stay in view until the text holds a table."""
        self.text, self._of_text = text, Choices()
        self.text_problem = _problem("pasted", text) if self.files and text.strip() else None
        self.shows_files = bool(self.files) and (self.text_problem is not None or not text.strip())

    def add(self, files: Iterable[tuple[str, bytes]]) -> None:
        for name, content in files:
            # Both sides are often called results.json, in two folders.
            number = 1
            while (own := name if number == 1 else f"{number}-{name}") in self.files:
                number += 1
            self.files[own] = content
            if problem := _problem(own, content):
                self.unread[own] = problem
        self.shows_files = True

    def add_path(self, path: str) -> None:
        file = Path(path.strip()).expanduser()
        try:
            self.add([(file.name, decoding.load(file))])
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    def remove(self, name: str) -> None:
        del self.files[name]
        self.unread.pop(name, None)
        self.base_files = [other for other in self.base_files if other != name]
        if not self.files:
            self.shows_files, self._of_files = False, Choices()

    def read(self) -> Results | None:
        """The results as the input gives them, before the chosen base is applied."""
        if self.shows_files:
            files = [(name, self.files[name]) for name in self.readable]
            return (
                formats.read_contents(files, base=self.base_files if len(files) > 2 else ())
                if files
                else None
            )
        return formats.read_text(self.text) if self.text.strip() else None

    def against_base(self, read: Results) -> Results:
        base = self.choices.base
        return formats.with_base(read, base) if base and base in read.header.variants[1:] else read


def _problem(name: str, content: bytes | str) -> str | None:
    try:
        formats.read_contents([(name, content)])
    except InputError as error:
        return str(error)
    return None
