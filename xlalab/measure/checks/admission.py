"""Each variant is compiled and tried once on each input. That shows whether it can be timed, and how."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from xlalab.errors import one_line
from xlalab.jit.decorated import is_compiled
from xlalab.measure import undone
from xlalab.measure.checks import first_call, own_state, trial
from xlalab.measure.checks.agreement import Entrant, Side, still_timed
from xlalab.measure.child.activity import Stage, announce, call_once
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.snapshot import Snapshot
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.calls import CallTimer, Loop, compiled_loop
from xlalab.measure.timers.interface import VariantError, our_copy
from xlalab.measure.timers.interpreted import PythonLoop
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
    wait: undone.Wait = field(default_factory=undone.Wait)
    writes: bool = False  # whether it may change its arguments, or donate them
    puts_back: bool = False  # what each call changes of the data that the kernel reaches
    from_python: bool = True  # False only where no variant of the case needs Python

    def loop(self, call: Call) -> Loop:
        put_back = Snapshot(call.kernel).restore if self.puts_back else None
        return (None if self.from_python else compiled_loop(call)) or PythonLoop(
            jax_work.converted(call) if self.converts else call, self.wait, put_back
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
        self.agreeing: list[str] = []  # the reference, and the variants that gave its answers
        self._base: Entrant | None = None  # the reference, if it is in this process
        for name in variants:
            notes_before = len(self.notes)
            try:
                with contextlib.ExitStack() as afterwards:
                    call, trials = self._admit(name, inputs, afterwards)
            except VariantError:
                raise
            except (Exception, SystemExit) as error:
                self._note("raised", name, error=one_line(error))
            else:
                self._compare(Entrant(experiment, name, call), trials, notes_before)
        if any(route.from_python for route in self.routes.values()):
            for route in self.routes.values():
                route.from_python = True
        if any(route.wait.fences_jax for route in self.routes.values()):
            for route in self.routes.values():
                route.wait = route.wait.fencing_jax()

    def _admit(
        self, name: str, inputs: Sequence[Any], afterwards: contextlib.ExitStack
    ) -> tuple[Call, list[trial.Trial]]:
        self._announce(Stage.COMPILING, name)
        call = given = self.experiment.call(name, inputs)
        compiled = compiled_loop(call)
        own_python = self.experiment.own_code and not compiled
        stores = first_call.Stores(call.kernel if own_python else None)
        with our_copy():
            state = Snapshot(call.kernel if own_python else None)
        if self.experiment.isolate:
            afterwards.callback(state.restore)  # The next variant may read the same data.
        trials = self._try_out(name, call, state)
        self.compile_seconds[name] = round(compiled.compile_seconds if compiled else trials[0].seconds, 3)
        route = Route(converts=own_python and jax_work.sends_numpy_input(call), from_python=not compiled)
        if route.converts:
            trials = self._try_out(name, call := jax_work.converted(call), state)
            self._note("converted", name)
            if how := jax_work.narrowing(given.args):
                self._note("narrowed", name, how=how)
        may_write = self.experiment.writes_arguments or self.experiment.fresh_input
        route.writes = may_write or any(tried.written or tried.donates for tried in trials)

        self._announce(Stage.RUNNING, name)
        position = next((i for i, tried in enumerate(trials) if tried.written), 0)
        self._check_input(name, replace(call, args=call.inputs[position]), trials[position])
        if is_compiled(call.kernel):
            self._check_code(name, compiled)
        elif not (compiled or own_python):
            route.wait = undone.Wait(
                jax_work.waiting_like(call_once(call.kernel, *call.args) if call.answer else trials[0].result)
            )
        if own_python:
            self._check_state(name, call, route, state)
            again = _always_from(state, call) if route.puts_back else call
            self._check_undone(name, again, route, trials[0])
            self._check_python(name, again, route, stores, trials[0].seconds)
        if self.experiment.own_code and not call.answer and first_call.has_room(call.args):
            self._check_first_write(name, _always_from(state, call) if route.puts_back else call, trials[0])
        self.calls[name], self.routes[name] = given, route
        return call, trials

    def _try_out(self, name: str, call: Call, state: Snapshot) -> list[trial.Trial]:
        entrant, trials = Entrant(self.experiment, name, call), []
        for position in range(len(call.inputs)):
            if position and self.experiment.fresh_input and self.experiment.isolate:
                state.restore()
            trials.append(entrant.tried(position))
        return trials

    def _compare(self, entrant: Entrant, trials: list[trial.Trial], notes_before: int) -> None:
        """A user's variant is timed even if it is wrong, unless it would also spoil the others' times."""
        if (found := self._difference(entrant, trials)) is None:
            self.agreeing.append(entrant.name)
            return
        spoils = any(each.kind == "doubt" and each.variant is None for each in self.notes[notes_before:])
        if found.kind == "failed" and (spoils or not self.experiment.own_code):
            del self.calls[entrant.name], self.routes[entrant.name]
            self.notes[notes_before:] = [found]
        else:
            self.notes.insert(notes_before, still_timed(found))

    def _difference(self, entrant: Entrant, trials: list[trial.Trial]) -> Note | None:
        if self.reference is None:
            self.reference, self._base = (entrant.name, trials), entrant
            return None
        reference, expected = self.reference
        for i, (first, own) in enumerate(zip(expected, trials, strict=True)):
            base = self._base.side(i, first) if self._base else Side(first)
            where = f" on input {i + 1}" * (len(trials) > 1)
            if found := entrant.note(self.case.name, reference, base, entrant.side(i, own), where):
                return found
        return None

    @property
    def worth_rechecking(self) -> list[str]:
        """The variants whose answers are checked again in the passes."""
        has_own_check = any(call.answer or call.keep is not None for call in self.calls.values())
        is_doubted = any(each.kind == "doubt" and each.variant is None for each in self.notes)
        return [] if self.experiment.check is False or has_own_check or is_doubted else self.agreeing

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

    def _check_state(self, name: str, call: Call, route: Route, state: Snapshot) -> None:
        isolated = self.experiment.isolate
        names = own_state.changed_input(call, state, lambda: trial.called_on_copy(call), isolated)
        if names and self.experiment.fresh_input and isolated:
            route.puts_back = True
        elif names:
            self._note("changes_state", None, who=name, which=" and ".join(names))

    def _check_code(self, name: str, loop: Any) -> None:
        from xlalab.measure.checks import dead_code  # Other code never needs llvmlite.

        code = dead_code.KernelCode(loop.compiled)
        kernel: Any = loop.call.kernel
        if code.does_nothing():
            self._note("dead_code", name)
        elif not loop.call.answer and dead_code.source_has_loop(kernel.py_func) and code.has_no_loop():
            self._note("no_loop", name)

    def _check_undone(self, name: str, call: Call, route: Route, tried: trial.Trial) -> None:
        route.wait = undone.wait_for(call, tried.result)
        function = route.wait.after(call.kernel)
        if route.wait.fences_jax:
            self._note("jax_fenced", None, who=name)
        if seconds := undone.left_to_reader(function, call.args, tried.result):
            self._note("left_to_reader", name, seconds=seconds)
        elif undone.left_to_threads(function, call.args, tried.seconds):
            self._note("left_to_thread", None, who=name)  # It slows the other variants too.

    def _check_first_write(self, name: str, call: Call, tried: trial.Trial) -> None:
        if seconds := undone.first_write_seconds(call.kernel, call.args, tried.result):
            self._note("first_write", name, seconds=seconds)

    def _check_python(
        self, name: str, call: Call, route: Route, stores: first_call.Stores, first: float
    ) -> None:
        if stores.hold_answers(call):
            self._note("memoized", name)
        elif not (self.fresh_input or self.doubts(name)) and first_call.has_room(call.args):
            self._announce(Stage.RUNNING, name)
            if found := first_call.skipped_later(route.wait.after(call.kernel), call.args, first):
                self._note("first_call", name, seconds=found[0], later=found[1])

    def check_timing(
        self, timers: Mapping[str, CallTimer], iteration_seconds: Mapping[str, float], floor: float
    ) -> None:
        """Note where the timing loop or the dispatch of a call is a large part of a variant's time."""
        loops = {name: timer.loop for name, timer in timers.items()}
        seconds = self.call_seconds = {name: iteration_seconds[name] / len(self.inputs) for name in timers}
        for name, loop in loops.items():
            if not isinstance(loop, PythonLoop):
                if seconds[name] < _NEAR_FLOOR * floor:
                    self._note("at_floor", name)
                continue
            self._note("from_python", name)
            self._announce(Stage.RUNNING, name)
            dispatch = loop.dispatch_seconds() if seconds[name] < _LONGEST_DISPATCH else 0
            if dispatch > _DISPATCH_SHARE * seconds[name]:
                self._note("dispatch", name)

    def doubts(self, name: str) -> bool:
        return any(each.kind != "remark" and each.variant in (None, name) for each in self.notes)

    def _announce(self, stage: Stage, name: str) -> None:
        announce(stage, list(self.experiment.variants).index(name))

    def _note(self, code: str, variant: str | None, **details: Value) -> None:
        self.notes.append(note(code, self.case.name, variant, **details))


def _always_from(state: Snapshot, call: Call) -> Call:
    """The call, with the data that it reaches put back each time."""

    def kernel(*arguments: Any) -> Any:
        state.restore()
        return call.kernel(*arguments)

    return replace(call, kernel=kernel)
