"""A study in a file of the user's."""

import ast
import hashlib
import sys
import traceback
import types
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xlalab.errors import InputError, one_line
from xlalab.measure.shipping.origins import user_file

# No module has this name once the file has run, so its code is copied to the worker as a cell's is.
_MODULE = "__study__"


@dataclass(frozen=True)
class StudyFile:
    path: Path
    digest: str  # of the source that was run

    def refuse_edited(self) -> None:
        if _digest(_source(self.path)) != self.digest:
            raise InputError(
                f"{self.path.name} has changed since it was loaded, so its old code would be timed: "
                f"call xlalab.study({str(self.path)!r}) again"
            )


def run_file(given: Path) -> tuple[dict[str, Any], StudyFile]:
    """The names that the file defines. It is run anew each time, and may import the files beside it."""
    path = given.expanduser().resolve()
    source = _source(path)
    try:
        tree = ast.parse(source, path)
        code = compile(tree, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        line = f", line {number}" if (number := getattr(error, "lineno", None)) else ""
        raise InputError(f"{path.name}{line}: not valid Python: {getattr(error, 'msg', error)}") from None
    _refuse_namesakes(tree, path)
    sys.path[:] = dict.fromkeys([str(path.parent), *sys.path])
    module = sys.modules[_MODULE] = types.ModuleType(_MODULE)  # `dataclass` looks its module up
    module.__file__ = str(path)
    try:
        exec(code, vars(module))
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        number = [frame.lineno for frame in frames if frame.filename == str(path)][-1]
        raise InputError(f"{path.name}, line {number}: {one_line(error)}") from error
    finally:
        sys.modules.pop(_MODULE, None)
    return vars(module), StudyFile(path, _digest(source))


def refuse_run_while_loading() -> None:
    if _MODULE in sys.modules:
        raise InputError('the file starts a run when it is loaded: put that under if __name__ == "__main__"')


def _refuse_namesakes(tree: ast.Module, path: Path) -> None:
    """Python imports a name once, so a second study would get the first one's `kernels.py`."""
    names = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    for name in (name.partition(".")[0] for name in names):
        beside = [file for file in (f"{name}.py", f"{name}/__init__.py") if (path.parent / file).is_file()]
        loaded = user_file(sys.modules.get(name))
        if beside and loaded and loaded.resolve() not in [(path.parent / file).resolve() for file in beside]:
            raise InputError(
                f"{path.name} imports {name}, which was already imported from {loaded}: "
                "rename one of the two, or restart the kernel"
            )


def _source(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _digest(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
