"""Instances of a jitclass, which numba can neither copy nor compare."""

import functools
from typing import Any

from numba import njit, types
from numba.extending import intrinsic

from xlalab.jit.internals import imp_dtor


def blank_like(instance: Any) -> Any:
    """A new instance with zeroed fields, made without its constructor."""
    return _blank_maker()(instance)


@functools.cache
def _blank_maker() -> Any:
    return njit(lambda instance: _blank(instance))


@intrinsic
def _blank(typingctx: Any, kind: Any) -> Any:
    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        layout = context.get_data_type(kind.get_data_type())
        size = context.get_constant(types.uintp, context.get_abi_sizeof(layout))
        instance = context.make_helper(builder, kind)
        instance.meminfo = context.nrt.meminfo_alloc_dtor(
            builder, size, imp_dtor(context, builder.module, kind)
        )
        instance.data = builder.bitcast(
            context.nrt.meminfo_data(builder, instance.meminfo), layout.as_pointer()
        )
        builder.store(layout(None), instance.data)
        return instance._getvalue()

    return kind(kind), codegen
