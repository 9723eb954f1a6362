"""A hash of code and of everything that it reads: its callees, closures, defaults and globals."""

import contextlib
import functools
import hashlib
import inspect
import pickle
import re
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from xlalab.jit import decorated
from xlalab.jit.decorated import is_jitclass, overloads
from xlalab.jit.functions import (
    code_parts,
    evaluates_text,
    global_names,
    is_code,
    is_data,
    names_in,
    own_attribute,
    texts_of,
    wrapped_function,
)
from xlalab.measure.shipping.origins import is_displaced, is_installed, user_file

_MOST_TEXTS = 10_000  # among which a name is looked for. More are data.
_CTYPES_LAYOUT = ("_pack_", "_anonymous_", "_fields_", "_type_", "_length_")
_JIT_OPTIONS = (
    "static_argnums",
    "static_argnames",
    "donate_argnums",
    "donate_argnames",
    "compiler_options_kvs",
)


class Fingerprint:
    def __init__(self, value: Any) -> None:
        self.functions: list[types.FunctionType] = []  # the user's own functions that were reached
        self.modules: list[types.ModuleType] = []
        self._seen: dict[int, Any] = {}
        self._digest = hashlib.sha256()
        self._texts: list[str] = []
        self._add(value)
        self.named_in_text = self._named_in_text()
        self._add([found for _, found in self.named_in_text])
        self.module_values = self._module_values()
        self._add(self.module_values)
        self.hex = self._digest.hexdigest()[:16]

    @property
    def objects(self) -> list[Any]:
        """Everything that was reached, except numbers, strings and tuples."""
        return [item for _, item in self._seen.values()]

    @property
    def libraries(self) -> set[str]:
        """The top-level packages of the modules, functions and objects that were reached."""
        return {_package(item) for item in self.objects}

    @property
    def names(self) -> set[str]:
        """The packages that were reached, and every name and text in the user's functions."""
        codes = [function.__code__ for function in self.functions]
        return self.libraries.union(*map(global_names, codes), *map(texts_of, codes))

    def user_modules(self) -> list[types.ModuleType]:
        """The user's modules that were reached, directly or through one of their functions."""
        owners = {id(function.__globals__) for function in self.functions}
        named = (sys.modules.get(function.__globals__.get("__name__", "")) for function in self.functions)
        modules = dict.fromkeys([*self.modules, *(m for m in named if m and id(vars(m)) in owners)])
        return [m for m in modules if user_file(m) and m.__name__ != "__main__" and not is_displaced(m)]

    def module_members(self) -> dict[str, dict[str, Any]]:
        """What the code may read from the user's modules, by module and name."""
        names = sorted({name for function in self.functions for name in global_names(function.__code__)})
        return {
            module.__name__: {name: vars(module)[name] for name in names if name in vars(module)}
            for module in self.user_modules()
        }

    def _named_in_text(self) -> list[tuple[types.FunctionType, dict[str, Any]]]:
        """The globals that each function may read by evaluating text, as in `df.query("v > @limit")`."""
        if not (readers := [function for function in self.functions if evaluates_text(function.__code__)]):
            return []
        constants = (text for function in self.functions for text in texts_of(function.__code__))
        names = sorted(names_in([*self._texts, *constants]))
        return [(f, {name: f.__globals__[name] for name in names if name in f.__globals__}) for f in readers]

    def _module_values(self) -> dict[str, dict[str, Any]]:
        """The data among `module_members`. It may have changed since the import."""
        return {
            module: {name: value for name, value in members.items() if is_data(value)}
            for module, members in self.module_members().items()
        }

    def _add(self, value: Any) -> None:
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, bytes):
                self._digest.update(b"%d:%b" % (len(item), item))
            elif item is None or isinstance(item, str | int | float | complex | np.generic):
                if type(item) is str and len(self._texts) < _MOST_TEXTS:
                    self._texts.append(item)
                pending.append(f"{type(item).__name__} {item!r}".encode(errors="replace"))
            elif isinstance(item, tuple):
                pending += [len(item), *item]
            elif id(item) in self._seen:
                pending.append(self._seen[id(item)][0])
            else:
                self._seen[id(item)] = (len(self._seen), item)
                pending += [type(item).__name__, *self._parts(item)]

    def _parts(self, item: Any) -> Iterator[Any]:
        if isinstance(item, types.FunctionType):
            yield from self._function_parts(item)
        elif isinstance(item, types.CodeType):
            yield code_parts(item)
        elif isinstance(item, types.ModuleType):
            yield from self._module_parts(item)
        elif isinstance(item, type):
            yield item.__qualname__
            if is_jitclass(item):
                plain, fields = decorated.jitclass_definition(item)
                yield (plain,), [(k, _without_address(v)) for k, v in fields.items()]
            if not is_installed(item.__module__):
                yield item.__bases__, [vars(item).get(name) for name in _CTYPES_LAYOUT]
                yield {k: v for k, v in vars(item).items() if is_code(v) or not k.startswith("_")}
        elif isinstance(item, Mapping):
            yield from item.items()
        elif isinstance(item, list) and len(item) > _MOST_TEXTS and set(map(type, item)) <= {int, float, str}:
            yield repr(item).encode(errors="replace")
        elif isinstance(item, list):
            yield from item
        elif isinstance(item, set | frozenset):
            yield from sorted(map(repr, item))
        elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
            in_place = type(item) is np.ndarray and item.nbytes
            content = item.ravel("K").view(np.uint8).data if in_place else item.tobytes()
            yield str(item.dtype), item.shape, item.strides, hashlib.sha256(content).digest()
        elif isinstance(item, Path):
            yield str(item)
        elif isinstance(item, functools.partial):
            yield item.func, item.args, item.keywords
        elif isinstance(item, types.MethodType):
            yield item.__func__, item.__self__
        elif isinstance(item, types.BuiltinMethodType) and is_data(item.__self__):
            yield item.__name__, item.__self__
        elif isinstance(item, staticmethod | classmethod):
            yield item.__func__
        elif isinstance(item, property):
            yield item.fget
        else:
            yield from self._object_parts(item)

    def _function_parts(self, function: types.FunctionType) -> Iterator[Any]:
        yield function.__defaults__, function.__kwdefaults__
        installed = is_installed(function.__globals__.get("__name__")) and not user_file(function.__globals__)
        if not installed or function.__module__.startswith("xlalab."):
            for cell in function.__closure__ or ():
                with contextlib.suppress(ValueError):  # an empty cell
                    yield cell.cell_contents
        if installed:
            yield function.__module__, function.__qualname__, getattr(function, "__wrapped__", None)
            return
        self.functions.append(function)
        yield function.__code__, overloads(function)
        names = global_names(function.__code__)
        yield {name: function.__globals__[name] for name in names if name in function.__globals__}

    def _module_parts(self, module: types.ModuleType) -> Iterator[Any]:
        yield module.__name__
        if file := user_file(module):
            self.modules.append(module)
            yield file_hash(file)
            members = vars(module).values()
            yield [member for member in members if inspect.ismodule(member) or callable(member)]

    def _object_parts(self, item: Any) -> Iterator[Any]:
        if wrapped := wrapped_function(item):
            # A decorator's state holds compiled code and counters, which change without an edit.
            options, local_types, fixed = decorated.compile_options(item)
            yield wrapped, {name: options[name] for name in sorted(options)}, repr(local_types), repr(fixed)
            yield _jax_definition(item)
        elif decorated.is_stencil(item):
            yield decorated.stencil_definition(item)
        elif not is_installed(type(item).__module__) or type(item).__module__.startswith("xlalab."):
            yield type(item), attributes(item)
        else:
            with contextlib.suppress(Exception):  # What cannot be pickled is refused later, by name.
                yield pickle.dumps(item)


