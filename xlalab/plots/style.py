"""The look that all figures share. Nothing here touches pyplot or matplotlib's global settings."""

import base64
import functools
import io
import zlib
from collections.abc import Iterable
from typing import Any

from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from xlalab.document.characters import to_ascii

INK = "#22262b"
MUTED = "#667079"
FAINT = "#e4e7ea"

WIDTH = 9.0  # inches: fills a notebook's column
SHOWN_DPI = 96
DRAWN_DPI = 144  # more pixels than are shown, so that text stays sharp on dense screens

# Okabe and Ito's and Paul Tol's colours, which colour-blind readers can tell apart.
_NAMED = {"old": "#d55e00", "new": "#0072b2", "best": "#009e73"}
_OTHERS = ("#cc79a7", "#e69f00", "#56b4e9", "#332288", "#999933", "#882255", "#44aa99", "#555555")
VERDICT_COLOURS = {"better": "#007a59", "worse": "#b8420a", "same": "#4b5563", "inconclusive": "#8a8f98"}

_USUAL_FONT = "DejaVu Sans"
# For each character met so far that the usual font lacks: an installed font that has it, if any does.
_other_fonts: dict[str, str | None] = {}


class _Picture(Figure):
    """Shows itself in a notebook, which a bare Figure does only once pyplot is loaded."""

    def draw(self, renderer: Any) -> None:
        if fonts := [*dict.fromkeys(filter(None, _other_fonts.values()))]:
            for text in self.findobj(Text):
                text.set_fontfamily([*dict.fromkeys([*text.get_fontfamily(), *fonts])])
        super().draw(renderer)

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        data = {"image/png": base64.b64encode(png(self)).decode(), "text/plain": "<Figure>"}
        return data, {"image/png": {"width": shown_width(self)}}


def new_figure(width: float = WIDTH, height: float = 3.6, title: str | None = None) -> Figure:
    """An empty figure, sized in inches. Its white ground keeps it legible in a dark theme too."""
    figure = _Picture(figsize=(width, height), dpi=SHOWN_DPI, layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    if title:
        figure.suptitle(plain(title), x=0.1 / width, ha="left", fontsize=12, fontweight="bold", color=INK)
    return figure


def tidy(axes: Axes, title: str = "", xlabel: str = "", ylabel: str = "") -> Axes:
    """Give axes the common frame, grid and type. The texts are shown as they are."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(MUTED)
    axes.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize=8.5)
    axes.grid(color=FAINT, linewidth=0.7)
    axes.set_axisbelow(True)
    axes.set_title(plain(title), loc="left", fontsize=10, color=INK)
    axes.set_xlabel(plain(xlabel), fontsize=9, color=MUTED)
    axes.set_ylabel(plain(ylabel), fontsize=9, color=MUTED)
    return axes


def colour(variant: str) -> str:
    """A variant's colour by its name alone. Use `colours` for several whose names you do not know."""
    return _NAMED.get(variant) or _OTHERS[zlib.crc32(variant.encode()) % len(_OTHERS)]


def colours(variants: Iterable[str]) -> dict[str, str]:
    """Distinct colours for the variants of one figure."""
    names = list(dict.fromkeys(variants))
    # Where no name is one of the studies', the base and its rivals take the colours of old, new and best.
    free = _OTHERS if set(names) & set(_NAMED) else (*_NAMED.values(), *_OTHERS)
    others = [name for name in names if name not in _NAMED]
    chosen = _NAMED | {name: free[index % len(free)] for index, name in enumerate(others)}
    return {name: chosen[name] for name in names}


def plain(text: object) -> str:
    """Text that matplotlib shows as it is: no mathematics at `$`, no legend entry hidden by `_`, no boxes."""
    shown = "".join(map(_drawable, str(text)))
    shown = shown.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{shown}" if shown.startswith("_") else shown


def _drawable(char: str) -> str:
    """A character that no installed font has is spelled out."""
    if not char.isprintable():
        return char if char == "\n" else " "
    if char.isascii() or _has(_USUAL_FONT, char):
        return char
    if char not in _other_fonts:
        # Last Resort draws a box for every character.
        fonts = (font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name)
        names = (font.name for font in fonts if ord(char) in _characters(font.fname))
        _other_fonts[char] = next((name for name in names if _has(name, char)), None)
    return char if _other_fonts[char] else to_ascii(char)


def _has(family: str, char: str) -> bool:
    faces = (font_manager.FontProperties(family=[family], weight=weight) for weight in ("normal", "bold"))
    return all(ord(char) in _characters(font_manager.findfont(face)) for face in faces)


@functools.cache
def _characters(font_file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(font_file).get_charmap())
    except (OSError, RuntimeError):  # It was removed since matplotlib listed it.
        return frozenset()


def png(figure: Figure, *, quickly: bool = False) -> bytes:
    """`quickly` gives the same pixels in a larger file."""
    # savefig would draw twice, and a live panel waits for this.
    buffer, dpi = io.BytesIO(), figure.get_dpi()
    figure.set_dpi(DRAWN_DPI)
    try:
        FigureCanvasAgg(figure).print_png(
            buffer, metadata={"Software": None}, pil_kwargs={"compress_level": 1 if quickly else 6}
        )
    finally:
        figure.set_dpi(dpi)
    return buffer.getvalue()


def shown_width(figure: Figure) -> int:
    """The width in CSS pixels at which `png(figure)` is meant to be shown."""
    return round(figure.get_figwidth() * SHOWN_DPI)
