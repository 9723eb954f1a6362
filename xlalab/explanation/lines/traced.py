"""The lines of a Python function, from line_profiler. Runs in the worker."""

import dis
import types
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import line_profiler
import numpy as np
from scipy.optimize import brentq

from xlalab.errors import XlalabError
from xlalab.explanation.lines.profile import Place, Stack
from xlalab.jit.functions import all_code, innermost
from xlalab.measure.shipping.fingerprint import Fingerprint

_IDLE_TRIPS = 20_000


class _Line(NamedTuple):
    place: Place
    seconds: float  # with all that it calls
    hits: float
    names: frozenset[str]


class Tracer:
    def __init__(self, kernel: Any) -> None:
        if not (root := innermost(kernel)):
            raise XlalabError("it is not written in Python, numba or C++, so it has no lines")
        self._functions: list[types.FunctionType] = [*dict.fromkeys([root, *Fingerprint(kernel).functions])]

    def shares(self, run: Callable[[], int], seconds: float) -> dict[Stack, float]:
        """`run` makes some calls and counts them. One takes `seconds` when it is not traced."""
        profiler = line_profiler.LineProfiler(*self._functions)
        with profiler:
            calls = run()
        stats = profiler.get_stats()
        lines = {}
        for function in self._functions:
            code, names = function.__code__, _names_by_line(function.__code__)
            keys = (key for key in stats.timings if key[:2] == (code.co_filename, code.co_firstlineno))
            lines[function] = [
                _Line(
                    Place(code.co_filename, n, code.co_name),
                    time * stats.unit / calls,
                    hits / calls,
                    names[n],
                )
                for key in keys
                for n, hits, time in stats.timings[key]
            ]
        if not any(line.seconds for line in lines[self._functions[0]]):
            raise XlalabError("its lines are not run when it is called, as in a jitted function")
        return _less_tracing([*_expanded(self._functions[:1], (), 1.0, lines)], seconds)


def _names_by_line(code: types.CodeType) -> Mapping[int, frozenset[str]]:
    found: defaultdict[int, frozenset[str]] = defaultdict(frozenset)
    for each in (each for own in all_code(code) for each in dis.get_instructions(own)):
        if each.opname.startswith("LOAD") and isinstance(each.argval, str) and each.positions:
            found[each.positions.lineno or 0] |= {each.argval}
    return found


def _expanded(
    active: Sequence[types.FunctionType],
    callers: tuple[Place, ...],
    share: float,
    lines: Mapping[types.FunctionType, Sequence[_Line]],
) -> Iterator[tuple[Stack, float, float]]:
    """Each line's own seconds and hits. A callee's time is shared among the lines that name it."""
    everywhere = [line for own in lines.values() for line in own]
    for line in lines[active[-1]]:
        own = line.seconds
        for callee in (each for each in lines if each.__name__ in line.names and each not in active):
            naming = sum(other.seconds for other in everywhere if callee.__name__ in other.names)
            if naming and (whole := sum(each.seconds for each in lines[callee])):
                taken = min(own, whole * line.seconds / naming)
                own -= taken
                yield from _expanded([*active, callee], (*callers, line.place), share * taken / whole, lines)
        yield Stack((*callers, line.place)), share * own, share * line.hits


def _less_tracing(lines: Sequence[tuple[Stack, float, float]], seconds: float) -> dict[Stack, float]:
    """Tracing costs each hit of a line about the same. That is taken off, until the total is `seconds`."""
    stacks, traced, hits = zip(*lines, strict=True)

    def left(each: float) -> np.ndarray:
        return np.maximum(np.array(traced) - each * np.array(hits), 0)

    each = _seconds_of_a_hit() * (sum(traced) > seconds)
    if each and left(each).sum() < seconds:
        each = brentq(lambda each: left(each).sum() - seconds, 0, each, xtol=1e-15)
    shares: defaultdict[Stack, float] = defaultdict(float)
    for stack, share in zip(stacks, left(each) / left(each).sum(), strict=True):
        shares[stack] += float(share)
    return dict(shares)


def _seconds_of_a_hit() -> float:
    def idle() -> None:
        for _ in range(_IDLE_TRIPS):
            pass

    profiler = line_profiler.LineProfiler()
    profiler.add_callable(idle)
    with profiler:
        idle()
    stats = profiler.get_stats()
    [(_, hits, times)] = (zip(*lines, strict=True) for lines in stats.timings.values())
    return float(sum(times) * stats.unit / sum(hits))
