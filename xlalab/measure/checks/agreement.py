"""Whether two variants' answers agree, or else how they differ and which `check=` accepts them."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from xlalab.errors import one_line
from xlalab.measure.checks import answers, causes, rounding
from xlalab.measure.checks.answers import Tolerance
from xlalab.measure.checks.causes import Cause
from xlalab.measure.checks.marker import MARKERS
from xlalab.measure.checks.trial import USUAL, Conditions, Trial, try_out
from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.experiment import Call, Check, Experiment
from xlalab.measure.snapshot import Snapshot
from xlalab.results.notes import note
from xlalab.results.records import Note, Value

# An answer that varies may come out the same by chance, so a quick call is repeated.
_MOST_REPEATS, _REPEAT_SECONDS = 12, 0.05


@dataclass(frozen=True)
class Side:
    """A variant's trial on one input."""

    trial: Trial
    conditions: Conditions = USUAL
    # Another trial on that input. None for a variant that ran in another process.
    again: Callable[[Conditions], Trial] | None = None


class Finding(NamedTuple):
    code: str  # of its note
    details: dict[str, Value]


@dataclass(frozen=True)
class Entrant:
    """A variant whose answers are compared. A crash or an endless loop in its calls is its own."""

    experiment: Experiment
    name: str
    call: Call

    def tried(self, position: int, conditions: Conditions = USUAL, on_copy: bool = True) -> Trial:
        """Its trial on one of the call's inputs."""
        # A study's own check may have kernels to compile.
        self._announce(Stage.COMPILING if self.call.answer else Stage.RUNNING)
        return try_out(
            replace(self.call, args=self.call.inputs[position]), self.experiment, conditions, on_copy
        )

    def side(self, position: int, trial: Trial, conditions: Conditions = USUAL) -> Side:
        return Side(trial, conditions, functools.partial(self._again, position))

    def note(self, case: str, reference: str, base: Side, own: Side, where: str = "") -> Note | None:
        """None if the answers agree."""
        self._announce(Stage.CHECKING)
        if (found := finding(base, own, self.experiment.check, explain=self.experiment.own_code)) is None:
            return None
        details = {key: f"{value}{where}" if key == "how" else value for key, value in found.details.items()}
        return note(found.code, case, self.name, reference=reference, **details)

    def _again(self, position: int, conditions: Conditions) -> Trial:
        state = Snapshot(self.call.kernel if self.experiment.isolate else None)
        try:
            return self.tried(position, conditions)
        finally:
            state.restore()
            self._announce(Stage.CHECKING)

    def _announce(self, stage: Stage) -> None:
        announce(stage, list(self.experiment.variants).index(self.name))


def still_timed(found: Note) -> Note:
    """The variant's times are shown, though they get no verdict."""
    return replace(found, details={**(found.details or {}), "timed": True})


def finding(base: Side, other: Side, check: Check, explain: bool = True) -> Finding | None:
    """None if the answers agree. Without `explain`, no variant is called again."""
    try:
        if (how := difference(base.trial, other.trial, check)) is None:
            return None
    except answers.IncomparableError as error:
        return Finding("not_compared", {"why": f"they hold a {error}"})
    except Exception as error:
        return Finding("not_compared", {"why": one_line(error)})
    if callable(check) or not explain:
        return Finding("wrong_answer", {"how": how})
    cause, inquiry = causes.UNKNOWN, _Inquiry(base, other, _tolerance(base.trial, other.trial, check))
    # The difference stands, though the search for its cause may fail.
    with contextlib.suppress(Exception):
        if inquiry.is_only_noise():
            return None
    with contextlib.suppress(Exception):
        cause = inquiry.cause()
    return Finding(f"differs_{cause.name}" if cause.name else "differs", {"how": how, "check": cause.check})


def difference(base: Trial, other: Trial, check: Check) -> str | None:
    """How two variants' answers differ, or None. If one returns nothing, its arguments are its answer."""
    if check is False:
        return None
    if not callable(check):
        return _difference(base, other, _tolerance(base, other, check))
    try:
        verdict = check(_whole(base), _whole(other))
        return None if np.all(verdict) else f"your check returned {'None' if verdict is None else 'false'}"
    except (Exception, SystemExit) as error:
        return f"your check raised {one_line(error)}"


