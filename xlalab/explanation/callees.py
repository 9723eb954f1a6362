"""The functions that a kernel is compiled from, found by following the names in it. Nothing is compiled."""

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from xlalab.explanation.specialise import closure_of, plain_function, source_as_compiled
from xlalab.jit import decorated
from xlalab.jit.functions import global_names, innermost, own_attribute
from xlalab.measure.shipping.origins import is_installed

# What kernels are written in, which is not part of their source.
_LANGUAGE = ("numba.", "xlalab.native.", "xlalab.jit.")
_MOST_ITEMS = 1000  # of a table that is searched for functions: a longer one is data, or holds itself


def with_callees(kernel: Callable[..., Any]) -> list[Callable[..., Any]]:
    """The kernel and the compiled functions that it reaches, the nearest first."""
    found, seen = [kernel], {id(kernel)}
    for function in found:
        for callee in _callees(function):
            if id(callee) not in seen:
                seen.add(id(callee))
                found.append(callee)
    return found


def _callees(function: Any) -> Iterator[Any]:
    if is_intrinsic := decorated.is_intrinsic(function):
        function = decorated.intrinsic_definition(function)
    if inspect.isfunction(wrapped := own_attribute(plain_function(function), "__wrapped__")):
        yield from filter(_is_followed, [wrapped])
    for value in _named_in(function):
        # An intrinsic runs while numba compiles, so a plain function that it calls emits the code.
        yield from filter(_is_followed, _functions_in(value, plain_too=is_intrinsic))


def _named_in(function: Any) -> Iterator[Any]:
    """The values of the names in the branches that are compiled, in the order of the text."""
    plain = plain_function(function)
    if not inspect.isfunction(plain):
        return
    scope = {name: plain.__globals__.get(name) for name in global_names(plain.__code__)} | closure_of(plain)
    try:
        tree = ast.parse(source_as_compiled(function, {}))
    except (OSError, SyntaxError):  # It has no source, or is a lambda within a longer statement.
        yield from scope.values()
        return
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute)]
    for node in sorted(names, key=lambda node: (node.lineno, node.col_offset)):
        first, *attributes = ast.unparse(node).split(".")
        value = scope.get(first)
        for attribute in attributes:
            value = vars(value).get(attribute) if inspect.ismodule(value) else None
        yield value


def _functions_in(value: Any, plain_too: bool) -> Iterator[Any]:
    """The value, or what it holds if it is a table of functions."""
    found = [(value, plain_too)]
    for item, plain in found:
        room = _MOST_ITEMS - len(found)
        if isinstance(item, tuple | list):
            found += [(each, plain) for each in item[:room]]
        elif dataclasses.is_dataclass(item) and not isinstance(item, type):
            found += [(getattr(item, field.name, None), False) for field in dataclasses.fields(item)[:room]]
        elif plain and inspect.isfunction(item):
            yield item
        else:
            yield from _compiled_from(item)


def _compiled_from(value: Any) -> Iterator[Any]:
    """What numba compiles for a use of the value."""
    if inspect.isfunction(value):
        for overload, _ in decorated.overloads(value):
            # The overload that `register_jitable` makes only returns the function.
            yield value if overload.__module__.startswith("numba.") else overload
    elif decorated.is_jitclass(value):
        members = vars(decorated.jitclass_definition(value)[0]).values()
        yield from filter(None, (innermost(getattr(member, "fget", member)) for member in members))
    elif decorated.is_stencil(value):
        yield decorated.stencil_definition(value)[0]
    elif inspect.ismodule(value) or isinstance(value, type):
        return
    elif own_attribute(value, "py_func") or decorated.is_intrinsic(value):
        yield value
    elif str(type(value).__module__).startswith("numba.") and (function := innermost(value)):
        yield function  # of a `@vectorize` or a `@cfunc`


def _is_followed(function: Any) -> bool:
    module = plain_function(function).__module__ or ""
    is_plain_library = (
        inspect.isfunction(function) and is_installed(module) and not module.startswith("xlalab.")
    )
    return not (module.startswith(_LANGUAGE) or is_plain_library)


def with_bound_functions(prepare: Callable[..., Any]) -> list[Callable[..., Any]]:
    """A variant's `prepare`, and any functions that a `functools.partial` gives it."""
    bound = (*prepare.args, *prepare.keywords.values()) if isinstance(prepare, functools.partial) else ()
    return [prepare, *filter(inspect.isfunction, bound)]
