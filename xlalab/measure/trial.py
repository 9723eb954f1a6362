"""One untimed call of a variant: its answer, and what it does to its arguments."""

import inspect
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from xlalab.errors import InputError
from xlalab.measure import answers
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call, Check, Experiment
from xlalab.measure.interpreted import awaited


@dataclass
class Trial:
    result: Any
    arguments: tuple[Any, ...] = ()  # as the call left them
    written: list[int] = field(default_factory=list)  # positions of the arguments that it changed

    @property
    def is_lazy(self) -> bool:
        lazy = inspect.isgenerator(self.result) or inspect.iscoroutine(self.result)
        return lazy or isinstance(self.result, map | filter | zip)


def try_out(call: Call, experiment: Experiment) -> Trial:
    if experiment.writes_arguments and not experiment.fresh_input:
        # Copied, since variants may all write their answers to one buffer.
        if call.answer:
            return Trial(clone(call.answer()))
        result = _finished(call.kernel(*call.args))
        return Trial(clone(result), clone(call.args) if result is None else ())
    arguments = clone(call.args)
    result = _finished(call.kernel(*arguments))
    written = [i for i, pair in enumerate(zip(call.args, arguments, strict=True)) if not _identical(*pair)]
    return Trial(call.answer() if call.answer else result, arguments, written)


def only_overwrites(call: Call, trial: Trial) -> bool:
    """Whether the arguments that were written are result buffers, whose content is never read."""
    if not all(
        isinstance(call.args[i], np.ndarray) and call.args[i].dtype.kind in "biufc" for i in trial.written
    ):
        return False
    arguments = clone(call.args)
    for i in trial.written:
        # Zeros and ones are the values least likely to send a kernel out of bounds.
        arguments[i][...] = call.args[i] == 0
    try:
        result = _finished(call.kernel(*arguments))
    except Exception:
        return False
    return _identical((result, arguments), (trial.result, trial.arguments))


def disagreement(base: Trial, other: Trial, check: Check) -> str | None:
    """How two variants' answers differ, or None. One that returns nothing answers with its arguments."""
    if check is False:
        return None
    if callable(check):
        accepted = check(
            *(trial.arguments if trial.result is None else trial.result for trial in (base, other))
        )
        return None if np.all(accepted) else "your check returned false"
    tolerance = answers.Tolerance.for_arguments(None if check is True else check, base.arguments)
    try:
        return next(
            filter(None, (answers.difference(*pair, tolerance) for pair in _to_compare(base, other))), None
        )
    except answers.IncomparableError as error:
        raise InputError(
            f"cannot compare answers of type {error}: give check= a function, or False"
        ) from None


def _to_compare(base: Trial, other: Trial) -> list[tuple[Any, Any]]:
    if base.result is None and other.result is None:
        if not (base.written or other.written):
            return [(base.arguments, other.arguments)] if _all_comparable(base, other) else []
        return [(base.arguments[i], other.arguments[i]) for i in sorted({*base.written, *other.written})]
    both_wrote = [(base.arguments[i], other.arguments[i]) for i in base.written if i in other.written]
    return [(_answer(base), _answer(other)), *both_wrote]


def _all_comparable(base: Trial, other: Trial) -> bool:
    plain = np.ndarray | np.generic | int | float | str
    return len(base.arguments) == len(other.arguments) and all(isinstance(a, plain) for a in base.arguments)


def _answer(trial: Trial) -> Any:
    """Lets a kernel that works in place be compared with one that returns a new array."""
    in_place = trial.result is None and len(trial.written) == 1
    return trial.arguments[trial.written[0]] if in_place else trial.result


def _identical(a: Any, b: Any) -> bool:
    try:
        return answers.difference(a, b, answers.EXACT) is None
    except answers.IncomparableError:
        return True


def _finished(result: Any) -> Any:
    return awaited(lambda: result, result)()
