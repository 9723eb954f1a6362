"""A figure with a heading and one legend above rows of charts, and its provenance below them."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from xlalab.plots.style import INK, MUTED, WIDTH, new_figure, plain

_LEFT = 0.12  # inches, as are the heights
_TITLE_LINE, _TEXT_LINE, _FOOTER_LINE, _LEGEND_LINE = 0.215, 0.18, 0.145, 0.22
_TITLE_LETTERS, _TEXT_LETTERS, _FOOTER_LETTERS = 9.9, 13.6, 16.6  # that fit in an inch
_MOST_HEADING_LINES = 4


class Frame(NamedTuple):
    """What stands around the charts."""

    title: str
    footer: str
    subtitle: str = ""
    width: float = WIDTH

    def with_footer(self, more: str) -> "Frame":
        return self._replace(footer=f"{self.footer} {more}".strip())


def sheet(
    frame: Frame, legend: Mapping[str, Artist], rows: Sequence[tuple[float, int]]
) -> tuple[Figure, list[list[Axes]]]:
    """`rows` gives each row's height in inches and its number of charts."""
    heights = [height for height, _ in rows]
    figure = framed(frame, legend, sum(heights))
    # A grid for each row, so that the long names of one do not narrow the charts of the others.
    grid = figure.add_gridspec(len(rows), height_ratios=heights)
    cells = [grid[index].subgridspec(1, charts) for index, (_, charts) in enumerate(rows)]
    return figure, [list(cell.subplots(squeeze=False)[0]) for cell in cells]


def framed(frame: Frame, legend: Mapping[str, Artist], body: float) -> Figure:
    """A figure with `body` inches left for charts."""
    title = _wrapped(frame.title, frame.width * _TITLE_LETTERS, _MOST_HEADING_LINES)
    subtitle = _wrapped(frame.subtitle, frame.width * _TEXT_LETTERS, _MOST_HEADING_LINES)
    footer = _wrapped(frame.footer, frame.width * _FOOTER_LETTERS)
    labels = told_apart(list(legend), 60)
    columns = _legend_columns(labels, frame.width * _TEXT_LETTERS)
    above_subtitle = 0.1 * bool(title) + _TITLE_LINE * len(title) + 0.02
    above_legend = above_subtitle + _TEXT_LINE * len(subtitle)
    head = above_legend + _LEGEND_LINE * -(-len(labels) // columns) + 0.03
    foot = _FOOTER_LINE * len(footer) + 0.04
    height = head + body + foot

    figure = new_figure(frame.width, height)
    left = _LEFT / frame.width
    figure.text(left, 1 - 0.1 / height, "\n".join(title), va="top", size=11, weight="bold", color=INK)
    figure.text(left, 1 - above_subtitle / height, "\n".join(subtitle), va="top", size=9, color=INK)
    figure.text(left, 0.06 / height, "\n".join(footer), va="bottom", size=7.5, color=MUTED)
    if legend:
        figure.legend(
            list(legend.values()),
            [plain(label) for label in labels],
            loc="upper left",
            bbox_to_anchor=(left, 1 - (above_legend + 0.06) / height),
            ncols=columns,
            **_LEGEND_STYLE,
        )
    engine: Any = figure.get_layout_engine()
    engine.set(rect=(0, foot / height, 1, body / height), w_pad=0.1, h_pad=0.07, hspace=0)
    return figure


def _wrapped(text: str, letters: float, most_lines: int | None = None) -> list[str]:
    return textwrap.wrap(plain(text), int(letters), max_lines=most_lines, placeholder=" …")


def label_right(axes: Axes, texts: Sequence[str]) -> list[Text]:
    """A column of text beside a chart's lines. As tick labels they get room of their own."""
    side = axes.secondary_yaxis("right")
    side.set_yticks(range(len(texts)), [plain(text) for text in texts])
    side.tick_params(length=0, labelsize=8.5, labelcolor=INK)
    side.spines[:].set_visible(False)
    return side.get_yticklabels()


def shortened(text: str, most: int) -> str:
    """One line, cut in the middle, since benchmark names differ at their ends."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def told_apart(texts: Sequence[str], most: int) -> list[str]:
    """Shortens each text. Those that would then be equal keep the part where they differ."""
    short = [shortened(text, most) for text in texts]

    def label(text: str, cut: str) -> str:
        alike = {other for other, its in zip(texts, short, strict=True) if its == cut}
        if len(alike) == 1:
            return cut
        shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False)))
        start = min(max(0, shared - most // 4), max(0, len(text) - most + 1))
        rest = " ".join(text[start:].split())
        return "…" * bool(start) + (rest if len(rest) < most else f"{rest[: most - 2]}…")

    return list(map(label, texts, short))


def _legend_columns(labels: list[str], letters: float) -> int:
    widths = sorted((len(label) + 8 for label in labels), reverse=True)
    return max((n for n in range(1, len(labels) + 1) if sum(widths[:n]) <= letters), default=1)


_LEGEND_STYLE: dict[str, Any] = {
    "frameon": False,
    "fontsize": 8.5,
    "labelcolor": INK,
    "borderpad": 0,
    "borderaxespad": 0,
    "columnspacing": 1.4,
    "handletextpad": 0.5,
}
