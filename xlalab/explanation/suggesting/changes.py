"""The changes that can be made to a kernel without rewriting it, and what each gives up."""

import dis
import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit, types

from xlalab.explanation.options import FAST_MATH, options_of, spelled
from xlalab.jit.decorated import compile_options
from xlalab.jit.dispatchers import is_cached, with_options
from xlalab.jit.functions import all_code, global_names

_FAST_MATH_COSTS = {
    "reassoc": "the order of float operations, so results may round differently",
    "contract": "the rounding between a multiplication and an addition",
    "arcp": "exact division, for a multiplication by the reciprocal",
    "nsz": "the sign of a zero",
    "afn": "some accuracy in functions such as sqrt and exp",
    "nnan": "right answers wherever a NaN occurs",
    "ninf": "right answers wherever an infinity occurs",
}
_CONTIGUOUS_SIGNATURE, _CONTIGUOUS_COPIES = "contiguous signature", "contiguous copies"


@dataclass(frozen=True)
class Step:
    """One change. It sets an option, or else concerns the layout of the arguments."""

    option: str
    value: Any
    gives_up: str


Change = tuple[Step, ...]


def steps_for(kernel: Any, layouts: Sequence[str]) -> Iterator[Step]:
    """`layouts` has numba's letter for each array argument, where A means one with gaps, and else ""."""
    options, code = options_of(kernel), kernel.py_func.__code__
    if options.get("error_model") != "numpy":
        yield Step("error_model", "numpy", "ZeroDivisionError, for an infinity, a NaN or an integer 0")
    for flag in (flag for flag in FAST_MATH if flag not in _flags(options)):
        yield Step("fastmath", flag, _FAST_MATH_COSTS[flag])
    if options.get("boundscheck"):
        yield Step("boundscheck", False, "IndexError, so a wrong index reads or writes other memory")
    if options.get("debug"):
        yield Step("debug", False, "debugging information, and the bounds checks that come with it")
    if options.get("parallel"):
        yield Step("parallel", False, "the other cores, which may pay at larger sizes")
    elif "prange" in global_names(code) or not _has_loop(code):  # A `range` stays on one thread.
        yield Step("parallel", True, "the other cores, and the order of a sum")
    declared = compile_options(kernel)[2]
    if len(declared) == 1 and _declaring(declared[0], layouts) != declared[0]:
        yield Step(_CONTIGUOUS_SIGNATURE, tuple(layouts), "calls with arrays of any other layout")
    elif (
        "A" in layouts and not declared and len(layouts) == len(inspect.signature(kernel.py_func).parameters)
    ):
        yield Step(_CONTIGUOUS_COPIES, tuple(layouts), "the memory for a copy, whose making is in the time")


def name_of(change: Change) -> str:
    layouts = [step.option for step in change if step.option in (_CONTIGUOUS_SIGNATURE, _CONTIGUOUS_COPIES)]
    return ", ".join([*(spelled(*pair) for pair in _options({}, change).items()), *layouts])


def given_up(change: Change) -> str:
    return "; and ".join(step.gives_up for step in change)


def changed(kernel: Any, change: Change) -> Any:
    """A copy of the kernel with this change, whose callees are compiled as they would be after an edit."""
    copy = with_options(kernel, _options(options_of(kernel), change), _signatures(kernel, change))
    for position in _copied(change):
        copy = _copying(copy, position, position + 1)
    return copy


def uses_threads(kernel: Any, change: Change) -> bool:
    return bool((options_of(kernel) | _options({}, change)).get("parallel"))


def line_to_paste(kernel: Any, change: Change) -> str:
    """The kernel's whole decorator, or its call, or both."""
    own = options_of(kernel)
    options = own | _options(own, change) | {"cache": is_cached(kernel)}
    declared = [f'"{_spelled_signature(each)}"' for each in _signatures(kernel, change)]
    words = [f"[{', '.join(declared)}]"] if len(declared) > 1 else declared
    words += (spelled(name, value) for name, value in options.items() if value is not False)
    if variables := compile_options(kernel)[1]:
        words.append(f"locals={{{', '.join(f'{name!r}: numba.{kind}' for name, kind in variables.items())}}}")
    lines = [f"@njit({', '.join(words)})" if words else "@njit"] * any(
        step.option != _CONTIGUOUS_COPIES for step in change
    )
    if positions := _copied(change):
        names = enumerate(inspect.signature(kernel.py_func).parameters)
        arguments = (f"np.ascontiguousarray({name})" if i in positions else name for i, name in names)
        lines.append(f"{kernel.__name__}({', '.join(arguments)})")
    return "\n".join(lines)


def _flags(options: dict[str, Any]) -> set[str]:
    given = options.get("fastmath") or ()
    if given is True or "fast" in given:
        return set(FAST_MATH)
    return {flag for flag in given if not isinstance(given, dict) or given[flag]}


def _options(own: dict[str, Any], change: Change) -> dict[str, Any]:
    """What the change sets, where the kernel has its `own` options."""
    options = {
        s.option: s.value for s in change if s.option not in (_CONTIGUOUS_SIGNATURE, _CONTIGUOUS_COPIES)
    }
    if "fastmath" in options:
        flags = _flags(own) | {step.value for step in change if step.option == "fastmath"}
        options["fastmath"] = True if flags == set(FAST_MATH) else flags
    return dict(sorted(options.items()))


def _has_loop(code: Any) -> bool:
    operations = (each.opname for own in all_code(code) for each in dis.get_instructions(own))
    return any("BACKWARD" in operation for operation in operations)


def _signatures(kernel: Any, change: Change) -> list[Any]:
    declared = compile_options(kernel)[2]
    layouts = [step.value for step in change if step.option == _CONTIGUOUS_SIGNATURE]
    return [_declaring(declared[0], layouts[0])] if layouts else declared


def _declaring(signature: Any, layouts: Sequence[str]) -> Any:
    arguments = [
        kind.copy(layout=layout) if isinstance(kind, types.Array) and layout else kind
        for kind, layout in zip(signature.args, [*layouts, *[""] * len(signature.args)], strict=False)
    ]
    return signature.return_type(*arguments)


def _spelled_signature(signature: Any) -> str:
    def spelled_type(kind: Any) -> str:
        if not (isinstance(kind, types.Array) and kind.mutable and kind.ndim):
            return repr(kind).replace('"', "'")
        axes = [":"] * kind.ndim
        if kind.layout != "A":
            axes[-1 if kind.layout == "C" else 0] = "::1"
        return f"{kind.dtype!r}[{', '.join(axes)}]"

    return f"{spelled_type(signature.return_type)}({', '.join(map(spelled_type, signature.args))})"


def _copied(change: Change) -> list[int]:
    layouts = (step.value for step in change if step.option == _CONTIGUOUS_COPIES)
    return [position for own in layouts for position, layout in enumerate(own) if layout == "A"]


def _copying(kernel: Any, position: int, after: int) -> Any:
    """numba slices a tuple only by constants, so `after` is given too."""

    def copying(*arguments: Any) -> Any:
        copy = (np.ascontiguousarray(arguments[position]),)
        return kernel(*(arguments[:position] + copy + arguments[after:]))

    return njit(copying)
