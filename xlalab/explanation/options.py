"""The options that variants were compiled with, as a user would type them."""

from collections.abc import Iterator, Mapping
from typing import Any

from xlalab.jit.decorated import compile_options, is_dispatcher
from xlalab.measure.cpp.function import CppFunction
from xlalab.measure.revisions.variants import InEnvironment
from xlalab.results.summary import listed

FAST_MATH = ("reassoc", "contract", "arcp", "nsz", "afn", "nnan", "ninf")


def options_of(kernel: Any) -> dict[str, Any]:
    """Those of a numba kernel that are not numba's defaults."""
    defaults = {"nopython": True, "boundscheck": None, "error_model": "python"}
    given = compile_options(kernel)[0]
    return {name: value for name, value in given.items() if value != defaults.get(name, False)}


def spelled(name: str, value: Any) -> str:
    if isinstance(value, set | frozenset):
        flags = sorted(value, key=lambda flag: (*FAST_MATH, flag).index(flag))
        return f"{name}={{{', '.join(map(_quoted, flags))}}}"
    return f"{name}={_quoted(value) if isinstance(value, str) else repr(value)}"


def differences(functions: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each variant whose options are not the first one's."""
    options = {name: _options(function) for name, function in functions.items()}
    for base, *others in [options] * bool(options):
        for name in others:
            theirs, own = options[base], options[name]
            if theirs is None or own is None or type(functions[base]) is not type(functions[name]):
                continue
            sides = ((name, own, theirs), (base, theirs, own))
            only = ((who, [each for each in its if each not in other]) for who, its, other in sides)
            if parts := [f"only {who} has {listed(its)}" for who, its in only if its]:
                yield f"The options differ: {', and '.join(parts)}."


def _options(function: Any) -> list[str] | None:
    if isinstance(function, InEnvironment):
        return function.origin.split(", ")
    if isinstance(function, CppFunction):
        return list(function.build.flags)
    return [spelled(*pair) for pair in options_of(function).items()] if is_dispatcher(function) else None


def _quoted(text: str) -> str:
    return f'"{text}"'
