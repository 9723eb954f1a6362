"""The evaluator's `best` beside `new`, numpy, numexpr, XLA's jit and XLA's constant folding.

Beside a peer, `best` is the public `Evaluator`, called from Python as the peer is.
"""

import functools
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numexpr
import numpy as np

import xlalab
from benchmarks.components.report import Line, speedup
from xlalab import units
from xlalab.measure.child.process import Child
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.presets import PRESETS
from xlalab.measure.run import Run
from xlalab.results.comparison import Comparison
from xlalab.xla import evaluator, hlo

TINY, USUAL, TENFOLD = 4, 1024, 3238  # sides; the last array has ten times the elements of the usual one
# Peers with thread pools of their own scatter widely.
_PATIENT = replace(PRESETS["quick"], seconds=4, long_seconds=4)

# Each step is an opcode, numpy's name for it, and its operands. "_" is the step before.
PROGRAMS = {
    "add": [("add", "add", "xy")],
    "exp": [("exponential", "exp", "x")],
    "log": [("log", "log", "x")],
    "tanh": [("tanh", "tanh", "x")],
    "chain": [
        ("add", "add", "xy"),
        ("multiply", "multiply", "_x"),
        ("negate", "negative", "_"),
        ("subtract", "subtract", "_y"),
        ("abs", "abs", "_"),
        ("sqrt", "sqrt", "_"),
        ("maximum", "maximum", "_x"),
        ("divide", "divide", "_y"),
    ],
}
NUMEXPR_CHAIN = "maximum(sqrt(abs(-((x + y) * x) - y)), x) / y"
AHEAD = (1, "ahead")
# The targets against numpy, by program and variant.
AGAINST_NUMPY = {
    ("add", "best"): (1 / 1.1, "within 1.1×"),
    ("exp", "best"): (1 / 1.25, "within 1.25×"),
    ("chain", "best"): (3, None),
    ("log", "best, one thread"): AHEAD,
    ("tanh", "best, one thread"): AHEAD,
}

Input = tuple[str, np.ndarray, np.ndarray, np.ndarray]


def _setup(program: str, n: int) -> Input:
    generator = np.random.default_rng(0)
    return program, *(generator.random((n, n), np.float32) + 1 for _ in range(3))


def _module(program: str, n: int) -> hlo.Module:
    shape = f"f32[{n},{n}]"
    lines = [f"x = {shape} parameter(0)", f"y = {shape} parameter(1)"]
    for number, (opcode, _, operands) in enumerate(PROGRAMS[program]):
        lines.append(f"v{number} = {shape} {opcode}({', '.join(operands).replace('_', f'v{number - 1}')})")
    return hlo.parse("\n".join(["HloModule m", "ENTRY main {", *lines[:-1], f"ROOT {lines[-1]}", "}"]))


def _with_library(library: Any, program: str, x: Any, y: Any, **out: Any) -> Any:
    values = {"x": x, "y": y}
    for _, name, operands in PROGRAMS[program]:
        values["_"] = getattr(library, name)(*(values[operand] for operand in operands), **out)
    return values["_"]


def _into(out: np.ndarray, function: Callable[[], Any]) -> Call:
    def answer() -> np.ndarray:
        out.fill(np.nan)
        return function().copy()

    return Call(function, answer=answer)


def _best(given: Input, threads: int | None = None) -> Call:
    program, x, y, out = given
    evaluate = evaluator.Evaluator(_module(program, len(x)), threads=threads)
    return _into(out, lambda: evaluate(x, y, out=out))


def _allocating(given: Input, variant: str = "best") -> Call:
    program, x, y, _ = given
    evaluate = evaluator.Evaluator(_module(program, len(x)), variant)
    return Call(lambda: evaluate(x, y))


def _numpy(given: Input) -> Call:
    program, x, y, out = given
    return _into(out, lambda: _with_library(np, program, x, y, out=out))


def _one_numpy_call(given: Input, allocating: bool = False) -> Call:
    """Without the loop over a program's steps, which would be most of numpy's time on a tiny array."""
    program, x, y, out = given
    if program == "add":
        return Call(lambda: np.add(x, y)) if allocating else _into(out, lambda: np.add(x, y, out=out))
    return Call(lambda: np.exp(x)) if allocating else _into(out, lambda: np.exp(x, out=out))


def _numexpr(given: Input) -> Call:
    _, x, y, out = given
    return _into(out, lambda: numexpr.evaluate(NUMEXPR_CHAIN, {"x": x, "y": y}, out=out))


def _copy(given: Input) -> Call:
    _, x, _, out = given
    return Call(lambda: np.copyto(out, x))


def _jit(given: Input) -> Call:
    import jax

    program, *operands, _ = given
    x, y = jax.device_put(operands)
    jitted = jax.jit(functools.partial(_with_library, jax.numpy, program))
    return Call(lambda: jitted(x, y).block_until_ready(), answer=lambda: np.asarray(jitted(x, y)))


def _folding(given: Input) -> Call:
    import jax

    program, x, y, _ = given
    inner = jax.jit(functools.partial(_with_library, jax.numpy, program))

    def fold() -> Any:
        return jax.jit(lambda: inner(x, y)).lower().compile({"xla_disable_hlo_passes": "algsimp"})

    if "fusion(" in fold().as_text():
        raise RuntimeError(f"XLA did not fold {program}")
    return Call(fold, answer=lambda: np.asarray(fold()()))


