"""A kernel's key: a hash of all that goes into its machine code.

The source of the whole package covers whatever stands at the top level of a module. The rest is what a
factory has bound, which is followed value by value. A value of an unknown kind means that there is no key.
"""

import ctypes
import dataclasses
import enum
import functools
import hashlib
import inspect
import sys
import sysconfig
import time
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from numba import types

from xlalab.jit import line_tables
from xlalab.jit.decorated import overloads
from xlalab.jit.internals import Dispatcher, Intrinsic, config, cpu_target

_PACKAGE = Path(__file__).parents[2]
_IMPORTED = time.time()  # before any module that defines a kernel
_LIBRARIES = ("numba", "llvmlite", "numpy", "ml_dtypes")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, enum.Enum, np.generic, np.dtype)


class NoKeyError(Exception):
    """The kernel depends on a value that cannot be identified across processes, so it is not cached."""


def key_of(*parts: Any) -> str:
    # An edit after the import would give the code in memory the key of the code on disk.
    if any(file.stat().st_ctime > _IMPORTED for file in _sources()):
        raise NoKeyError("the package has changed since it was imported")
    return hashlib.sha256(repr((_surroundings(), _Describer().described(parts))).encode()).hexdigest()


@functools.cache
def _sources() -> list[Path]:
    return sorted(_PACKAGE.rglob("*.py"))


@functools.cache
def _surroundings() -> str:
    source = hashlib.sha256(b"\0".join(file.read_bytes() for file in _sources())).hexdigest()
    settings = {name: str(value) for name, value in vars(config).items() if name.isupper()}
    del settings["CACHE_DIR"]  # Each worker has its own.
    settings["line tables"] = str(line_tables.are_on())
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = [metadata.version(library) for library in _LIBRARIES]
    return repr((source, sorted(settings.items()), processor, sys.version, sys.flags.optimize, versions))


class _Describer:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, Any]] = {}

    def described(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return type(value).__qualname__, repr(value)
        if type(value) in (tuple, list):
            return [self.described(item) for item in value]
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return type(value).__qualname__, [self.described(part) for part in _parts(value)]


def _parts(value: Any) -> Iterator[Any]:
    if inspect.isfunction(value):
        yield from _function_parts(value)
    elif isinstance(value, Dispatcher):
        if not _is_ours(value.py_func):
            raise NoKeyError(repr(value))
        yield value.py_func, sorted(value.targetoptions.items()), value.locals, _constants(value.py_func)
    elif isinstance(value, Intrinsic):
        yield value._defn
    elif isinstance(value, types.Type):
        yield from _type_parts(value)
    elif isinstance(value, type):
        yield from _class_parts(value)
    elif isinstance(value, tuple):
        yield type(value), *value
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield value.dtype, value.shape, value.strides, value.tobytes()
    elif isinstance(value, functools.partial):
        yield value.func, value.args, value.keywords
    elif hasattr(value, "compiled_from"):
        yield type(value), value.compiled_from, _constants(getattr(value, "py_func", None))
    elif dataclasses.is_dataclass(value):
        yield type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]
    elif hasattr(value, "return_type") and type(value).__module__.startswith("numba."):
        yield value.return_type, value.args
    else:
        yield _name_in_library(value)


def _function_parts(function: Any) -> Iterator[Any]:
    code = function.__code__
    if not _is_ours(function):
        yield _name_in_library(function)
        return
    yield function.__module__, code.co_qualname, repr(list(code.co_positions()))
    yield function.__defaults__, function.__kwdefaults__
    if "<locals>" in code.co_qualname:  # A factory may bind its values in an overload of the function.
        yield [implementation for implementation, _ in overloads(function)]
    try:
        yield [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        raise NoKeyError(f"{code.co_qualname} has a variable without a value") from None


def _constants(function: Any) -> list[Any]:
    """The globals that numba freezes into it, which may come from the machine and not from the source."""
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [each for each in found if inspect.ismodule(each) and each.__name__.startswith("xlalab.")]
    found += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    return [
        each for each in found if isinstance(each, (*_PLAIN, tuple, np.ndarray)) or hasattr(each, "py_func")
    ]


def _type_parts(kind: Any) -> Iterator[Any]:
    if type(kind).__module__.startswith("xlalab."):
        yield type(kind), kind.key
    elif isinstance(kind, types.BaseTuple):
        yield getattr(kind, "instance_class", None), kind.types
    elif isinstance(kind, types.Array):
        yield kind.name, kind.dtype
    elif isinstance(kind, types.Number | types.Boolean | types.NoneType):
        yield kind.name
    else:
        raise NoKeyError(f"the type {kind}")


def _class_parts(kind: type) -> Iterator[Any]:
    yield kind.__name__, getattr(kind, "_fields", None)
    if issubclass(kind, ctypes.Structure | ctypes.Union):
        yield getattr(kind, "_fields_", None), getattr(kind, "_pack_", None), kind.__module__
    elif issubclass(kind, ctypes.Array | ctypes._Pointer):
        yield kind._type_, ctypes.sizeof(kind)
    elif kind.__module__.startswith("xlalab."):
        yield kind.__module__, kind.__qualname__
        if getattr(sys.modules[kind.__module__], kind.__name__, None) is not kind:  # made by a factory
            yield inspect.get_annotations(kind)
    else:
        yield _name_in_library(kind)


def _name_in_library(value: Any) -> str:
    """The full name of a function or class from the standard library, or from one of `_LIBRARIES`."""
    name = getattr(value, "__name__", "")
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None) or ""
    if not (_is_library(module.partition(".")[0]) and getattr(sys.modules.get(module), name, None) is value):
        raise NoKeyError(repr(value))
    return f"{module}.{name}"


def _is_library(package: str) -> bool:
    """The file's location is checked too, since a user's module may shadow a standard one."""
    file = getattr(sys.modules.get(package), "__file__", None)
    is_pythons = file is None or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return package in _LIBRARIES or (package in sys.stdlib_module_names and is_pythons)


def _is_ours(function: Any) -> bool:
    return Path(function.__code__.co_filename).is_relative_to(_PACKAGE)
