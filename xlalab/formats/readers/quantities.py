"""A printed number with its unit, and how far rounding may have moved it."""

import math
import re
from typing import NamedTuple

from xlalab.formats.readers.reading import is_time_unit, seconds

NUMBER = r"\d[\d,.]{0,30}+(?:[eE][+-]?\d{1,2})?+"
PLUS_MINUS = r"(?:Â?±|\+/?-)"
TIME_UNIT = r"(?:(?:nano|micro|milli)?seconds?|[numµμ]?secs?|[pnuµμm]?s|min(?:ute)?s?)(?![A-Za-z])"
TIME = rf"{NUMBER}\s?{TIME_UNIT}"

_PREFIXES = {"nano": "n", "micro": "u", "milli": "m"}
_BYTES = re.compile(r"([kKMGT]?)(i?)B|bytes?")
_QUANTITY = re.compile(rf"({NUMBER})\s?([^\W\d]{{1,12}})")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:,\d{3})++(?:\.\d*+)?")
_PLAIN = re.compile(r"\d++(?:\.(\d*+))?(?:[eE]([+-]?\d++))?")


class Quantity(NamedTuple):
    value: float
    step: float  # the place value of the last printed digit

    def times(self, factor: float) -> "Quantity":
        return Quantity(self.value * factor, self.step * factor)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.value - self.step / 2, self.value + self.step / 2

    def relative_error(self, error: float) -> float | None:
        """A standard error as a share of the value, with what rounding hides."""
        return math.hypot(error, self.step / math.sqrt(6)) / self.value if self.value else None


def number(text: str, *, decimal_comma: bool = False) -> Quantity | None:
    """`1,234` is a thousand unless `decimal_comma`. A comma that cannot be grouping is always decimal."""
    if _GROUPED.fullmatch(text) and (not decimal_comma or "." in text):
        text = text.replace(",", "")
    elif text.rfind(",") > text.rfind("."):
        text = text.replace(".", "").replace(",", ".")
    if not (match := _PLAIN.fullmatch(text)):
        return None
    return Quantity(float(text), 10.0 ** (int(match[2] or 0) - len(match[1] or "")))


def scale(unit: str) -> tuple[str, float] | None:
    """The metric that a unit measures, `time` or `memory`, and its size in seconds or bytes."""
    if match := _BYTES.fullmatch(unit):
        power = " KMGT".index((match[1] or " ").upper())
        return "memory", float((1024 if match[2] else 1000) ** power)
    if not re.fullmatch(TIME_UNIT, unit):
        return None
    if unit.startswith("min"):
        return "time", 60.0
    prefix = re.sub(r"(?:seconds?|secs?|s)$", "", unit)
    short = _PREFIXES.get(prefix, prefix) + "s"
    return ("time", seconds(1.0, short)) if is_time_unit(short) else None


def measured(text: str) -> tuple[str, Quantity] | None:
    """`12.5 ms` or `3 MiB`, as a metric and a quantity in seconds or bytes."""
    match = _QUANTITY.fullmatch(text)
    if match and (digits := number(match[1])) and (unit := scale(match[2])):
        return unit[0], digits.times(unit[1])
    return None


def duration(text: str) -> Quantity | None:
    found = measured(text)
    return found[1] if found and found[0] == "time" else None


def ratio_bounds(base: Quantity, other: Quantity) -> tuple[float, float]:
    """The least and the most that other over base was before both were rounded."""
    (base_low, base_high), (low, high) = base.bounds, other.bounds
    return max(low, 0) / base_high, high / base_low if base_low > 0 else math.inf


def allows(base: Quantity, other: Quantity, ratios: tuple[float, float]) -> bool:
    """Whether some rounding of the two values gives a ratio between these two."""
    low, high = ratio_bounds(base, other)
    return min(ratios) <= high * 1.001 and max(ratios) >= low * 0.999


def inverse(ratios: tuple[float, float]) -> tuple[float, float]:
    low, high = (1 / ratio if ratio > 0 else math.inf for ratio in ratios)
    return high, low
