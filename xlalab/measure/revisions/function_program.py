"""One variant of a sweep, in a guest. It gets the checks and the timers that it would in the worker."""

import contextlib
import functools
import pickle
import random
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from xlalab.errors import XlalabError, one_line
from xlalab.jit.draw import Draw
from xlalab.measure import redraw, seeding
from xlalab.measure.checks import answers, marker
from xlalab.measure.checks.admission import Admission, Route
from xlalab.measure.checks.agreement import Side, still_timed
from xlalab.measure.checks.probing import QUICK_SETUP, Probing
from xlalab.measure.checks.rechecks import Drawn
from xlalab.measure.checks.trial import Conditions, Trial
from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.costs.metrics import SAMPLES, Cost
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.guests.program import CaseNote, Examination, PickledCase
from xlalab.measure.own import call_of
from xlalab.measure.revisions.variants import Sent, Target
from xlalab.measure.schedule import rounds
from xlalab.measure.shipping import pickling, settings
from xlalab.measure.timers import collector
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.interface import Timing
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.results.records import Note

_UNMARKED = Conditions(marker=None)  # Getting ready to mark would take a new process longer than its visit.


class _Needs(NamedTuple):
    route: bytes
    fresh_input: bool
    fenced: bool  # whether JAX is still computing when it returns
    from_python: bool
    input_count: int
    collects: bool
    # The first variant's inputs, which all variants then use. Set only if the set-up draws random numbers
    # that we cannot seed.
    inputs: bytes | None


class _Reference(NamedTuple):
    answers: bytes | None
    variant: str
    inputs: bytes | None
    inputs_are_shared: bool


