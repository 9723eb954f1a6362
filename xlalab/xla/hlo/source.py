"""The text being read, and errors that point into it."""

from dataclasses import dataclass

from xlalab.errors import InputError

_EXCERPT = 40


class ParseError(InputError):
    """Text that is not a valid HLO module. The message starts with the file and the line."""


@dataclass(frozen=True)
class Source:
    text: str
    name: str

    def error(self, offset: int, message: str) -> ParseError:
        line = self.text.count("\n", 0, offset) + 1
        return ParseError(f"{self.name}:{line}: {message}")

    def expected(self, offset: int, what: str) -> ParseError:
        if offset >= len(self.text):
            return self.error(
                len(self.text.rstrip()), f"expected {what}, but the text ends; is it cut short?"
            )
        found = self.text[offset : offset + _EXCERPT + 1].partition("\n")[0]
        return self.error(offset, f"expected {what}, found {excerpt(found)}")


def excerpt(text: str) -> str:
    """The start of some text, quoted, on one line."""
    return repr(text if len(text) <= _EXCERPT else text[:_EXCERPT] + "...")
