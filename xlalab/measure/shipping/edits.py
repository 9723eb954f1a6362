"""Edits in a notebook. A function is stale when its qualified name holds other code.

Anything without such a name, such as a lambda, a partial or a dict of variants, is what it was when passed.
"""

import inspect
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from xlalab.errors import InputError
from xlalab.jit.functions import innermost
from xlalab.measure.built import refreshed
from xlalab.measure.experiment import Experiment
from xlalab.measure.shipping.fingerprint import Fingerprint


class Given:
    """A panel's functions. Each is followed by the name that held it, while that holds the same function."""

    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions = dict(functions)
        self._homes = {label: _home(label, self._functions) for label in functions}

    def now(self) -> dict[str, Any]:
        latest = {label: self._latest(label) for label in self._functions}
        return {
            # A bound method goes with its object, which is what it was when passed.
            label: latest[label] if _is_same(latest[label], f) and not inspect.ismethod(f) else f
            for label, f in self._functions.items()
        }

    def left_behind(self) -> list[str]:
        """The names that have since been given to other code, which is not followed."""
        return [
            home[1]
            for label, function in self.now().items()
            if (home := self._homes[label]) and callable(latest := _held(*home))
            if latest is not function and Fingerprint(latest).hex != Fingerprint(function).hex
        ]

    def _latest(self, label: str) -> Any:
        return _held(*home) if (home := self._homes[label]) else None


def _home(label: str, given: Mapping[str, Any]) -> tuple[Mapping[str, Any], str] | None:
    """The namespace and the name by which to follow one of the functions."""
    function, notebook = given[label], vars(sys.modules["__main__"])
    inner = innermost(function)
    namespace, own_name = (inner.__globals__, inner.__qualname__) if inner else (notebook, "")
    latest = _held(namespace, own_name)
    others = [name for name in _names_holding(function, notebook) if name != own_name]
    # A function that is given twice is there to be compared with its next version.
    labels = [other for other, each in given.items() if each is function]
    keeps = label in others or (others and label != own_name and label == labels[0] and len(labels) > 1)
    if latest is function and not keeps:
        return namespace, own_name
    if others:
        return notebook, label if label in others else others[0]
    is_compared = any(each is latest for each in given.values())
    return (namespace, own_name) if own_name and type(latest) is type(function) and not is_compared else None


def code_hashes(experiment: Experiment) -> dict[str, str]:
    """A hash for each variant and for the set-up, so that a message can say which was edited."""
    parts = {**(experiment.functions or experiment.variants), "the set-up": experiment.setup}
    return {name: refreshed(part).hex for name, part in parts.items()}


def edits_since(reached: Fingerprint, variants: Mapping[str, Any]) -> list[str]:
    """Raise if stale code is reached, unless it is compared with its successor or has a name of its own.

    Returns the names of the functions that are kept in the second way.
    """
    present, kept = set(map(id, reached.objects)), []
    for item in filter(callable, reached.objects):
        inner = innermost(item)
        if not (inner and _is_interactive(inner.__globals__)):
            continue
        name, notebook = inner.__qualname__, inner.__globals__
        if not _supersedes(latest := _held(notebook, name), item) or id(innermost(latest)) in present:
            continue
        aliases = (value for key, value in list(notebook.items()) if not _is_automatic(key))
        if not any(type(value) is type(latest) and innermost(value) is inner for value in aliases):
            labels = (label for label, variant in variants.items() if innermost(variant) is inner)
            raise InputError(
                f"{name} has been edited, and {next(labels, 'a variant or the set-up')} still holds its "
                f"earlier version: run the cells that use {name} again, or give that version another name"
            )
        kept.append(name)
    return list(dict.fromkeys(kept))


def _supersedes(latest: Any, earlier: Any) -> bool:
    """Running a cell again is no edit, and nor is `f = njit(f)` or the next turn of a loop around a `def`."""
    now, then = innermost(latest), innermost(earlier)
    if not (now and then and _is_same(latest, earlier)) or now.__code__ is then.__code__:
        return False
    pair = (latest, earlier) if type(latest) is type(earlier) else (now, then)
    return Fingerprint(pair[0]).hex != Fingerprint(pair[1]).hex


def _is_same(one: Any, other: Any) -> bool:
    """Whether they are versions of one function, under whatever decorators."""
    a, b = innermost(one), innermost(other)
    if not (a and b) or "<" in a.__qualname__:
        return False
    return a.__qualname__ == b.__qualname__ and a.__globals__ is b.__globals__


def _held(namespace: Mapping[str, Any], qualified_name: str) -> Any:
    first, *rest = qualified_name.split(".")
    found = namespace.get(first)
    for name in rest:
        found = inspect.getattr_static(found, name, None)
    return found.__func__ if isinstance(found, staticmethod | classmethod) else found


def _names_holding(value: Any, namespace: Mapping[str, Any]) -> Iterator[str]:
    return (name for name, held in list(namespace.items()) if held is value and not _is_automatic(name))


def _is_interactive(namespace: Mapping[str, Any]) -> bool:
    """A script has no edits, and a module's are found in its file."""
    return namespace.get("__name__") == "__main__" and (
        "get_ipython" in namespace or "__file__" not in namespace
    )


def _is_automatic(name: str) -> bool:
    """IPython keeps results in `_`, `__` and `_12`."""
    return not name.strip("_0123456789")
