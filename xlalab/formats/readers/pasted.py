"""What pasting does to a tool's output: Markdown around it, lost line breaks, captions between runs."""

import re
from collections import defaultdict

_MARKUP = re.compile(r"^(?:[ \t]*+>)++|```++(?:text|console|diff|shell)?(?!\w)|`", re.MULTILINE)
_BEFORE = ("before", "old", "baseline", "base", "main", "master")
_AFTER = ("after", "new", "patched", "pr", "this pr", "this change", "this branch")
_CAPTION = re.compile(
    rf"^[ \t#*_=>-]*+({'|'.join(_BEFORE + _AFTER)})(?![\w./-])"
    rf"(?:[^\d\n,;\t]{{0,40}}+|[^\n]{{0,60}}:[ *_]*+)$",
    re.IGNORECASE | re.MULTILINE,
)
_LONGEST_NAME = 50  # words


def without_markup(text: str) -> str:
    """Quote marks and backticks become spaces, so that columns stay where they are."""
    if "`" not in text and ">" not in text:
        return text
    return _MARKUP.sub(lambda match: " " * len(match[0]), text)


def last_name(text: str) -> str:
    """The benchmark's name at the end of some prose: one word, or more to close its brackets."""
    words = text.rsplit(None, _LONGEST_NAME)
    depth = 0
    for count, word in enumerate(reversed(words[-_LONGEST_NAME:]), 1):
        depth += sum(map(word.count, ">])")) - sum(map(word.count, "<[("))
        if depth <= 0 and not (word.startswith("[") and " vs. " not in text[-300:] and count < len(words)):
            return " ".join(words[-count:])
    return "".join(words[-1:])


def lines_of(text: str, cells: re.Pattern[str]) -> list[str]:
    """The lines, with a break put back before each row that was flattened onto another's line."""
    lines = []
    for line in text.split("\n"):
        rows = list(cells.finditer(line))
        if len(rows) < 2 and not (rows and re.search(r"Iterations |CPU New ", line[: rows[0].start()])):
            lines.append(line)
            continue
        row, position = "", 0
        for match in rows:
            gap = re.sub(r"\s+", " ", line[position : match.start()]).rstrip()
            name = last_name(gap)
            lines.append(row + gap.removesuffix(name))
            row, position = f"{name} {match[0]}", match.end()
        lines += [row + line[position:], ""]
    return lines


def captioned_sides(text: str) -> tuple[str, dict[str, str]] | None:
    """For `Before:` and `After:`, the text above the first caption, and the text under each, base first."""
    lead, *pieces = _CAPTION.split(text)
    sides = defaultdict(list)
    for caption, body in zip(pieces[::2], pieces[1::2], strict=True):
        sides[caption.lower()].append(body)
    order = sorted(sides, key=_AFTER.__contains__)
    if [caption in _AFTER for caption in order] != [False, True]:
        return None
    return lead, {caption: "".join(sides[caption]) for caption in order}
