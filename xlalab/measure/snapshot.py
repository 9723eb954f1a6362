"""The data that code can reach without being passed it, and putting it back as it was.

That is its globals, closures, defaults and bound objects, and all that they hold.
"""

import collections
import contextlib
import copy
import functools
import inspect
import itertools
import operator
import random
import types
from collections.abc import Iterator, MutableMapping, MutableSequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xlalab.jit.decorated import instance_fields
from xlalab.jit.functions import global_names, is_code, own_attribute, wrapped_function
from xlalab.measure.checks import answers
from xlalab.measure.copies import clone
from xlalab.measure.shipping.fingerprint import attributes
from xlalab.measure.shipping.origins import is_installed, user_file
from xlalab.measure.timers import jax_work

_UNCHANGING = frozenset({types.NoneType, bool, int, float, complex, str, bytes, range})
# Drawing from these changes them, and is meant to.
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_COMPILERS = ("numba", "jax")  # What they wrap runs as Python only while it is traced, if at all.
_MOST_LISTED = 100
ABSENT = object()


@dataclass(slots=True)
class Part:
    """One object that can change, under the name by which the code reaches it."""

    name: str
    value: Any
    saved: Any

    @property
    def place(self) -> object:
        """The same for this part in every snapshot."""
        return id(self.value)

    @property
    def new_keys(self) -> set[Any] | None:
        """None unless it is a dictionary."""
        return (
            self.value.keys() - self.saved.keys()
            if type(self) is _Container and isinstance(self.value, dict)
            else None
        )

    def changed(self) -> bool:
        return not answers.identical(self.saved, self.value)

    def differences(self) -> list[tuple[Any, Any]] | None:
        """Each item that has changed, as it was and as it is. None if there is no such short list."""
        value, saved = self.value, self.saved
        if type(value) is not np.ndarray or value.shape != saved.shape:
            return None
        differs = value != saved
        return (
            list(zip(saved[differs], value[differs], strict=True)) if differs.sum() < _MOST_LISTED else None
        )

    def restore(self) -> None:
        """In place, since other objects refer to it. What cannot be put back stays changed."""
        value, saved = self.value, self.saved
        if isinstance(value, np.ndarray) and value.shape == saved.shape:
            value[...] = saved
        elif (fields := instance_fields(saved)) is not None:
            for name, field in fields.items():
                setattr(value, name, clone(field))
        elif isinstance(value, MutableSequence | MutableMapping):
            _refill(value, clone(saved))
        elif own_attribute(value, "__dict__") is not None:
            _refill(vars(value), vars(clone(saved)))


class _Container(Part):
    """Its items are parts of their own, so it has changed only if it holds others."""

    def changed(self) -> bool:
        if isinstance(self.value, set | bytearray):
            return bool(self.value != self.saved)
        return not _same_items(_items(self.value), _items(self.saved))

    def differences(self) -> list[tuple[Any, Any]] | None:
        value, saved = self.value, self.saved
        if isinstance(value, dict):
            kept = list(value)[: len(saved)] == list(saved)
            pairs = [(saved.get(key, ABSENT), item) for key, item in value.items()]
        elif getattr(value, "maxlen", None) == len(saved) == len(value):  # a full log drops its oldest
            kept, pairs = _same_items([*value][:-1], [*saved][1:]), [(ABSENT, value[-1])]
        elif isinstance(value, set):
            kept, pairs = value >= saved, [(ABSENT, item) for item in value - saved]
        else:
            kept, pairs = (
                len(value) >= len(saved),
                list(itertools.zip_longest(saved, value, fillvalue=ABSENT)),
            )
        return [pair for pair in pairs if not _same_value(*pair)] if kept else None

    def restore(self) -> None:
        _refill(self.value, self.saved)


class _Attributes(_Container):
    """An object's own dictionary, which is no cache however it grows."""


class _Iterator(Part):
    def changed(self) -> bool:
        return bool(operator.length_hint(self.value) != self.saved)

    def restore(self) -> None:
        pass


@dataclass(slots=True)
class _Binding(Part):
    """A global, an attribute or a variable of a closure. `value` is whatever has it."""

    key: str

    @property
    def place(self) -> object:
        return id(self.value), self.key

    def changed(self) -> bool:
        return not _same_value(_bound(self.value, self.key), self.saved)

    def differences(self) -> list[tuple[Any, Any]] | None:
        return [(self.saved, _bound(self.value, self.key))]

    def restore(self) -> None:
        if type(self.value) is dict:
            self.value[self.key] = self.saved
            if self.saved is ABSENT:
                del self.value[self.key]
        else:
            owner: Any = type if isinstance(self.value, type) else object
            owner.__setattr__(self.value, self.key, self.saved)
            if self.saved is ABSENT:
                owner.__delattr__(self.value, self.key)


