"""A printed number with its unit, and how far rounding may have moved it."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from xlalab import units
from xlalab.errors import InputError

NUMBER = r"\d[\d,.]{0,30}+(?:[eE][+-]?\d{1,2})?+"
PLUS_MINUS = r"(?:±|\+/?-)"
TIME_UNIT = rf"(?:{'|'.join(sorted(units.TIMES.keys() - {'h'}, key=len, reverse=True))})(?![A-Za-z])"
TIME = rf"{NUMBER}\s?{TIME_UNIT}"
GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})++") for mark in ".,"}

_SLACK = 0.001  # the share by which a ratio may lie outside what the values allow
_ENOUGH = 100  # numbers that tell the decimal mark
_BYTES = re.compile(r"([kKMGT]i?|)B|bytes?")
_QUANTITY = re.compile(rf"({NUMBER})\s?([^\W\d]{{1,12}})")
_PLAIN = re.compile(r"\d++(?:\.(\d*+))?(?:[eE]([+-]?\d{1,2}))?")


class Quantity(NamedTuple):
    value: float
    step: float  # the place value of the last printed digit

    def times(self, factor: float) -> "Quantity":
        return Quantity(self.value * factor, self.step * factor)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value - self.step / 2, self.value + self.step / 2


def decimal_mark(numbers: Iterable[str]) -> str | None:
    """`1.200` and `1,200` may have either, but a table's other numbers often tell. None if they disagree."""
    last_marks = ((text, max(".,", key=text.rfind)) for text in numbers if "." in text or "," in text)
    told = (
        {".": ",", ",": "."}[mark] if is_grouped else mark
        for text, mark in last_marks
        if not (is_grouped := GROUPED[mark].fullmatch(text)) or text.count(mark) > 1
    )
    found = set(islice(told, _ENOUGH))
    return found.pop() if len(found) == 1 else None


def check_decimal_point(name: str, numbers: Sequence[str]) -> None:
    """Refuses `1.200` beside `950`, in one unit, where nothing else tells the decimal mark."""
    whole = max((float(text) for text in numbers if text.isdecimal()), default=0)
    for text in numbers if whole else ():
        if text.count(".") == 1 and GROUPED["."].fullmatch(text) and whole > float(text) * math.sqrt(1000):
            raise InputError(
                f"{text} beside {whole:.0f} in {name[:80]!r} is ambiguous; "
                f"write {text.replace('.', '')} if the point groups thousands, or {text}0 if it is decimal"
            )


def number(text: str, decimal: str | None = None) -> Quantity | None:
    """`1,234` is 1234 and `1.234` is not, unless `decimal` is a comma. One that cannot group is decimal."""
    grouping = "." if decimal == "," else ","
    if GROUPED[grouping].fullmatch(text.partition("," if decimal == "," else ".")[0]):
        text = text.replace(grouping, "").replace(",", ".")
    elif text.rfind(",") > text.rfind("."):
        text = text.replace(".", "").replace(",", ".")
    if not (match := _PLAIN.fullmatch(text)):
        return None
    return Quantity(float(text), 10.0 ** (int(match[2] or 0) - len(match[1] or "")))


def ungrouped(text: str) -> float:
    """A number from a tool that never groups digits, so that a comma is its locale's decimal mark."""
    return float(text.replace(",", "."))


def rounded(text: str) -> Quantity:
    """Such a number with the place value of its last digit: 0.01 for `1.25`."""
    return Quantity(ungrouped(text), float(f"1e{Decimal(text.replace(',', '.')).as_tuple().exponent}"))


def metric_and_factor(unit: str) -> tuple[str, float] | None:
    """The metric that a unit measures, `time` or `memory`, and its size in seconds or bytes."""
    if match := _BYTES.fullmatch(unit):
        return "memory", units.unprefixed(1.0, match[1] or "")
    return ("time", units.to_seconds(1.0, unit)) if unit in units.TIMES else None


def seconds(value: float, unit: str) -> float:
    if unit not in units.TIMES:
        raise InputError(f"unknown time unit {unit[:40]!r}; expected ns, us, ms or s")
    return units.to_seconds(value, unit)


def measured(text: str) -> tuple[str, Quantity] | None:
    """`12.5 ms` or `3 MiB`, as a metric and a quantity in seconds or bytes."""
    match = _QUANTITY.fullmatch(text)
    if match and (digits := number(match[1])) and (unit := metric_and_factor(match[2])):
        return unit[0], digits.times(unit[1])
    return None


def measured_time(text: str) -> Quantity | None:
    found = measured(text)
    return found[1] if found and found[0] == "time" else None


def allows(base: Quantity, other: Quantity, ratios: tuple[float, float]) -> bool:
    """Whether other over base may have been between these two ratios before both values were rounded."""
    if base.value < 0:
        base, other = base._replace(value=-base.value), other._replace(value=-other.value)
    (base_low, base_high), (low, high) = base.bounds, other.bounds
    if base_low > 0:
        least, most = min(low / base_low, low / base_high), max(high / base_low, high / base_high)
    else:  # The base may have been zero.
        least, most = max(low, 0) / base_high, math.inf
    return min(ratios) <= most + _SLACK * abs(most) and max(ratios) >= least - _SLACK * abs(least)


def finer_ratio(base: Quantity, other: Quantity, ratio: float, ratios: tuple[float, float]) -> float:
    """A ratio that was rounded from between these two, or that of the values if it is more exact."""
    low, high = ratios
    error = sum(own.step / own.value if own.value > 0 else math.inf for own in (base, other))
    return ratio if error > (high - low) / high else min(max(other.value / base.value, low), high)


def inverse(ratios: tuple[float, float]) -> tuple[float, float]:
    low, high = (1 / ratio if ratio > 0 else math.inf for ratio in ratios)
    return high, low
