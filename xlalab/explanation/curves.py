"""Which benchmarks lie on one curve, and at what size."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from xlalab.errors import unknown
from xlalab.results.records import Benchmark
from xlalab.stats.growth import SIZES_TO_FIT

ELEMENTS = "elements"


@dataclass(frozen=True)
class Curve:
    family: str
    label: str  # the family, and the other parameters that tell this curve from its siblings
    axis: str  # ELEMENTS, or the parameter that gives the size
    sizes: dict[str, float]  # by benchmark name, ascending


def find_curves(benchmarks: Iterable[Benchmark], parameter: str | None = None) -> list[Curve]:
    """Every curve of two or more sizes, along `parameter` or else along what varies most."""
    families = defaultdict(list)
    for benchmark in {benchmark.name: benchmark for benchmark in benchmarks}.values():
        families[benchmark.family].append(benchmark)
    numeric = {name: None for family in families.values() for name in _numeric_parameters(family)}
    if parameter is not None and numeric and parameter not in numeric:
        raise unknown("numeric parameter", parameter, numeric)
    return [curve for family in families.values() for curve in _family_curves(family, parameter)]


def _family_curves(family: Sequence[Benchmark], parameter: str | None) -> list[Curve]:
    numeric = _numeric_parameters(family)
    if parameter is not None:
        return _split(family, [parameter], by_elements=False) if parameter in numeric else []
    options = [_split(family, [name], by_elements=True) for name in numeric]
    best = max(options, key=_merit, default=[])
    if _merit(best) >= (True, SIZES_TO_FIT):
        return best
    # Cases such as depth 2 of fan-out 8 and depth 1 of fan-out 1000 share only their element count.
    pooled = [curve for curve in _split(family, numeric, by_elements=True) if curve.axis == ELEMENTS]
    return max(best, pooled, key=_merit)


def _merit(curves: Sequence[Curve]) -> tuple[bool, int]:
    return max(((curve.axis == ELEMENTS, len(curve.sizes)) for curve in curves), default=(False, 0))


def _split(family: Sequence[Benchmark], along: Sequence[str], by_elements: bool) -> list[Curve]:
    names = dict.fromkeys(name for benchmark in family for name in benchmark.params if name not in along)
    others = [name for name in names if len({repr(b.params.get(name)) for b in family}) > 1]
    groups = defaultdict(list)
    for benchmark in family:
        groups[", ".join(f"{name}={benchmark.params.get(name)}" for name in others)].append(benchmark)
    curves = []
    for held, group in groups.items():
        axes: list[tuple[str, list[Any]]] = [(ELEMENTS, [b.elements for b in group])] if by_elements else []
        axes += [(name, [b.params.get(name) for b in group]) for name in along]
        for axis, values in axes:
            sized = sorted((float(v), b.name) for v, b in zip(values, group, strict=True) if _is_size(v))
            if 1 < len(sized) == len(dict(sized)):
                name = family[0].family
                curves.append(
                    Curve(name, f"{name} ({held})" if held else name, axis, {b: n for n, b in sized})
                )
                break
    return curves


def _numeric_parameters(family: Sequence[Benchmark]) -> list[str]:
    return list({name: None for b in family for name, value in b.params.items() if _is_size(value)})


def _is_size(value: object) -> bool:
    """Logarithms rule out sizes under 1."""
    return isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value < math.inf
