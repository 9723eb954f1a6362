"""The rows of printed summaries: none is pooled or compared by accident, and each change fits its values."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from xlalab.formats.readers.quantities import Quantity, allows
from xlalab.formats.readers.reading import Name, Reading
from xlalab.results.published import has_delta
from xlalab.results.records import Benchmark, Note, Summary


@dataclass
class Cell:
    """What one row says of one side."""

    quantity: Quantity | None = None
    printed: dict[str, Any] = field(default_factory=dict)  # further fields of its Summary
    notes: list[Note] = field(default_factory=list)
    contradictory: bool = False  # whether its printed change does not fit the row's values

    def set_spread(self, spread: Quantity | None) -> None:
        if spread and self.quantity and self.quantity.value:
            self.printed["spread"] = spread.value / self.quantity.value

    def set_error(self, error: float, count: int | None) -> None:
        """Takes a standard error, and widens it by the error of rounding."""
        if self.quantity and self.quantity.value:
            widened = math.hypot(error, self.quantity.step / math.sqrt(6))
            self.printed |= {"n": count, "error": widened / self.quantity.value}


@dataclass
class Rows(Reading):
    """A reading that is made a row at a time."""

    _seen: dict[tuple[str, str, str], Cell] = field(default_factory=dict)
    _repeats: Counter[tuple[str, str]] = field(default_factory=Counter)
    _bases: dict[str, str] = field(default_factory=dict)

    def add(
        self, text: str, metric: str, cells: Mapping[str, Cell], benchmark: Benchmark | None = None
    ) -> None:
        """One row. The first of its cells is the base of the others."""
        if metric == "memory":
            self.metric(metric, "B")
        cells = self._paired(cells)
        name, earlier = Name(text), [self._seen.get((text, metric, side)) for side in cells]
        if earlier == list(cells.values()):
            return  # the same row, quoted again
        if any(earlier):
            self._repeats[text, metric] += 1
            name = Name(text, str(self._repeats[text, metric] + 1))
            self.warn("rows_numbered")
        self.names.setdefault(name, benchmark)
        for side, cell in cells.items():
            self._seen.setdefault((text, metric, side), cell)
            self.sides.setdefault(side)
            if cell.quantity or cell.printed or (len(cells) > 1 and not cell.notes):
                value = cell.quantity.value if cell.quantity else None
                self.add_summary(name, metric, side, value, **cell.printed)
            for said in cell.notes:
                self.keep(name, said, side)
            if cell.contradictory:
                self.note(name, "change_misfits", side, metric=metric)

    def reading(self) -> Reading | None:
        """None unless there is a row."""
        if not self.names:
            return None
        first, *others = self.sides
        if any(self._bases.get(side, first) != first for side in others):
            are_bases = set(self._bases.values())
            self.bases = {side: first for side in others if side not in are_bases} | self._bases
        return self

    def _paired(self, cells: Mapping[str, Cell]) -> dict[str, Cell]:
        """A side has one base. Where two tables give it different ones, it becomes two sides."""
        base, *others = cells
        paired = {base: cells[base]}
        for side in others:
            is_free = self._bases.get(side, base) == base and self._bases.get(base) != side
            own = side if is_free else f"{side} (against {base})"
            self._bases[own] = base
            paired[own] = cells[side]
        return paired


def name_of_rivals(rivals: Sequence[str], plural: str = "commands") -> str:
    """The name of the one benchmark whose sides are these commands or statements."""
    return " vs ".join(rivals) if len(rivals) <= 2 else plural


# A printed change that does not fit the printed values was edited or misread

_CHANGE_ROUNDING = 0.01  # how far the rounding of a printed change may have moved its ratio


def fits(base: Quantity, other: Quantity, ratio: float) -> bool:
    """`allows`, for a change whose own digits are not known. Any change fits a base that may be zero."""
    ratios = ratio - _CHANGE_ROUNDING, ratio + _CHANGE_ROUNDING
    return abs(base.value) <= base.step / 2 or allows(base, other, ratios)


def check_changes(reading: Reading) -> None:
    """Checks the rows of any pasted format. A reader that knows the printed digits also checks its own."""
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
                reading.note(name, "change_misfits", None, metric=metric)


def _rounded(value: float) -> Quantity:
    """Guesses the last printed digit: there were at least two, and a converted value is taken to have two."""
    number = Decimal(f"{value:.12g}").normalize()
    digits = len(number.as_tuple().digits)
    step = 10.0 ** (number.adjusted() + 1 - max(digits, 2)) if digits <= 3 else abs(value) / 10
    return Quantity(value, step)