@dataclass
class FunctionProgram:
    experiment: Experiment
    name: str
    function: Any  # or the Target that names it
    options: Mapping[str, bytes]  # of the user's libraries
    objects: int  # in the user's heap
    salt: str  # for the placements of this run

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        settings.apply_to_libraries(self.options)
        function = self.function.function() if isinstance(self.function, Target | Sent) else self.function
        variants: Any = {**self.experiment.variants, self.name: functools.partial(call_of, function)}
        self.experiment = replace(self.experiment, variants=variants)
        self._position = list(variants).index(self.name)

    def examine(self, case: PickledCase, reference: _Reference | None) -> Examination:
        own = Case(case.name, pickle.loads(case.params))
        marker.get_ready()
        start = time.perf_counter()
        shared = reference.inputs if reference and reference.inputs_are_shared else None
        inputs = self._first_inputs(own, shared)
        quick = time.perf_counter() - start < QUICK_SETUP
        input_notes = [] if reference is None or shared else self._other_inputs(inputs, reference)
        if reference is None:
            repeats = answers.identical(inputs, self._first_inputs(own, None))
            pickled = _pickled(inputs, None if repeats else "the set-up's input: seed it, or let it take rng")
            reference = _Reference(None, self.name, pickled, not repeats)
        expected = pickle.loads(reference.answers) if reference.answers else None
        admission = Admission(self.experiment, own, [self.name], inputs, expected)
        if self.name not in admission.calls:
            return Examination(input_notes, admission.notes, admitted=False)
        if admission.reference and self.experiment.check is not False and reference.answers is None:
            reference = reference._replace(answers=self._answers(*admission.reference))

        route = admission.routes[self.name]
        timer = self._timer(route, admission.calls[self.name], admission.fresh_input, 0)
        timers = {self.name: timer}
        admission.check_timing(
            timers, {self.name: rounds.call_seconds(timer, timer.most_iterations)}, floor=0.0
        )
        probing = Probing(admission, timers, lambda: self.experiment.setup(**own.params))
        if quick and not reference.inputs_are_shared:
            probing.vary_inputs()
        # That note does not apply here: every guest has the interpreter's code at another address.
        notes = [note for note in admission.notes if note.code != "from_python"]
        needs = _Needs(
            pickling.dumps(route),
            admission.fresh_input,
            route.wait.fences_jax,
            route.from_python,
            probing.inputs,
            probing.collects,
            reference.inputs if reference.inputs_are_shared and reference.variant == self.name else None,
        )
        placed = not isinstance(timer.loop, PythonLoop)
        agrees = bool(admission.worth_rechecking) and not reference.inputs_are_shared
        return Examination(
            input_notes,
            [*notes, *probing.records],
            reference=reference,
            needs=needs,
            placed=placed,
            agrees=agrees,
            inputs=probing.inputs,
            call_seconds=admission.call_seconds[self.name],
        )

    def open(self, case: PickledCase, needs: Mapping[str, _Needs], seed: int, process: int) -> int:
        shared = next((each.inputs for each in needs.values() if each.inputs), None)
        count = max(each.input_count for each in needs.values())
        inputs = self._inputs(Case(case.name, pickle.loads(case.params)), shared, seed, count)
        call = self.experiment.call(self.name, inputs)
        route: Route = pickle.loads(needs[self.name].route)
        self._drawn = Drawn(self.experiment, self.name, call, route)
        if redraw.can_move(call, self.experiment):
            call = replace(call, args=redraw.moved(call.args, random.Random(seed)))
        route.from_python = any(each.from_python for each in needs.values())
        if any(each.fenced for each in needs.values()) and "jax" in sys.modules:
            route.wait = route.wait.fencing_jax()
        self._open = self._timer(route, call, any(each.fresh_input for each in needs.values()), process)
        self._process, self._heap = process, contextlib.ExitStack()
        if any(each.collects for each in needs.values()):
            self._heap.enter_context(collector.heap_of(self.objects))
        return self._open.most_iterations

    def apply(self, case: PickledCase, task: Callable[[Call, Experiment], Any]) -> Any:
        """What a task makes of this variant's call, such as its machine code."""
        inputs = self._inputs(Case(case.name, pickle.loads(case.params)), None, 0, 1)
        return task(self.experiment.call(self.name, inputs), self.experiment)

    def time(self, iterations: int) -> Timing:
        return self._open(iterations)

    def costs(self) -> Mapping[str, Cost]:
        if "memory" not in self.experiment.metrics or self._process >= SAMPLES:
            return {}
        from xlalab.measure.costs import memory  # It imports numba.

        return {"memory": memory.peak_bytes(self._open)}

    def answers(self, seconds: float) -> tuple[bytes | None, bytes | None]:
        deadline, trials = time.perf_counter() + seconds, []
        for side in self._drawn.sides(_UNMARKED):
            trials.append(side.trial)
            if time.perf_counter() > deadline:
                break
        return self._answers(self.name, trials), _pickled(
            self._drawn.entrant.call.inputs[: len(trials)], None
        )

    def compare(self, case: str, expected: tuple[bytes, bytes | None]) -> list[Note]:
        (reference, trials), entrant = pickle.loads(expected[0]), self._drawn.entrant
        for trial, own in zip(trials, self._drawn.sides(_UNMARKED), strict=False):
            if found := entrant.note(case, reference, Side(trial), own):
                # Each process made its own input, which may hold unwritten memory or unseeded numbers.
                return [still_timed(found)] * _is_alike(expected[1], entrant.call.inputs[: len(trials)])
        return []

    def close(self) -> None:
        vars(self).pop("_heap", contextlib.ExitStack()).close()
        for held in ("_open", "_drawn"):
            vars(self).pop(held, None)

    def _first_inputs(self, case: Case, shared: bytes | None) -> list[Any]:
        with marker.marking_arrays():
            return self._inputs(case, shared, 0)

    def _inputs(self, case: Case, shared: bytes | None, seed: int, count: int | None = None) -> list[Any]:
        """The set-up runs in every guest, even with `shared` inputs, since it may configure the package."""
        announce(Stage.SETUP, self._position)
        try:
            with seeding.seeded(seed):
                inputs = [
                    self.experiment.setup(**case.params) for _ in range(count or self.experiment.input_count)
                ]
        except Exception as error:
            raise XlalabError(f"its set-up raises {one_line(error)}") from None
        return pickle.loads(shared) if shared else inputs

    def _other_inputs(self, inputs: list[Any], reference: _Reference) -> list[CaseNote]:
        alike = _is_alike(reference.inputs, inputs)
        return [] if alike else [CaseNote("other_inputs", self.name, {"reference": reference.variant})]

    def _answers(self, name: str, trials: list[Trial]) -> bytes | None:
        if trials[0].result is not None and not any(trial.written for trial in trials):
            # Nothing was written, so only the arguments' precision matters. The other guest has its own.
            trials = [replace(trial, arguments=()) for trial in trials]
        return _pickled((name, trials), "its answer, to compare it: pass check=False")

    def _timer(self, route: Route, call: Call, fresh_input: bool, process: int) -> CallTimer:
        placement = Draw((self.name, self.salt), process)
        cpu = "cpu" in self.experiment.metrics
        return CallTimer(self.name, self._position, route.loop(call), placement, fresh_input, cpu)


def _is_alike(pickled: bytes | None, inputs: Any) -> bool:
    try:
        return pickled is None or answers.identical(pickle.loads(pickled), inputs)
    except Exception:
        return False


def _pickled(value: Any, needed_for: str | None) -> bytes | None:
    try:
        return pickling.dumps(value)
    except Exception as error:
        if needed_for:
            raise XlalabError(f"cannot send {needed_for} ({one_line(error)})") from None
        return None
