"""Looking inside functions and their decorators."""

import contextlib
import inspect
import re
import types
from collections.abc import Iterable, Iterator
from typing import Any

from xlalab.jit import decorated

_MOST_DECORATORS = 20
# These look names up in their caller's frame: Python's own, pandas' and numexpr's.
_EVALUATING = {"eval", "exec", "globals", "query", "evaluate"}


def own_attribute(item: Any, name: str) -> Any:
    """An attribute, or None. `__getattr__` is bypassed, since it may raise or invent a value."""
    with contextlib.suppress(Exception):
        return object.__getattribute__(item, name)
    return None


def wrapped_function(item: Any) -> Any:
    if callable(dispatcher := decorated.ufunc_dispatcher(item)):
        return dispatcher
    found = (own_attribute(item, name) for name in ("py_func", "__wrapped__", "pyfunc"))
    return next(filter(callable, found), None)


def innermost(function: Any) -> types.FunctionType | None:
    """The plain function under any decorators."""
    for _ in range(_MOST_DECORATORS):
        if (
            wrapped := function.__func__ if inspect.ismethod(function) else wrapped_function(function)
        ) is None:
            break
        function = wrapped
    return function if isinstance(function, types.FunctionType) else None


def all_code(code: types.CodeType) -> Iterator[types.CodeType]:
    """A code object, and those of the functions nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from all_code(constant)


def global_names(code: types.CodeType) -> list[str]:
    """The global names that code uses, and its attribute names, which may refer to a module's members."""
    return [name for each in all_code(code) for name in each.co_names]


def texts_of(code: types.CodeType) -> list[str]:
    return [constant for each in all_code(code) for constant in each.co_consts if isinstance(constant, str)]


def evaluates_text(code: types.CodeType) -> bool:
    return not _EVALUATING.isdisjoint(global_names(code))


def names_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in re.findall(r"(?<![\w.])[^\W\d]\w*", text)}


def is_code(member: Any) -> bool:
    return callable(member) or isinstance(member, classmethod | property)


def is_data(value: Any) -> bool:
    return not (callable(value) or inspect.ismodule(value))


def code_parts(code: types.CodeType) -> tuple[Any, ...]:
    """What a function does, without where it stands or what it is called."""
    constants = tuple(code_parts(c) if isinstance(c, types.CodeType) else _plain(c) for c in code.co_consts)
    return code.co_code, constants, code.co_names, code.co_argcount, code.co_exceptiontable


def _plain(constant: Any) -> str:
    return repr(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
