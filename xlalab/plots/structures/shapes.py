"""A shape as a tree and in its two layouts, read from the memory that the kernels walk."""

import ctypes
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xlalab import units
from xlalab.errors import InputError
from xlalab.plots import style
from xlalab.xla import shapes
from xlalab.xla.shapes import Shape, flat, records

_MOST_SUBSHAPES = 24
_MOST_LEAVES = 9  # side by side, each with its text
_LABEL_WIDTH = 11


def shape_layouts(shape: Shape | str, visiting: int | None = None) -> Figure:
    """The tree with each node's index, XLA's vectors of records, and `best`'s one array.

    `visiting` marks the subshape that a walk has reached, by its number in pre-order.
    """
    shape = small_shape(shape, _MOST_SUBSHAPES)
    nodes = flat.lay_out(shape).storage[0]
    vectors = _vectors(records.lay_out(shape).root)
    heights = [0.62 * (int(nodes["depth"].max()) + 1), 0.85, 1.1]
    figure = style.new_figure(
        height=1.4 + sum(heights), title="One shape, and the two ways it lies in memory"
    )
    tree, scattered, packed = figure.subplots(3, height_ratios=heights)
    _draw_tree(tree, shape, visiting)
    _draw_vectors(scattered, vectors, len(nodes), visiting)
    _draw_nodes(packed, nodes, visiting)
    return figure


def small_shape(given: Shape | str, most: int) -> Shape:
    shape = given if isinstance(given, Shape) else shapes.parse(given)
    if (size := shapes.subshape_count(shape)) > most:
        raise InputError(f"the diagram shows at most {most} subshapes, and this shape has {size:,}")
    return shape


def bare(axes: Axes, title: str) -> None:
    style.tidy(axes, title)
    axes.set_axis_off()


def index_text(index: shapes.ShapeIndex) -> str:
    return "{" + ",".join(map(str, index)) + "}"


def _short(text: str) -> str:
    return text if len(text) <= _LABEL_WIDTH else f"{text[: _LABEL_WIDTH - 2]}…{text[-1]}"


def _draw_tree(axes: Axes, shape: Shape, visiting: int | None) -> None:
    numbers = {index: number for number, (index, _) in enumerate(shapes.subshapes(shape))}
    ends = [index for index, node in shapes.subshapes(shape) if not node.children]
    across: dict[shapes.ShapeIndex, float] = {index: column for column, index in enumerate(ends)}
    for index, node in shapes.subshapes(shape, "post"):
        below = [across[*index, i] for i in range(len(node.children))]
        x = across.setdefault(index, (below[0] + below[-1]) / 2 if below else 0)
        for child in below:
            axes.plot([x, child], [len(index), len(index) + 1], color=style.MUTED, lw=0.8)
        label = str(numbers[index])
        if len(ends) <= _MOST_LEAVES:
            kind = "tuple" if node.children else _short(node.text(layout=False))
            label += f": {_short(index_text(index))}\n{kind}"
        box = {
            "boxstyle": "round,pad=0.3",
            "fc": style.FAINT if node.is_tuple else "white",
            "ec": style.MUTED,
        } | _outline(numbers[index] == visiting)
        axes.text(x, len(index), label, ha="center", va="center", fontsize=8, color=style.INK, bbox=box)
    axes.set(xlim=(-0.6, len(ends) - 0.4), ylim=(max(map(len, ends)) + 0.5, -0.5))
    at = "".join(f"; the walk is at {index_text(index)}" for index in numbers if numbers[index] == visiting)
    bare(axes, f"the tree: each subshape's number in pre-order, and its index{at}")


def _outline(visited: bool) -> dict[str, Any]:
    return {"ec": style.INK, "lw": 2.5} if visited else {}


def _vectors(root: Any) -> list[tuple[str, list[int]]]:
    """Each allocation's name, and the pre-order numbers of the records in it."""
    found: list[tuple[str, list[int]]] = [("root", [])]

    def enter(record: Any, vector: list[int]) -> None:
        number = sum(len(numbers) for _, numbers in found)
        vector.append(number)
        children = record.state.children
        if record.alive == records.TUPLE_STATE and children.end != children.begin:
            own: list[int] = []
            found.append((f"in {number}", own))
            for address in range(children.begin, children.end, records.RECORD_BYTES):
                enter(ctypes.cast(address, ctypes.POINTER(records.Record)).contents, own)

    enter(root, found[0][1])
    return found


def _draw_vectors(axes: Axes, vectors: list[tuple[str, list[int]]], size: int, visiting: int | None) -> None:
    x = 0.0
    for name, numbers in vectors:
        axes.text(x + len(numbers) / 2, -0.12, name, ha="center", va="top", fontsize=8, color=style.MUTED)
        for number in numbers:
            axes.broken_barh(
                [(x, 1)], (0, 1), fc=style.INK if number == visiting else style.colour("new"), ec="white"
            )
            axes.text(x + 0.5, 0.5, str(number), ha="center", va="center", fontsize=9, color="white")
            x += 1
        x += 0.4
    axes.set(xlim=(0, x - 0.4), ylim=(-0.6, 1.1))
    total = units.size(size * records.RECORD_BYTES)
    bare(axes, f"old and new: a vector for each tuple's children, {records.RECORD_BYTES} B each, {total}")


def _draw_nodes(axes: Axes, nodes: np.ndarray, visiting: int | None) -> None:
    fields = {"depth": "depth", "position": "position", "subtree_size": "subtree size"}
    margin = 0.12 * len(nodes)
    for number, node in enumerate(nodes):
        axes.broken_barh(
            [(number, 1)], (-0.5, 1), fc=style.INK if number == visiting else style.colour("best"), ec="white"
        )
        axes.text(number + 0.5, 0, str(number), ha="center", va="center", fontsize=9, color="white")
        for row, field in enumerate(fields, 1):
            axes.text(
                number + 0.5, row, str(node[field]), ha="center", va="center", fontsize=8, color=style.INK
            )
    for row, name in enumerate(fields.values(), 1):
        axes.text(-margin, row, name, va="center", fontsize=8, color=style.MUTED)
    axes.set(xlim=(-margin, len(nodes)), ylim=(len(fields) + 0.5, -0.6))
    bare(axes, f"best: one array in pre-order, {nodes.itemsize} B each, {units.size(nodes.nbytes)}")
