"""What a finding and the scorecard both say."""

from collections.abc import Iterable, Sequence

SIZES_NOT_JUDGED = "Directions are judged, and sizes are only shown."
CONTROL_RULE = "A control holds only if its verdict is same."
OTHER_CHANGES = "A pair of releases holds other changes too, which can move any row, controls included."


def table(headings: Sequence[str], alignment: str, rows: Iterable[Sequence[str]]) -> str:
    """Markdown. `alignment` has `<` or `>` for each column."""
    lines = [headings, [":--" if side == "<" else "--:" for side in alignment], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks)) + "\n"
