"""Takes apart the objects that numba's decorators make, to hash or send them, and rebuilds them.

numba is imported only for a value of its own, or when something else has imported it.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

Overload = tuple[Callable[..., Any], dict[str, Any]]  # what `@overload` decorated, and its options


@functools.cache
def _internals() -> Any:
    import numba  # noqa: F401  (A guest's hook on this import needs `internals` too, and so must come first.)

    from xlalab.jit import internals

    return internals


def _is_numbas(value: Any) -> bool:
    """Also runs the check of numba, since callers would read a removed attribute as an unset one."""
    return str(type(value).__module__).startswith("numba.") and _internals() is not None


def is_dispatcher(value: Any) -> bool:
    return _is_numbas(value) and type(value) is _internals().CPUDispatcher


def is_compiled(kernel: Any) -> bool:
    """Whether it can be timed inside compiled code."""
    is_jitted = _is_numbas(kernel) and isinstance(kernel, _internals().Dispatcher)
    return is_jitted and not kernel.targetoptions.get("forceobj")


def is_intrinsic(value: Any) -> bool:
    return _is_numbas(value) and isinstance(value, _internals().Intrinsic)


def intrinsic_definition(intrinsic: Any) -> Callable[..., Any]:
    return intrinsic._defn


def instance_fields(value: Any) -> dict[str, Any] | None:
    """The fields of an instance of a jitclass, or None for any other value."""
    if not (sys.modules.get("numba") and isinstance(value, _internals().Box)):
        return None
    return {name: getattr(value, name) for name in sys.modules["numba"].typeof(value).struct}


def dispatcher_state(dispatcher: Any, identity: str) -> dict[str, Any]:
    """The input of `rebuild_dispatcher`. States with the same identity rebuild to the same object."""
    return dict(dispatcher._reduce_states(), uuid=identity)


def rebuild_dispatcher(state: dict[str, Any]) -> Any:
    if state["py_func"].__module__ == "__main__":
        # Object mode reads globals from the function's module. With no module it uses the function's own.
        state["py_func"].__module__ = None
    return _internals().CPUDispatcher._rebuild(**state)


def ufunc_dispatcher(value: Any) -> Any:
    """The object that holds a `@vectorize` or `@guvectorize` function and its options, or else None."""
    return getattr(value, "_dispatcher", None) if _is_numbas(value) else None


def compile_options(value: Any) -> tuple[dict[str, Any], Any, list[Any]]:
    """A decorator's options, its types for local variables, and its signatures if it takes no others."""
    if not _is_numbas(value):
        return {}, None, []
    # Other objects than dispatchers lack some of these attributes.
    fixed = [] if getattr(value, "_can_compile", True) else value.nopython_signatures
    return getattr(value, "targetoptions", {}), getattr(value, "locals", None), fixed


def is_stencil(value: Any) -> bool:
    return _is_numbas(value) and type(value) is _internals().StencilFunc


def stencil_definition(stencil: Any) -> tuple[Callable[..., Any], str, dict[str, Any]]:
    """Its function, its border mode and its options."""
    return stencil.kernel_ir.func_id.func, stencil.mode, stencil.options


def is_jitclass(value: Any) -> bool:
    return _is_numbas(value) and type(value) is _internals().JitClassType


def jitclass_definition(kind: Any) -> tuple[type, dict[str, Any]]:
    """The class that was decorated, and the numba type of each field."""
    return kind.__bases__[0], dict(kind.class_type.struct)


def overloads(function: Any) -> list[Overload]:
    """What `@overload` and `@register_jitable` have told numba about a function."""
    if not sys.modules.get("numba"):
        return []
    return [
        (t._overload_func, {"jit_options": t._jit_options, "strict": t._strict, "inline": t._inline._inline})
        for overloaded, numba_type in _internals().builtin_registry.globals
        if overloaded is function
        for t in getattr(numba_type, "templates", ())
        if hasattr(t, "_overload_func")  # Other templates type a function without implementing it.
    ]


def is_typed(value: Any) -> bool:
    """Whether it is numba's List or Dict. Looking those up by name would import them at every call."""
    return type(value).__module__ in ("numba.typed.typedlist", "numba.typed.typeddict")


def extensions() -> list[tuple[Any, Callable[..., Any]]]:
    """What numba has been taught: each function, attribute's name or class, with the function for it."""
    if not sys.modules.get("numba"):
        return []
    registry = _internals().builtin_registry
    templates = [(f, t) for f, numba_type in registry.globals for t in getattr(numba_type, "templates", ())]
    templates += [(getattr(t, "_attr", None), t) for t in registry.attributes]
    found = [(taught, t._overload_func) for taught, t in templates if hasattr(t, "_overload_func")]
    return [*found, *_internals().typeof_impl.registry.items()]
