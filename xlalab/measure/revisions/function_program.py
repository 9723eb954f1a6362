"""One variant of a sweep, in a guest. It gets the checks and the timers that it would in the worker."""

import functools
import pickle
import random
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from xlalab.errors import XlalabError, one_line
from xlalab.jit.draw import Draw
from xlalab.measure import redraw, seeding
from xlalab.measure.checks import answers
from xlalab.measure.checks.admission import Admission, Route
from xlalab.measure.checks.probing import QUICK_SETUP, Probing
from xlalab.measure.costs.metrics import SAMPLES
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.guests.program import CaseNote, Examination, PickledCase
from xlalab.measure.own import call_of
from xlalab.measure.revisions.variants import Target
from xlalab.measure.schedule import rounds
from xlalab.measure.shipping import pickling, settings
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.interface import Timing
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.worker.activity import Stage, announce
from xlalab.results.gc_pause import without_collection


class _Advice(NamedTuple):
    route: bytes
    fresh_input: bool
    fenced: bool  # whether JAX is still computing when it returns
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
    options: Mapping[str, Any]  # of JAX and numba
    salt: str  # for the placements of this run

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        settings.apply_settings(self.options)
        function = self.function.function() if isinstance(self.function, Target) else self.function
        variants: Any = {**self.experiment.variants, self.name: functools.partial(call_of, function)}
        self.experiment = replace(self.experiment, variants=variants)
        self._position = list(variants).index(self.name)

    def examine(self, case: PickledCase, reference: _Reference | None) -> Examination:
        own = Case(case.name, pickle.loads(case.params))
        start = time.perf_counter()
        shared = reference.inputs if reference and reference.inputs_are_shared else None
        inputs = self._inputs(own, shared, 0)
        quick = time.perf_counter() - start < QUICK_SETUP
        input_notes = [] if reference is None or shared else self._other_inputs(inputs, reference)
        if reference is None:
            repeats = answers.identical(inputs, self._inputs(own, None, 0))
            pickled = _pickled(inputs, None if repeats else "the set-up's input: seed it, or let it take rng")
            reference = _Reference(None, self.name, pickled, not repeats)
        expected = pickle.loads(reference.answers) if reference.answers else None
        admission = Admission(self.experiment, own, [self.name], inputs, expected)
        if self.name not in admission.calls:
            return Examination(input_notes, admission.notes, admitted=False)
        if self.experiment.check is not False and reference.answers is None:
            reference = reference._replace(answers=self._answers(admission))

        route = admission.routes[self.name]
        timer = self._timer(route, admission.calls[self.name], admission.fresh_input, 0)
        timers = {self.name: timer}
        admission.check_timing(
            timers, {self.name: rounds.call_seconds(timer, timer.most_iterations)}, floor=0.0
        )
        probes = Probing(admission, timers).probes(quick)
        # That note does not apply here: every guest has the interpreter's code at another address.
        notes = [note for note in admission.notes if note.code != "from_python"]
        advice = _Advice(
            pickling.dumps(route),
            admission.fresh_input,
            route.wait is jax_work.wait_for_all,
            reference.inputs if reference.inputs_are_shared and reference.variant == self.name else None,
        )
        placed = not isinstance(timer.loop, PythonLoop)
        return Examination(input_notes, [*notes, *probes], reference=reference, advice=advice, placed=placed)

    def open(self, case: PickledCase, advice: Mapping[str, _Advice], seed: int, process: int) -> int:
        shared = next((each.inputs for each in advice.values() if each.inputs), None)
        inputs = self._inputs(Case(case.name, pickle.loads(case.params)), shared, seed)
        call = self.experiment.call(self.name, inputs)
        if redraw.can_move(call, self.experiment):
            call = replace(call, args=redraw.moved(call.args, random.Random(seed)))
        route: Route = pickle.loads(advice[self.name].route)
        if any(each.fenced for each in advice.values()) and "jax" in sys.modules:
            route.wait = jax_work.wait_for_all
        self._open = self._timer(route, call, any(each.fresh_input for each in advice.values()), process)
        self._process = process
        return self._open.most_iterations

    def time(self, iterations: int) -> Timing:
        with without_collection():
            return self._open(iterations)

    def costs(self) -> Mapping[str, float]:
        if "memory" not in self.experiment.metrics or self._process >= SAMPLES:
            return {}
        from xlalab.measure.costs import memory  # It imports numba.

        return {"memory": memory.peak_bytes(self._open)}

    def close(self) -> None:
        vars(self).pop("_open", None)

    def _inputs(self, case: Case, shared: bytes | None, seed: int) -> list[Any]:
        """The set-up runs in every guest, even with `shared` inputs, since it may configure the package."""
        announce(Stage.SETUP, self._position)
        try:
            with seeding.seeded(seed):
                inputs = [self.experiment.setup(**case.params) for _ in range(self.experiment.input_count)]
        except Exception as error:
            raise XlalabError(f"its set-up raises {one_line(error)}") from None
        return pickle.loads(shared) if shared else inputs

    def _other_inputs(self, inputs: list[Any], reference: _Reference) -> list[CaseNote]:
        try:
            alike = reference.inputs is None or answers.identical(pickle.loads(reference.inputs), inputs)
        except Exception:
            alike = False
        return [] if alike else [CaseNote("other_inputs", self.name, {"reference": reference.variant})]

    def _answers(self, admission: Admission) -> bytes | None:
        assert admission.reference
        name, trials = admission.reference
        if trials[0].result is not None and not any(trial.written for trial in trials):
            # Nothing was written, so only the arguments' precision matters. The other guest has its own.
            trials = [replace(trial, arguments=()) for trial in trials]
        return _pickled((name, trials), "its answer, to compare it: pass check=False")

    def _timer(self, route: Route, call: Call, fresh_input: bool, process: int) -> CallTimer:
        placement = Draw((self.name, self.salt), process)
        return CallTimer(self.name, self._position, route.loop(call), placement, fresh_input)


def _pickled(value: Any, needed_for: str | None) -> bytes | None:
    try:
        return pickling.dumps(value)
    except Exception as error:
        if needed_for:
            raise XlalabError(f"cannot send {needed_for} ({one_line(error)})") from None
        return None
