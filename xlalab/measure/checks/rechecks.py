"""Checks the answers again, on the input that a pass has drawn."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

from xlalab.measure import seeding
from xlalab.measure.checks import agreement
from xlalab.measure.checks.admission import Route
from xlalab.measure.checks.agreement import Entrant, Side
from xlalab.measure.checks.allowance import Outcome
from xlalab.measure.checks.trial import Conditions
from xlalab.measure.copies import clone
from xlalab.measure.experiment import Call, Experiment
from xlalab.measure.snapshot import Snapshot
from xlalab.measure.timers import jax_work
from xlalab.measure.timers.interface import blaming, our_copy
from xlalab.results.records import Note


class Drawn:
    """A variant's input as it was drawn. It is checked after the timing, which a check would disturb."""

    def __init__(self, experiment: Experiment, name: str, call: Call, route: Route) -> None:
        self._route = route
        with our_copy():
            if route.writes and not experiment.fresh_input:  # The timing will leave its answers there.
                call = replace(call, args=clone(call.args), more_args=clone(call.more_args))
            self._state = Snapshot(call.kernel if route.puts_back else None)
        self.entrant = Entrant(experiment, name, call)

    def sides(self, conditions: Conditions) -> Iterator[Side]:
        entrant = self.entrant
        if self._route.converts:
            entrant = replace(entrant, call=jax_work.converted(entrant.call))
        for position in range(len(entrant.call.inputs)):
            self._state.restore()
            with blaming(entrant.name):
                tried = entrant.tried(position, conditions, on_copy=self._route.writes)
            self._state.restore()
            yield entrant.side(position, tried, conditions)


def recheck(case: str, drawn: Mapping[str, Drawn], conditions: Conditions, seconds: float) -> Outcome:
    """Compare the others with the first variant, on one input and as many more as there is time for."""
    start, notes = time.perf_counter(), dict[str, Note]()
    reference, *others = drawn
    for base, *rest in zip(*(each.sides(conditions) for each in drawn.values()), strict=True):
        for name, side in zip(others, rest, strict=True):
            if name not in notes and (found := drawn[name].entrant.note(case, reference, base, side)):
                notes[name] = agreement.still_timed(found)
        if time.perf_counter() - start > seconds:
            break
    seeding.seed_afresh()
    return Outcome([*notes.values()], time.perf_counter() - start)
