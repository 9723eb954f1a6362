"""What a call from Python adds to a kernel that is timed in compiled code, and why."""

import inspect
from dataclasses import replace
from typing import Any

from numba import types

from xlalab.jit.program import types_of
from xlalab.measure.compiled import CompiledLoop
from xlalab.measure.schedule import rounds
from xlalab.measure.timers.calls import CallTimer
from xlalab.measure.timers.interpreted import PythonLoop, idle_call
from xlalab.measure.undone import Wait

# Ordinary dispatch costs up to this many idle numpy calls, plus one for each argument.
_ORDINARY_IDLE_CALLS = 4
# The added time is reported above this share of the kernel's time, with and without a known cause. The bar is
# high because code placement alone can add tens of percent.
_WITH_A_CAUSE, _WITH_NONE = 0.25, 2.0
_PROBED_UP_TO = 2e-3  # seconds; a longer call is probed only if there is a cause to suspect


def added_seconds(timer: CallTimer, seconds: float) -> tuple[float, str | None]:
    """The seconds that Python adds to a call that takes `seconds` in compiled code, and the cause.

    The cause is None for ordinary dispatch.
    """
    loop = timer.loop
    assert isinstance(loop, CompiledLoop)
    ordinary = (_ORDINARY_IDLE_CALLS + len(loop.call.args)) * idle_call("numpy")
    cause = cause_of_cost(loop)
    if cause is None and seconds > _PROBED_UP_TO:
        return 0.0, None
    from_python = replace(timer, loop=PythonLoop(loop.call, Wait()))
    added = rounds.call_seconds(from_python, from_python.most_iterations) / len(loop.call.inputs) - seconds
    if added > max(ordinary, (_WITH_A_CAUSE if cause else _WITH_NONE) * seconds):
        return added, cause or "numba has to convert its arguments or its result"
    return min(max(added, 0.0), ordinary), None


def cause_of_cost(loop: CompiledLoop) -> str | None:
    kernel: Any = loop.call.kernel
    costly = [_costly_part(kind) for kind in types_of(kernel, loop.call.args)]
    for position, kind in enumerate(costly, 1):
        if isinstance(kind, types.List | types.Set):
            name = "list" if isinstance(kind, types.List) else "set"
            return f"numba converts all of the Python {name} in argument {position}: pass an array"
    left_out = list(inspect.signature(kernel.py_func).parameters.values())[len(loop.call.args) :]
    if defaults := [parameter.name for parameter in left_out if parameter.default is not parameter.empty]:
        return f"numba dispatches slowly when a default is left out: pass {', '.join(defaults)}"
    if _costly_part(loop.compiled.signature.return_type) is not None:
        return "numba has to convert its result: return an array"
    for position, kind in enumerate(costly, 1):
        if kind is not None:
            name = type(loop.call.args[position - 1]).__name__
            return f"numba is slow to take the {name} in argument {position}"
    return None


def _costly_part(kind: Any) -> Any:
    """The first type within this one that is neither an array nor a scalar, or None."""
    if isinstance(kind, types.BaseTuple):
        return next((part for part in map(_costly_part, kind) if part is not None), None)
    return None if isinstance(kind, types.Array | types.Number | types.Boolean | types.NoneType) else kind
