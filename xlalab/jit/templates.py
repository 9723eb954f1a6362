"""Typing rules for operations that are lowered in place, where an overload would compile a function."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import infer_getattr

from xlalab.jit.internals import AbstractTemplate, AttributeTemplate, Conversion, cpu_target, infer_global

Rule = Callable[..., Any]

SAFE_CONVERSION = Conversion.safe  # an answer of a type's `can_convert_to`


def call_typing(*functions: Any) -> Callable[[Rule], Rule]:
    """Decorate `rule(argument types) -> signature or None`, to type calls of these functions."""

    def register(rule: Rule) -> Rule:
        class Typing(AbstractTemplate):
            def generic(self, args: Any, kws: Any) -> Any:
                return rule(args)

        for function in functions:
            infer_global(function)(Typing)
        return rule

    return register


def attribute_typing(type_class: type) -> Callable[[Rule], Rule]:
    """Decorate `rule(owner's type, name) -> type or None`, to type the attributes of a class of types."""

    def register(rule: Rule) -> Rule:
        class Typing(AttributeTemplate):
            key = type_class

            def generic_resolve(self, owner: Any, name: str) -> Any:
                return rule(owner, name)

        infer_getattr(Typing)
        return rule

    return register


def function_type(function: Any, signature: Any, codegen: Callable[..., Any]) -> Any:
    """The numba type of an object that has one signature, and whose calls `codegen` emits."""

    class Typing(AbstractTemplate):
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            return self.context.resolve_overload(self.key, [signature], args, kws)

    cpu_target.target_context.insert_func_defn([(codegen, function, signature.args)])
    return types.Function(Typing)


def bound_function(numba_type: Any) -> Any:
    """The object that was given to `function_type`."""
    return numba_type.typing_key
