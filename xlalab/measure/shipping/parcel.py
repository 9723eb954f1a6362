"""The user's code, packed with what it depends on and a pickle would leave behind.

That is the present values in their modules, and what they have registered with numba and JAX.
"""

import dis
import gc
import inspect
import itertools
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xlalab.errors import XlalabError, one_line
from xlalab.jit import decorated
from xlalab.jit.functions import all_code, own_attribute
from xlalab.jit.parts import UnsupportedNumbaError
from xlalab.measure.copies import disarm, has_finaliser
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.shipping.origins import is_installed, user_file

ByModule = Mapping[str, Mapping[str, Any]]  # by module, then by name


class StaysError(XlalabError):
    """The code cannot be sent, or cannot be copied. The message says why."""


@dataclass(frozen=True)
class Parcel:
    content: bytes
    values: ByModule  # the hash of each value in the user's modules, and its pickle if it has one
    origins: ByModule  # where their functions come from

    def opened(self) -> Any:
        """The value, in another process. Raises if it would not be what it is in the user's."""
        if any(_unlike(self.values)) or any(_from_elsewhere(self.origins)):
            # Compiled code holds a module's values as constants, so only a new import picks up new ones.
            for name in [name for name, module in list(sys.modules.items()) if user_file(module)]:
                del sys.modules[name]
        value = _unwrapped(*pickle.loads(self.content))
        for name in _from_elsewhere(self.origins):
            raise StaysError(f"{name} is not what importing its module gives")
        for module, name, pickled in list(_unlike(self.values)):
            if pickled is None:
                raise StaysError(f"{module.__name__}.{name} has changed since the import, and has no copy")
            setattr(module, name, pickle.loads(pickled))
        return value


def packed(value: Any, reached: Fingerprint) -> Parcel:
    """`reached` is the value's fingerprint. Raises StaysError if another process cannot be given it."""
    for reason in (*_patches(reached), *_registrations(reached)):
        raise StaysError(reason)
    values = {
        module: {name: (Fingerprint(each).hex, _pickle_or_none(each)) for name, each in own.items()}
        for module, own in reached.module_values.items()
    }
    origins = {
        module: {name: _origin(member) for name, member in own.items() if callable(member)}
        | {"__file__": str(sys.modules[module].__file__)}
        for module, own in reached.module_members().items()
    }
    return Parcel(_attempt(pickling.dumps, _wrapped(value, reached)), values, origins)


def copied(value: Any, reached: Fingerprint) -> Any:
    """A copy in this process, through which none of the user's objects can be reached. Raises StaysError."""
    for reason in (*_patches(reached), *_imports_of_own_modules(reached)):
        raise StaysError(reason)
    return _unwrapped(*_attempt(pickling.copy_of, _wrapped(value, reached)))


def _attempt(copy: Any, value: Any) -> Any:
    try:
        return copy(value)
    except UnsupportedNumbaError:
        raise
    except MemoryError:
        raise StaysError("there is no memory for xlalab's copy of its data") from None
    except Exception as error:
        raise StaysError(one_line(error)) from None


def _pickle_or_none(value: Any) -> bytes | None:
    try:
        return bytes(_attempt(pickling.dumps, value))
    except StaysError:
        return None


def _wrapped(value: Any, reached: Fingerprint) -> tuple[Any, ...]:
    overloaded = [(f, found) for f in reached.functions if (found := decorated.overloads(f))]
    owners = [item for item in reached.objects if has_finaliser(item) and _pickle_or_none(item)]
    return value, reached.named_in_text, overloaded, list(_pytrees(reached)), owners


def _unwrapped(value: Any, named_in_text: Any, overloaded: Any, pytrees: Any, owners: Any) -> Any:
    """What a module registers, it has registered here too when it was imported."""
    disarm(owners)
    for function, found in named_in_text:
        function.__globals__.update(found | function.__globals__)
    for function, overloads in overloaded:
        if not decorated.overloads(function):
            from numba.extending import overload

            for implementation, options in overloads:
                overload(function, **options)(implementation)
    for register, kind, *arguments in pytrees:
        if kind not in _registered_pytrees():
            register(kind, *arguments)
    return value


def _registered_pytrees() -> Mapping[type, Sequence[Any]]:
    """Each class with its functions to flatten and unflatten, or else with the names of its fields."""
    if not (trees := sys.modules.get("jax._src.tree_util")):
        return {}
    if hasattr(trees, "_registry"):
        return dict(trees._registry)
    # Later releases keep them only in C++, which shows the collector each class twice and then its parts.
    found: dict[Any, list[Any]] = {}
    parts: list[Any] = []
    for item, following in itertools.pairwise([*gc.get_referents(trees.default_registry), None]):
        if isinstance(item, type) and item is following and item not in found:
            parts = found[item] = []
        else:
            parts.append(item)
    return {kind: own[1:] for kind, own in found.items()}


