"""`xlalab.cpp`: a C++ function as a variant."""

import functools
import os
import random
import re
import shlex
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xlalab import paths
from xlalab.errors import InputError
from xlalab.jit.draw import TURNS, Draw
from xlalab.measure.built import Built
from xlalab.measure.cpp import toolchain
from xlalab.measure.cpp.binding import Binding, bound

_HARNESS = Path(__file__).with_name("harness.h")
# So that `int64_t` and `size_t` need no header.
_PRELUDE = "#include <stddef.h>\n#include <stdint.h>\n"
_GROUPS = 32  # Layouts come from this many groups, so that later runs find them linked on disk.


class CppFunction(Built):
    def __init__(self, source: str | Path, name: str, flags: Sequence[str], returns: np.dtype | None) -> None:
        self.__name__ = name
        self._given, self._flags, self._returns, self._directory = source, flags, returns, Path.cwd()
        self.refresh()

    def refresh(self) -> None:
        name, compiler = self.__name__, toolchain.find_compiler()
        if isinstance(self._given, Path):
            try:
                self.source = self._given.read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise InputError(f"cannot read {self._given}: {error.strerror}") from None
            own, where = f'#include "{self._given}"', self._given.name
        else:
            self.source = self._given
            own, where = f'#line 1 "source"\n{self.source}', "the source"
        harness = f'#define XLALAB_FUNCTION {name}\n#line 1 "xlalab"\n{_HARNESS.read_text()}'
        try:
            self.build = toolchain.build(
                f"{_PRELUDE}{own}\n{harness}", self._flags, compiler, self._directory
            )
        except InputError as error:
            if re.search(r"^xlalab:|<stdin>:.*error", str(error), re.M):
                # Compile without the harness, whose errors would bury any in the user's own code.
                toolchain.build(f"{_PRELUDE}{own}\n", self._flags, compiler, self._directory)
                if not re.search(rf"\b{bare_name(name)}\b", self.source):
                    raise InputError(f"{where} has no function {name}") from None
                if re.search(r"overloaded function|deduce|infer template", str(error)):
                    raise InputError(
                        f"{name} is overloaded or a template: name one, as in f<double>"
                    ) from None
                if "xlalab passes only" in str(error):
                    raise InputError(
                        f"{name} must take numbers and pointers, and return a number or nothing"
                    ) from None
            raise
        sets_level = any(flag.startswith("-O") for flag in self._flags)
        flags = self._flags if sets_level else [toolchain.OPTIMISATION, *self._flags]
        shown = paths.without_home(shlex.join(flags))
        what = f"{name} in {where}" if isinstance(self._given, Path) else name
        self.origin = f"{what}, built by {compiler.name} {shown}"

    def placed(self, seed: Hashable, symbols: frozenset[tuple[str, int]] = frozenset()) -> Binding:
        return self._bound(self.layout(seed))

    def layout(self, seed: Hashable) -> int:
        series, number = seed if isinstance(seed, Draw) else (seed, 0)
        group = random.Random(repr((series, number // TURNS))).randrange(_GROUPS)
        return group * TURNS + number % TURNS

    def ready(self, arguments: tuple[Any, ...]) -> Callable[[], object]:
        """A function that makes one call, with the arguments converted beforehand."""
        binding = self._bound(0)
        return functools.partial(binding.run, binding.pack([arguments]), 1, 1)

    def __call__(self, *arguments: Any) -> Any:
        self.ready(arguments)()
        return self._bound(0).result

    def __repr__(self) -> str:
        return f"<C++ function {self.origin}>"

    def _bound(self, layout: int) -> Binding:
        binding = bound(self.build.linked(layout), self.__name__, self.build.own_libraries)
        wanted, declared = self._returns, binding.returns
        if wanted is not None and (declared is None or (wanted.kind == "f") != (declared.kind == "f")):
            raise InputError(f"{self.__name__} returns {declared or 'nothing'}, and not {wanted}")
        return binding


def cpp(
    source_or_path: str | os.PathLike[str], function: str, flags: Sequence[str] = (), returns: Any = None
) -> CppFunction:
    """A C++ function as a variant, from its source or its file.

    Each run rebuilds it if its file or a header was edited. A string is what it was when it was passed, so
    call this again after you edit one.

    Arrays go as pointers and numbers as the types that it declares. `flags` follow `-O2`. The result's type
    is read from the declaration too, and `returns` only checks it.
    """
    if not (
        isinstance(function, str) and re.fullmatch(r"[A-Za-z_]\w*(::\w+)*(<[\w\s,:<>*-]+>)?", function, re.A)
    ):
        raise InputError(f"function is the name of a C++ function, not {function!r}")
    if not isinstance(source_or_path, str | os.PathLike):
        raise InputError(f"give C++ source or its file's name, not {type(source_or_path).__name__}")
    is_text = isinstance(source_or_path, str) and re.search(r"[\n{;#]", source_or_path)
    source = str(source_or_path) if is_text else Path(source_or_path).expanduser().absolute()
    words = shlex.split(flags) if isinstance(flags, str) else list(map(str, flags))
    return CppFunction(source, function, words, _number_type(returns))


def bare_name(function: str) -> str:
    """A function's name without its namespace and its template arguments."""
    return function.partition("<")[0].rpartition(":")[2]


def _number_type(given: Any) -> np.dtype | None:
    try:
        return (
            None if given is None else np.dtype(given.removesuffix("_t") if isinstance(given, str) else given)
        )
    except TypeError:
        raise InputError(f"returns is a type of number, such as float or np.int32, not {given!r}") from None
