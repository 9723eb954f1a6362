"""The cost model of a sweep: how each variant grows, what it saves, and where the gain ends."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from xlalab.document.blocks import Block, Folded, Heading, Paragraph, Table
from xlalab.document.report import Report
from xlalab.errors import InputError, unknown
from xlalab.explanation.gain import Gain, GainPoint
from xlalab.explanation.scaling import Costs, Scaling
from xlalab.explanation.sentences import sentences_of
from xlalab.results import Results
from xlalab.results.comparison import Comparison
from xlalab.results.curves import ELEMENTS, Curve, find_curves, numeric_parameters
from xlalab.results.records import Benchmark, Header, Summary
from xlalab.stats.growth import size_where

if TYPE_CHECKING:
    import pandas as pd

_MAX_SPREAD = 0.25  # an inconclusive row with a wider ± than this would only bend the fit
_CACHES = {"L1": "cache_l1", "L2": "cache_l2", "L3": "cache_l3"}
_COLUMNS = ("curve", "variant", "law", "fitted", "term", "coefficient", "low", "high", "scatter")


@dataclass(frozen=True, repr=False)
class CostModel(Report):
    source: str  # measured, recorded, imported or published
    scalings: Sequence[Scaling]

    @property
    def sentences(self) -> list[str]:
        several = len(self.scalings) > 1
        return [
            f"{s.curve.label}: {line}" if several else line for s in self.scalings for line in sentences_of(s)
        ]

    def select(self, family: str) -> "CostModel":
        """The curves of one family, or the one curve with this label."""
        chosen = [s for s in self.scalings if family in (s.curve.family, s.curve.label)]
        if not chosen:
            raise unknown("family", family, dict.fromkeys(s.curve.family for s in self.scalings))
        return replace(self, scalings=chosen)

    def table(self) -> "pd.DataFrame":
        """One row for each fitted term, with its 95% interval. `law` is missing where none is named."""
        import pandas as pd

        rows = [
            (s.curve.label, variant, g.law, g.fit.law, term, value, *g.fit.interval(term), g.fit.scatter)
            for s in self.scalings
            for variant, series in s.series.items()
            if (g := series.growth)
            for term, value in g.fit.coefficients.items()
        ]
        return pd.DataFrame(rows, columns=_COLUMNS)

    def blocks(self) -> Iterator[Block]:
        for scaling in self.scalings:
            curve = scaling.curve
            size = "the number of elements" if curve.axis == ELEMENTS else f"the parameter {curve.axis!r}"
            yield Heading(f"{curve.label}: {self.source} {scaling.metric.name}, where n is {size}")
            yield from map(Paragraph, sentences_of(scaling))
            if rows := list(_fit_rows(scaling)):
                header = ("variant", "law", "term", "coefficient", "95% interval", "scatter")
                yield Folded("Fitted terms", Table.of(header, rows, "<<<>", scrolls=True))


def cost_model(
    results: Results, metric: str | None = None, parameter: str | None = None, element: str | None = None
) -> CostModel:
    """Fit every curve of a sweep.

    `metric` is time unless the results have none. Size is the cases' element count where they have one,
    else the numeric parameter that varies most; `parameter` chooses another. `element` is what the
    sentences call one unit of size, such as "instruction".
    """
    if not isinstance(results, Results):
        raise InputError(f"a cost model needs the Results of a sweep, not {type(results).__name__}")
    rows = _rows_by_benchmark(results, metric)
    curves = _curves([found[0].benchmark for found in rows.values()], parameter)
    noisy = _too_noisy(results, rows)
    scalings = [_scaling(curve, rows, noisy, results, element) for curve in curves]
    if not any(scaling.series for scaling in scalings):
        remedy = "sweep a numeric parameter, or name one as `parameter`"
        if noisy and curves:
            remedy = "these are too noisy: run it again"
        raise InputError(f"a cost model needs one benchmark at two or more sizes; {remedy}")
    source = "recorded" if results.header.recorded else next(iter(rows.values()))[0].source
    return CostModel(source, [s for s in scalings if s.series])


def _curves(benchmarks: Sequence[Benchmark], parameter: str | None) -> list[Curve]:
    numeric = numeric_parameters(benchmarks)
    if parameter is not None and numeric and parameter not in numeric:
        raise unknown("numeric parameter", parameter, numeric)
    curves = find_curves(benchmarks, parameter, of_growth=True)
    return [curve for curve in curves if parameter in (None, curve.axis)]


def _rows_by_benchmark(results: Results, name: str | None) -> dict[str, list[Comparison]]:
    metrics = {row.metric.name: row.metric for row in results.comparisons}
    if not metrics:
        raise InputError("these results hold no measurements")
    name = name or min(metrics, key=lambda n: (n != "time", metrics[n].higher_is_better))
    if name not in metrics:
        raise unknown("metric", name, metrics)
    if not metrics[name].direction_known:
        raise InputError(f"nothing says that {name} is a cost")
    if metrics[name].higher_is_better:
        raise InputError(f"{name} is a rate; a cost model needs a metric of which less is better")
    rows = defaultdict(list)
    for row in results.comparisons:
        if row.metric.name == name:
            rows[row.benchmark.name].append(row)
    return rows


def _too_noisy(results: Results, rows: Mapping[str, Sequence[Comparison]]) -> set[str]:
    printed = {(s.benchmark, s.metric, s.variant): s.spread for s in results.of_kind(Summary)}

    def spreads(row: Comparison) -> Iterator[float]:
        for variant, value, band in _sides(row):
            spread = printed.get((row.benchmark.name, row.metric.name, variant))
            yield spread or ((band[1] - band[0]) / (2 * value) if band else 0.0)

    return {
        name
        for name, found in rows.items()
        if all(row.verdict == "inconclusive" for row in found)
        and any(spread > _MAX_SPREAD for row in found for spread in spreads(row))
    }


def _sides(row: Comparison) -> Iterator[tuple[str, float, tuple[float, float] | None]]:
    """The sides of a row whose value is positive and finite, as a fit of relative errors needs."""
    for variant, value, band in (row.base, row.base_value, row.base_band), (row.variant, row.value, row.band):
        if variant is not None and value is not None and 0 < value < math.inf:
            yield variant, value, band


def _scaling(
    curve: Curve,
    rows: Mapping[str, Sequence[Comparison]],
    noisy: set[str],
    results: Results,
    element: str | None,
) -> Scaling:
    points: dict[str, dict[float, float]] = defaultdict(dict)
    gain_points = defaultdict(list)
    for name, size in curve.sizes.items():
        for row in [] if name in noisy else rows[name]:
            values = {variant: value for variant, value, _ in _sides(row)}
            for variant, value in values.items():
                points[variant][size] = value
            if row.variant in values and row.base in values:
                ratio = row.ratio or values[row.variant] / values[row.base]
                gain_points[row.variant, row.base].append(
                    GainPoint(size, values[row.base], ratio, row.interval, row.verdict)
                )
    first = rows[next(iter(curve.sizes))][0]
    working_sets = {
        size: used for name, size in curve.sizes.items() if (used := rows[name][0].benchmark.working_set)
    }
    caches = _cache_limits(working_sets, results.header)
    series = {name: Costs(list(at), list(at.values()), caches) for name, at in points.items() if len(at) > 1}
    gains = {
        variant: Gain(
            base, found, results.header.margin, series[base].lasting_fit, series[variant].lasting_fit
        )
        for (variant, base), found in gain_points.items()
        if len(found) > 1
    }
    return Scaling(
        curve,
        first.metric,
        element or ("element" if curve.axis == ELEMENTS else "unit of n"),
        series,
        gains,
        [name for name in curve.sizes if name in noisy],
        caches,
        _on_shared_core(curve, rows),
    )


def _on_shared_core(curve: Curve, rows: Mapping[str, Sequence[Comparison]]) -> list[float]:
    """The sizes measured on a shared core, unless all were. Sizes are not paired, so these bend a curve."""
    shared = [size for name, size in curve.sizes.items() if any(row.core == "shared" for row in rows[name])]
    return shared if len(shared) < len(curve.sizes) else []


def _cache_limits(working_sets: Mapping[float, int], header: Header) -> dict[str, float]:
    limits = {
        cache: size_where(list(working_sets), list(working_sets.values()), capacity)
        for cache, key in _CACHES.items()
        if isinstance(capacity := header.machine.get(key), int) and capacity > 0
    }
    return {cache: size for cache, size in limits.items() if size}


def _fit_rows(scaling: Scaling) -> Iterator[tuple[str, ...]]:
    for variant, series in scaling.series.items():
        if growth := series.growth:
            for term, value in growth.fit.coefficients.items():
                interval = " to ".join(map(scaling.amount, growth.fit.interval(term)))
                law = growth.law or "not named"
                yield variant, law, term, scaling.amount(value), interval, f"{growth.fit.scatter:.1%}"