def _pytrees(reached: Fingerprint) -> Iterator[tuple[Any, ...]]:
    """For each class that the user has made a pytree, the call that does so again."""
    classes = {item for item in reached.objects if isinstance(item, type)}
    for kind, parts in _registered_pytrees().items():
        if not (any(map(_is_users, parts[1:2])) if is_installed(kind.__module__) else kind in classes):
            continue
        trees = sys.modules["jax"].tree_util
        if not any(map(callable, parts)):
            yield _as_dataclass(kind, parts)
            continue
        # JAX keeps only these two functions. The closure of its own shows how the class was registered.
        flatten, unflatten, *_ = parts
        given = {} if _is_users(flatten) or not inspect.isfunction(flatten) else _closure(flatten)
        if "data_fields" in given:
            yield _as_dataclass(kind, [*given["data_fields"], *given["meta_fields"]])
        elif with_keys := given.get("flatten_with_keys") or getattr(kind, "tree_flatten_with_keys", None):
            yield trees.register_pytree_with_keys, kind, with_keys, unflatten, flatten
        else:
            yield trees.register_pytree_node, kind, flatten, unflatten


def _as_dataclass(kind: type, fields: Sequence[str]) -> tuple[Any, ...]:
    """Flattening an instance whose fields hold their own names shows which of them are data."""
    trees = sys.modules["jax"].tree_util
    instance: Any = object.__new__(kind)
    for name in fields:
        object.__setattr__(instance, name, name)
    data = trees.tree_leaves(instance)
    dropped = [name for name in getattr(kind, "__dataclass_fields__", ()) if name not in fields]
    return trees.register_dataclass, kind, data, [name for name in fields if name not in data], dropped


def _closure(function: Any) -> Mapping[str, Any]:
    return inspect.getclosurevars(function).nonlocals


def _is_users(value: Any) -> bool:
    if inspect.isfunction(value):
        home = value.__globals__
        return home.get("__name__") == "__main__" or user_file(home) is not None
    return isinstance(value, type) and value.__module__ in sys.modules and not is_installed(value.__module__)


def _patches(reached: Fingerprint) -> Iterator[str]:
    """The members of installed modules and classes that the code names, and that the user has put there."""
    names = reached.names
    owners = [
        item if inspect.ismodule(item) or isinstance(item, type) else type(item) for item in reached.objects
    ]
    owners = list({id(owner): owner for owner in owners}.values())
    seen = set(map(id, owners))
    for owner in owners:
        if is_installed(owner.__name__ if inspect.ismodule(owner) else owner.__module__):
            for name in names & vars(owner).keys():
                member = vars(owner)[name]
                if inspect.ismodule(member) or (isinstance(member, type) and not _is_users(member)):
                    owners += [member] * (id(member) not in seen)
                    seen.add(id(member))
                elif any(map(_is_users, (member, *_held_by(member)))):
                    yield f"you have put your own {name} in {owner.__name__}"


def _held_by(member: Any) -> list[Any]:
    """What a property, a pandas accessor or a `singledispatch` function passes its calls to."""
    held = list((own_attribute(member, "__dict__") or {}).values())
    dispatched = own_attribute(member, "registry")
    return [
        own_attribute(member, "fget"),
        *held,
        *(dispatched.values() if isinstance(dispatched, Mapping) else ()),
    ]


def _registrations(reached: Fingerprint) -> Iterator[str]:
    """What the user's process has registered, and the worker would not."""
    if "ffi_call" in reached.names:
        yield "it calls a target that is registered with JAX by name"
    if "numba" in reached.libraries:
        names, imported = reached.names, [vars(module) for module in reached.user_modules()]
        for taught, function in decorated.extensions():
            # The overloads of the user's own functions are sent with them.
            if _is_users(function) and not (inspect.isfunction(taught) and _is_users(taught)):
                name = taught if isinstance(taught, str) else getattr(taught, "__name__", "")
                is_used = name in names or any(item is taught for item in reached.objects)
                if is_used and not any(function.__globals__ is module for module in imported):
                    yield f"you have taught numba {name}"


def _imports_of_own_modules(reached: Fingerprint) -> Iterator[str]:
    """An import inside a function gives the real module, whatever was copied."""
    for function in reached.functions:
        package = function.__globals__.get("__package__")
        for step in (step for code in all_code(function.__code__) for step in dis.get_instructions(code)):
            if step.opname == "IMPORT_NAME":
                modules = map(sys.modules.get, (step.argval, f"{package}.{step.argval}".rstrip(".")))
                if step.argval == "__main__" or any(map(user_file, modules)):
                    yield f"{function.__name__} imports your module {step.argval or package}"


def _from_elsewhere(wanted: ByModule) -> Iterator[str]:
    for module in wanted.keys() & sys.modules.keys():
        for name, origin in wanted[module].items():
            if _origin(vars(sys.modules[module]).get(name)) != origin:
                yield f"{module}.{name}"


def _origin(member: Any) -> str:
    """A file's name, or where a callable was defined and what kind it is."""
    if isinstance(member, str):
        return member
    return (
        f"{type(member).__name__} {getattr(member, '__module__', '')} {getattr(member, '__qualname__', '')}"
    )


def _unlike(values: ByModule) -> Iterator[tuple[Any, str, bytes | None]]:
    for module in map(sys.modules.get, values.keys() & sys.modules.keys()):
        assert module
        for name, (digest, pickled) in values[module.__name__].items():
            if Fingerprint(vars(module).get(name, ...)).hex != digest:
                yield module, name, pickled
