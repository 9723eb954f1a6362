"""Times, sizes and ratios as people read them."""

import math

_TIME_UNITS = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
_BYTE_UNITS = [(2.0**40, "TiB"), (2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")]


def duration(seconds: float) -> str:
    return _scaled(seconds, _TIME_UNITS)


def size(n_bytes: float) -> str:
    return _scaled(n_bytes, _BYTE_UNITS)


def change(ratio: float) -> str:
    """A ratio as a signed percentage: 0.75 is -25.0%."""
    return f"{ratio - 1:+z.1%}" if math.isfinite(ratio) else "?"


def _scaled(value: float, units: list[tuple[float, str]]) -> str:
    if not math.isfinite(value):
        return "?"
    factor, name = next((unit for unit in units if abs(value) >= 0.9995 * unit[0]), units[-1])
    scaled = value / factor
    return f"{scaled:.0f} {name}" if abs(scaled) >= 99.95 else f"{scaled:.3g} {name}"
