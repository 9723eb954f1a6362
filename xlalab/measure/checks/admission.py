"""Each variant is compiled and tried once on each input. It is timed only if its answers are right."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xlalab.errors import XlalabError, one_line
from xlalab.jit.decorated import is_compiled
from xlalab.measure.checks import first_call, trial
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import CallTimer, Loop, compiled_loop
from xlalab.measure.timers.interpreted import PythonLoop, followed_by
from xlalab.measure.worker.activity import Stage, announce
from xlalab.results.notes import note
from xlalab.results.records import Note, Value

_DISPATCH_SHARE = 1 / 3  # of a call's time, from which dispatch gets a note
_LONGEST_DISPATCH = 200e-6  # seconds; dispatch cannot dominate a longer call
_NEAR_FLOOR = 1.5  # times an empty loop, under which a call gets a note

Reference = tuple[str, list[trial.Trial]]  # the variant that the others must agree with, and its trials


@dataclass
class Route:
    """How a variant is to be called, as its trial showed."""

    converts: bool = False  # numpy input to JAX arrays
    wait: jax_work.Wait | None = None

    def loop(self, call: Call) -> Loop:
        return compiled_loop(call) or PythonLoop(
            jax_work.converted(call) if self.converts else call, self.wait
        )


class Admission:
    """Tries the variants of one case, and records which of them may be timed, and how."""

    def __init__(
        self,
        experiment: Experiment,
        case: Case,
        variants: Sequence[str],
        inputs: Sequence[Any],
        reference: Reference | None = None,
    ):
        """Without a `reference`, the first variant that answers becomes it."""
        self.experiment, self.case = experiment, case
        self.inputs, self.reference = inputs, reference
        self.call_seconds: dict[str, float] = {}  # for one call, once `check_timing` has run
        self.notes: list[Note] = []
        self.calls: dict[str, Call] = {}  # of the variants that were admitted
        self.routes: dict[str, Route] = {}
        self.compile_seconds: dict[str, float] = {}
        self.fresh_input = experiment.fresh_input
        for name in variants:
            try:
                self._admit(name, inputs)
            except (Exception, SystemExit) as error:
                self._note("raised", name, error=one_line(error))
        if any(route.wait is jax_work.wait_for_all for route in self.routes.values()):
            for route in self.routes.values():
                route.wait = jax_work.wait_for_all

    def _admit(self, name: str, inputs: Sequence[Any]) -> None:
        self._announce(Stage.COMPILING, name)
        call = given = self.experiment.call(name, inputs)
        compiled = compiled_loop(call)
        own_python = self.experiment.own_code and not compiled
        stores = first_call.Stores(call.kernel if own_python else None)
        trials = self._try_out(name, call)
        self.compile_seconds[name] = round(compiled.compile_seconds if compiled else trials[0].seconds, 3)
        if trials[0].is_lazy:
            kind = type(trials[0].result).__name__
            raise XlalabError(f"it returns a {kind}, whose work would never run: consume it")
        route = Route(converts=own_python and jax_work.sends_numpy_input(call))
        if route.converts:
            trials = self._try_out(name, call := jax_work.converted(call))
            self._note("converted", name)
            if how := jax_work.narrowing(given.args):
                self._note("narrowed", name, how=how)
        if not self._is_right(name, call, trials):
            return

        self._announce(Stage.RUNNING, name)
        position = next((i for i, tried in enumerate(trials) if tried.written), 0)
        self._check_input(name, replace(call, args=call.inputs[position]), trials[position])
        if is_compiled(call.kernel):
            self._check_code(name, compiled)
        elif not compiled:
            route.wait = jax_work.waiting_like(call.kernel(*call.args) if call.answer else trials[0].result)
        if own_python:
            self._check_python(name, call, route, stores, trials[0].seconds)
        self.calls[name], self.routes[name] = given, route

    def _try_out(self, name: str, call: Call) -> list[trial.Trial]:
        trials = []
        for arguments in call.inputs:
            # A study's own check may have kernels to compile.
            self._announce(Stage.COMPILING if call.answer else Stage.RUNNING, name)
            trials.append(trial.try_out(replace(call, args=arguments), self.experiment))
        return trials

    def _is_right(self, name: str, call: Call, trials: list[trial.Trial]) -> bool:
        check = self.experiment.check
        self.reference = reference, expected = self.reference or (name, trials)
        for number, pair in enumerate(zip(expected, trials, strict=True) if name != reference else (), 1):
            self._announce(Stage.CHECKING, name)
            if how := trial.disagreement(*pair, check):
                code = "wrong_answer" if call.answer or callable(check) else "wrong_by_default"
                self._note(
                    code, name, reference=reference, how=how + f" on input {number}" * (len(trials) > 1)
                )
                return False
        return True

    def _check_input(self, name: str, call: Call, tried: trial.Trial) -> None:
        fresh_input = self.experiment.fresh_input
        if any(isinstance(argument, Iterator) for argument in call.args) and not fresh_input:
            self._note("iterator", None)
        if tried.donates and not fresh_input:
            self.fresh_input = True
            self._note("donated", None, who=name)
        if not tried.written or fresh_input:
            return
        which = " and ".join(str(i + 1) for i in tried.written)
        if trial.only_overwrites(call, tried, self.experiment.check):
            self._note("result_buffer", name, which=which)
        else:
            # The note is for the whole case, since all variants share the changed input.
            self._note("changes_input", None, who=name, which=which)

    def _check_code(self, name: str, loop: Any) -> None:
        from xlalab.measure.checks import dead_code  # Other code never needs llvmlite.

        code = dead_code.KernelCode(loop.compiled)
        kernel: Any = loop.call.kernel
        if code.does_nothing():
            self._note("dead_code", name)
        elif not loop.call.answer and dead_code.source_has_loop(kernel.py_func) and code.has_no_loop():
            self._note("no_loop", name)

    def _check_python(
        self, name: str, call: Call, route: Route, stores: first_call.Stores, first: float
    ) -> None:
        if jax_work.may_be_running() and jax_work.leaves_work_behind(call, route.wait):
            route.wait = jax_work.wait_for_all
            self._note("jax_fenced", None, who=name)
        if stores.hold_answers(call):
            self._note("memoized", name)
        elif not (self.fresh_input or self.doubts(name)):
            self._announce(Stage.RUNNING, name)
            if found := first_call.skipped_later(followed_by(call.kernel, route.wait), call.args, first):
                self._note("first_call", name, seconds=found[0], later=found[1])

    def check_timing(
        self, timers: Mapping[str, CallTimer], iteration_seconds: Mapping[str, float], floor: float
    ) -> None:
        """Note where the timing loop or the dispatch of a call is a large part of a variant's time."""
        loops = {name: timer.loop for name, timer in timers.items()}
        seconds = self.call_seconds = {name: iteration_seconds[name] / len(self.inputs) for name in timers}
        mixed = not all(isinstance(loop, PythonLoop) for loop in loops.values())
        for name, loop in loops.items():
            if not isinstance(loop, PythonLoop):
                if seconds[name] < _NEAR_FLOOR * floor:
                    self._note("at_floor", name)
                continue
            self._note("mixed_timing" if mixed else "from_python", name)
            self._announce(Stage.RUNNING, name)
            dispatch = loop.dispatch_seconds() if seconds[name] < _LONGEST_DISPATCH else 0
            if dispatch > _DISPATCH_SHARE * seconds[name]:
                self._note("dispatch", name, seconds=dispatch)

    def doubts(self, name: str) -> bool:
        return any(each.kind == "doubt" and each.variant in (None, name) for each in self.notes)

    def _announce(self, stage: Stage, name: str) -> None:
        announce(stage, list(self.experiment.variants).index(name))

    def _note(self, code: str, variant: str | None, **details: Value) -> None:
        self.notes.append(note(code, self.case.name, variant, **details))
