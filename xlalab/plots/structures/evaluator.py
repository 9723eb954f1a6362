"""The calls that one element goes through, and where a layout puts it, read from the evaluator itself."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from xlalab.errors import unknown
from xlalab.plots import style
from xlalab.xla.core.element_types import F32
from xlalab.xla.core.literal import empty
from xlalab.xla.evaluator.layers import DESIGNS, Layer, called_layers
from xlalab.xla.evaluator.operations import Operation

_CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "color": style.INK}
_STEPS_LINE = 24  # characters
_ARROW = 0.22  # the gap before a layer, in units of one layer's width


def call_layers(variants: Sequence[str] = tuple(DESIGNS), calls: int | None = None) -> Figure:
    """Each variant's chain of type-erased functions, with the steps that are compiled into each.

    With `calls`, only those that an element has reached after so many are coloured.
    """
    for variant in variants:
        if variant not in DESIGNS:
            raise unknown("layered variant", variant, DESIGNS)
    chains = [called_layers(Operation("add", (F32, F32)), variant) for variant in variants]
    figure = style.new_figure(height=0.9 + 0.62 * len(chains), title="The calls made for one element")
    axes = style.tidy(figure.subplots(), "Each arrow is an indirect call")
    for line, (variant, layers) in enumerate(zip(variants, chains, strict=True)):
        colour = style.colour(variant) if variant in ("old", "new") else style.MUTED
        for depth, layer in enumerate(layers):
            left, reached = depth + _ARROW, calls is None or depth < calls
            axes.annotate(
                "", (left, line), (depth, line), arrowprops={"arrowstyle": "-|>", "color": style.INK}
            )
            axes.barh(
                line,
                1 - _ARROW,
                0.8,
                left,
                facecolor=(colour, 0.2 * reached),
                edgecolor=colour if reached else style.FAINT,
            )
            middle = left + (1 - _ARROW) / 2
            axes.text(
                middle, line - 0.17, layer.function.__name__, fontsize=9.5, fontweight="bold", **_CENTRED
            )
            axes.text(middle, line + 0.16, _work_of(layer), fontsize=7, **_CENTRED)
    axes.set_yticks(range(len(variants)), variants)
    axes.set(xticks=[], xlim=(0, max(map(len, chains), default=1) + 0.02), ylim=(len(chains) - 0.5, -0.5))
    axes.spines[:].set_visible(False)
    axes.grid(False)
    return figure


def _work_of(layer: Layer) -> str:
    return textwrap.fill(", ".join(layer.steps), _STEPS_LINE)


def layouts(rows: int = 3, columns: int = 5, element: int | None = None) -> Figure:
    """Each element's position in the buffer of a matrix, in both layouts. One run is shaded.

    `element` outlines the same multi-index in both. It counts along the rows.
    """
    figure = style.new_figure(height=1.3 + 0.4 * rows, title="Where a layout puts each element in the buffer")
    for axes, layout in zip(figure.subplots(1, 2), ((1, 0), (0, 1)), strict=True):
        array = empty((rows, columns), layout, F32.dtype)
        for row, column in np.ndindex(array.shape):
            position = np.dot((row, column), array.strides) // array.itemsize
            shade = (style.colour("new"), 0.25) if position < array.shape[layout[0]] else style.FAINT
            axes.barh(row, 0.94, 0.9, column - 0.47, facecolor=shade)
            if row * columns + column == element:
                axes.barh(row, 0.94, 0.9, column - 0.47, fill=False, edgecolor=style.INK, lw=2, zorder=3)
            axes.text(column, row, position, **_CENTRED)
        title = f"f32[{rows},{columns}]{{{layout[0]},{layout[1]}}}, with its first run shaded"
        style.tidy(axes, title, "index 1", "index 0")
        axes.set(xticks=range(columns), yticks=range(rows), ylim=(rows - 0.5, -0.5))
        axes.grid(False)
    return figure
