"""Guards against timing code that the user has since edited."""

import os
import sys
import types
import weakref
from pathlib import Path
from typing import Any

import psutil

from xlalab import system
from xlalab.errors import InputError
from xlalab.jit import decorated
from xlalab.jit.functions import all_code, code_parts
from xlalab.measure.shipping.fingerprint import Fingerprint, file_hash
from xlalab.measure.shipping.origins import is_installed, is_installed_file, user_file

# Each module's spec, which a reload replaces, and its file's hash when we first met that spec.
_first_seen: dict[str, tuple[Any, str]] = {}
_compiled_from: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()  # by numba function
_CALLING_C = {"ctypes", "_ctypes", "cffi", "_cffi_backend"}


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
            code_parts(code) for code in all_code(compile(file.read_bytes(), file, "exec", dont_inherit=True))
        }
    except (OSError, SyntaxError):
        return True
    # pytest rewrites the functions that assert, which then never match their source.
    plain = (f for f in functions if "@pytest_ar" not in f.__code__.co_names)
    return any(code_parts(function.__code__) not in on_disk for function in plain)


def loaded_user_files() -> dict[Path, str]:
    """The hash of every module of the user's that this process has imported."""
    return {file: file_hash(file) for module in list(sys.modules.values()) if (file := user_file(module))}


def compile_edits(reached: Fingerprint) -> None:
    """Recompile edited code that is to be timed in this process.

    A compiled function would otherwise keep the callees that it was compiled with.
    """
    own = [
        f for f in reached.objects if decorated.is_dispatcher(f) and not is_installed(f.py_func.__module__)
    ]
    # A callee reaches less than its caller does, and so comes first.
    for function, code in sorted(((f, Fingerprint(f)) for f in own), key=lambda pair: len(pair[1].objects)):
        if _compiled_from.get(function) != code.hex and function.signatures:
            from xlalab.jit.program import forget_programs

            function.recompile()
            forget_programs()
        _compiled_from[function] = code.hex
    if reached.libraries & {"jax", "jaxlib"}:
        sys.modules["jax"].clear_caches()


def refuse_replaced_libraries(reached: Fingerprint) -> None:
    """Raise if code that is to be timed in this process uses a library that was rebuilt since it was loaded.

    A process cannot load a library a second time.
    """
    for file, replaced in system.loaded_libraries(os.getpid()).items():
        used = reached.libraries & {*_CALLING_C, file.name.partition(".")[0]}
        if replaced and used and file.exists() and not is_installed_file(file):
            raise InputError(
                f"{file.name} was built again after this process loaded it, so its old code would be timed: "
                "load it inside setup, or restart the kernel"
            )