class Snapshot:
    def __init__(self, *code: Any) -> None:
        self._parts: list[Part] = []
        self._pending: list[tuple[str, Any]] = [("its object", each) for each in code]
        seen: dict[int, Any] = {}
        while self._pending:
            name, item = self._pending.pop()
            if type(item) not in _UNCHANGING and id(item) not in seen:
                seen[id(item)] = item
                self._take(name, item)

    def changed(self) -> list[Part]:
        return [part for part in self._parts if part.changed()]

    def restore(self) -> None:
        for part in self.changed():
            with contextlib.suppress(TypeError, ValueError, AttributeError):
                part.restore()

    def _take(self, name: str, item: Any) -> None:
        if isinstance(item, list | dict | set | bytearray | collections.deque):
            self._parts.append(_Container(name, item, _shallow(item)))
            self._follow(name, item.values() if isinstance(item, dict) else item)
            if not is_installed(type(item).__module__):
                self._take_object(name, item)
        elif isinstance(item, tuple | frozenset):
            self._follow(name, item)
        elif inspect.isfunction(item):
            self._take_function(item)
        elif isinstance(item, functools.partial):
            self._follow(name, [item.func, *item.args, *item.keywords.values()])
        elif isinstance(item, types.MethodType | types.BuiltinMethodType | types.MethodWrapperType):
            self._follow(name, [item.__self__, getattr(item, "__func__", None)])
        elif isinstance(item, staticmethod | classmethod | property):
            self._follow(name, [getattr(item, "__func__", None), getattr(item, "fget", None)])
        elif isinstance(item, type):
            if not is_installed(item.__module__):
                self._follow(name, item.__bases__)
                self._bind(item, [k for k, v in vars(item).items() if is_code(v) or k[:2] != "__"])
        elif inspect.ismodule(item) or isinstance(item, _GENERATORS):
            pass
        elif isinstance(item, types.SimpleNamespace) or _is_plain_object_of_users(item):
            self._take_object(name, item)
        elif (wrapped := wrapped_function(item)) and not type(item).__module__.startswith(_COMPILERS):
            self._follow(name, [wrapped])
        elif isinstance(item, Iterator):
            self._parts.append(_Iterator(name, item, operator.length_hint(item)))
        elif not jax_work.is_array(item) and (saved := clone(item)) is not item:
            self._parts.append(Part(name, item, saved))

    def _take_function(self, function: types.FunctionType) -> None:
        """A library's function is followed only to one that it wraps. A compiled one is no plain function."""
        if is_installed(function.__globals__.get("__name__")):
            self._follow("its object", [getattr(function, "__wrapped__", None)])
            return
        names = list(dict.fromkeys(global_names(function.__code__)))
        self._bind(function.__globals__, names)
        for module in filter(user_file, filter(inspect.ismodule, map(function.__globals__.get, names))):
            self._bind(vars(module), names)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._bind(cell, ["cell_contents"], name)
        self._follow("a default", [function.__defaults__, function.__kwdefaults__])
        self._follow(function.__name__, [vars(function)])

    def _take_object(self, name: str, item: Any) -> None:
        own = own_attribute(item, "__dict__") or {}
        self._bind(item, [key for key in attributes(item) if key not in own and key[:2] != "__"], name)
        self._follow(name, [type(item)])
        if (own := own_attribute(item, "__dict__")) is not None:
            self._parts.append(_Attributes(name, own, dict(own)))
            self._pending += [(key if name == "its object" else name, value) for key, value in own.items()]

    def _bind(self, owner: Any, keys: list[str], name: str | None = None) -> None:
        for key in keys:
            self._parts.append(_Binding(name or key, owner, saved := _bound(owner, key), key))
            self._pending += [(name or key, saved)] * (saved is not ABSENT)

    def _follow(self, name: str, items: Any) -> None:
        if not set(map(type, items)) <= _UNCHANGING:
            self._pending += [(name, item) for item in items]


def _is_plain_object_of_users(item: Any) -> bool:
    """A subclass of a library's class keeps state that only that library understands."""
    libraries = {kind.__module__ for kind in type(item).__mro__ if is_installed(kind.__module__)}
    return not is_installed(type(item).__module__) and libraries <= {
        "builtins",
        "abc",
        "typing",
        "collections.abc",
    }


def _bound(owner: Any, key: str) -> Any:
    if isinstance(owner, dict | type):
        return (vars(owner) if isinstance(owner, type) else owner).get(key, ABSENT)
    try:
        return object.__getattribute__(owner, key)
    except (AttributeError, ValueError):
        return ABSENT


def _shallow(container: Any) -> Any:
    return dict(container) if isinstance(container, dict) else copy.copy(container)


def _items(container: Any) -> Any:
    return [*container, *container.values()] if isinstance(container, dict) else container


def _same_items(now: Any, then: Any) -> bool:
    if len(now) != len(then):
        return False
    return all(map(operator.is_, now, then)) or all(map(_same_value, now, then))


def _same_value(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in _UNCHANGING and a == b)


def _refill(container: Any, content: Any) -> None:
    if hasattr(container, "clear"):
        container.clear()
    else:
        del container[:]
    if isinstance(container, MutableMapping):
        for key, value in content.items():
            container[key] = value
    else:
        (container.update if isinstance(container, set) else container.extend)(content)
