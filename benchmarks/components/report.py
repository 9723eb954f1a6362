"""The lines of the table that sets each component beside its targets and its peers."""

from dataclasses import dataclass

from xlalab import units
from xlalab.document import markdown as renderer
from xlalab.document.blocks import Name, Strong, Table, Words
from xlalab.results.comparison import Comparison


@dataclass(frozen=True)
class Line:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None  # None where there is no target, or the interval holds it


def speedup(what: str, row: Comparison, at_least: float | None = None, target: str | None = None) -> Line:
    """How many times as fast the row's variant is as its base. `at_least=1 / 1.25` means within 1.25×."""
    if row.ratio is None or row.value is None or row.base_value is None:
        raise RuntimeError(f"{what} was not measured: {'; '.join(row.notes)}")
    factor = 1 / row.ratio
    low, high = (1 / end for end in reversed(row.interval or (row.ratio, row.ratio)))
    times = f"{row.variant} {units.duration(row.value)}, {row.base} {units.duration(row.base_value)}"
    measured = f"{_factor(factor)}× ({_factor(low)} to {_factor(high)}): {times}"
    if at_least is None:
        return Line(what, measured)
    met = None if low < at_least <= high else low >= at_least
    return Line(what, measured, target or f"at least {at_least:.3g}×", met)


def _factor(value: float) -> str:
    return f"{value:,.0f}" if value >= 999.5 else f"{value:.3g}"


def _with_names(what: str) -> Words:
    """A line's description puts commands and variants between backticks."""
    return tuple(Name(part) if i % 2 else part for i, part in enumerate(what.split("`")))


def markdown(lines: list[Line]) -> str:
    outcome: dict[bool | None, Words] = {True: "met", False: Strong("missed"), None: Strong("undecided")}
    rows = [(_with_names(x.what), x.measured, x.target, outcome[x.met] if x.target else "") for x in lines]
    return renderer.render([Table.of(("", "Measured", "Target", ""), rows, "<")]).rstrip()
