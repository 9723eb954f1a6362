"""A case in the worker between its visits: checked, compiled and calibrated.

An input that is slow to make is kept for a turn, which is several visits in a row.
"""

import contextlib
import gc
import random
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import psutil

from xlalab import system
from xlalab.jit.draw import Draw
from xlalab.measure import redraw, seeding
from xlalab.measure.checks import marker
from xlalab.measure.checks.admission import Admission
from xlalab.measure.checks.allowance import Allowance, Outcome
from xlalab.measure.checks.probing import QUICK_SETUP, Probing
from xlalab.measure.checks.rechecks import Drawn, recheck
from xlalab.measure.checks.trial import Conditions
from xlalab.measure.child.activity import Stage, announce, in_caller
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.copies import footprint
from xlalab.measure.experiment import Call, Case
from xlalab.measure.schedule import planning, rounds
from xlalab.measure.schedule.processor import this_processor
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.timers import collector
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.cpp import CppLoop
from xlalab.measure.timers.interface import VariantError, blaming
from xlalab.measure.worker.state import Loaded
from xlalab.results.notes import note
from xlalab.results.records import CLOCKS, Record

# An input that can be copied is made anew for each visit only if that takes no longer than this.
_QUICK_TO_COPY = 0.015  # seconds
_TURN = 3  # A turn lasts this many times the set-up, which then takes at most a third of the case's time.
_ENDLESS_TURN = 1e6  # seconds, for a set-up that cannot run twice. A saved run cannot hold infinity.
_WORTH_REPEATING = 0.1  # seconds of set-up, to see whether it can run twice
_COPY_SHARE = 0.25  # of free memory, for a second copy of an input
_TICKS_A_BLOCK = 10  # CPU time is reported only if its clock ticks this often in a block
_SMALL = 2**20  # bytes of input, which take next to no time to copy
_LARGE = 2**26  # bytes of input, which are worth a garbage collection when dropped


