"""A cost model in words. Every figure comes from the results, so that no text can go stale."""

from collections.abc import Iterator, Sequence

from xlalab import units
from xlalab.explanation.gain import Gain, GainPoint, Threshold
from xlalab.explanation.scaling import Costs, Scaling
from xlalab.results.summary import listed
from xlalab.stats.growth import FIXED, SIZES_TO_NAME, Fit

_LOOK_LIKE_MISSES = ("n log n", "n + n²")


def sentences_of(scaling: Scaling) -> Iterator[str]:
    yield from _growth(scaling)
    if sizes := [_size(size) for size in scaling.on_shared_core]:
        yield f"The core was shared at n = {listed(sizes)} alone, which bends the curves: run it again."
    for variant, gain in scaling.gains.items():
        yield from _saving(scaling, variant, gain)
        yield from _crossings(variant, gain)
        yield from _end(variant, gain)
    if scaling.caches:
        passed = [f"{cache} at n ≈ {_about(size)}" for cache, size in scaling.caches.items()]
        yield f"The working set outgrows {listed(passed)}."
    if scaling.too_noisy:
        yield f"Left out as too noisy: {listed(scaling.too_noisy)}."


def _growth(scaling: Scaling) -> Iterator[str]:
    few = {name: series for name, series in scaling.series.items() if len(series.sizes) < SIZES_TO_NAME}
    for name, series in scaling.series.items():
        yield _slopes(scaling, name, series) if name in few else _law(scaling, name, series)
    if few:
        most = max(len(series.sizes) for series in few.values())
        whose = "" if len(few) == len(scaling.series) else f" for {listed(list(few))}"
        yield f"{most} sizes are too few to name a growth law{whose}; that takes {SIZES_TO_NAME}."


def _slopes(scaling: Scaling, name: str, series: Costs) -> str:
    sizes = series.sizes
    parts = [
        f"{scaling.amount(series.slope(i, i + 1))} up to {_size(sizes[i + 1])}" for i in range(len(sizes) - 1)
    ]
    detail = f" ({', then '.join(parts)})" if len(parts) > 1 else ""
    slope = scaling.amount(series.slope())
    return f"{name} has a slope of {slope} per {scaling.element} {_span(sizes[0], sizes[-1])}{detail}."


def _law(scaling: Scaling, name: str, series: Costs) -> str:
    assert series.growth
    law, fit, candidates = series.growth.law, series.growth.fit, series.growth.candidates
    if not law and series.rises:
        return f"No single growth law fits {name}. {_steps(scaling, series)}"
    if not candidates:
        return f"No growth law fits {name}: its cost is noisy, changes in steps, or follows another law."
    stepped = len(series.fitted) < len(series.sizes)
    where = f" up to n = {_size(series.fitted[-1])}" if stepped else ""
    if law == "constant":
        words = f"{name} shows no growth{where}: it costs about {_formula(scaling, fit)}."
    elif law:
        words = f"{name} grows as {law}{where}: {_formula(scaling, fit)}{_takeover(fit, series)}."
        if law in _LOOK_LIKE_MISSES and any(size < series.fitted[-1] for size in scaling.caches.values()):
            words += " The rise above linear may be cache misses and not more work; work counts tell which."
    else:
        words = f"For {name}{where}, the data cannot choose between {listed(candidates)}."
    if stepped and series.rises:
        return f"{words} {_steps(scaling, series)}"
    if stepped:
        excess = series.values[-1] / float(fit.predict(series.sizes[-1]))
        return f"{words} At n = {_size(series.sizes[-1])} it costs {_about(excess)}× what that fit gives."
    return words if law else f"{words} More sizes, over a wider range, would settle it."


def _steps(scaling: Scaling, series: Costs) -> str:
    def at(index: int) -> str:
        size = series.sizes[index]
        return f"{scaling.amount(series.values[index] / size)} at n = {_size(size)}"

    steps = [
        f"from {at(start)} to {at(stop)}"
        + (f", where the working set outgrows {listed(caches)}" if caches else "")
        for start, stop, caches in series.rises
    ]
    words = f"Its cost per {scaling.element} steps up {'; and '.join(steps)}."
    if series.rises[-1].caches and series.rises[-1].stop == len(series.sizes) - 1:
        words += " It has not levelled off, so this may also be more work; work counts tell which."
    return words