def attributes(value: Any) -> dict[str, Any]:
    """An object's own attributes, whether in slots or in its dictionary."""
    members = (member for kind in type(value).__mro__ for member in vars(kind).values())
    slots = [member.__name__ for member in members if isinstance(member, types.MemberDescriptorType)]
    return {name: own_attribute(value, name) for name in slots} | dict(own_attribute(value, "__dict__") or {})


def _jax_definition(item: Any) -> list[Any]:
    """What a JAX wrapper holds besides its function: the options of `jit`, or the rules of a derivative."""
    if _package(item) not in ("jax", "jaxlib"):
        return []
    held = getattr(item, "__dict__", {})
    options = [getattr(held.get("_jit_info"), name, None) for name in _JIT_OPTIONS]
    return [repr(options), *(held.get(rule) for rule in ("fwd", "bwd", "jvp"))]


def _package(item: Any) -> str:
    named = item if isinstance(item, type | types.FunctionType) else type(item)
    return str(item.__name__ if isinstance(item, types.ModuleType) else named.__module__).partition(".")[0]


def _without_address(numba_type: Any) -> str:
    return re.sub(r"#\w+", "", str(numba_type))


def file_hash(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return "gone"


@functools.cache
def instrument_hash() -> str:
    """A hash of xlalab's part of the measured code: the studies, the components and the timing loop."""
    package = Path(__file__).parents[2]
    files = sorted(
        f for part in ("jit", "native", "xla", "measure", "studies") for f in (package / part).rglob("*.py")
    )
    return Fingerprint([file_hash(file) for file in files]).hex
