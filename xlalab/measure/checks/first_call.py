"""Finds work that only a first call does, such as filling a cache. Timing later calls would leave it out."""

import contextlib
import functools
import inspect
import time
import types
from collections.abc import Callable, Iterator, Sized
from typing import Any

import numpy as np

from xlalab import system
from xlalab.jit.functions import global_names, own_attribute
from xlalab.measure.child.activity import call_once
from xlalab.measure.copies import clone, footprint
from xlalab.measure.experiment import Call
from xlalab.measure.shipping.origins import is_installed, user_file
from xlalab.measure.timers import jax_work

_TRIES, _COPIES = 5, 4
_FAR_LONGER, _NOTICEABLE = 1.5, 10e-6  # times, and seconds
_RETRIED_UP_TO = 5e-3  # seconds; a longer call is retried only if its very first was slow

_filled: dict[int, Any] = {}  # the stores that a first call has filled, perhaps in an earlier run
_keyed_on_input: set[int] = set()  # the ids of those that grow with each new input


def has_room(arguments: tuple[Any, ...]) -> bool:
    """Whether `skipped_later` can afford its copies."""
    return _COPIES * footprint(arguments) < system.free_memory()


def skipped_later(
    function: Callable[..., Any], arguments: tuple[Any, ...], very_first: float
) -> tuple[float, float] | None:
    """The seconds of a first call on new arguments and of a later call, or None unless always far apart."""
    _seconds(function, used := _copy(arguments))
    laters, firsts = [_seconds(function, used)], []
    if laters[0] > _RETRIED_UP_TO and not _is_far_longer(very_first, laters[0]):
        return None
    for _ in range(_TRIES):
        firsts.append(_seconds(function, _copy(arguments)))
        _copy(arguments)  # Copying empties the processor's caches, which must slow both calls alike.
        laters.append(_seconds(function, used))
        if not _is_far_longer(min(firsts), min(laters[1:])):
            return None
    return min(firsts), min(laters)


class Stores:
    """The dictionaries and caches that a function can reach, as they are before its first call."""

    def __init__(self, function: Any) -> None:
        self._sizes = [(store, _size(store)) for store in _stores(function)]

    def hold_answers(self, call: Call) -> bool:
        """Whether later calls look up an answer that the first call stored.

        A table that serves every input, such as one of constants, does not count.
        """
        grown = [(s, _size(s)) for s, before in self._sizes if _size(s) > before or id(s) in _filled]
        if not grown:
            return False
        one, other = (call_once(call.kernel, *clone(call.args)) for _ in range(2))
        settled = {id(store): store for store, size in grown if _size(store) == size}
        _filled.update(settled)
        # Python reuses small integers and short strings, so their identity shows nothing.
        same_object = one is other and not isinstance(one, int | str | np.bool_ | types.NoneType)
        is_cache = id(call.kernel) in settled
        return bool(settled) and (is_cache or same_object or _misses_on_other_data(call, [*settled.values()]))


def _misses_on_other_data(call: Call, stores: list[Any]) -> bool:
    """Whether another input of the same size adds to a store, and is far slower on its first call."""
    if any(id(store) in _keyed_on_input for store in stores):
        return True
    sizes = list(map(_size, stores))
    alone = not any(isinstance(argument, Sized) for argument in call.args)
    try:
        arguments = tuple(_altered(argument, alone) for argument in clone(call.args))
        first, later = (_seconds(call.kernel, _copy(arguments)) for _ in range(2))
    except Exception:
        return False
    if _is_far_longer(first, later):
        _keyed_on_input.update(id(s) for s, size in zip(stores, sizes, strict=True) if _size(s) > size)
    return any(id(store) in _keyed_on_input for store in stores)


def _altered(argument: Any, alone: bool) -> Any:
    """A slightly different argument that is still safe to pass.

    A number changes only if it is `alone`, since beside an array it may be the array's length. An element
    moves by one towards zero, so an index stays in bounds.
    """
    if isinstance(argument, np.ndarray) and argument.size and argument.dtype.kind in "iuf":
        altered = argument.copy()
        altered.flat[0] = abs(altered.flat[0].item() - 1)
        return altered
    if type(argument) in (str, bytes, list, tuple):
        return argument[::-1]
    return abs(argument - 1) if alone and type(argument) in (int, float) else argument


def _stores(function: Any) -> Iterator[Any]:
    pending, seen = [function], set()
    for item in pending:
        if id(item) in seen or isinstance(item, type) or inspect.ismodule(item):
            continue
        seen.add(id(item))
        if isinstance(item, dict) or hasattr(type(item), "cache_info"):
            yield item
        elif isinstance(item, functools.partial):
            pending += [item.func, *item.args, *item.keywords.values()]
        elif inspect.ismethod(item):
            pending += [item.__func__, item.__self__]
        elif inspect.isfunction(item):
            pending += _read_by(item)
        elif not is_installed(type(item).__module__) and own_attribute(item, "__dict__"):
            pending += [vars(item), *vars(item).values(), getattr(type(item), "__call__", None)]  # noqa: B004


def _read_by(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # an empty cell
            yield cell.cell_contents
    if not is_installed(function.__globals__.get("__name__")):
        names = global_names(function.__code__)
        values = [function.__globals__.get(name) for name in names]
        yield from (*values, *(function.__defaults__ or ()), vars(function), *vars(function).values())
        yield from (
            vars(module).get(name)
            for module in filter(inspect.ismodule, values)
            if user_file(module)
            for name in names
        )


def _size(store: Any) -> int:
    return len(store) if isinstance(store, dict) else int(store.cache_info().misses)


def _is_far_longer(first: float, later: float) -> bool:
    return first > _FAR_LONGER * later + _NOTICEABLE


def _copy(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    jax_work.wait_for(duplicate := clone(arguments))
    return tuple(duplicate)


def _seconds(function: Callable[..., Any], arguments: tuple[Any, ...]) -> float:
    own, start = system.OwnTime(), time.perf_counter()
    call_once(function, *arguments)
    return own.of(time.perf_counter() - start)
