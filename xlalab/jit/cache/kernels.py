"""Saves and loads compiled code. It replaces numba's cache, which does not notice an edited callee."""

import contextlib
import io
import itertools
import os
import pickle
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from xlalab.build_cache import Files
from xlalab.jit.cache.keys import NoKeyError, key_of
from xlalab.jit.internals import FunctionIdentity, NullCache, compiler, cpu_target

# Keys in a result's metadata. numba keeps neither the IR nor the compile time of code that it loads.
SAVED_IR, SAVED_SECONDS = "xlalab IR", "xlalab compile seconds"
_ADDRESS = re.compile(r"inttoptr \(i64 \d{7,} ")
_files: Files | None = None


def keep_in(folder: Path) -> None:
    """Make this process save its kernels in the folder, and load them from it."""
    global _files
    _files = Files(folder)
    _number_functions_at_random()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_number_functions_at_random)


def _number_functions_at_random() -> None:
    """Symbols end in a serial number. A random start keeps new ones from clashing with loaded ones."""
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(60))


def serial_number() -> int:
    return int(next(FunctionIdentity._unique_ids))


def kept(dispatcher: Any, key: Callable[..., str] = key_of) -> Any:
    """Make the dispatcher use the cache, in any process that has called `keep_in`."""
    dispatcher._cache = _Cache(dispatcher, key)
    return dispatcher


def kept_function(parts: Any, compile_it: Callable[[], Any], symbol: str) -> tuple[Any, str]:
    """A C function's library and its symbol there. Loaded code keeps the symbol that it was saved with."""
    if not (_files and (key := _key(parts))):
        return compile_it(), symbol
    if content := _files.read(key):
        cpu_target.target_context.refresh()
        state, saved_symbol = pickle.loads(content)
        return cpu_target.target_context.codegen().unserialize_library(state), saved_symbol
    if _holds_no_address(library := compile_it()):
        _files.write(key, pickle.dumps((library.serialize_using_object_code(), symbol)))
    return library, symbol


class _Cache(NullCache):
    def __init__(self, dispatcher: Any, key: Callable[..., str]) -> None:
        self._dispatcher, self._key_of = dispatcher, key
        self._missed: dict[Any, tuple[str, float]] = {}  # argument types to key and start of compiling

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        arguments = _arguments(sig)
        if not (_files and (key := _key(self._dispatcher, arguments, of=self._key_of))):
            return None
        if not (content := _files.read(key)):
            self._missed[arguments] = key, time.perf_counter()
            return None
        target_context.refresh()
        state, metadata = _Unpickler(io.BytesIO(content), arguments).load()
        context = target_context.subtarget(enable_nrt=True)  # as compiling would have left it
        return compiler.CompileResult._rebuild(context, *state)._replace(metadata=metadata)

    def save_overload(self, sig: Any, cres: Any) -> None:
        arguments = _arguments(sig)
        if not (_files and arguments in self._missed and not cres.lifted and _holds_no_address(cres.library)):
            return
        key, started = self._missed.pop(arguments)
        metadata = {SAVED_IR: cres.library.get_llvm_str(), SAVED_SECONDS: time.perf_counter() - started}
        with contextlib.suppress(pickle.PicklingError, AttributeError):  # a result of a class without a name
            _Pickler(content := io.BytesIO(), arguments).dump((cres._reduce(), metadata))
            _files.write(key, content.getvalue())


class _Pickler(pickle.Pickler):
    """Saves an argument's type as its position, since a struct class may have no name to be found by."""

    def __init__(self, file: io.BytesIO, arguments: tuple[Any, ...]) -> None:
        super().__init__(file)
        self._positions = {id(kind): position for position, kind in enumerate(_types_in(arguments))}

    def persistent_id(self, obj: Any) -> int | None:
        return self._positions.get(id(obj))


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, arguments: tuple[Any, ...]) -> None:
        super().__init__(file)
        self._types = list(_types_in(arguments))

    def persistent_load(self, position: int) -> Any:
        return self._types[position]


def _types_in(arguments: Sequence[Any]) -> Iterator[Any]:
    for kind in arguments:
        yield kind
        yield from _types_in(getattr(kind, "types", ()))


def _arguments(signature: Any) -> tuple[Any, ...]:
    return tuple(getattr(signature, "args", signature))


def _key(*parts: Any, of: Callable[..., str] = key_of) -> str | None:
    with contextlib.suppress(NoKeyError, OSError):
        return of(*parts)
    return None


def _holds_no_address(library: Any) -> bool:
    return not (library.has_dynamic_globals or _ADDRESS.search(library.get_llvm_str()))
