"""Profiles the variants of one case, in turn. Runs in a worker that compiles with line tables."""

import copy
import ctypes
import functools
import platform
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from xlalab import system
from xlalab.errors import XlalabError
from xlalab.explanation.jobs import turn_of
from xlalab.explanation.lines.charging import Charging, symbol_at
from xlalab.explanation.lines.images import Image
from xlalab.explanation.lines.profile import Place, Profile, Remark
from xlalab.explanation.lines.sampler import Addresses, make_known, sampler
from xlalab.explanation.lines.traced import Tracer
from xlalab.explanation.machine_code import instructions_of
from xlalab.jit import driver, line_tables, symbols
from xlalab.jit.decorated import is_compiled
from xlalab.measure import undone
from xlalab.measure.checks import trial
from xlalab.measure.child.activity import announce_running
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.copies import clone
from xlalab.measure.cpp import toolchain
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.experiment import Call, Experiment
from xlalab.measure.schedule import core, rounds
from xlalab.measure.schedule.processor import this_processor
from xlalab.measure.timers.calls import CallTimer, Loop, compiled_loop
from xlalab.measure.timers.interface import Timing
from xlalab.measure.timers.interpreted import PythonLoop

_T = TypeVar("_T")
# The seconds for all variants of a case: timed plainly, and then profiled.
_TIMING, _PROFILING, _LEAST_PROFILING = 0.25, 1.3, 0.3
_BLOCK, _SAMPLED_BLOCK, _LONG_CALL = 300e-6, 1e-3, 0.03  # seconds
_QUIET_ROUNDS, _FEWEST_SAMPLES, _WANTED_SAMPLES = 20, 400, 2000
_REMARK = re.compile(r"^(.*?):(\d+):\d+: (?:remark: |missed: |optimized: +)?(.*?)(?: \[-R[\w=-]+\])?$")
_SYSTEM_HEADER = re.compile(r"^/usr/(local/)?include/|/include/c\+\+/|/lib/(gcc|clang|llvm[^/]*)/")
_OWN_SOURCE, _HARNESS = "source", ("xlalab", "<stdin>")

_images: list[Image | None] = []  # one for each of `line_tables.loaded`


def profile_case(calls: Mapping[str, Call], experiment: Experiment) -> dict[str, Profile]:
    timers, seconds, tracers = {}, {}, {}
    for name, call in calls.items():
        with turn_of(name, experiment):
            if _is_native(call):
                _require_sampling()
            else:
                tracers[name] = Tracer(call.kernel)
            timer = timers[name] = _timer(name, call, experiment)
            first = timer(1)["time"]
            seconds[name] = first if first > _LONG_CALL else rounds.call_seconds(timer, timer.most_iterations)
    if not experiment.own_code:
        system.settle_allocator()
    seconds, profiles = _mean_seconds(timers, seconds), {}
    for name, timer in timers.items():
        allowed = max(_LEAST_PROFILING, _PROFILING / len(timers))
        with turn_of(name, experiment):
            if name in tracers:
                run = functools.partial(_run, timer, seconds[name], min(allowed, _LEAST_PROFILING))
                profiles[name] = Profile(seconds[name], tracers[name].shares(run, seconds[name]))
            else:
                images = _ready_images(timer)
                profiles[name] = _charged(
                    timer, seconds[name], _samples(timer, seconds[name], allowed), images
                )
    return profiles


def _is_native(call: Call) -> bool:
    return is_compiled(call.kernel) or isinstance(call.kernel, CppFunction)


def _require_sampling() -> None:
    if (platform.system(), platform.machine(), platform.libc_ver()[0]) != ("Linux", "x86_64", "glibc"):
        raise XlalabError("the lines of compiled code need Linux with glibc on x86-64")
    if not line_tables.are_on():
        raise XlalabError("its lines need a worker of their own, and its code cannot be sent to one")


def _timer(name: str, call: Call, experiment: Experiment) -> CallTimer:
    if isinstance(call.kernel, CppFunction):
        call = replace(call, kernel=_with_line_tables(call.kernel))
    if experiment.fresh_input or not experiment.writes_arguments:
        call = replace(call, args=clone(call.args))  # the next variant must find the input as it was
    loop: Loop | None = compiled_loop(call)
    writes = False
    if experiment.fresh_input or not loop:
        announce_running()
        tried = trial.try_out(call, experiment, trial.Conditions(marker=None))
        # A copy for every call would empty the caches, and so is left out where it can be.
        writes = (
            experiment.fresh_input and bool(tried.written) and not trial.only_overwrites(call, tried, None)
        )
    loop = loop or PythonLoop(call, undone.wait_for(call, tried.result))
    return CallTimer(name, list(experiment.variants).index(name), loop, 0, writes)


def _with_line_tables(function: CppFunction) -> CppFunction:
    built, twin = function.build, copy.copy(function)
    twin.build = toolchain.build(built.text, [*built.flags, "-g1"], built.compiler, built.directory)
    return twin


