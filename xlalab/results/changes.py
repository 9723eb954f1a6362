"""A ratio as people say it."""

import math

from xlalab import units


def change(ratio: float) -> str:
    return _factor(ratio) if _is_large(ratio) else units.change(ratio)


def interval(low: float, high: float) -> str:
    """Both ends are written alike."""
    return " to ".join(map(_factor if _is_large(low) or _is_large(high) else units.change, (low, high)))


def _is_large(ratio: float) -> bool:
    """Such a change is shown as a factor: -99.9% and -99.99% look alike, yet are ten times apart."""
    return ratio >= 10 or 0 < ratio < 0.01


def _factor(ratio: float) -> str:
    times = max(ratio, 1 / ratio) if ratio else math.inf
    digits = f"{float(f'{times:.3g}'):,.9g}" if math.isfinite(times) else "∞"
    return f"{digits}× {'lower' if ratio < 1 else 'higher'}"
