"""The shipped studies. Each is a module in `catalog` that defines `STUDY`."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

from xlalab.errors import unknown
from xlalab.studies import catalog

if TYPE_CHECKING:
    from xlalab.studies.study import Study


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(catalog.__path__))


def find(name: str) -> "Study":
    if name not in names():
        raise unknown("study", name, names())
    return importlib.import_module(f"{catalog.__name__}.{name}").STUDY
