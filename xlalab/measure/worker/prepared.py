"""A case in the worker between its visits: checked and compiled. A dear input is kept for its turn."""

import functools
import gc
import random
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal

import psutil

from xlalab import system
from xlalab.jit.program import Draw
from xlalab.measure import redraw
from xlalab.measure.checks.admission import Admission, Loop
from xlalab.measure.copies import footprint
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.schedule import rounds
from xlalab.measure.schedule.host import this_host
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.compiled import CompiledLoop
from xlalab.measure.timers.interface import VariantError, blaming
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.worker.activity import Stage, announce
from xlalab.measure.worker.pages import Touching
from xlalab.results.notes import note
from xlalab.results.records import Core

# An input is made anew for each visit if that takes no longer than this. Arrays can be copied instead.
_QUICK_TO_COPY, _QUICK_TO_REBUILD = 0.015, 0.075
_TURN = 3  # times a dear set-up, which then takes at most a third of the case's time
_ONLY_TURN = 1e6  # seconds
_WORTH_REPEATING = 0.1  # seconds of set-up, to see whether it can run twice
_COPY_SHARE = 0.25  # of free memory, for a second copy of an input
_TICKS_A_BLOCK = 10
# A running thread's time is counted only at the system's ticks, so the watch must span one.
_WATCHING_THREADS, _THREADS_SHARE = 0.01, 0.1
_STRETCH_IN_A_SPELL = 6
_WANTED_ROUNDS, _MOST_LENGTHENING = 12, 2.5
_SMALL = 2**20  # bytes of input, which take next to no time to copy
_LARGE = 2**26


