"""HloEvaluator: four type-erased calls for each element, against the op inlined in two."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from xlalab import native
from xlalab.measure.experiment import Call, Case
from xlalab.studies.literals import clone_and_discard, discard
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study, StudyParts
from xlalab.studies.your_turn import YourTurn
from xlalab.xla.core.element_types import F32
from xlalab.xla.core.literal import Literal, allocate_like, describe, empty
from xlalab.xla.core.pool import CORES, MAX_THREADS, pool_of
from xlalab.xla.evaluator import layers, loops
from xlalab.xla.evaluator.operations import ARITY, Operation
from xlalab.xla.evaluator.populate import Instruction
from xlalab.xla.evaluator.rows import run_walk
from xlalab.xla.evaluator.walk import plan_walk

_OPCODES = {"exp": "exponential"} | {
    name: name for name in ("log", "tanh", "sqrt", "abs", "add", "multiply", "divide", "maximum")
}
_PUBLISHED_OPS = ("exp", "add")
_ROW_MAJOR = (1, 0)


@dataclass(frozen=True)
class Input:
    operation: Operation
    operands: list[np.ndarray]
    threads: int


def _case(n: int, op: str, threads: int, values: str) -> Case:
    arity = ARITY[_OPCODES[op]]
    family = ("BM_UnaryOp" if arity == 1 else "BM_BinaryOp") + ("" if op in _PUBLISHED_OPS else f"<{op}>")
    name = f"{family}/{n}/process_time"
    name += "" if threads == CORES else f"/threads:{threads}"
    name += "" if values == "constant" else f"/values:{values}"
    size = n * n * F32.dtype.itemsize
    return Case(
        name,
        {"n": n, "op": op, "threads": threads, "values": values},
        family=family,
        elements=n * n,
        memory=(arity + 12) * size,  # a result and its clone, and the answers that are compared
        working_set=(arity + 2) * size,
    )


def _setup(n: int, op: str, threads: int, values: str) -> Input:
    arity = ARITY[_OPCODES[op]]
    operands = [empty((n, n), _ROW_MAJOR, F32.dtype) for _ in range(arity)]
    for number, operand in enumerate(operands, start=1):
        if values == "constant":
            operand.fill(number)
        else:
            np.random.default_rng(number).random(out=operand, dtype=np.float32)
            operand *= 8
    return Input(Operation(_OPCODES[op], (F32,) * arity), operands, threads)


@functools.cache
def _evaluate_and_clone(handle: Any) -> Any:
    @native.kernel
    def evaluate(shape: Any, instruction: Any, pool: Any, threads: int) -> None:
        allocate_like(instruction.result, shape)
        handle(instruction, pool, threads)
        clone_and_discard(instruction.result, shape)

    return evaluate


@functools.cache
def _evaluate_flat(row: Any, finish: Any) -> Any:
    @native.kernel
    def evaluate(shape: Any, walk: Any, addresses: Any, pool: Any) -> None:
        result = native.stack(Literal, 1)
        allocate_like(result, shape)
        addresses[walk.arrays - 1] = native.address(result.data)
        walk.row = native.address_of(row)
        run_walk(walk, addresses, pool)
        finish(result, shape)

    return evaluate


def _call(given: Input, kernel: Any, *args: Any) -> Call:
    shape = describe(given.operands[0], _ROW_MAJOR)
    shape.data = None

    def answer() -> np.ndarray:
        result = np.full_like(given.operands[0], np.nan)
        kernel(describe(result, _ROW_MAJOR), *args)
        return result

    return Call(kernel, (shape, *args), answer, keep=given)


def _layered(design: str, given: Input) -> Call:
    instruction = Instruction(operands=tuple(describe(operand, _ROW_MAJOR) for operand in given.operands))
    kernel = _evaluate_and_clone(layers.handler(given.operation, design))
    return _call(given, kernel, instruction, pool_of(given.threads), given.threads)


def _flat(
    given: Input, threads: Callable[[Input], int] | None = None, finish: Any = clone_and_discard
) -> Call:
    arrays = [*given.operands, given.operands[0]]  # the result has the first operand's layout
    walk, row = plan_walk(loops.Chain.of(given.operation), arrays, given.threads)
    if threads:
        walk.threads = threads(given)
    addresses = np.array([array.ctypes.data for array in arrays], np.int64)
    return _call(given, _evaluate_flat(row, finish), walk, addresses, pool_of(walk.threads))


def _one_thread(given: Input) -> int:
    return 1


def _all_threads(given: Input) -> int:
    return given.threads


def _yours(kernel: Any, given: Input) -> Call:
    """`kernel(x, y)` gives their sum, as a new array."""
    return Call(kernel, tuple(given.operands), lambda: kernel(*given.operands))


_LAYERED = {design: functools.partial(_layered, design) for design in layers.DESIGNS}

STUDY = Study(
    name="evaluator",
    question="What do type-erased calls cost for each element that HloEvaluator computes?",
    parameters=(
        Size("n", "side of the f32[n,n] array", 512, 1, 32768, [2**power for power in range(13)], (16, 512)),
        Choice("op", "element-wise op", "exp", tuple(_OPCODES)),
        Size("threads", "most threads to use", CORES, 1, MAX_THREADS, sorted({1, 2, 4, 8, 16, CORES})),
        Choice("values", "operands: 1.0 and 2.0, or uniform below 8", "constant", ("constant", "random")),
    ),
    published_cases=[{"op": op, "n": n} for op in _PUBLISHED_OPS for n in (64, 128, 512, 1024)],
    case=_case,
    setup=_setup,
    variants={"old": _LAYERED["old"], "new": _LAYERED["new"], "best": _flat},
    ablations={
        **{design: prepare for design, prepare in _LAYERED.items() if design not in ("old", "new")},
        "best-one-thread": functools.partial(_flat, threads=_one_thread),
        "best-all-threads": functools.partial(_flat, threads=_all_threads),
        "best-no-clone": functools.partial(_flat, finish=discard),
    },
    saving_work=("best-no-clone",),
    your_turn=YourTurn(_yours, {"op": "add", "values": "random"}),
    parts=StudyParts(
        {
            "offsets from the layouts": ["linear_index"],
            "the op and its wrappers": ["op", "converter", "rebuild_and_call_erased"],
            "reading the operands": ["read"],
            "the generator and populator": ["generator", "populator"],
            "the loop over indices": ["by_multi_index"],
        },
        {"op": ["add"], "n": [8, 16, 32, 64, 128, 256], "threads": [1]},
        ["old", "new"],
    ),
    recordings={
        "ablations": {
            "variants": list(layers.DESIGNS),
            "grid": {"op": list(_PUBLISHED_OPS), "n": [256], "threads": [1]},
        },
        "sizes": {"grid": {"op": ["add"], "n": [2, 4, 8, 16, 32, 64, 128, 256, 512], "threads": [1]}},
        "threads": {
            "variants": ["best-one-thread", "best-all-threads", "best"],
            "grid": {"op": ["add"], "n": [64, 128, 256, 384, 512, 1024]},
        },
    },
    check=4 * float(np.finfo(np.float32).eps),
    metrics=("time", "cpu"),
)
