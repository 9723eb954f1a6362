"""The lines of the table that sets each component beside its targets and its peers."""

from dataclasses import dataclass

from xlalab import units
from xlalab.results.comparison import Comparison


@dataclass(frozen=True)
class Line:
    what: str
    measured: str
    target: str = ""
    met: bool | None = None  # None where there is no target


def speedup(what: str, row: Comparison, at_least: float | None = None, target: str | None = None) -> Line:
    """How many times as fast the row's variant is as its base. `at_least=1 / 1.25` means within 1.25×."""
    if row.ratio is None or row.value is None or row.base_value is None:
        raise RuntimeError(f"{what} was not measured: {'; '.join(row.notes)}")
    interval = f" ({1 / row.interval[1]:.3g} to {1 / row.interval[0]:.3g})" if row.interval else ""
    times = f"{row.variant} {units.duration(row.value)}, {row.base} {units.duration(row.base_value)}"
    factor = 1 / row.ratio
    measured = (
        f"{f'{factor:,.0f}' if factor >= 1000 else f'{factor:.3g}'}×{interval * (factor < 1000)}: {times}"
    )
    if at_least is None:
        return Line(what, measured)
    return Line(what, measured, target or f"at least {at_least:.3g}×", factor >= at_least)


def markdown(lines: list[Line]) -> str:
    outcome = {True: "met", False: "**missed**", None: ""}
    rows = [f"| {line.what} | {line.measured} | {line.target} | {outcome[line.met]} |" for line in lines]
    return "\n".join(["| | Measured | Target | |", "|---|---|---|---|", *rows])