def _race(
    variants: dict[str, Any], programs: Any, n: int = USUAL, check: Any = 1e-6, preset: Any = _PATIENT
) -> list[Comparison]:
    cases = [Case(program, {"program": program, "n": n}) for program in programs]
    experiment = Experiment("evaluator-peers", cases, _setup, variants, check=check, writes_arguments=True)
    return list(Run(experiment, preset).execute().comparisons)


def _against_new() -> Iterator[Line]:
    grid = {"op": ["add"], "n": [1, USUAL, TENFOLD]}
    results = xlalab.study("evaluator").run(grid, variants=["new", "best", "best-no-clone"])
    rows = {
        (row.variant, row.benchmark.params["n"]): row
        for row in results.comparisons
        if row.metric.name == "time"
    }
    yield speedup("The published add at 1024², against `new`; both clone the result", rows["best", USUAL], 15)
    yield speedup("The same on one element", rows["best", 1])
    yield speedup("The same at ten times the elements", rows["best", TENFOLD])
    yield speedup("Less work: add at 1024² without the clone, against `new`", rows["best-no-clone", USUAL])


def _against_numpy() -> Iterator[Line]:
    one_thread = functools.partial(_best, threads=1)
    for row in _race({"numpy": _numpy, "best": _best, "best, one thread": one_thread}, PROGRAMS):
        program, threads = row.benchmark.name, "" if row.variant == "best" else ", on one thread"
        target = AGAINST_NUMPY.get((program, row.variant), ())
        yield speedup(f"{program} at 1024², preallocated, against numpy{threads}", row, *target)
    for row in _race({"numpy": _numpy, "best": _best}, ["add", "chain"], TENFOLD):
        yield speedup(f"{row.benchmark.name} at ten times the elements, preallocated, against numpy", row)


def _tiny_calls() -> Iterator[Line]:
    for how, ours in (("preallocated", _best), ("allocating", _allocating)):
        numpy = functools.partial(_one_numpy_call, allocating=ours is _allocating)
        for row in _race({"numpy": numpy, "best": ours}, ["add", "exp"], TINY, preset=PRESETS["quick"]):
            what = f"A prepared call: {row.benchmark.name} at {TINY}², {how}, against numpy"
            yield speedup(what, row, 1 / 5, "within 5×")


def _against_compilers() -> Iterator[Line]:
    for row in _race({"numexpr": _numexpr, "best": _best}, ["chain"]):
        yield speedup("chain at 1024², preallocated, against numexpr", row, *AHEAD)
    for row in _race({"XLA's jit": _jit, "best": _allocating}, ["add", "exp", "chain"]):
        target = 1.5 if row.benchmark.name == "chain" else None
        yield speedup(f"{row.benchmark.name} at 1024², allocating, against XLA's jit", row, target)
    for row in _race({"folding": _folding, "best": _allocating}, ["chain"]):
        yield speedup("chain at 1024², against a JAX compile that folds it", row)


def _bandwidth() -> Iterator[Line]:
    variants = {"copy": _copy, "one thread": functools.partial(_best, threads=1), "all threads": _best}
    size = TENFOLD**2 * np.dtype(np.float32).itemsize
    for row in _race(variants, ["add"], TENFOLD, check=False):
        add, copy = 3 * size / row.value, 2 * size / row.base_value
        measured = f"{add / 1e9:.1f} GB/s, {add / copy:.0%} of one thread's memcpy ({copy / 1e9:.1f} GB/s)"
        yield Line(f"Bandwidth of add at {TENFOLD}², {row.variant}", measured)


def _peak_memory() -> Iterator[Line]:
    given = _setup("chain", TENFOLD)
    calls = {variant: _allocating(given, variant).kernel for variant in ("best", "new")}
    calls["numpy"] = lambda: _with_library(np, *given[:3])
    peaks = []
    for name, call in calls.items():
        call()
        tracemalloc.start()
        call()
        peaks.append(f"{name} {units.size(tracemalloc.get_traced_memory()[1])}")
        tracemalloc.stop()
    yield Line("Peak memory of the chain at ten times the elements, with its result", ", ".join(peaks))


def _first_calls(variant: str) -> list[tuple[str, float]]:
    times = []
    for program in ("add", "exp", "chain"):
        call = _allocating(_setup(program, 8), variant).kernel
        start = time.perf_counter()
        call()
        times.append((program, time.perf_counter() - start))
    return times


def _compile_times() -> Iterator[Line]:
    for variant in ("old", "new", "best"):
        with Child.spawned() as worker:
            times = [
                f"{name} {units.duration(seconds)}" for name, seconds in worker.call(_first_calls, variant)
            ]
        yield Line(
            f"Compile time of `{variant}` in a new process; add pays for the shared code", ", ".join(times)
        )


def measure() -> Iterator[Line]:
    for part in (
        _against_new,
        _against_numpy,
        _tiny_calls,
        _against_compilers,
        _bandwidth,
        _peak_memory,
        _compile_times,
    ):
        yield from part()
