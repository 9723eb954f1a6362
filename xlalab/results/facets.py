"""Which benchmarks share a chart: those that lie on one curve, and the rest as a list."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from xlalab.results.records import Benchmark, Value

_T = TypeVar("_T")


@dataclass(frozen=True)
class Facet:
    title: str
    benchmarks: Sequence[Benchmark]
    x: str | None = None  # the parameter along the curve; None for a list

    def in_order(self) -> list[Benchmark]:
        return sorted(self.benchmarks, key=lambda member: self.position(member) or 0)

    def position(self, benchmark: Benchmark) -> float | None:
        """Where a benchmark lies in this chart, if it belongs there. It need not be one of `benchmarks`."""
        if self.x is None:
            names = [member.name for member in self.benchmarks]
            return names.index(benchmark.name) if benchmark.name in names else None
        first, place = self.benchmarks[0], benchmark.params.get(self.x)
        on_curve = benchmark.family == first.family and _without(benchmark, self.x) == _without(first, self.x)
        return float(place) if on_curve and is_number(place) else None  # type: ignore[arg-type]


def facets(benchmarks: Iterable[Benchmark], x: str | None = None) -> list[Facet]:
    """Curves along `x`, or along the numeric parameter with the most values, and last one list."""
    unique = list({benchmark.name: benchmark for benchmark in benchmarks}.values())
    families = defaultdict(list)
    for benchmark in unique:
        families[benchmark.family].append(benchmark)
    curves = [curve for members in families.values() for curve in _curves(members, x)]
    # Two points are hardly a curve, and read better in the list when real curves stand beside them.
    if x is None and any(len(curve.benchmarks) > 2 for curve in curves):
        curves = [curve for curve in curves if len(curve.benchmarks) > 2]
    placed = {benchmark.name for curve in curves for benchmark in curve.benchmarks}
    rest = [benchmark for benchmark in unique if benchmark.name not in placed]
    return [*curves, Facet("", rest)] if rest else curves


def varying(benchmarks: Iterable[Benchmark]) -> dict[str, list[Value]]:
    """The parameters that take several values, with those values: numbers sorted, others as they came."""
    seen: dict[str, dict[Value, None]] = defaultdict(dict)
    for benchmark in benchmarks:
        for name, value in benchmark.params.items():
            seen[name][value] = None
    return {name: _ordered(list(values)) for name, values in seen.items() if len(values) > 1}


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def describe(params: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={value}" for name, value in params.items())


def spread(items: Sequence[_T], most: int) -> list[_T]:
    """At most `most` items, evenly spaced, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(index * (len(items) - 1) / (most - 1))] for index in range(most)]


def _curves(family: list[Benchmark], x: str | None) -> list[Facet]:
    changing = varying(family)
    numeric = [name for name in changing if all(is_number(member.params.get(name)) for member in family)]
    if not numeric:
        return []
    along = x if x in numeric else max(numeric, key=lambda name: len(changing[name]))
    slices = defaultdict(list)
    for member in family:
        slices[frozenset(_without(member, along).items())].append(member)
    if along != x and len(family) < 2 * len(slices):
        return []  # scattered cases, not a grid
    return [
        Facet(_title(members[0], [name for name in changing if name != along]), members, along)
        for members in slices.values()
        if 1 < len(members) == len({member.params[along] for member in members})
    ]


def _title(benchmark: Benchmark, fixed: list[str]) -> str:
    params = {name: benchmark.params[name] for name in fixed if name in benchmark.params}
    return f"{benchmark.family}, {describe(params)}" if params else benchmark.family


def _without(benchmark: Benchmark, parameter: str) -> dict[str, Value]:
    return {name: value for name, value in benchmark.params.items() if name != parameter}


def _ordered(values: list[Any]) -> list[Value]:
    return sorted(values) if all(map(is_number, values)) else values
