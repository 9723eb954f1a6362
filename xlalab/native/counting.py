"""Exact work counts, from an instrumented build of the same source.

`count(name, amount)` compiles to nothing, except in a process started with `INSTRUMENTED` in its
environment. No process is both timed and instrumented.
"""

import ctypes
import os
from collections import defaultdict
from typing import Any

from numba import types
from numba.extending import intrinsic

from xlalab.native.pointers import WORD

_SWITCH = "XLALAB_COUNT_WORK"
INSTRUMENTED = {_SWITCH: "1"}
_counters: defaultdict[str, ctypes.c_int64] = defaultdict(ctypes.c_int64)


def is_instrumented() -> bool:
    return bool(os.environ.get(_SWITCH))


@intrinsic(prefer_literal=True)
def count(typingctx: Any, name: Any, amount: Any) -> Any:
    """Add `amount` to the counter with this constant name."""
    if not isinstance(name, types.StringLiteral):
        return None

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if is_instrumented():
            counter = WORD(ctypes.addressof(_counters[name.literal_value])).inttoptr(WORD.as_pointer())
            builder.atomic_rmw("add", counter, args[1], "monotonic")

    return types.none(name, types.int64), codegen


def take_counts() -> dict[str, int]:
    """Every counter's value since the last call."""
    counts = {name: counter.value for name, counter in _counters.items()}
    for counter in _counters.values():
        counter.value = 0
    return counts
