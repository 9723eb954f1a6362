"""What a suite of any kind holds, and what its guests have in common. Nothing here imports numpy."""

import random
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xlalab import system
from xlalab.errors import one_line
from xlalab.measure.guests.program import CaseNote, Examination
from xlalab.measure.timers.interface import Timing


class Listed(NamedTuple):
    """One case, as one side has it."""

    name: str
    family: str
    params: Mapping[str, Any]
    module: str  # the start of its name
    entry: Any  # by which that side's guest finds it
    key: Any  # which it has on another side too, where its name may differ
    version: str = ""  # a hash of its code, if an unchanged one may be taken from the base's own suite
    timeout: float | None = None
    can_run: bool = True


class Unimported(NamedTuple):
    module: str
    error: str
    is_skip: bool


class Listing(NamedTuple):
    cases: Sequence[Listed] = ()
    unimported: Sequence[Unimported] = ()


class Entry(NamedTuple):
    where: Any
    is_new: bool = False  # This side's own suite lacks the benchmark, so it may well fail here.


@dataclass
class SuiteProgram:
    """One side of a suite, in a guest. Each visit is a fork that serves one case."""

    root: Path
    name: str = ""
    others: str = ""  # the name of the side that it is compared with
    entries: Mapping[str, Entry | CaseNote] = field(default_factory=dict)  # by case; a note says why not
    folders: Sequence[Path] = ()  # of the code that it is to measure
    with_cpu: bool = False  # whether CPU time is among the metrics
    contents: str = ""  # a hash of the suite's files, so that an edited suite is not resumed

    def skipped(self, reference: Any) -> Examination:
        code = "skipped_itself" if reference is None else "skips_now"
        return Examination([CaseNote(code, self.name, {"side": self.others})], admitted=False)

    def raised(self, entry: Entry, error: Exception) -> Examination:
        if not entry.is_new:
            raise error
        details = {"side": self.others, "error": one_line(error)}
        return Examination([CaseNote("one_side_raised", self.name, details)], admitted=False)

    def without_its_side(self) -> Examination | None:
        files = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
        folders = tuple(map(str, self.folders))
        if any(
            isinstance(file, str) and file.startswith(folders) and not self.is_suites(file) for file in files
        ):
            return None
        return Examination([CaseNote("nothing_of_it", self.name, {})], admitted=False)

    def is_suites(self, file: str) -> bool:
        return False


def timed(
    iterations: int,
    function: Callable[..., Any],
    prepare: Callable[[], tuple[Sequence[Any], Mapping[str, Any]]],
    every_call: bool,
    with_cpu: bool,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing:
    """`prepare` gives the arguments, untimed: once, or before `every_call`.

    A system call between two short calls would leave the second cold. So the machine's part is found for
    the whole block, and CPU time is read only `with_cpu`.
    """
    repeats, calls = (iterations, range(1)) if every_call else (1, range(iterations))
    cpu_clock = time.process_time if with_cpu else time.perf_counter
    took, untimed, cpu = [], [], 0.0
    own, begun = system.OwnTime(), time.perf_counter()
    for _ in range(repeats):
        before = clock()
        arguments, keywords = prepare()
        alone = system.OwnTime() if repeats == 1 else None
        cpu_start, start = cpu_clock(), clock()
        if keywords:
            for _ in calls:
                function(*arguments, **keywords)
        else:
            for _ in calls:
                function(*arguments)
        took.append(clock() - start)
        cpu += cpu_clock() - cpu_start
        untimed.append(start - before)
    seconds = alone.of(took[0]) if alone and clock is time.perf_counter else sum(took)
    gross = own.of(wall := time.perf_counter() - begun)
    if repeats > 1 and clock is time.perf_counter:
        seconds = _less_waiting(took, untimed, wall - gross)
    found = {"time": seconds, "gross": max(seconds, gross), **({"cpu": cpu} if with_cpu else {})}
    return {name: max(each, 1e-9) / iterations for name, each in found.items()}


def _less_waiting(calls: Sequence[float], set_ups: Sequence[float], waited: float) -> float:
    """The calls' seconds, without that part of the wait for a CPU which no slow set-up accounts for."""
    in_set_ups = sum(set_ups) - len(set_ups) * min(set_ups)
    return max(sum(calls) - max(waited - in_set_ups, 0), len(calls) * min(calls))


def seed(number: int) -> None:
    random.seed(number)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(number)
