"""How long a visit lasts, and how many iterations go in its blocks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from xlalab.measure.presets import Preset
from xlalab.measure.schedule.pages import Touching
from xlalab.measure.schedule.rounds import BLOCK_SECONDS, LONG_CALL, Plan, iterations_for
from xlalab.measure.schedule.survey import Pauses
from xlalab.measure.timers.interface import MOST_ITERATIONS

# The share of a case's time limit that is meant for quiet rounds. The rest goes on forks and on waiting.
_QUIET_SHARE, _QUIET_SHARE_LONG_CALLS, _QUIET_SHARE_GUESTS = 0.24, 0.4, 0.2
# A fork costs more than a few rounds do, so a visit is lengthened, up to this factor, to get these rounds.
_WANTED_ROUNDS, _MOST_LENGTHENING = 12, 2.5
# While the core stays shared, one fork that waits finds more quiet gaps than several that give up early.
_SHARED_VISITS_BEFORE_WAITING, _STRETCH_WHILE_SHARED = 2, 6
_STRETCH_GUESTS = 2.0
# A block lasts longer after a switch of process, and where a variant has threads or must run unbroken.
GUESTS_BLOCK, _UNBROKEN_BLOCK, _UNBROKEN_BLOCK_GUESTS = 500e-6, 1e-3, 5e-3
_CROWDED_BLOCK = 12e-3  # several of the turns that the system gives to threads that share a CPU
# Each block of a guest starts cold, so one that is far shorter than its rival's would read slower.
_MOST_FITTING_GUESTS = 0.13
_ALIKE = 2  # Variants within this factor of the slowest take its count of iterations.
# Untimed calls refill the caches and the heap that the other variants have emptied. A call longer than the
# first does so by itself.
_WARMED_CALL, _WARMING, _WARMING_GUESTS, _WARMING_THREADS = 25e-3, 40e-6, 500e-6, 1e-3
# A far slower variant empties the caches as a switch of process does. The others' blocks and untimed calls
# then last this share of its call, up to as long as in guests.
_BESIDE_SLOWER = 0.25


@dataclass
class Calibration:
    """What the calls of a case's variants have shown so far."""

    calls: int  # in an iteration: one for each input
    in_guests: bool = False
    seconds: dict[str, float] = field(default_factory=dict)  # of an iteration, by variant
    threaded: set[str] = field(default_factory=set)  # the variants that keep other threads at work
    most_iterations: int = MOST_ITERATIONS
    collects: bool = False  # whether the variants share a collector that they keep busy
    touching: Touching | None = None
    shared_in_a_row: int = 0  # of the latest visits, those that met a shared core
    crowded: bool = False  # whether threads kept waiting for a CPU in the latest visit
    pauses: dict[str, Pauses] | None = None  # of the variants that have them; None until they are looked for

    @property
    def periods(self) -> dict[str, float]:
        return {name: own.period for name, own in (self.pauses or {}).items() if own.period}

    @property
    def long_calls(self) -> bool:
        return bool(self.periods) or max(self.seconds.values()) > LONG_CALL

    def iterations(self, variants: Sequence[str]) -> dict[str, int]:
        """Each fills its block. Alike variants run equally often, so that their loops cost the same."""
        slowest = max(self.seconds[name] for name in variants)
        block = GUESTS_BLOCK if self.in_guests else max(BLOCK_SECONDS, self._beside_slowest(variants))
        if self.threaded:
            block = _CROWDED_BLOCK if self.crowded else _UNBROKEN_BLOCK
        if self.periods:
            block = max(_UNBROKEN_BLOCK_GUESTS if self.in_guests else _UNBROKEN_BLOCK, block, slowest)
        if self.collects:  # A shorter block could leave one variant's collection to the other.
            block = max([block, *(period * self.seconds[name] for name, period in self.periods.items())])
        seconds = {n: slowest if _ALIKE * self.seconds[n] > slowest else self.seconds[n] for n in variants}
        return {name: min(iterations_for(own, block), self.most_iterations) for name, own in seconds.items()}

    def _beside_slowest(self, variants: Iterable[str]) -> float:
        return min(_BESIDE_SLOWER * max(self.seconds[name] for name in variants), _WARMING_GUESTS)

    def _warming(self, name: str) -> int:
        """An untimed call could take a pause with it. Its rivals then go without too, or they would gain."""
        rivals = self.threaded if name in self.threaded else self.seconds
        if any(rival in self.periods for rival in rivals) or self.seconds[name] >= _WARMED_CALL:
            return 0
        seconds = _WARMING_GUESTS if self.in_guests else max(_WARMING, self._beside_slowest(self.seconds))
        seconds = _WARMING_THREADS if name in self.threaded else seconds
        return min(iterations_for(self.seconds[name], seconds), self.most_iterations)

    def plan(self, variants: Sequence[str], preset: Preset) -> Plan:
        own, iterations = {name: self.seconds[name] for name in variants}, self.iterations(variants)
        periods = {}
        for name in own.keys() & self.periods:
            period = self.periods[name]
            # A whole number of blocks makes a period, or one block holds a whole number of them.
            periods[name] = max(1, round(period / iterations[name]))
            fitting = period / periods[name] * max(1, round(iterations[name] / period))
            if not self.in_guests or abs(fitting / iterations[name] - 1) < _MOST_FITTING_GUESTS:
                iterations[name] = min(max(1, round(fitting)), self.most_iterations)
            periods[name] = max(1, round(period / iterations[name]))
        limit = preset.limit(len(variants), self.long_calls) / preset.passes
        seconds = limit * (_QUIET_SHARE_LONG_CALLS if self.long_calls else _QUIET_SHARE)
        warming, threaded = {name: self._warming(name) for name in own}, frozenset(self.threaded & {*own})
        plan = Plan(own, iterations, warming, seconds, threaded=threaded, calls=self.calls, periods=periods)
        typical = {
            name: found.typical for name, found in (self.pauses or {}).items() if periods.get(name) == 1
        }
        errors = [(1 - share) / iterations[name] for name, share in typical.items() if self.collects]
        plan = replace(plan, typical=typical, rounding=max(errors, default=0.0))
        if self.in_guests:
            return replace(plan, seconds=_QUIET_SHARE_GUESTS * limit, stretch=_STRETCH_GUESTS)
        if not self.long_calls:
            wanted = min(_WANTED_ROUNDS * plan.round_seconds, _MOST_LENGTHENING * seconds)
            plan = replace(plan, seconds=max(seconds, wanted))
        if self.shared_in_a_row >= _SHARED_VISITS_BEFORE_WAITING:
            return replace(plan, stretch=_STRETCH_WHILE_SHARED * seconds / plan.seconds)
        return plan
