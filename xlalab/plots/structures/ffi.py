"""A call frame, its buffer records and the views of them, read from a live frame."""

import ctypes
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Rectangle

from xlalab.errors import InputError
from xlalab.plots import style
from xlalab.xla import ffi
from xlalab.xla.ffi import buffers, layout
from xlalab.xla.ffi.dtypes import name_of

_MOST_ARGUMENTS = 4
_WIDTH = 2.6  # of a box; a row is 1 high
_RECORD_PITCH = len(layout.BufferRecord._fields_) + 2
_FRAME, _POINTERS, _RECORDS, _VIEWS = 0.0, 3.3, 6.6, 10.1
_POINTER_SIZE = ctypes.sizeof(ctypes.c_void_p)


@dataclass(frozen=True)
class _Box:
    x: float
    top: float
    rows: Mapping[str, str]

    def left(self, row: str) -> tuple[float, float]:
        return self.x, self.top + list(self.rows).index(row) + 0.5

    def right(self, row: str) -> tuple[float, float]:
        return self.x + _WIDTH, self.left(row)[1]

    def draw(self, axes: Axes, title: str, colour: str = style.MUTED) -> "_Box":
        axes.text(self.x, self.top - 0.25, title, fontsize=8.5, fontweight="bold", color=colour)
        for name, value in self.rows.items():
            y = self.left(name)[1]
            axes.add_patch(
                Rectangle((self.x, y - 0.5), _WIDTH, 1, facecolor="white", edgecolor=colour, lw=0.8)
            )
            axes.text(self.x + 0.08, y, name, va="center", fontsize=8, color=style.INK)
            axes.text(
                self.x + _WIDTH - 0.08, y, value, va="center", ha="right", fontsize=8, color=style.MUTED
            )
        return self


def call_frame(frame: ffi.CallFrame | None = None, step: int | None = None) -> Figure:
    """The way from a frame to each argument's record, and what an old and a new view take from it.

    Step 0 is the frame and step 1 its pointers. Each argument then takes two: its record, and its views.
    """
    frame = frame or ffi.CallFrame([np.zeros((2, 3), np.float32), np.zeros(5, np.int32)])
    args = frame.record.args
    if not 1 <= args.size <= _MOST_ARGUMENTS:
        raise InputError(f"the diagram shows 1 to {_MOST_ARGUMENTS} arguments, not {args.size}")
    rows = _frame_rows(frame.record)
    height = max(len(rows) + 1, _RECORD_PITCH * args.size)
    figure = style.new_figure(
        height=0.7 + 0.23 * height, title="A call frame, and two views of each argument"
    )
    axes = figure.subplots()
    axes.set(xlim=(-0.05, _VIEWS + _WIDTH + 0.05), ylim=(height - 0.8, -1.2))
    axes.axis("off")
    whole = _Box(_FRAME, 0, rows).draw(axes, f"call frame, {frame.record.struct_size} B")
    slots = {f"[{index}]": _address(args.records[index]) for index in range(args.size)}
    step = 1 + 2 * args.size if step is None else step
    if step < 1:
        return figure
    pointers = _Box(_POINTERS, list(rows).index("args.records"), slots).draw(axes, "pointers")
    _arrow(axes, whole.right("args.records"), pointers.left("[0]"))
    for index, slot in enumerate(list(slots)[: step // 2]):
        record = _draw_argument(axes, args.records[index], index, with_views=step > 2 * index + 2)
        _arrow(axes, pointers.right(slot), record.left("struct_size"))
    return figure


def _draw_argument(axes: Axes, pointer: Any, index: int, with_views: bool) -> _Box:
    live, top = pointer.contents, index * _RECORD_PITCH
    rows = _rows(live) | {"dtype": name_of(live.dtype), "dims": f"→ {live.dims[: live.rank]}"}
    record = _Box(_RECORDS, top, rows).draw(axes, f"argument {index}, {live.struct_size} B")
    if not with_views:
        return record
    copied = {name: value for name, value in rows.items() if name in buffers.Copy._fields}
    old = _Box(_VIEWS, top + list(rows).index("data"), copied)
    old.draw(axes, f"old view, {len(copied) * _POINTER_SIZE} B: copies", style.colour("old"))
    for name in copied:
        _arrow(axes, record.right(name), old.left(name), style.colour("old"), dashed=True)
    new = _Box(_VIEWS, top, {"record": _address(pointer)})
    new.draw(axes, f"new view, {_POINTER_SIZE} B: points", style.colour("new"))
    _arrow(axes, new.left("record"), record.right("struct_size"), style.colour("new"))
    return record


def _frame_rows(frame: Any) -> dict[str, str]:
    rows = _rows(frame) | {"stage": layout.Stage(frame.stage).name.lower()}
    head = {name: rows[name] for name in ("struct_size", "extension_start", "api", "ctx", "stage")}
    kinds = "[" + ", ".join(map(str, frame.args.types[: frame.args.size])) + "]"
    args = {"args.size": str(frame.args.size), "args.types": f"→ {kinds}"}
    rest = {"rets.size": str(frame.rets.size), "attrs.size": str(frame.attrs.size)}
    return head | args | {"args.records": _address(frame.args.records)} | rest


def _rows(struct: Any) -> dict[str, str]:
    """The struct's own numbers and pointers, without the structs inside it."""
    return {
        name: str(getattr(struct, name))
        if kind in (ctypes.c_int32, ctypes.c_int64)
        else _address(getattr(struct, name))
        for name, kind in struct._fields_
        if not issubclass(kind, ctypes.Structure)
    }


def _address(pointer: Any) -> str:
    value = ctypes.cast(pointer, ctypes.c_void_p).value
    return f"0x…{value & 0xFFFF:04x}" if value else "null"


def _arrow(axes: Axes, start: Any, end: Any, colour: str = style.MUTED, dashed: bool = False) -> None:
    look: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 9, "shrinkA": 0, "shrinkB": 0, "lw": 1}
    axes.add_patch(FancyArrowPatch(start, end, color=colour, linestyle="--" if dashed else "-", **look))