class Prepared:
    def __init__(
        self,
        experiment: Experiment,
        case: Case,
        variants: Sequence[str],
        salt: Hashable,
        placement: int,
    ) -> None:
        self._experiment, self.case = experiment, case
        self._salt, self.placement, self._shared_in_a_row = salt, placement, 0
        self._positions = {name: position for position, name in enumerate(experiment.variants)}
        before, start = psutil.Process().memory_info().rss, time.perf_counter()
        shared = self._set_up()
        setup_seconds = time.perf_counter() - start
        self._size = max(psutil.Process().memory_info().rss - before, footprint(shared))
        admission = Admission(experiment, case)
        for name in variants:
            admission.admit(name, shared)
        self.notes, self.compile_seconds = admission.notes, admission.compile_seconds
        self.call_seconds: dict[str, float] = {}
        self._threaded: set[str] = set()
        self._most_iterations = 2**30
        for name, loop in list(admission.loops.items()):
            try:
                timer = self._timer(name, loop)
                self.call_seconds[name] = rounds.call_seconds(timer, timer.most_iterations)
                if _uses_threads(timer, self.call_seconds[name]):
                    self._threaded.add(name)
                self._most_iterations = min(self._most_iterations, timer.most_iterations)
            except VariantError as error:
                self.notes.append(note(error.code, case.name, name, **error.details))
                del admission.loops[name]
        admission.check_timing(self.call_seconds, this_host().floor)

        loops = admission.loops
        self.programs = {name: loop.program for name, loop in loops.items() if isinstance(loop, CompiledLoop)}
        self._loop_for = {name: _loop_maker(loop) for name, loop in loops.items()}
        calls = {name: loop.call for name, loop in loops.items()}
        fits_twice = self._size <= _COPY_SHARE * system.free_memory()
        self._movable = fits_twice and all(map(self._can_move, calls.values()))
        # How long it should be timed before another case is. None if each visit makes its own input.
        self.turn_seconds = self._turn(setup_seconds) if calls and fits_twice else _TURN * setup_seconds
        self._kept = (shared, calls) if self.turn_seconds else None
        self.is_small = max(self._size, case.memory) <= _SMALL
        self.touching: Touching | None = None  # as its first visit found
        if calls and self.data == "kept":
            self.notes.append(note("data_stays", case.name))
        self.clock_seconds = self._clocks() if calls else {}

    @property
    def long_calls(self) -> bool:
        return max(self.call_seconds.values()) > rounds.LONG_CALL

    @property
    def data(self) -> Literal["rebuilt", "moved", "kept"]:
        return "rebuilt" if self.turn_seconds is None else "moved" if self._movable else "kept"

    def plan(self, variants: Sequence[str], seconds: float) -> rounds.Plan:
        own = {name: self.call_seconds[name] for name in variants}
        plan = rounds.Plan(
            own, self._iterations(variants), seconds, threaded=frozenset(self._threaded & {*own})
        )
        if not self.long_calls:
            # A fork costs more than a few rounds do, so slower rounds get fewer and longer visits.
            wanted = min(_WANTED_ROUNDS * plan.round_seconds, _MOST_LENGTHENING * seconds)
            plan = replace(plan, seconds=max(seconds, wanted))
        if self._shared_in_a_row >= 2:
            # In a shared spell, a fork that stays finds more of the quiet gaps than several that leave.
            return replace(plan, stretch=_STRETCH_IN_A_SPELL * seconds / plan.seconds)
        return plan

    @property
    def has_input(self) -> bool:
        return self._kept is not None

    def start_turn(self, variants: Sequence[str]) -> None:
        if self.turn_seconds:
            self._kept = self._build(variants)

    def end_turn(self) -> None:
        """Another case's set-up may change what this one left in a global, a setting or a file."""
        kept, self._kept = self._kept is not None, None
        if kept and self._size > _LARGE:
            gc.collect()

    def draws(self, variants: Sequence[str], rng: random.Random) -> Iterator[dict[str, CallTimer]]:
        """Timers on newly placed data and a newly scattered heap, as often as they are asked for."""
        held: list[Any] = [redraw.scatter_heap(rng)]
        _shared, calls = self._kept or self._build(variants)
        while True:
            announce(Stage.SETUP)
            if self._movable and all(self._can_move(calls[name]) for name in variants):
                held.append(calls)
                arguments = redraw.moved([calls[name].args for name in variants], rng)
                calls = {n: replace(calls[n], args=args) for n, args in zip(variants, arguments, strict=True)}
            timers = {}
            for name in rng.sample(variants, len(variants)):
                announce(Stage.COMPILING, self._positions[name])
                with blaming(name):
                    timers[name] = self._timer(name, self._loop_for[name](calls[name]))
            yield timers
            held.append(redraw.scatter_heap(rng))

    def place(self, variants: Sequence[str]) -> None:
        """Ahead of a fork, so that other cases find the same copies of the code."""
        for name in filter(self.programs.__contains__, variants):
            announce(Stage.COMPILING, self._positions[name])
            self.programs[name].placed(self._seed(name), frozenset())

    def visited(self, core: Core) -> None:
        """A copy of the code is slow to make, so one that met a shared core gets a second chance."""
        self._shared_in_a_row = self._shared_in_a_row + 1 if core == "shared" else 0
        self.placement += self._shared_in_a_row % 2 == 0

    def _iterations(self, variants: Sequence[str]) -> int:
        return min(
            rounds.iterations_for([self.call_seconds[name] for name in variants]), self._most_iterations
        )

    def _seed(self, name: str) -> Hashable:
        return Draw((self._salt, name), self.placement)

    def _timer(self, name: str, loop: Loop) -> CallTimer:
        return CallTimer(name, self._positions[name], loop, self._seed(name), self._experiment.fresh_input)

    def _set_up(self) -> Any:
        announce(Stage.SETUP)
        with blaming(None):
            return self._experiment.setup(**self.case.params)

    def _build(self, variants: Sequence[str]) -> tuple[Any, dict[str, Call]]:
        try:
            shared, calls = self._set_up(), {}
        except VariantError as error:
            raise VariantError(None, "raised_again", error.details) from None
        for name in variants:
            announce(Stage.COMPILING, self._positions[name])
            with blaming(name):
                calls[name] = self._experiment.variants[name](shared)
        return shared, calls

    def _can_move(self, call: Call) -> bool:
        raw_addresses = self._experiment.writes_arguments or call.keep is not None
        return not raw_addresses and redraw.is_movable(call.args)

    def _turn(self, setup_seconds: float) -> float | None:
        if setup_seconds <= _WORTH_REPEATING or not self._movable:
            # The first time may also have gone on importing and compiling.
            start = time.perf_counter()
            try:
                self._set_up()
            except VariantError:
                return _ONLY_TURN
            setup_seconds = time.perf_counter() - start
        quick = _QUICK_TO_COPY if self._movable else max(_QUICK_TO_REBUILD, sum(self.call_seconds.values()))
        return round(_TURN * setup_seconds, 4) if setup_seconds > quick else None

    def _clocks(self) -> dict[str, float]:
        """For each metric that can be judged, the least time that its clock can see."""
        seconds = {metric: this_host().clock_seconds[metric] for metric in self._experiment.metrics}
        if "cpu" in seconds:
            seconds["cpu"] = max(seconds["cpu"], tick := system.clock_tick(time.process_time))
            shortest = min(self.call_seconds.values()) * self._iterations([*self.call_seconds])
            if tick > max(shortest / _TICKS_A_BLOCK, rounds.SHORTEST_BLOCK):
                self.notes.append(note("coarse_cpu_clock", self.case.name, seconds=tick))
                return {"time": this_host().clock_seconds["time"]}
        return seconds


def _uses_threads(timer: CallTimer, call_seconds: float) -> bool:
    if psutil.Process().num_threads() == 1:
        return False
    before, start = system.other_threads_seconds(), time.perf_counter()
    while (seconds := time.perf_counter() - start) < _WATCHING_THREADS:
        timer(min(rounds.iterations_for([call_seconds]), timer.most_iterations))
    return system.other_threads_seconds() - before > _THREADS_SHARE * seconds


def _loop_maker(loop: Loop) -> Callable[[Call], Loop]:
    return CompiledLoop if isinstance(loop, CompiledLoop) else functools.partial(PythonLoop, wait=loop.wait)