def _formula(scaling: Scaling, fit: Fit) -> str:
    return " + ".join(
        scaling.amount(value) + ("" if term == FIXED else f" × {term}")
        for term, value in fit.coefficients.items()
        if value
    )


def _takeover(fit: Fit, series: Costs) -> str:
    linear, square = fit.coefficients.get("n"), fit.coefficients.get("n²")
    if linear and square and series.sizes[0] < linear / square < series.fitted[-1]:
        return f", where the n² term is the larger from n ≈ {_about(linear / square)}"
    return ""


def _saving(scaling: Scaling, variant: str, gain: Gain) -> Iterator[str]:
    def per_element(points: Sequence[GainPoint]) -> str:
        amounts = _range(scaling, [abs(point.saving_per_element) for point in points])
        return f"{amounts} per {scaling.element} {_where(points, gain)}"

    better = [point for point in gain.points if point.verdict == "better"]
    worse = [point for point in gain.points if point.verdict == "worse"]
    if better:
        run = gain.fixed or gain.steady or better
        amounts = _range(scaling, [point.saving for point in run])
        saved = f"a fixed {amounts} {_where(run, gain)}" if gain.fixed else per_element(run)
        rest = [point for point in better if point not in run]
        yield f"{variant} saves {saved}{f', and {per_element(rest)}' if rest else ''}."
    if worse:
        yield f"{variant} loses {per_element(worse)}."
    if not better and not worse:
        yield f"{variant} is not shown to be better or worse than {gain.base} at any size."


def _crossings(variant: str, gain: Gain) -> Iterator[str]:
    for crossing in gain.crossings:
        if crossing.between:
            after = next(point for point in gain.points if point.size == crossing.between[1])
            ahead = variant if after.verdict == "better" else gain.base
            yield f"{variant} and {gain.base} cross at {_located(crossing)}; {ahead} is ahead above that."
        else:
            yield f"If their fits hold, {variant} and {gain.base} cross at {_located(crossing)}."


def _end(variant: str, gain: Gain) -> Iterator[str]:
    better = [point for point in gain.points if point.verdict == "better"]
    if not better:
        return
    peak, last, margin = (
        min(better, key=lambda point: point.ratio),
        gain.points[-1],
        f"{gain.margin:g}% margin",
    )
    ends = [peak] if peak is last else [peak, last]
    changes = listed([f"{units.change(point.ratio)} at n = {_size(point.size)}" for point in ends])
    opening = f"The change from {variant} is {changes}"
    if gain.end and gain.end.between:
        doubt = ", though the sizes above are inconclusive" if _unsettled(gain, gain.end.size) else ""
        yield f"{opening}. The gain falls under the {margin} at {_located(gain.end)}{doubt}."
    elif gain.end:
        held = "saving" if gain.fixed else "saving per unit of n"
        yield f"{opening}. If that last {held} holds, it falls under the {margin} at {_located(gain.end)}."
    elif last.verdict == "better":
        yield f"{opening}: the gain is still beyond the {margin} at the largest size."
    else:
        yield f"{opening}; whether the gain is beyond the {margin} there is not settled."


def _unsettled(gain: Gain, size: float) -> bool:
    return all(point.verdict == "inconclusive" for point in gain.points if point.size > size)


def _located(threshold: Threshold) -> str:
    if threshold.between is None:
        return f"n ≈ {_about(threshold.size)}, beyond the sizes measured"
    low, high = threshold.between
    return f"n ≈ {_about(threshold.size)} (between {_size(low)} and {_size(high)})"


def _where(points: Sequence[GainPoint], gain: Gain) -> str:
    first, last = points[0].size, points[-1].size
    unbroken = len(points) == sum(first <= point.size <= last for point in gain.points)
    if unbroken and len(points) > 1:
        return _span(first, last)
    if len(points) > 3:
        return f"at {len(points)} of the sizes {_span(first, last)}"
    return f"at n = {listed([_size(point.size) for point in points])}"


def _range(scaling: Scaling, values: Sequence[float]) -> str:
    low, high = (scaling.amount(_rounded(value)) for value in (min(values), max(values)))
    (number, _, unit), high_unit = low.partition(" "), high.partition(" ")[2]
    if low == high:
        return low
    return f"{number}-{high}" if unit == high_unit else f"{low} to {high}"


def _span(first: float, last: float) -> str:
    return f"from n = {_size(first)} to {_size(last)}"


def _size(size: float) -> str:
    return f"{size:,.12g}"


def _about(size: float) -> str:
    return _size(_rounded(size))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
