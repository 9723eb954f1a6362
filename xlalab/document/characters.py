"""Spells out the characters that a terminal, a log or a page would not show as they are."""

_SPELLINGS = str.maketrans(
    {"µ": "u", "μ": "u", "±": "+-", "∞": "Inf", "×": "x", "│": "|", "−": "-", "–": "-", "—": "-", "…": "..."}
    | dict(zip("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789", strict=True))
)


def to_ascii(text: str) -> str:
    """Symbols are spelled out. Other characters become escapes, so that different names stay different."""
    return text if text.isascii() else text.translate(_SPELLINGS).encode("ascii", "backslashreplace").decode()


def printable(text: str, ascii: bool = False) -> str:
    """One line with no control characters, which could move a terminal's cursor or break a table."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    return to_ascii(text) if ascii else text


def printable_code(line: str, ascii: bool = False) -> str:
    """Like `printable`, but tabs stay."""
    return "\t".join(printable(part, ascii) for part in line.split("\t"))
