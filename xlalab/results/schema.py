"""Builds a record from decoded JSON, checking every field against the record's annotations."""

import functools
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

_Convert = Callable[[Any], Any]


def build(kind: Any, fields: dict[str, Any]) -> Any:
    """Raises ValueError, naming the field."""
    converters = _converters(kind)
    checked = {}
    for name, value in fields.items():
        try:
            checked[name] = converters[name](value)
        except KeyError:
            raise ValueError(f"unknown field {name!r}") from None
        except TypeError:
            raise ValueError(f"field {name!r} cannot be {value!r:.40}") from None
    try:
        return kind(**checked)
    except TypeError as error:
        raise ValueError(str(error).rpartition("() ")[2]) from None


@functools.cache
def _converters(kind: Any) -> dict[str, _Convert]:
    return {name: _converter(hint) for name, hint in typing.get_type_hints(kind).items()}


def _converter(hint: Any) -> _Convert:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return functools.partial(_first_that_fits, [_converter(option) for option in arguments])
    if origin in (Mapping, dict):
        entry = _converter(arguments[1])
        return lambda value: {key: entry(item) for key, item in _typed(value, dict).items()}
    if origin is tuple and Ellipsis not in arguments:
        items = [_converter(argument) for argument in arguments]
        return lambda value: _only_if(
            len(_typed(value, list)) == len(items),
            tuple(item(part) for item, part in zip(items, value, strict=False)),
        )
    if origin in (Sequence, tuple):
        element = _converter(arguments[0])
        return lambda value: tuple(map(element, _typed(value, list)))
    if origin is Literal:
        return lambda value: _only_if(value in arguments, value)
    if hint is float:
        return lambda value: float(_typed(value, float, int))
    return lambda value: _typed(value, hint)


def _first_that_fits(options: Sequence[_Convert], value: Any) -> Any:
    for option in options[:-1]:
        try:
            return option(value)
        except TypeError:
            continue
    return options[-1](value)


def _typed(value: Any, *allowed: type) -> Any:
    return _only_if(type(value) in allowed, value)


def _only_if(fits: bool, value: Any) -> Any:
    if not fits:
        raise TypeError
    return value
