"""Controls that choose a grid and variants."""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import ipywidgets as w

from xlalab.errors import InputError
from xlalab.measure.grid import Grid, as_values
from xlalab.plots.sheet import told_apart
from xlalab.results.amounts import number
from xlalab.results.curves import is_number
from xlalab.studies.parameter import Parameter, Size
from xlalab.studies.study import Study
from xlalab.widgets.parts import field, row

_MOST_BUTTONS = 24


class Several(w.HBox):
    """Any number of the values: a button for each, or a list where they are many."""

    def __init__(self, values: Sequence[Any], chosen: Collection[int], changed: Callable[[], None]) -> None:
        self._values = values
        labels = told_apart([getattr(value, "__name__", None) or str(value) for value in values], 30)
        if len(values) > _MOST_BUTTONS:
            options = [(label, index) for index, label in enumerate(labels)]
            inputs = [w.SelectMultiple(options=options, value=list(chosen), rows=6)]
        else:
            inputs = [
                w.ToggleButton(index in chosen, description=label) for index, label in enumerate(labels)
            ]
        for each in inputs:
            each.observe(lambda _: changed(), "value")
        super().__init__(inputs)
        self.add_class("xlalab-row")

    def chosen(self) -> list[Any]:
        if len(self._values) > _MOST_BUTTONS:
            return [self._values[index] for index in sorted(self.children[0].value)]
        return [value for value, toggle in zip(self._values, self.children, strict=True) if toggle.value]


class Span:
    """A run of the stops on a slider, or any values that the user writes instead."""

    def __init__(
        self,
        stops: Sequence[Any],
        ends: tuple[Any, Any],
        changed: Callable[[], None],
        read: Callable[[str], Any] = str,
    ) -> None:
        self._stops, self._read = stops, read
        # Both speak up only when the hand has let go, so that a drag starts one run.
        options = [(number(stop), stop) for stop in stops]
        self.slider = w.SelectionRangeSlider(options=options, value=ends, continuous_update=False)
        self.text = w.Text(placeholder="or values: 100 250 1000", continuous_update=False)
        self.slider.observe(lambda _: setattr(self.text, "value", ""), "value")
        for each in (self.slider, self.text):
            each.observe(lambda _: changed(), "value")

    @property
    def range(self) -> w.Widget:
        return self.slider if len(self._stops) > 1 else w.Label(number(self._stops[0]))

    def chosen(self) -> list[Any]:
        # The slider shows "4,096", so that is how it may be typed; "64,512" could be one value or two.
        if typed := re.findall(r"[^\s;]+", re.sub(r",(\s|$)", " ", self.text.value)):
            if unclear := next((word for word in typed if "," in word), None):
                raise InputError(
                    f"{unclear!r} may be one value or several; write 4096, and spaces between values"
                )
            return list(map(self._read, typed))
        first, last = self.slider.index
        return list(self._stops[first : last + 1])


class GridControls(w.VBox):
    """A control for each parameter. The slider of the one called `size` stands apart, beside the figure."""

    def __init__(
        self, axes: Mapping[str, Several | Span], tooltips: Mapping[str, str], size: str | None
    ) -> None:
        self.axes, self.size, fields = axes, [], []
        for name, axis in axes.items():
            named = functools.partial(field, name, tooltip=tooltips.get(name, ""))
            if isinstance(axis, Several):
                fields.append(named(axis))
            elif name == size:
                self.size.append(named(axis.range))
                fields.append(named(axis.text))
            else:
                fields.append(named(axis.range, axis.text))
        super().__init__(fields)

    def first_grids(self) -> list[Grid | None]:
        """Those that are likely to be measured first."""
        return [self.grid()]

    def grid(self) -> Grid:
        return {name: axis.chosen() for name, axis in self.axes.items()}


def own_controls(grid: Grid, changed: Callable[[], None]) -> GridControls:
    """Opens with the whole grid chosen."""
    axes: dict[str, Several | Span] = {}
    for name, given in grid.items():
        values = as_values(name, given)
        if all(map(is_number, values)):
            stops = sorted(set(values))
            read = functools.partial(_typed_number, name, all(isinstance(stop, int) for stop in stops))
            axes[name] = Span(stops, (stops[0], stops[-1]), changed, read)
        else:
            axes[name] = Several(values, range(len(values)), changed)
    stops_of = {name: len(axis.slider.options) for name, axis in axes.items() if isinstance(axis, Span)}
    return GridControls(axes, {}, max(stops_of, key=stops_of.__getitem__, default=None))


def _typed_number(name: str, whole: bool, word: str) -> float:
    with contextlib.suppress(ValueError):
        if is_number(value := float(word)) and (value.is_integer() or not whole):
            return int(value) if whole else value
    raise InputError(f"{name} must be a {'whole ' * whole}number, not {word!r}")


class StudyControls(w.VBox):
    """Chooses the study's own cases, under a button named `called`, until a parameter is moved."""

    def __init__(self, study: Study, changed: Callable[[], None], called: str = "published") -> None:
        self._changed = changed
        self.mode = w.ToggleButtons(options=[called, "sweep"])
        self.mode.tooltips = [f"The {called} cases", "Every combination of the values below"]
        sizes = [each for each in study.parameters if isinstance(each, Size)]
        self.parameters = GridControls(
            {each.name: _control(each, self._moved) for each in study.parameters},
            {each.name: f"{each.description} ({each.valid})" for each in study.parameters},
            next((each.name for each in sorted(sizes, key=lambda each: not each.sweep)), None),
        ).add_class("xlalab-unused")
        self.size = self.parameters.size
        self.mode.observe(lambda _: self._mode_changed(), "value")
        super().__init__([field("cases", row(self.mode)), self.parameters])

    def grid(self) -> Grid | None:
        return self.parameters.grid() if self.mode.value == "sweep" else None

    def first_grids(self) -> list[Grid | None]:
        return [self.parameters.grid(), None]

    def _moved(self) -> None:
        if self.mode.value == "sweep":
            self._changed()
        self.mode.value = "sweep"

    def _mode_changed(self) -> None:
        mark = self.parameters.remove_class if self.mode.value == "sweep" else self.parameters.add_class
        mark("xlalab-unused")
        self._changed()


def _control(parameter: Parameter, changed: Callable[[], None]) -> Several | Span:
    if isinstance(parameter, Size):
        ends = parameter.sweep or (parameter.default, parameter.default)
        return Span(sorted({*parameter.stops, *ends}), ends, changed)
    return Several(parameter.choices, [parameter.choices.index(parameter.default)], changed)