def _iterations(timer: CallTimer, seconds: float, block: float) -> int:
    return min(rounds.iterations_for(seconds, block), timer.most_iterations)


def _mean_seconds(timers: Mapping[str, CallTimer], roughly: Mapping[str, float]) -> dict[str, float]:
    """The variants take turns, so that the machine's drift falls on them all."""
    iterations = {name: _iterations(timer, roughly[name], _BLOCK) for name, timer in timers.items()}
    orders, deadline = rounds.orders([*timers], "", 0), time.perf_counter() + _TIMING
    quiet: list[dict[str, Timing]] = []
    shared: list[dict[str, Timing]] = []
    for is_quiet, timings in _on_any_core(lambda: rounds.one_round(timers, next(orders), iterations)):
        (quiet if is_quiet else shared).append(timings)
        if time.perf_counter() > deadline:
            break
    taken = quiet if len(quiet) >= _QUIET_ROUNDS else quiet + shared
    return {name: fmean(one[name]["time"] for one in taken) for name in timers}


def _samples(timer: CallTimer, call_seconds: float, seconds: float) -> Counter[Addresses]:
    """Those from a quiet core if there are enough, since a busy sibling slows loops unevenly."""
    iterations, deadline = _iterations(timer, call_seconds, _SAMPLED_BLOCK), time.perf_counter() + seconds
    quiet, every = Counter[Addresses](), Counter[Addresses]()
    block = functools.partial(sampler().during, functools.partial(timer, iterations), call_seconds)
    for is_quiet, samples in _on_any_core(block):
        every.update(samples)
        quiet.update(samples * is_quiet)
        if quiet.total() >= _WANTED_SAMPLES or time.perf_counter() > deadline:
            break
    return quiet if quiet.total() >= _FEWEST_SAMPLES else every


def _on_any_core(step: Callable[[], _T]) -> Iterator[tuple[bool, _T]]:
    """Do it again and again, and say each time whether the core was quiet before and after."""
    processor = this_processor()
    while True:
        if not core.is_quiet(before := processor.read(), processor.quiet_level):
            processor.change_cpu()
            before = processor.read()
        result = step()
        yield (
            all(core.is_quiet(reading, processor.quiet_level) for reading in (before, processor.read())),
            result,
        )


def _run(timer: CallTimer, call_seconds: float, seconds: float) -> int:
    """Call it for so long, with whatever is not timed. Returns the count of calls."""
    iterations, calls = _iterations(timer, call_seconds, _SAMPLED_BLOCK), 0
    while seconds > 0:
        timing = timer(iterations)
        seconds, calls = seconds - iterations * timing.get("gross", timing["time"]), calls + iterations
    return calls


def _ready_images(timer: CallTimer) -> list[Image]:
    if isinstance(function := timer.loop.call.kernel, CppFunction):
        image = Image((file := function.build.linked(function.layout(timer.placement))).read_bytes())
        entry = ctypes.cast(ctypes.CDLL(str(file)).xlalab_loop, ctypes.c_void_p).value or 0
        image.base = symbol_at(entry).file_start
        return [image]
    for content, address_of in line_tables.loaded[len(_images) :]:
        image = Image(content)
        if address := image.anchor and address_of(image.anchor.name):
            image.base = address - image.anchor["st_value"]
            make_known(address)
        _images.append(image if address else None)
    return [image for image in reversed(_images) if image]


def _charged(
    timer: CallTimer, seconds: float, samples: Counter[Addresses], images: Sequence[Image]
) -> Profile:
    function, profile = timer.loop.call.kernel, Profile(seconds, {}, code=instructions_of(timer.loop.call))
    if isinstance(function, CppFunction):
        charging = Charging(samples, images, _is_own_cpp, lambda symbol: "xlalab_" in symbol)
        sources = {str(function.build.directory / _OWN_SOURCE): function.source}
        profile, said = replace(profile, language="cpp", sources=sources), function.build.remarks()
    else:
        assert isinstance(timer.loop, CompiledLoop)
        charging = Charging(samples, images, _is_own_numba, driver.NAME.__eq__)
        said = line_tables.remarks_in(timer.loop.ir)
    if not (count := charging.stacks.total()):
        raise XlalabError("no sample fell in it, since copying its arguments takes nearly all the time")
    remarks = (Remark(Path(m[1]).name, int(m[2]), m[3]) for m in map(_REMARK.match, said) if m)
    return replace(
        profile,
        shares={stack: own / count for stack, own in charging.stacks.items()},
        samples=count,
        instructions=charging.instructions(),
        remarks=list(dict.fromkeys(remarks)),
    )


def _is_own_numba(place: Place) -> bool:
    is_generated = place.function.startswith(
        symbols.ARRAY_EXPRESSION
    )  # numba puts it on the file's first line.
    return bool(place.file and place.line) and not is_generated and line_tables.is_own(place.file)


def _is_own_cpp(place: Place) -> bool:
    is_ours = Path(place.file).name in _HARNESS or _SYSTEM_HEADER.search(place.file)
    return bool(place.file and place.line) and not is_ours
