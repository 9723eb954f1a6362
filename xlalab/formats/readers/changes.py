"""A printed change that the printed values cannot give is a sign that the row is edited or misread."""

from collections import defaultdict
from decimal import Decimal
from typing import NamedTuple

from xlalab.formats.readers.reading import Name, Reading
from xlalab.results.published import has_delta
from xlalab.results.records import Summary

_SLACK = 0.01  # the change is rounded too


class Rounded(NamedTuple):
    value: float
    step: float  # the place value of its last printed digit


def fits(base: Rounded, other: Rounded, ratio: float) -> bool:
    """Whether some rounding of the two values gives the ratio."""
    if base.value < 0:
        base, other = Rounded(-base.value, base.step), Rounded(-other.value, other.step)
    if base.value <= base.step / 2:
        return True
    ratios = [
        (other.value + i * other.step / 2) / (base.value + j * base.step / 2)
        for i in (-1, 1)
        for j in (-1, 1)
    ]
    return min(ratios) - _SLACK <= ratio <= max(ratios) + _SLACK


def doubt(name: Name, metric: str, reading: Reading) -> None:
    reading.note(name, f"the printed delta of {metric} does not fit its values", None, "doubt")


def check(reading: Reading) -> None:
    """For every pasted format. A reader that knows how its values were rounded also asks `fits` itself."""
    doubted = {name for name, note in reading.notes if note.kind == "doubt"}
    rows: dict[tuple[Name, str], dict[str, Summary]] = defaultdict(dict)
    for name, summary in reading.summaries:
        if name not in doubted:
            rows[name, summary.metric][summary.variant] = summary
    for (name, metric), cells in rows.items():
        base = next((cell for cell in cells.values() if not has_delta(cell)), None)
        for side, cell in cells.items():
            own = cells.get(reading.bases.get(side, ""), base)
            if own is None or own.value is None or cell.value is None or cell.ratio is None:
                continue
            if not fits(_rounded(own.value), _rounded(cell.value), cell.ratio):
                doubt(name, metric, reading)


def _rounded(value: float) -> Rounded:
    """The digits are no longer known. There were two at least, and only two if a unit hides them."""
    number = Decimal(f"{value:.12g}").normalize()
    digits = len(number.as_tuple().digits)
    return Rounded(
        value, 10.0 ** (number.adjusted() + 1 - max(digits, 2)) if digits <= 3 else abs(value) / 10
    )
