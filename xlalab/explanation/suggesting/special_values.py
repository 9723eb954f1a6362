"""Whether changed kernels still answer alike on NaN, infinities and zeros. Runs in the worker."""

import functools
import math
import numbers
import signal
import time
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from xlalab.explanation.jobs import turn_of
from xlalab.jit.decorated import is_compiled
from xlalab.measure import seeding
from xlalab.measure.checks import answers
from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.child.process import DiedError, in_fork
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call, Experiment
from xlalab.measure.worker.state import can_fork

_VALUES = {"a NaN": math.nan, "an infinity": math.inf, "a negative infinity": -math.inf, "a zero": 0}
_ROUNDING = 1e-3  # Only a change that no rounding explains counts.
_LEAST_LIMIT, _PATIENCE = 0.5, 20  # seconds, and times a call on the usual input


def changed_answers(calls: Mapping[str, Call], experiment: Experiment) -> dict[str, str]:
    """For each variant after the first, how its answer first differs from that one's, or else ""."""
    base, *others = calls
    seconds = 0.0
    for name, call in calls.items():
        with turn_of(name, experiment):
            _outcome(call, call.args)  # compiled here, and not in every fork
            start = time.perf_counter()
            _outcome(call, call.args)
            seconds += time.perf_counter() - start
    found = dict.fromkeys(others, "")
    for what, arguments in _special_inputs(calls[base].args):
        compare = functools.partial(
            _differences, calls, experiment, arguments, max(_LEAST_LIMIT, _PATIENCE * seconds)
        )
        try:
            differences = compare([name for name in others if not found[name]])
        except DiedError:
            differences = _one_by_one(compare, others)
        found |= {name: found[name] or f"with {what}, {how}" for name, how in differences.items() if how}
    unknown = next((type(each).__name__ for each in _leaves(calls[base].args) if not _is_plain(each)), "")
    unchecked = f"no NaN, infinity or zero could be put into its {unknown}" * bool(unknown)
    return {name: how or unchecked for name, how in found.items()}


def _leaves(value: Any) -> list[Any]:
    return [leaf for each in value for leaf in _leaves(each)] if isinstance(value, tuple) else [value]


def _is_plain(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return not value.dtype.names
    return isinstance(value, numbers.Number | np.bool_ | str | bytes | None) or is_compiled(value)


def _one_by_one(compare: Any, others: list[str]) -> dict[str, str]:
    """An input that the kernel as written does not survive says nothing of the others."""
    differences: dict[str, str] = {}
    for names in ([], *([name] for name in others)):
        try:
            differences |= compare(names)
        except DiedError:
            if not names:
                break
            differences[names[0]] = "it crashes or never ends"
    return differences


def _differences(
    calls: Mapping[str, Call],
    experiment: Experiment,
    arguments: tuple[Any, ...],
    limit: float,
    names: list[str],
) -> dict[str, str]:
    """Such an input may send a kernel out of bounds or into an endless loop, so it runs in a fork."""

    def compare() -> dict[str, str]:
        outcomes = {}
        for name in (base := next(iter(calls)), *names):
            announce(Stage.RUNNING, list(experiment.variants).index(name))
            outcomes[name] = _outcome(calls[name], arguments)
        return {name: _difference(outcomes[base], outcomes[name]) for name in names}

    def limited() -> dict[str, str]:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, limit)
        try:
            return compare()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    return in_fork(limited) if can_fork() else compare()


def _outcome(call: Call, arguments: tuple[Any, ...]) -> Exception | tuple[Any, tuple[Any, ...]]:
    seeding.seed_globals(0)
    try:
        return call.kernel(*(copy := clone(arguments))), copy
    except Exception as error:
        return error


def _difference(expected: Any, found: Any) -> str:
    before, after = (type(each).__name__ if isinstance(each, Exception) else "" for each in (expected, found))
    if before or after:
        ends = [f"raises {name}" if name else "returns" for name in (after, before)]
        return "" if before == after else f"it {ends[0]} where the kernel as written {ends[1]}"
    with answers.quietly():
        hows = (
            answers.difference(*pair, answers.Tolerance.keeping(_ROUNDING))
            for pair in zip(expected, found, strict=True)
        )
        how = next(filter(None, hows), "")
    return how and f"the answer changes ({how})"


def _special_inputs(arguments: tuple[Any, ...]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Each value in each argument and then in all, and last each argument as nothing but zeros."""
    places = [[position] for position in range(len(arguments))]
    places += [[*range(len(arguments))]] * (len(arguments) > 1)
    kinds = [*((what, value, False) for what, value in _VALUES.items()), ("only zeros", 0, True)]
    for what, value, everywhere in kinds:
        for positions in places:
            own = tuple(_with(value, a, everywhere) if i in positions else a for i, a in enumerate(arguments))
            if not answers.identical(own, arguments):
                where = "each argument" if len(positions) > 1 else f"argument {positions[0] + 1}"
                yield f"{what} in {where}", own


def _with(value: float, given: Any, everywhere: bool) -> Any:
    """It keeps its type, so that nothing is compiled again."""
    if isinstance(given, tuple):
        return getattr(given, "_make", tuple)(_with(value, each, everywhere) for each in given)
    kinds = "fc" if value else "fciu"
    if not isinstance(given, np.ndarray):
        is_number = (
            isinstance(given, int | float | complex | np.number) and np.asarray(given).dtype.kind in kinds
        )
        return type(given)(value) if is_number else given
    if given.dtype.kind not in kinds or not given.size:
        return given
    copy = clone(given)
    copy.flags.writeable = True
    # The first element and one in the middle, since a vectorised loop treats its ends apart.
    copy.flat[slice(None) if everywhere else [0, given.size // 2]] = value
    copy.flags.writeable = given.flags.writeable
    return copy
