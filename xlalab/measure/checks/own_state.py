"""What a variant does to the data that it reaches without being passed it. That data is input too."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from xlalab.measure.checks import answers
from xlalab.measure.experiment import Call
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.snapshot import ABSENT, Part, Snapshot

_MOST_COUNTERS = 4  # numbers in one object that a call may change, as it keeps its books


def changed_input(call: Call, before: Snapshot, call_again: Callable[[], Any], may_write: bool) -> list[str]:
    """The names of what the calls since `before` have changed, so that later calls do other work.

    That leaves out a result buffer, a cache, and what every call keeps: counters, a log, the last result.
    """
    changed = [(part, part.differences()) for part in before.changed()]
    changed = [(part, pairs) for part, pairs in changed if not _is_rebuilt_or_cache(part, pairs, call)]
    if not changed:
        return []
    once = Snapshot(call.kernel)
    try:
        result = call_again()
    except Exception:  # It has used something up.
        return list(dict.fromkeys(part.name for part, _ in changed))
    moving = {part.place for part in once.changed()}
    suspects = [part for part, pairs in changed if not (part.place in moving and _is_bookkeeping(pairs))]
    if may_write and suspects and _are_overwritten(suspects, before, call_again, result):
        return []
    return list(dict.fromkeys(part.name for part in suspects))


def _is_rebuilt_or_cache(part: Part, pairs: list[tuple[Any, Any]] | None, call: Call) -> bool:
    if pairs is None:
        return False
    if call.args and (keys := part.new_keys) and all(old is ABSENT for old, _ in pairs):
        # A key that the code spells out is only a variable. Whether a cache holds answers is another check.
        return keys.isdisjoint(Fingerprint(call.kernel).names)
    return all(
        old is not ABSENT and type(old) is type(new) and answers.identical(old, new) for old, new in pairs
    )


def _is_bookkeeping(pairs: list[tuple[Any, Any]] | None) -> bool:
    if pairs is None:
        return False
    replaced = [old for old, _ in pairs if old is not ABSENT and old is not None]
    return len(replaced) <= _MOST_COUNTERS and all(isinstance(old, numbers.Number) for old in replaced)


def _are_overwritten(parts: list[Part], before: Snapshot, call: Callable[[], Any], result: Any) -> bool:
    """Whether they are arrays whose content is never read: each element ends the same, or is left alone."""
    arrays = [part.value for part in parts]
    if not all(type(array) is np.ndarray and array.dtype.kind in "biufc" for array in arrays):
        return False
    before.restore()
    call()
    ends, right = [array.copy() for array in arrays], [np.True_] * len(arrays)
    alone: list[Any] = [end == part.saved for end, part in zip(ends, parts, strict=True)]
    # Zeros and ones are the values least likely to send a kernel out of bounds.
    for filling in (0, 1):
        before.restore()
        for array in arrays:
            array[...] = filling
        try:
            again = call()
        except Exception:
            return False
        if isinstance(again, numbers.Number) and not answers.identical(again, result):
            return False
        for i, (array, end) in enumerate(zip(arrays, ends, strict=True)):
            right[i] = right[i] & ((array == end) | ((array != array) & (end != end)))
            alone[i] = alone[i] & (array == filling)
    return all(np.all(same | untouched) for same, untouched in zip(right, alone, strict=True))
