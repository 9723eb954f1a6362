"""The one table of units, and times, sizes and ratios as people read them."""

import math

# Each prefix as a power of 1000. With an `i`, as in `Ki`, it is a power of 1024.
PREFIXES = {prefix.strip(): power for power, prefix in enumerate("afpnµm kMGTPE", -6)}
BINARY_PREFIXES = ("Ti", "Gi", "Mi", "Ki", "")
_POWERS = PREFIXES | {"u": -2, "μ": -2, "K": 1, "nano": -3, "micro": -2, "milli": -1}
# Each spelling of a unit of time, as its prefix and the seconds in the rest.
TIMES = {
    **{
        prefix + word: (prefix, 1)
        for prefix in ("p", "n", "µ", "μ", "u", "m", "", "nano", "micro", "milli")
        for word in ("s", "sec", "secs", "second", "seconds")
        if len(prefix) < 2 or word.startswith("second")
    },
    **dict.fromkeys(("min", "mins", "minute", "minutes"), ("", 60)),
    **dict.fromkeys(("h", "hr", "hour", "hours"), ("", 3600)),
}


def power_of(prefix: str) -> int:
    return _POWERS[prefix.removesuffix("i") if len(prefix) == 2 else prefix]


def unprefixed(value: float, prefix: str, *, binary: bool = False) -> float:
    """1.5 with `k` is 1500. With `Ki`, or with `binary`, it is 1536."""
    if (power := power_of(prefix)) < 0:
        return value / 1000**-power
    return value * (1024 if binary or prefix.endswith("i") else 1000) ** power


def to_seconds(value: float, unit: str) -> float:
    prefix, seconds = TIMES[unit]
    return unprefixed(value, prefix) * seconds


_TIME_UNITS = [(to_seconds(1, unit), unit) for unit in ("s", "ms", "µs", "ns")]
_BYTE_UNITS = [(unprefixed(1, prefix), f"{prefix}B") for prefix in BINARY_PREFIXES]


def duration(seconds: float) -> str:
    return _scaled(seconds, _TIME_UNITS)


def size(n_bytes: float) -> str:
    return _scaled(n_bytes, _BYTE_UNITS)


def change(ratio: float) -> str:
    """A ratio as a signed percentage: 0.75 is -25.0%. A tiny change gets a digit more, and keeps its sign."""
    if not math.isfinite(ratio):
        return "?"
    if abs(ratio - 1) < 5e-5:
        return "0.0%"
    return f"{ratio - 1:+.2%}" if abs(ratio - 1) < 5e-4 else f"{ratio - 1:+.1%}"


def _scaled(value: float, units: list[tuple[float, str]]) -> str:
    if not math.isfinite(value):
        return "?"
    factor, name = next((unit for unit in units if abs(value) >= 0.9995 * unit[0]), units[-1])
    scaled = value / factor
    return f"{scaled:.0f} {name}" if abs(scaled) >= 99.95 else f"{scaled:.3g} {name}"
