"""A machine, timers and a bench that take no real time, and whose truth is known."""

import contextlib
import math
import random
from dataclasses import dataclass, field, replace

from xlalab.measure.experiment import Case
from xlalab.measure.journal import Destination, Journal, new_header
from xlalab.measure.presets import PRESETS
from xlalab.measure.schedule.core import CoreReading
from xlalab.measure.schedule.passes import Scheduler
from xlalab.measure.schedule.planning import Calibration
from xlalab.measure.schedule.visit import Site, surveyed, timed
from xlalab.results.records import Benchmark, Visit


@dataclass
class FakeProcessor:
    shared: object = lambda now, cpu: False
    slowness: object = lambda now: 1.0  # of the clock
    quiet_level: float = 1.0
    now: float = 0.0
    cpu: int = 0
    queued: float = 0.0
    parted: int = 0

    @property
    def is_shared(self):
        return self.shared(self.now, self.cpu)

    def read(self):
        self.now += 1e-5
        return CoreReading(1.6 if self.is_shared else 1.0, 2e-6 * self.slowness(self.now))

    def change_cpu(self):
        self.cpu = 1 - self.cpu

    def threads_apart(self):
        self.parted += 1
        return contextlib.nullcontext()

    def start_on_a_fast_cpu(self):
        pass

    def learn(self, readings):
        pass

    def queued_seconds(self):
        return self.queued


@dataclass
class FakeBench:
    processor: FakeProcessor
    cost: object  # seconds, from (case's n, variant, whether the core is shared)
    rng: random.Random
    layout_error: float = 0.01  # of a variant's time, drawn anew for each pass
    follows_clock: bool = True
    threaded: frozenset = frozenset()
    pauses: dict = field(default_factory=dict)  # by variant: after how many calls, and for how many seconds
    preset: object = None
    visited: list = field(default_factory=list)
    found: dict = field(default_factory=dict)

    def timer(self, n, variant):
        layout, calls = math.exp(self.rng.gauss(0, self.layout_error)), 0  # as in a fork, from the start
        every, pause = self.pauses.get(variant, (1, 0))

        def time(iterations, warming=0):
            nonlocal calls
            calls += warming + iterations
            seconds = (
                self.cost(n, variant, self.processor.is_shared) * layout * math.exp(self.rng.gauss(0, 0.01))
            )
            seconds += pause * (calls // every - (calls - iterations) // every) / iterations
            seconds *= self.processor.slowness(self.processor.now) if self.follows_clock else 1
            self.processor.now += seconds * (iterations + warming)
            return {"time": seconds}

        return time

    def visit(self, case, variants, pass_number, process, watch):
        start, n = self.processor.now, case.params["n"]
        self.processor.now += 0.015  # the fork
        ready = self.processor.now
        self.visited.append((pass_number, case.name))
        calls = {name: self.cost(n, name, False) for name in variants}
        found = self.found.setdefault(
            n, Calibration(1, seconds=calls, threaded={*self.threaded}, touching="none")
        )
        draws = lambda names: iter([{name: self.timer(n, name) for name in names}])  # noqa: E731
        site = Site(
            self.processor, lambda: self.processor.now, {"time": 0.0}, "", draws, placement=pass_number
        )
        notes = surveyed(case.name, found, self.preset, site)
        start += self.processor.now - ready
        records, visit = timed(
            Visit(case.name, pass_number, process, tuple(variants)), found, self.preset, site
        )
        watch(None)
        return [*notes, *records, replace(visit, seconds=self.processor.now - start)]

    def end_process(self):
        pass

    def close(self):
        pass


def planted(ratio, shared_ratio=None):
    """A cost of n microseconds, which a shared core raises by half."""

    def cost(n, variant, shared):
        change = (shared_ratio or ratio) if shared else ratio
        return n * 1e-6 * (1.5 if shared else 1) * (change if variant == "new" else 1)

    return cost


def fake_run(cost, processor=None, sizes=(10,), seed=0, preset="quick", out=None, resume=False, **options):
    """A scheduler that is ready to execute, and its bench."""
    processor, preset, rng = processor or FakeProcessor(), PRESETS[preset], random.Random(seed)
    cases = [Case(f"n={n}", {"n": n}, elements=n) for n in sizes]
    header = new_header("fake", ("old", "new"), 2.0, preset, "")
    benchmarks = [Benchmark(case.name, "fake", case.params, case.elements) for case in cases]
    journal = Journal(header, benchmarks, out and Destination(out, resume))
    bench = FakeBench(processor, cost, rng, preset=preset, **options)
    return Scheduler(cases, bench, journal, preset, rng, lambda: processor.now), bench
