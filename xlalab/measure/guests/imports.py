"""Keeps the user's working tree out of a guest, however their environment would import it."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from xlalab.errors import XlalabError
from xlalab.measure.guests.program import Isolation

_STANDARD = Path(os.__file__).parent
exempt = {"xlalab"}  # top-level modules that are never redirected to a guest's copy
kept: dict[str, Path] = {}  # a suite's modules and packages, which every revision takes from these folders


class OwnModules:
    """A finder that comes before all others, and so before the hooks of editable installs."""

    def __init__(self, isolation: Isolation) -> None:
        self._folders = {name: list(isolation.paths) for name in isolation.owned}  # by top-level module
        self._mirror, self._refused = isolation.mirror, isolation.refused

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> Any:
        if name in kept:
            return self._found(name, [str(kept[name])])
        if any(name.startswith(f"{package}.") for package in kept):
            return self._found(name, path or ())
        spec = None
        try:
            return (spec := self._of_revision(name, path, target))
        finally:
            # It is no ImportError, since the code might then fall back on something else in silence.
            if name in self._refused and not (spec and spec.has_location):
                raise XlalabError(f"it imports {name}, and {self._refused[name]}")

    def _of_revision(self, name: str, path: Sequence[str] | None, target: Any) -> Any:
        top = name.partition(".")[0]
        if top not in self._folders or top in exempt:
            others = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
            if not (copy := self._in_copy(spec := next(filter(None, others), None))):
                return spec
            if name != top:  # a part of a namespace package
                return self._found(name, [copy])
            self._folders[top] = [copy]
        return self._found(name, self._folders[top] if path is None else path)

    def _found(self, name: str, folders: Sequence[str]) -> Any:
        if spec := PathFinder.find_spec(name, folders):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)

    def _in_copy(self, spec: Any) -> str | None:
        """For a module in the user's checkout, such as a sibling package: the same folder in the copy."""
        if not (self._mirror and spec and spec.has_location) or spec.name.partition(".")[0] in exempt:
            return None
        checkout, copy = self._mirror
        file = Path(spec.origin)
        # A suite's copy lies among links to the checkout.
        folder = (file.parent if spec.submodule_search_locations else file).resolve().parent
        if any(part.endswith("-packages") for part in folder.parts) or folder.is_relative_to(_STANDARD):
            return None
        if not folder.is_relative_to(checkout) or folder.is_relative_to(copy):
            return None
        return str(copy / folder.relative_to(checkout))
