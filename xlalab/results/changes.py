"""A ratio as people say it."""

import math

from xlalab import units


def percent_or_factor(ratio: float) -> str:
    return _factor(ratio) if _is_large(ratio) else units.change(ratio)


def change_and_interval(ratio: float, ends: tuple[float, float] | None) -> tuple[str, str]:
    """The change and its interval, either all as percentages or all as factors."""
    written = _factor if any(map(_is_large, (ratio, *(ends or ())))) else units.change
    return written(ratio), " to ".join(map(written, ends or ()))


def _is_large(ratio: float) -> bool:
    """Such a change is shown as a factor: -99.9% and -99.99% look alike, yet are ten times apart."""
    return ratio >= 10 or 0 < ratio < 0.01


def _factor(ratio: float) -> str:
    times = max(ratio, 1 / ratio) if ratio else math.inf
    digits = f"{float(f'{times:.3g}'):,.9g}" if math.isfinite(times) else "∞"
    return f"{digits}× {'lower' if ratio < 1 else 'higher'}"
