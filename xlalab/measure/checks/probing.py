"""Short extra timings of a user's own variants: called in another way, and on other inputs."""

import contextlib
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from xlalab import system
from xlalab.measure import seeding
from xlalab.measure.checks import answers, replay
from xlalab.measure.checks.admission import Admission
from xlalab.measure.child.activity import Stage, announce
from xlalab.measure.copies import footprint
from xlalab.measure.schedule import rounds, survey
from xlalab.measure.timers import collector
from xlalab.measure.timers.calls import CallTimer, compiled_loop
from xlalab.measure.timers.cpp import CppLoop
from xlalab.measure.timers.interpreted import PythonLoop, idle_call
from xlalab.results.notes import note
from xlalab.results.records import Note, Probe

_CPP_CALL = 2.5e-9  # seconds for a call through a pointer, with its arguments and its return
# A set-up that takes no longer than this, in seconds, can be repeated for every visit and for a probe.
QUICK_SETUP = 0.075
_ALWAYS_THE_SAME = 0.01  # seconds of equal inputs, after which a set-up that draws nothing is taken as fixed
_INPUTS_SHARE = 0.1  # of free memory


class Probing:
    """A probe that fails is left out. The run itself will meet the same error and report it."""

    def __init__(
        self, admission: Admission, timers: Mapping[str, CallTimer], set_up: Callable[[], Any]
    ) -> None:
        """The admission must have checked these timers. A variant that it doubts is not probed."""
        self._admission, self._set_up, self._case = admission, set_up, admission.case.name
        self._timers = {name: timer for name, timer in timers.items() if not admission.doubts(name)}
        self.records: list[Probe | Note] = []
        self.inputs = admission.experiment.input_count  # how many each pass must go round
        self.collects = False  # whether the size of the heap matters
        with contextlib.suppress(Exception):
            self.collects = any(map(self._collects, self._timers))
            self.records += self._called_otherwise()

    def vary_inputs(self) -> None:
        """Unless the user has said how many inputs there are, see whether one is enough."""
        if self._admission.experiment.inputs is not None or not self._timers:
            return
        with contextlib.suppress(Exception):
            room = _INPUTS_SHARE * system.free_memory() // footprint(self._admission.inputs)
            self.inputs = max(
                1,
                min(
                    survey.inputs_needed(
                        self._on_new_inputs(), lambda: timeit.timeit(self._set_up, number=1)
                    ),
                    int(room),
                ),
            )
            many = [note("many_inputs", self._case, count=self.inputs)]
            self.records += many if self.inputs > 1 else self._not_replayed()

    def _collects(self, name: str) -> bool:
        timer, seconds = self._timers[name], self._admission.call_seconds[name] * self.inputs
        iterations = min(rounds.iterations_for(seconds), timer.most_iterations)
        return isinstance(timer.loop, PythonLoop) and collector.is_kept_busy(timer, iterations)

    def _called_otherwise(self) -> Iterator[Probe | Note]:
        for name, timer in self._timers.items():
            if isinstance(timer.loop, CppLoop):
                # Our ctypes binding is slower than a real one would be, so assume that it costs what a numpy
                # call does.
                yield Probe(self._case, name, "python", float(f"{idle_call('numpy'):.3g}"))
                yield Probe(self._case, name, "call", _CPP_CALL)
            elif not isinstance(timer.loop, PythonLoop):
                from xlalab.measure.checks import python_call  # Other code never needs numba.

                added, cause = python_call.added_seconds(timer, self._admission.call_seconds[name])
                yield Probe(self._case, name, "python", float(f"{added:.3g}"), cause)
            elif loop := compiled_loop(timer.loop.call):
                seconds = rounds.call_seconds(replace(timer, loop=loop), timer.most_iterations)
                yield note("compiled_time", self._case, name, seconds=seconds / len(loop.call.inputs))
                if not isinstance(loop, CppLoop):
                    from xlalab.measure.checks import python_call

                    if cause := python_call.cause_of_cost(loop):
                        yield note("costly_call", self._case, name, cause=cause)

    def _on_new_inputs(self) -> Iterator[dict[str, CallTimer]]:
        start, varies = time.process_time(), False
        while varies or time.process_time() - start < _ALWAYS_THE_SAME:
            before, drawn = seeding.position(), self._set_up()
            varies = varies or seeding.position() != before
            varies = varies or not answers.identical(self._admission.inputs[0], drawn)
            if varies:
                yield {name: self._timer(name, [drawn]) for name in self._timers}

    def _not_replayed(self) -> Iterator[Probe]:
        announce(Stage.SETUP)
        slowest = max(self._admission.call_seconds[name] for name in self._timers)
        different, copies = replay.varied_inputs(self._admission.inputs[0], self._set_up, slowest)
        if different:
            pairs = {name: (self._timer(name, different), self._timer(name, copies)) for name in self._timers}
            yield from (Probe(self._case, n, "inputs", round(f, 3)) for n, f in replay.factors(pairs).items())

    def _timer(self, name: str, inputs: list[Any]) -> CallTimer:
        loop = self._admission.routes[name].loop(self._admission.experiment.call(name, inputs))
        return replace(self._timers[name], loop=loop)
