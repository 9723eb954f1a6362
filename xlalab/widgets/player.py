"""A diagram that moves: a slider and a play button over its steps."""

import functools
from collections.abc import Callable

import ipywidgets as w
from matplotlib.figure import Figure

from xlalab.errors import InputError
from xlalab.plots.style import png, shown_width
from xlalab.widgets import parts
from xlalab.widgets.pages import drawing, picture_html

_STEP_MILLISECONDS = 700


class Player(parts.Frame):
    def __init__(self, draw: Callable[[int], Figure], steps: range, label: str, start: int) -> None:
        # Each step is drawn once, so a diagram that is left playing soon stops disturbing a run.
        self._drawn = functools.cache(functools.partial(_picture, draw))
        ends = {"min": steps[0], "max": steps[-1], "step": steps.step}
        self.slider = w.IntSlider(start, description=label, continuous_update=False, **ends)
        self.button = w.Play(start, interval=_STEP_MILLISECONDS, repeat=True, show_repeat=False, **ends)
        self.image, self.problem = w.Image(format="png"), parts.Message()
        self.image.value, self.image.width = self._drawn(start)
        super().__init__(parts.row(self.button, self.slider), self.problem, self.image)
        w.jslink((self.button, "value"), (self.slider, "value"))
        self.slider.observe(lambda _: self._show(), "value")

    def still(self) -> bytes:
        return bytes(self.image.value)

    def _outcome(self) -> str:
        return picture_html(self.image)

    def _show(self) -> None:
        self.problem.value = ""
        with self.problem.catching():
            self.image.value, self.image.width = self._drawn(self.slider.value)


def _picture(draw: Callable[[int], Figure], step: int) -> tuple[bytes, int]:
    with drawing:
        figure = draw(step)
        return png(figure, quickly=True), shown_width(figure)


def play(
    draw: Callable[[int], Figure], steps: range, label: str = "step", start: int | None = None
) -> Player:
    """Shows `draw(step)` for the step that is chosen: at first `start`, or the last."""
    if not (isinstance(steps, range) and steps and steps.step > 0):
        raise InputError(f"steps is a rising range, such as range(10), not {steps!r}")
    if start is not None and start not in steps:
        raise InputError(f"start is one of the steps, {steps[0]} to {steps[-1]}, not {start!r}")
    return Player(draw, steps, label, steps[-1] if start is None else start)
