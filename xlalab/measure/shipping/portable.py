"""Functions for a process that may have other releases of Python, numba and JAX."""

import ast
import io
import linecache
import pickle
import types
from typing import Any

from xlalab.jit import decorated
from xlalab.jit.functions import all_code
from xlalab.measure.shipping.origins import is_installed
from xlalab.measure.shipping.pickling import Pickler

_OF_JIT = ("static_argnums", "static_argnames", "donate_argnums", "keep_unused")


class _Portable(Pickler):
    as_source = False

    def reducer_override(self, value: Any) -> Any:
        if self.as_source and isinstance(value, types.CodeType):
            if not (source := "".join(linecache.getlines(value.co_filename))):
                raise pickle.PicklingError(
                    f"another Python needs the source of {value.co_qualname}, which is lost"
                )
            return _compiled, (
                source,
                value.co_filename,
                value.co_qualname,
                value.co_firstlineno,
                _columns(value),
            )
        is_own = not is_installed(getattr(getattr(value, "__wrapped__", None), "__module__", "builtins"))
        if decorated.is_dispatcher(value) and is_own:
            options, variables, signatures = decorated.compile_options(value)
            return _numba_jit, (
                value.py_func,
                [_spelled(each) for each in signatures],
                {**options, "locals": variables},
            )
        if type(value).__name__ == "PjitFunction" and is_own:
            options = {name: own for name in _OF_JIT if (own := getattr(value._jit_info, name))}
            if of_compiler := getattr(value._jit_info, "compiler_options_kvs", None):
                options["compiler_options"] = dict(of_compiler)
            if getattr(value._jit_info, "user_specified_in_shardings", False):
                raise pickle.PicklingError("a jitted function with shardings must be made inside the variant")
            return _jax_jit, (value.__wrapped__, options)
        return super().reducer_override(value)


def dumps(value: Any, as_source: bool) -> bytes:
    """Decorators are applied again there. Bytecode serves one Python only, so it may go `as_source`."""
    pickler = _Portable(buffer := io.BytesIO())
    pickler.as_source = as_source
    pickler.dump(value)
    return buffer.getvalue()


def _columns(code: types.CodeType) -> set[tuple[int | None, ...]]:
    """They tell apart the lambdas of one line."""
    return {(line, start, end) for line, _, start, end in code.co_positions() if start}


def _compiled(
    source: str, file: str, name: str, line: int, columns: set[tuple[int | None, ...]]
) -> types.CodeType:
    whole = compile(source, file, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    last = name.rpartition(".")[2]  # From Python 3.12 a comprehension is no part of a qualified name.
    found = [code for code in all_code(whole) if (code.co_name, code.co_firstlineno) == (last, line)]
    if not found:
        raise pickle.UnpicklingError(f"{name} is no longer in its file")
    return max(found, key=lambda code: len(_columns(code) & columns))


def _spelled(signature: Any) -> str:
    return f"{signature.return_type!r}({', '.join(map(repr, signature.args))})"


def _numba_jit(function: Any, signatures: list[str], options: dict[str, Any]) -> Any:
    import numba

    return numba.jit(signatures or None, **options)(function)


def _jax_jit(function: Any, options: dict[str, Any]) -> Any:
    import jax

    return jax.jit(function, **options)