class Prepared:
    def __init__(
        self,
        loaded: Loaded,
        case: Case,
        variants: Sequence[str],
        salt: Hashable,
        placement: int,
    ) -> None:
        self._loaded, self.case, self._salt, self.placement = loaded, case, salt, placement
        experiment = self._experiment = loaded.experiment
        self._positions = {name: position for position, name in enumerate(experiment.variants)}
        marker.get_ready()
        before, start = psutil.Process().memory_info().rss, time.perf_counter()
        inputs = loaded.first_inputs(case)
        setup_seconds = time.perf_counter() - start
        self.input_hash = Fingerprint(inputs[0]).hex if experiment.own_code else None
        self._size = max(psutil.Process().memory_info().rss - before, footprint(inputs))
        admission = Admission(experiment, case, variants, inputs)
        self.findings: list[Record] = []
        self.compile_seconds = admission.compile_seconds
        self._routes, self._fresh_input = admission.routes, admission.fresh_input
        self.calibration = planning.Calibration(len(inputs))
        timers = self._first_timers(admission.calls)
        admission.check_timing(timers, self.calibration.seconds, this_processor().floor)
        self.findings += admission.notes

        loops = {name: timer.loop for name, timer in timers.items()}
        self.programs = {
            name: loop.program for name, loop in loops.items() if isinstance(loop, CompiledLoop | CppLoop)
        }
        calls = {name: admission.calls[name] for name in timers}
        fits_twice = self._size <= _COPY_SHARE * system.free_memory()
        self._movable = fits_twice and all(map(self._can_move, calls.values()))
        # The length of a turn. None if each visit makes its own input.
        self.turn_seconds = self._turn(setup_seconds) if calls and fits_twice else _TURN * setup_seconds
        if experiment.own_code and set(experiment.metrics) & set(CLOCKS):
            probing = Probing(admission, timers, lambda: loaded.set_up(case, 1)[0])
            if (self.turn_seconds or 0) <= _TURN * QUICK_SETUP:
                probing.vary_inputs()
            self.findings += probing.records
            if probing.inputs > len(inputs):
                inputs, calls = self._go_round(probing.inputs, [*calls])
            self.calibration.collects = probing.collects
        self._kept = (inputs, calls) if self.turn_seconds else None
        if all(map(_is_ours, calls.values())):
            self.calibration.pauses = {}  # Every call of a study's kernel does the same work.
        self.is_small = max(self._size, case.memory) <= _SMALL
        self.visits = 0
        self.allowance = Allowance(admission.worth_rechecking)
        self._drawn: dict[str, Drawn] = {}  # whose answers are due to be checked
        self._is_checked = True  # whether the kept input has been
        if calls and self.data == "kept":
            self.findings.append(note("data_stays", case.name))
        self.clock_seconds = self._clocks() if calls else {}

    @property
    def data(self) -> Literal["rebuilt", "moved", "kept"]:
        return "rebuilt" if self.turn_seconds is None else "moved" if self._movable else "kept"

    @property
    def has_input(self) -> bool:
        return self._kept is not None

    def start_turn(self, variants: Sequence[str]) -> None:
        if self.turn_seconds:
            self._kept, self._is_checked = self._build(variants), False
        else:
            self._loaded.put_back()  # once here, and not in every fork

    def end_turn(self) -> None:
        """Drop the kept input.

        Another case's set-up may change a global, a setting or a file that it needs.
        """
        kept, self._kept = self._kept is not None, None
        if kept and self._size > _LARGE:
            gc.collect()

    def draws(self, variants: Sequence[str], checked: bool = False) -> Iterator[dict[str, CallTimer]]:
        """Timers on newly placed data and a newly scattered heap, as often as they are asked for.

        If the input is to be `checked`, `recheck` must follow in the same process.
        """
        rng, self._drawn = random.Random(), {}
        seeding.seed_afresh()
        if not self._experiment.own_code:
            system.settle_allocator()
        held: list[Any] = [redraw.scatter_heap(rng)]
        _inputs, calls = self._kept or self._build(variants)
        for name in self._due(variants) if checked else ():
            self._drawn[name] = Drawn(self._experiment, name, calls[name], self._routes[name])
        needs_heap = self.calibration.collects and not in_caller()
        with collector.heap_of(self._loaded.objects) if needs_heap else contextlib.nullcontext():
            while True:
                announce(Stage.SETUP)
                if self._movable and all(self._can_move(calls[name]) for name in variants):
                    held.append(calls)
                    arguments = redraw.moved([calls[name].args for name in variants], rng)
                    calls = {
                        n: replace(calls[n], args=args) for n, args in zip(variants, arguments, strict=True)
                    }
                yield {name: self._timer(name, calls[name]) for name in rng.sample(variants, len(variants))}
                held.append(redraw.scatter_heap(rng))

    def recheck(self) -> Outcome | None:
        """Check the answers to the input that was drawn last, if that is due."""
        drawn, self._drawn = self._drawn, {}
        lap, place = divmod(self.allowance.checks + 1, len(marker.MARKERS))
        conditions = Conditions(marker=marker.MARKERS[place], in_malloc=not lap)
        return recheck(self.case.name, drawn, conditions, self.allowance.seconds) if drawn else None

    def settle(self, outcome: Outcome) -> None:
        self.allowance.spend(outcome)
        self._is_checked = True

    def _due(self, variants: Sequence[str]) -> list[str]:
        """A kept input is checked once, and then only until every marker has been tried."""
        is_known = self._kept and self._is_checked and self.allowance.checks + 1 >= len(marker.MARKERS)
        return [] if is_known else self.allowance.due(variants)

    def place(self, variants: Sequence[str]) -> None:
        """Place the code before forking, so that the copies stay in the worker and other cases reuse them."""
        for name in filter(self.programs.__contains__, variants):
            announce(Stage.COMPILING, self._positions[name])
            with blaming(name):
                self.programs[name].placed(self._seed(name), frozenset())

    def end_visit(self) -> None:
        """Move on to the next placement. Placing is slow, so one that met a shared core is used once more."""
        self.placement += self.calibration.shared_in_a_row % 2 == 0

    def _seed(self, name: str) -> Hashable:
        return Draw((self._salt, name), self.placement)

    def _timer(self, name: str, call: Call) -> CallTimer:
        announce(Stage.COMPILING, self._positions[name])
        with blaming(name):
            loop = self._routes[name].loop(call)
            cpu = "cpu" in self._experiment.metrics
            return CallTimer(name, self._positions[name], loop, self._seed(name), self._fresh_input, cpu)

    def _first_timers(self, calls: Mapping[str, Call]) -> dict[str, CallTimer]:
        """Timers for the variants that still work when they are called again. It also calibrates them."""
        timers = {}
        for name, call in calls.items():
            try:
                timer = self._timer(name, call)
                seconds = rounds.call_seconds(timer, timer.most_iterations)
                if _uses_threads(timer, seconds):
                    self.calibration.threaded.add(name)
                    with this_processor().threads_apart():
                        seconds = min(seconds, rounds.call_seconds(timer, timer.most_iterations))
            except VariantError as error:
                self.findings.append(note(error.code, self.case.name, name, **error.details))
            else:
                timers[name], self.calibration.seconds[name] = timer, seconds
                self.calibration.most_iterations = min(
                    self.calibration.most_iterations, timer.most_iterations
                )
        return timers

    def _go_round(self, count: int, variants: Sequence[str]) -> tuple[Any, dict[str, Call]]:
        """From now on, an iteration is a call on each of this many inputs."""
        self.calibration, start = planning.Calibration(count), time.perf_counter()
        inputs, calls = self._build(variants)
        seconds, self._size, self._movable = time.perf_counter() - start, count * self._size, False
        calls = {name: calls[name] for name in self._first_timers(calls)}
        self.turn_seconds = self._turn(seconds)
        return inputs, calls

    def _set_up(self) -> list[Any]:
        return self._loaded.set_up(self.case, self.calibration.calls)

    def _build(self, variants: Sequence[str]) -> tuple[Any, dict[str, Call]]:
        try:
            inputs, calls = self._set_up(), {}
        except VariantError as error:
            code = "raised_again" if error.code == "raised" else error.code
            raise VariantError(None, code, error.details) from None
        for name in variants:
            announce(Stage.COMPILING, self._positions[name])
            with blaming(name):
                calls[name] = self._experiment.call(name, inputs)
        return inputs, calls

    def _can_move(self, call: Call) -> bool:
        return redraw.can_move(call, self._experiment)

    def _turn(self, setup_seconds: float) -> float | None:
        """The length of a turn, or None if the set-up is quick enough to repeat for each visit."""
        if setup_seconds <= _WORTH_REPEATING or not self._movable:
            # The first time may also have gone on importing and compiling.
            start = time.perf_counter()
            try:
                self._set_up()
            except VariantError:
                return _ENDLESS_TURN
            setup_seconds = time.perf_counter() - start
        quick = _QUICK_TO_COPY if self._movable else max(QUICK_SETUP, sum(self.calibration.seconds.values()))
        return round(_TURN * setup_seconds, 4) if setup_seconds > quick else None

    def _clocks(self) -> dict[str, float]:
        """For each metric that can be judged, the least time that its clock can see."""
        seconds = {m: this_processor().clock_seconds[m] for m in self._experiment.metrics if m in CLOCKS}
        if "cpu" in seconds:
            seconds["cpu"] = max(seconds["cpu"], tick := system.clock_tick(time.process_time))
            iterations = self.calibration.iterations([*self.calibration.seconds])
            shortest = min(self.calibration.seconds[name] * count for name, count in iterations.items())
            if tick > max(shortest / _TICKS_A_BLOCK, rounds.SHORTEST_BLOCK):
                self.findings.append(note("coarse_cpu_clock", self.case.name, seconds=tick))
                return {"time": this_processor().clock_seconds["time"]}
        return seconds


def _is_ours(call: Call) -> bool:
    return str(getattr(call.kernel, "__module__", "")).startswith(("xlalab.studies.", "xlalab.xla."))


def _uses_threads(timer: CallTimer, call_seconds: float) -> bool:
    if psutil.Process().num_threads() == 1:
        return False
    iterations = min(rounds.iterations_for(call_seconds), timer.most_iterations)
    return rounds.uses_threads(timer, iterations, system.other_threads_seconds, time.perf_counter)
