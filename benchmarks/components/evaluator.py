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
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.presets import PRESETS
from xlalab.measure.run import Run
from xlalab.measure.worker.process import Worker
from xlalab.results.comparison import Comparison
from xlalab.xla import evaluator, hlo

USUAL, TENFOLD = 1024, 3238  # sides; the second array has ten times the elements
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
NUMEXPR = {"add": "x + y", "exp": "exp(x)", "chain": "maximum(sqrt(abs(-((x + y) * x) - y)), x) / y"}
WITHIN_NUMPY = {"add": (1 / 1.1, "within 1.1×"), "exp": (1 / 1.25, "within 1.25×"), "chain": (3, None)}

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


def _numexpr(given: Input) -> Call:
    program, x, y, out = given
    return _into(out, lambda: numexpr.evaluate(NUMEXPR[program], {"x": x, "y": y}, out=out))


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


def _race(variants: dict[str, Any], programs: Any, n: int = USUAL, check: Any = 1e-6) -> list[Comparison]:
    cases = [Case(program, {"program": program, "n": n}) for program in programs]
    experiment = Experiment("evaluator-peers", cases, _setup, variants, check=check, writes_arguments=True)
    return list(Run(experiment, _PATIENT).execute().comparisons)


def _study_rows(variants: list[str], sizes: list[int]) -> list[Comparison]:
    results = xlalab.study("evaluator").run({"op": ["add"], "n": sizes}, variants=variants)
    return [row for row in results.comparisons if row.metric.name == "time"]


def _against_new() -> Iterator[Line]:
    usual, tenfold = _study_rows(["new", "best"], [USUAL, TENFOLD])
    yield speedup("The published add at 1024², against `new`", usual, 15)
    yield speedup("The same at ten times the elements", tenfold)
    for row in _study_rows(["best-one-thread", "best-all-threads"], [256, 384, USUAL]):
        yield speedup(f"What threads are worth to add at {row.benchmark.params['n']}²", row)


def _against_peers() -> Iterator[Line]:
    one_thread = functools.partial(_best, threads=1)
    for row in _race({"numpy": _numpy, "best": _best, "best, one thread": one_thread}, PROGRAMS):
        target = WITHIN_NUMPY.get(row.benchmark.name, ()) if row.variant == "best" else ()
        threads = "" if row.variant == "best" else ", on one thread"
        yield speedup(f"{row.benchmark.name} at 1024², preallocated, against numpy{threads}", row, *target)
    for peer, prepare, ours, how, programs in (
        ("numexpr", _numexpr, _best, "preallocated", NUMEXPR),
        ("XLA's jit", _jit, _allocating, "allocating", ("add", "exp", "chain")),
    ):
        for row in _race({peer: prepare, "best": ours}, programs):
            target = (1, "ahead") if row.benchmark.name == "chain" else ()
            yield speedup(f"{row.benchmark.name} at 1024², {how}, against {peer}", row, *target)
    for row in _race({"folding": _folding, "best": _allocating}, ["chain"]):
        yield speedup("chain at 1024², against a JAX compile that folds it", row)
    for row in _race({"numpy": _numpy, "best": _best}, ["add"], 16):
        yield speedup("add at 16², against numpy: the cost of a call from Python", row)
    for row in _race({"numpy": _numpy, "best": _best}, ["add", "chain"], TENFOLD):
        yield speedup(f"{row.benchmark.name} at ten times the elements, preallocated, against numpy", row)


def _bandwidth() -> Iterator[Line]:
    variants = {"copy": _copy, "one thread": functools.partial(_best, threads=1), "all threads": _best}
    for n in (USUAL, TENFOLD):
        for row in _race(variants, ["add"], n, check=False):
            size = n * n * np.dtype(np.float32).itemsize
            add, copy = 3 * size / row.value, 2 * size / row.base_value
            measured = (
                f"{add / 1e9:.1f} GB/s, {add / copy:.0%} of one thread's memcpy ({copy / 1e9:.1f} GB/s)"
            )
            yield Line(f"Bandwidth of add at {n}², {row.variant}", measured)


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
        with Worker() as worker:
            times = [
                f"{name} {units.duration(seconds)}" for name, seconds in worker.call(_first_calls, variant)
            ]
        yield Line(
            f"Compile time of `{variant}` in a new process; add pays for the shared code", ", ".join(times)
        )


def measure() -> Iterator[Line]:
    for part in (_against_new, _against_peers, _bandwidth, _peak_memory, _compile_times):
        yield from part()
