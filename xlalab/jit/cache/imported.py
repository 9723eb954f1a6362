"""Keeps the kernels that modules define, so that the guests of one variant compile each only once.

The folder serves one run of one revision, whose files do not change. A kernel that is made later, as by a
benchmark of compiling, is compiled every time.
"""

import enum
import hashlib
import inspect
import sys
from pathlib import Path
from typing import Any

import numpy as np

from xlalab.jit.cache import kernels
from xlalab.jit.cache.keys import NoKeyError
from xlalab.jit.functions import all_code, global_names
from xlalab.jit.internals import CPUDispatcher, Dispatcher

_PLAIN = (type(None), bool, int, float, complex, str, bytes, tuple, enum.Enum, np.generic, np.dtype)
_LIBRARIES = ("numba.", "numpy", "xlalab.")


def keep_in(folder: Path) -> None:
    kernels.keep_in(folder)
    make, enable_caching = CPUDispatcher.__init__, CPUDispatcher.enable_caching

    def made(dispatcher: Any, *arguments: Any, **options: Any) -> None:
        make(dispatcher, *arguments, **options)
        if _is_being_imported(dispatcher.py_func):
            kernels.kept(dispatcher, _key)

    def enabled(dispatcher: Any) -> None:
        if not _is_being_imported(dispatcher.py_func):
            enable_caching(dispatcher)

    CPUDispatcher.__init__, CPUDispatcher.enable_caching = made, enabled


def _is_being_imported(function: Any) -> bool:
    module = sys.modules.get(function.__module__ or "")
    is_plain = not (function.__closure__ or str(function.__module__).startswith(("numba.", "xlalab.")))
    return is_plain and getattr(getattr(module, "__spec__", None), "_initializing", False)


def _key(dispatcher: Any, arguments: tuple[Any, ...]) -> str:
    if "0x" in (types := str(arguments)) or "#" in types:  # They name an object of this process.
        raise NoKeyError(types)
    return hashlib.sha256(repr((_described(dispatcher, set()), types)).encode()).hexdigest()


def _described(value: Any, seen: set[int]) -> Any:
    """A set-up may change a global before the kernel is compiled, which then freezes it."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    function = value.py_func if isinstance(value, Dispatcher) else value
    if (
        not inspect.isfunction(function)
        or id(value) in seen
        or str(function.__module__).startswith(_LIBRARIES)
    ):
        return repr(value) if isinstance(value, _PLAIN) else getattr(value, "__qualname__", None)
    seen.add(id(value))
    codes, names = [*all_code(function.__code__)], global_names(function.__code__)
    scopes = [function.__globals__]
    scopes += (vars(each) for name in names if inspect.ismodule(each := function.__globals__.get(name)))
    used = [scope[name] for scope in scopes for name in names if name in scope]
    used += (cell.cell_contents for cell in function.__closure__ or ())
    given = getattr(value, "targetoptions", {})
    options = sorted((name, sorted(own) if isinstance(own, set) else own) for name, own in given.items())
    text = [(code.co_code, [each for each in code.co_consts if not inspect.iscode(each)]) for code in codes]
    what = function.__module__, function.__qualname__, text, names, options, getattr(value, "locals", None)
    return what, [_described(each, seen) for each in used]
