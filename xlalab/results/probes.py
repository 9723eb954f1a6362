"""Withholds a verdict that fails for a caller in Python, on varied inputs, or without the cost of a call."""

from collections.abc import Sequence
from statistics import median

from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.records import Probe
from xlalab.stats.estimate import verdict

# The factors by which a probe must move a ratio: to withhold a verdict that it contradicts, and to get a
# remark otherwise.
CLEAR_FACTOR, _LARGE_FACTOR = 1.1, 1.25


def with_probes(row: Comparison, probes: Sequence[Probe]) -> Comparison:
    if row.base_value is None or (row.variant is not None and row.ratio is None):
        return row
    own = [probe for probe in probes if probe.variant in (row.base, row.variant)]
    row = _without_the_call(row, own)
    row = _from_python(row, [probe for probe in own if probe.kind == "python"])
    return _on_varied_inputs(row, [probe for probe in own if probe.kind == "inputs"])


def _without_the_call(row: Comparison, probes: Sequence[Probe]) -> Comparison:
    """A numba kernel is inlined in its loop and a C++ function is called, which must not decide a verdict."""
    called = {probe.variant: probe.value for probe in probes if probe.kind == "call"}
    compiled = {probe.variant for probe in probes if probe.kind == "python"}
    if len(called) != 1 or len(compiled) != 2 or not (row.base_value and row.value):
        return row
    base, value = (
        max(seconds - called.get(name or "", 0.0), seconds / 10)
        for name, seconds in ((row.base, row.base_value), (row.variant, row.value))
    )
    if _holds(row, value / base):
        return row
    ((name, seconds),) = called.items()
    return row.with_notes(note("call_decides", None, name, seconds=seconds))


def _from_python(row: Comparison, probes: Sequence[Probe]) -> Comparison:
    said, seconds = [], []
    for name, value in ((row.base, row.base_value), (row.variant, row.value)):
        if name is not None and value is not None:
            own = [probe for probe in probes if probe.variant == name]
            seconds.append(value + _value(own, name, 0.0))
            causes = [probe.cause for probe in own if probe.cause]
            if len(causes) > len(own) / 2:
                said.append(
                    note("slow_from_python", None, name, total=seconds[-1], timed=value, cause=causes[0])
                )
    if row.variant is not None and probes:
        ratio = seconds[1] / seconds[0]
        # Two kernels with ordinary dispatch are compared as a compiled caller would find them.
        mixed = len({probe.variant for probe in probes}) == 1
        if said or (mixed and not _holds(row, ratio)):
            return _second_ratio(row.with_notes(*said), ratio, "python")
    return row.with_notes(*said)


def _on_varied_inputs(row: Comparison, probes: Sequence[Probe]) -> Comparison:
    base = _value(probes, row.base, 1.0)
    if row.variant is None or row.ratio is None:
        is_large = max(base, 1 / base) > _LARGE_FACTOR
        return row.with_notes(note("varied_time", factor=base)) if is_large else row
    factor = _value(probes, row.variant, 1.0) / base
    if max(factor, 1 / factor) < (_LARGE_FACTOR if _holds(row, row.ratio * factor) else CLEAR_FACTOR):
        return row
    return _second_ratio(row, row.ratio * factor, "varied")


def _second_ratio(row: Comparison, ratio: float, probe: str) -> Comparison:
    code = f"{probe}_ratio" if _holds(row, ratio) else f"{probe}_contradicts"
    return row.with_notes(note(code, there=ratio, here=row.ratio or 1))


def _holds(row: Comparison, ratio: float) -> bool:
    """Whether the row's verdict, if it has one, would be the same at this ratio."""
    return row.verdict in ("inconclusive", verdict(ratio, ratio, row.margin))


def _value(probes: Sequence[Probe], variant: str, otherwise: float) -> float:
    """The median of a variant's probes, of which each process makes one."""
    return median([probe.value for probe in probes if probe.variant == variant] or [otherwise])
