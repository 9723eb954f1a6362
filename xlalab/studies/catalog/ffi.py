"""Lazy decoding of FFI buffers: a view that copies three fields, against one that keeps a pointer."""

import ctypes
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from xlalab import native
from xlalab.measure.experiment import Call, Case
from xlalab.studies.parameter import Choice, Size
from xlalab.studies.study import Study, StudyParts
from xlalab.studies.your_turn import YourTurn
from xlalab.xla import ffi
from xlalab.xla.core.variants import VARIANTS
from xlalab.xla.ffi import attributes, buffers, designs, layout, runtime
from xlalab.xla.ffi.dtypes import DataType
from xlalab.xla.ffi.emitting import each
from xlalab.xla.ffi.handlers import entry_point

MOST = 64
FAMILIES = {"buffer": "BM_BufferArg", "any": "BM_AnyBufferArg", "struct": "BM_TupleOfI32Attrs"}
SHAPE = (1, 1, 1, 1)
_MOST_RANK = 8  # of the buffers that a handler must refuse
ABLATIONS = {
    "fail-fast": replace(designs.NEW, optimistic=True),
    "search-inlined": replace(designs.NEW, find_member=attributes.search_by_name_inlined),
    "fixed-positions": replace(designs.NEW, find_member=attributes.verify_in_place),
    "best-but-eager": replace(designs.BEST, keep=buffers.copy_fields),
}
DESIGNS = designs.DESIGNS | ABLATIONS


@dataclass(frozen=True)
class Signature:
    operands: str
    n: int
    reads: int

    @property
    def members(self) -> list[str]:
        return [f"i32_{index}" for index in range(self.n)]

    def binding(self) -> ffi.Binding:
        if self.operands == "struct":
            members = [(name, np.int32) for name in self.members]
            return ffi.Binding().attrs(NamedTuple("TupleOfI32", members))  # type: ignore[arg-type]
        buffer = ffi.Buffer(np.float32, len(SHAPE)) if self.operands == "buffer" else ffi.Buffer()
        return functools.reduce(ffi.Binding.arg, [buffer] * self.n, ffi.Binding())

    def frame(self) -> ffi.CallFrame:
        if self.operands == "struct":
            return ffi.CallFrame(attrs={name: np.int32(i + 1) for i, name in enumerate(self.members)})
        return ffi.CallFrame([np.zeros(SHAPE, np.float32) for _ in range(self.n)])

    def spoiled_frames(self) -> Iterator[ffi.CallFrame]:
        """The same frame, with a last operand of the wrong kind, then of each other dtype and rank."""
        frame = self.frame()
        (frame.record.attrs if self.operands == "struct" else frame.record.args).types[self.n - 1] = 0
        yield frame
        if self.operands == "buffer":
            frame = ffi.CallFrame(
                [np.zeros(SHAPE, np.float32)] * (self.n - 1) + [np.zeros((1,) * _MOST_RANK)]
            )
            last = frame.record.args.records[self.n - 1].contents
            for wrong in itertools.product(DataType, range(_MOST_RANK + 1)):
                if wrong != (DataType["F32"], len(SHAPE)):
                    last.dtype, last.rank = wrong
                    yield frame


class Input(NamedTuple):
    signature: Signature
    frame: ffi.CallFrame


@native.inline
def read(view: Any) -> None:
    native.barrier(view.untyped_data)
    native.barrier(view.element_count)


@functools.cache
def body(reads: int) -> Any:
    """The published handler keeps every operand alive and reads none."""

    @native.inline
    def keep_all(*operands: Any) -> None:
        each(native.barrier, operands)

    @native.inline
    def keep_all_and_read(*operands: Any) -> None:
        each(native.barrier, operands)
        each(read, operands[:reads])

    return keep_all_and_read if reads else keep_all


@functools.cache
def caller(signature: Signature, design: designs.Design) -> Any:
    return runtime.caller_of(entry_point(signature.binding().operands, body(signature.reads), design))


def prepare(variant: str, given: Input) -> Call:
    return _call(DESIGNS[variant], given)


@functools.cache
def _checking_with(accepts: Any) -> designs.Design:
    @native.inline
    def check(operands: Any, index: int, dtype: int, rank: int, site: Any, diagnostics: Any) -> bool:
        return accepts(operands.records[index], dtype, rank)

    return replace(designs.BEST, check=check)


def _yours(accepts: Any, given: Input) -> Call:
    """`accepts(record, dtype, rank)` checks each buffer, in place of `best`'s combined check."""
    return _call(_checking_with(accepts), given)


def _call(design: designs.Design, given: Input) -> Call:
    kernel = caller(given.signature, design)

    def refusal(frame: ffi.CallFrame) -> str:
        try:
            runtime.check(kernel(frame.record))
        except ffi.CallError as error:
            return str(error)
        raise AssertionError("the handler accepted an operand of the wrong kind, dtype or rank")

    def answer() -> str:
        """The timed frame must pass, and variants must refuse bad ones in the same words."""
        runtime.check(kernel(given.frame.record))
        return "\n".join(map(refusal, given.signature.spoiled_frames()))

    return Call(kernel, (given.frame.record,), answer)


def case(operands: str, n: int, reads: int) -> Case:
    reads = 0 if operands == "struct" else min(reads, n)
    family = FAMILIES[operands]
    name = family if (operands, n) == ("struct", 4) else f"{family}X{n}"
    return Case(
        f"{name}/reads:{reads}" if reads else name,
        {"operands": operands, "n": n, "reads": reads},
        family=family,
        elements=n,
        working_set=ctypes.sizeof(layout.Frame) + n * ctypes.sizeof(layout.BufferRecord),
    )


def setup(operands: str, n: int, reads: int) -> Input:
    signature = Signature(operands, n, reads)
    return Input(signature, signature.frame())


STUDY = Study(
    name="ffi",
    question="Is an FFI call faster when a buffer's view is one pointer instead of three copied fields?",
    parameters=[
        Size("n", "arguments, or members of the struct", 8, 1, MOST, [1, 2, 4, 8, 16, 32, 64], sweep=(1, 8)),
        Size(
            "reads",
            "arguments whose data and size the handler reads",
            0,
            0,
            MOST,
            [0, 1, 2, 4, 8, 16, 32, 64],
        ),
        Choice("operands", "typed buffers, untyped buffers or an attribute struct", "buffer", list(FAMILIES)),
    ],
    published_cases=[
        *({"operands": "any", "n": n} for n in (1, 4)),
        *({"operands": "buffer", "n": n} for n in (1, 4, 8)),
        {"operands": "struct", "n": 4},
    ],
    case=case,
    setup=setup,
    variants={name: functools.partial(prepare, name) for name in VARIANTS},
    ablations={name: functools.partial(prepare, name) for name in ABLATIONS},
    your_turn=YourTurn(_yours, {"operands": "buffer"}),
    parts=StudyParts(
        {
            "making the views": ["copy_fields", "point_at_record"],
            "checking the operands": ["decode_buffer"],
            "checking the frame": ["_screen"],
            "the call and the handler": ["_invoke"],
        },
        {"n": [1, 2, 4, 8, 16]},
        ["old", "new"],
    ),
    recordings={
        "arguments": {
            "variants": ["old", "new"],
            "grid": {"n": [1, 2, 3, 4, 6, 8, 10, 12, 14, 16, 24, 32, 48, 64]},
        },
        "reads": {"variants": ["old", "new"], "grid": {"reads": [0, 2, 4, 8]}},
        "ablations": {
            "variants": ["new", *ABLATIONS, "best"],
            "grid": {"n": 8, "operands": ["buffer", "struct"]},
        },
    },
)
