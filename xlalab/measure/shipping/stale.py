"""Guards against timing code that the user has since edited."""

import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from xlalab.errors import InputError
from xlalab.measure.shipping.fingerprint import Fingerprint, code_parts, file_hash
from xlalab.measure.shipping.origins import user_file

# Each module's spec, which a reload replaces, and its file's hash when we first met that spec.
_first_seen: dict[str, tuple[Any, str]] = {}


def following(function: Callable[..., Any]) -> Callable[[], Callable[..., Any]]:
    """Gives the function, or its successor once the cell that defines it has been run again."""
    inner = getattr(function, "py_func", None) or getattr(function, "__wrapped__", function)
    namespace = getattr(inner, "__globals__", {})
    name = getattr(inner, "__name__", "")
    if namespace.get(name) is not function:
        return lambda: function
    return lambda: namespace[name] if callable(namespace.get(name)) else function


def refuse_stale(reached: Fingerprint) -> None:
    """Raise if a module's file has changed since it was imported."""
    for module in reached.user_modules():
        file = Path(str(module.__file__))
        if _first_seen.get(module.__name__, (None,))[0] is not module.__spec__:
            _first_seen[module.__name__] = (module.__spec__, file_hash(file))
        functions = [function for function in reached.functions if function.__code__.co_filename == str(file)]
        if _first_seen[module.__name__][1] != file_hash(file) or _outdated(functions, file):
            raise InputError(
                f"{file.name} has changed since it was imported, so its old code would be timed: "
                f"call importlib.reload({module.__name__}) and take its functions anew, or restart the kernel"
            )


def _outdated(functions: list[types.FunctionType], file: Path) -> bool:
    try:
        if file.stat().st_mtime < psutil.Process().create_time() - 1:
            return False
        on_disk = {
            code_parts(code)
            for code in _all_code(compile(file.read_bytes(), file, "exec", dont_inherit=True))
        }
    except (OSError, SyntaxError):
        return True
    # pytest rewrites the functions that assert, which then never match their source.
    plain = (f for f in functions if "@pytest_ar" not in f.__code__.co_names)
    return any(code_parts(function.__code__) not in on_disk for function in plain)


def _all_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _all_code(constant)


def loaded_user_files() -> dict[Path, str]:
    """The hash of every module of the user's that this process has imported."""
    return {file: file_hash(file) for module in list(sys.modules.values()) if (file := user_file(module))}
