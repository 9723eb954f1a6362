"""From a JAX function to its Module."""

from collections.abc import Callable
from typing import Any

from xlalab.errors import InputError, XlalabError
from xlalab.xla.hlo.module import Module
from xlalab.xla.hlo.parser import parse


def from_jax(function: Callable[..., Any], *args: Any, optimized: bool = False, **kwargs: Any) -> Module:
    """The HLO of a function, jitted or not, on these arguments: as JAX emits it, or as XLA optimizes it."""
    if not callable(function):
        raise InputError(f"expected a function, not {type(function).__name__}")
    try:
        import jax
    except ImportError:
        raise XlalabError("reading a JAX function needs jax: pip install 'xlalab[jax]'") from None
    jitted: Any = function if hasattr(function, "lower") else jax.jit(function)
    lowered = jitted.lower(*args, **kwargs)
    text = lowered.compile().as_text() if optimized else lowered.as_text("hlo")
    return parse(text, f"<{getattr(function, '__name__', 'function')}>")
