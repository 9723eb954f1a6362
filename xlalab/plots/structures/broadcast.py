"""Which element of a vector each element of its broadcast holds, read from a real result's buffer."""

import numpy as np
from matplotlib.figure import Figure

from xlalab.plots import style
from xlalab.xla.broadcast import broadcast


def vector_to_matrix(rows: int = 3, columns: int = 4, copied: int | None = None) -> Figure:
    """A vector broadcast down and across a row-major matrix, each above the matrix's buffer.

    With `copied`, it is as it stands after that many visits.
    """
    title = "Each element of the result is copied from the position that it shows"
    figure = style.new_figure(height=2.1 + 0.4 * rows, title=title)
    panels = figure.subplots(2, 2, height_ratios=(rows, 1))
    for dimension, way in enumerate(("down", "across")):
        length = (rows, columns)[dimension]
        result = broadcast(np.arange(length), (rows, columns), [dimension], variant="new")
        titles = f"s64[{length}] to s64[{rows},{columns}], {way}", "Its buffer, in the order of the visits"
        grids = result, result.ravel("K")[np.newaxis]
        for axes, cells, heading in zip(panels[:, dimension], grids, titles, strict=True):
            for (row, column), position in np.ndenumerate(cells):
                if copied is not None and row * columns + column >= copied:
                    axes.barh(row, 0.94, 0.9, column - 0.47, facecolor="white", edgecolor=style.FAINT)
                    continue
                shade = (style.colour("new"), 0.08 + 0.45 * position / length)
                axes.barh(row, 0.94, 0.9, column - 0.47, facecolor=shade)
                axes.text(column, row, position, ha="center", va="center", color=style.INK)
            style.tidy(axes, heading).grid(False)
            axes.set(xticks=[], yticks=[], xlim=(-0.5, cells.shape[1] - 0.5), ylim=(len(cells) - 0.5, -0.5))
            axes.spines[:].set_visible(False)
    return figure