@dataclass(frozen=True)
class _Inquiry:
    """Into two answers that differ."""

    base: Side
    other: Side
    tolerance: Tolerance

    def is_only_noise(self) -> bool:
        """Whether the true answer is zero where they differ, so that both hold nothing but rounding error."""
        first, second = self.base.trial, self.other.trial
        pair, arguments = _pairs(first, second)[0], second.arguments
        if self.tolerance.relative is not None or not rounding.could_be_noise(*pair, arguments):
            return False
        variants = [_on_scaled_input(side) for side in (self.base, self.other) if side.again]
        wider = rounding.wider_tolerances(self.tolerance, arguments, variants)
        return any(_difference(first, second, each) is None for each in wider)

    def cause(self) -> Cause:
        cause = self._by_the_values(self.base.trial, self.other.trial)
        unsteady, again = self._unsteadiness(self.base)
        if again is not None:
            own = self._by_the_values(self.base.trial, again)
            if own.name and not cause.name and unsteady != "unwritten":
                return cause  # The base varies in a way that does not account for this difference.
            if unsteady == "varies" and own.name == "order":
                unsteady = "reorders"
            name = "draws" if unsteady == "draws" else f"base_{unsteady}"
            return Cause(name, cause.check if own.name else self._of_random_answers())
        unsteady, _ = self._unsteadiness(self.other)
        if unsteady == "unwritten":
            return Cause(unsteady, causes.UNKNOWN.check)
        if unsteady is None or cause.name in ("order", "ties"):
            return cause
        if unsteady == "varies" and self.base.again is None:
            unsteady = "draws"  # The base may vary as much.
        return Cause(unsteady, self._of_random_answers())

    def _by_the_values(self, first: Trial, second: Trial) -> Cause:
        places = [
            ("a" + f"[{i}]" * (i is not None), "b" + f"[{j}]" * (j is not None))
            for i, j in _positions(first, second)
        ]
        cause = causes.cause_of(_whole(first), _whole(second), self.tolerance, second.arguments, places)
        also_written = _pairs(first, second)[len(places) :]
        # A function would not see these.
        return (
            causes.UNKNOWN
            if any(answers.difference(*pair, self.tolerance) for pair in also_written)
            else cause
        )

    def _of_random_answers(self) -> str:
        return causes.same_shape_check(_whole(self.base.trial), _whole(self.other.trial))

    def _unsteadiness(self, side: Side) -> tuple[str | None, Trial | None]:
        """What else than the input changes a variant's answer, if anything does, and the changed answer."""
        marker = 0 if side.conditions.marker else MARKERS[0]
        if (changed := self._changed(side, lambda n: {"seed": n, "marker": marker})) is None:
            return None, None
        if again := self._changed(side, lambda n: {}):
            return "varies", again
        return "unwritten" if self._changed(side, lambda n: {"marker": marker}) else "draws", changed

    def _changed(self, side: Side, conditions: Callable[[int], dict[str, Any]]) -> Trial | None:
        """A repeated trial with another answer. `conditions` gives those that differ, for each repeat."""
        for number in _repeats() if side.again else ():
            assert side.again
            again = side.again(replace(side.conditions, **conditions(number)))
            if _difference(side.trial, again, self.tolerance):
                return again
        return None


def _repeats() -> Iterator[int]:
    deadline = time.perf_counter() + _REPEAT_SECONDS
    for number in range(1, _MOST_REPEATS + 1):
        yield number
        if time.perf_counter() > deadline:
            return


def _on_scaled_input(side: Side) -> Callable[[float], Any]:
    def answer(scale: float) -> Any:
        assert side.again
        trial = side.again(replace(side.conditions, scale=scale))
        return _pairs(trial, trial)[0][0]

    return answer


def _tolerance(base: Trial, other: Trial, check: float | None) -> Tolerance:
    return Tolerance.for_arguments(None if check is True else check, (*base.arguments, *other.arguments))


def _difference(base: Trial, other: Trial, tolerance: Tolerance) -> str | None:
    found = (answers.difference(*pair, tolerance) for pair in _pairs(base, other))
    return next(filter(None, found), None)


def _whole(trial: Trial) -> Any:
    """What a user's check is given."""
    return trial.arguments if trial.result is None else trial.result


def _pairs(base: Trial, other: Trial) -> list[tuple[Any, Any]]:
    """The answers, and then the arguments that both variants wrote besides."""
    answered = [(_part(base, i), _part(other, j)) for i, j in _positions(base, other)]
    if base.result is None and other.result is None:
        return answered
    return answered + [(base.arguments[i], other.arguments[i]) for i in base.written if i in other.written]


def _positions(base: Trial, other: Trial) -> list[tuple[int | None, int | None]]:
    """Where each variant's answers are: in an argument, or with None in its result."""
    if base.result is None and other.result is None:
        if written := sorted({*base.written, *other.written}):
            return [(i, i) for i in written]
        plain = np.ndarray | np.generic | int | float | str
        is_plain = len(base.arguments) == len(other.arguments) and all(
            isinstance(a, plain) for a in base.arguments
        )
        return [(i, i) for i in range(len(base.arguments)) if is_plain]
    # A kernel that works in place may stand against one that returns a new array.
    i, j = (t.written[0] if t.result is None and len(t.written) == 1 else None for t in (base, other))
    return [(i, j)]


def _part(trial: Trial, position: int | None) -> Any:
    return trial.result if position is None else trial.arguments[position]
