"""What pasting does to a tool's output: Markdown around it, and lost line breaks."""

import re

_MARKUP = re.compile(
    r"^(?:[ \t]*+>)++|^[ \t]*+//|^\d{4}-\d\d-\d\dT[\d:.]++Z|```++(?:text|console|diff|shell)?(?!\w)|`",
    re.MULTILINE,
)
_TIME_WITH_POINT = re.compile(r"\.\d++ [nuµm]?s(?:/op|[ \t]++\d)")
_GROUPED_TIME = re.compile(r"(?<=\s)[1-9]\d{0,2}(?:,\d{3})++(?= [nuµm]?s\b)")
_EMOJI = r"[\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f300-\U0001faff]"
# A bracket that closes after an arrow shows that the arrow is part of a name.
_REMARK = r"(?<=\s)(?:<-|<=|←|# |// )(?![^(\[]{0,200}[)\]]).*"
_POINTING = re.compile(rf"{_REMARK}|(?<![^\s|])\*\*|\*\*(?![^\s|])|{_EMOJI}")
_UPRIGHT, _ACROSS = "│┃║┆┇┊┋╎╏╵╷", "─━═┄┅┈┉╌╍"
_BOX = dict.fromkeys(range(0x2500, 0x2580), "+") | str.maketrans(
    dict.fromkeys(_UPRIGHT, "|") | dict.fromkeys(_ACROSS, "-") | {"|": "\\|"}
)
_BOX_RULE = re.compile(f"[{_ACROSS}]{{3}}")
# A data frame prints its columns' types under their names.
_TYPES = re.compile(
    r"^ *+│(?: *+(?:str|cat|varchar|double|float|(?:[fiu]|u?int)\d++) *+[│┆])++ *+\n", re.MULTILINE
)
_BOXED_LINE = re.compile(r"^[^\n\u2500-\u257f]*+[\u2500-\u257f].*", re.MULTILINE)
_LONGEST_NAME = 50  # words


def unboxed(text: str) -> str:
    """Box characters as `|`, `-` and `+`. benchstat's `│` is no box: it has no line across."""
    if not _BOX_RULE.search(text):
        return text
    return _BOXED_LINE.sub(lambda line: line[0].translate(_BOX), _TYPES.sub("", text))


def without_markup(text: str) -> str:
    """Backticks and a quote's, comment's or CI log's prefix become spaces, so that columns stay in place."""
    text = unboxed(text)
    if not any(sign in text for sign in ("`", ">", "//", "Z ")):
        return text
    return _MARKUP.sub(lambda match: " " * len(match[0]), text)


def without_pointers(line: str) -> str:
    """Blanks out what people add to point at a row: bold type, an emoji, or a remark after an arrow."""
    return _POINTING.sub(lambda match: " " * len(match[0]), line) if line.lstrip()[:1] not in "#/" else line


def without_grouping(text: str) -> str:
    """Removes the comma from `1,234 ns` if other times have a decimal point. If not, it is decimal."""
    if "," not in text or not _TIME_WITH_POINT.search(text):
        return text
    return _GROUPED_TIME.sub(lambda match: match[0].replace(",", "").rjust(len(match[0])), text)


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
