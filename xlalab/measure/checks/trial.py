"""One untimed call of a variant: its answer, and what it does to its arguments."""

import contextlib
import numbers
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from xlalab.errors import InputError
from xlalab.measure import seeding, undone
from xlalab.measure.checks import answers, rounding
from xlalab.measure.checks.marker import MARKERS, marking
from xlalab.measure.child.activity import call_once
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call, Check, Experiment
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import using_threads
from xlalab.measure.timers.interface import our_copy


@dataclass(frozen=True)
class Conditions:
    """What a right answer does not depend on, or only by a hair."""

    seed: int = 0  # of the global random generators
    marker: int | None = MARKERS[0]  # what new memory holds
    in_malloc: bool = True  # whether also the memory that is not numpy's or numba's
    scale: float = 1.0  # a factor on the floats among the arguments


USUAL = Conditions()


@dataclass
class Trial:
    result: Any
    arguments: tuple[Any, ...] = ()  # as the call left them
    written: list[int] = field(default_factory=list)  # positions of the arguments that it changed
    donates: bool = False  # whether it donates an argument to JAX, which deletes it
    seconds: float = 0.0


def try_out(
    call: Call, experiment: Experiment, conditions: Conditions = USUAL, on_copy: bool = True
) -> Trial:
    """A variant that is known to leave its arguments alone needs no copy of them."""
    if conditions.scale != 1:
        call = replace(call, args=rounding.scaled(call.args, conditions.scale))
    if experiment.writes_arguments and not experiment.fresh_input:
        return _in_place(call, conditions)
    with our_copy():
        arguments = clone(call.args) if on_copy else call.args
    with _under(conditions, call):
        start = time.perf_counter()
        result = call_once(call.kernel, *arguments)
        seconds = time.perf_counter() - start
    if not call.answer and (kind := undone.unevaluated(result, arguments)):
        raise InputError(
            f"it returns an unevaluated {kind}, whose work would not be timed: "
            "consume it, or return nothing to time only making it"
        )
    donated = list(map(_is_deleted, arguments))
    arguments = tuple(
        given if gone else own for given, own, gone in zip(call.args, arguments, donated, strict=True)
    )
    written = [
        i for i, pair in enumerate(zip(call.args, arguments, strict=True)) if not answers.identical(*pair)
    ]
    if call.answer:
        with _under(conditions, call):
            result = call.answer()
    elif experiment.check is not False:
        with our_copy():
            result = clone(result)  # Variants may all return one global buffer.
    # A copy that is still like its original is not worth its memory.
    arguments = tuple(arguments[i] if i in written else given for i, given in enumerate(call.args))
    return Trial(result, arguments, written, any(donated), seconds)


def _in_place(call: Call, conditions: Conditions) -> Trial:
    """A study's arguments may hold addresses, so they are not copied. Its variants may share a buffer."""
    if call.answer:
        with _under(conditions, call):
            result = call.answer()
        return Trial(clone(result))
    arrays = [each for each in call.args if isinstance(each, np.ndarray) and each.flags.writeable]
    before = [(array, array.copy()) for array in arrays if call.keep is None]
    with _under(conditions, call):
        result = call_once(call.kernel, *call.args)
    tried = Trial(clone(result), clone(call.args) if result is None else ())
    for array, content in before:
        array[...] = content  # Otherwise the next variant would find the answer there.
    return tried


def called_on_copy(call: Call) -> Any:
    with our_copy():
        arguments = clone(call.args)
    return _called(call, arguments)


def only_overwrites(call: Call, trial: Trial, check: Check) -> bool:
    """Whether the arguments that were written are result buffers, whose content is never read.

    Whatever they hold at first, each element must end with the same value, or else never be written.
    """
    if not all(
        isinstance(call.args[i], np.ndarray) and _is_numeric(call.args[i].dtype) for i in trial.written
    ):
        return False
    same: dict[int, Any] = dict.fromkeys(trial.written, True)
    untouched = {i: _same_elements(call.args[i], trial.arguments[i]) for i in trial.written}
    # Zeros and ones are the values least likely to send a kernel out of bounds.
    for filling in (0, 1):
        arguments = clone(call.args)
        for i in trial.written:
            arguments[i][...] = filling
        try:
            result = _called(call, arguments)
        except Exception:
            return False
        returns_buffer = any(
            np.may_share_memory(result, arguments[i]) for i in same if isinstance(result, np.ndarray)
        )
        if not (returns_buffer or _is_unaffected(result, trial.result, check)):
            return False
        for i in trial.written:
            same[i] &= _same_elements(arguments[i], trial.arguments[i])
            untouched[i] &= _same_elements(arguments[i], np.full_like(arguments[i], filling))
    return all(np.all(same[i] | untouched[i]) for i in trial.written)


def _is_unaffected(result: Any, before: Any, check: Check) -> bool:
    """Whether the result is as before. With `check=False`, only a plain number is compared."""
    return (check is False and not isinstance(result, numbers.Number)) or answers.identical(result, before)


def _is_deleted(value: Any) -> bool:
    return any(array.is_deleted() for array in jax_work.arrays_in(value))


def _is_numeric(dtype: np.dtype) -> bool:
    return (
        all(_is_numeric(dtype[name].base) for name in dtype.names) if dtype.names else dtype.kind in "biufc"
    )


def _same_elements(a: np.ndarray, b: np.ndarray) -> Any:
    """Which elements are equal, counting NaN as equal to NaN. Records are compared field by field."""
    if a.dtype.names:
        a, b = structured_to_unstructured(a), structured_to_unstructured(b)
    return (a == b) | ((a != a) & (b != b))


def _called(call: Call, arguments: tuple[Any, ...]) -> Any:
    with _under(USUAL, call):
        return call_once(call.kernel, *arguments)


@contextlib.contextmanager
def _under(conditions: Conditions, call: Call) -> Iterator[None]:
    """Every variant gets the same random numbers, from Python, numpy and numba alike."""
    seeding.seed_globals(conditions.seed)
    marked = (
        contextlib.nullcontext()
        if conditions.marker is None
        else marking(conditions.marker, conditions.in_malloc)
    )
    with using_threads(call.threads), marked:
        yield
