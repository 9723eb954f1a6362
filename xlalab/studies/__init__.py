"""Finding a study. It is the `STUDY` of a module in `catalog`, or of a file of the user's."""

import dataclasses
import importlib
import os
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

from xlalab.errors import InputError, unknown

if TYPE_CHECKING:
    from xlalab.studies.study import Study

CATALOG = f"{__name__}.catalog"


def names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules([Path(__file__).with_name("catalog")]))


def find(name: str | os.PathLike[str]) -> "Study":
    """A shipped study by its name, or your own by the path of the `.py` file that defines `STUDY`."""
    if isinstance(name, str | os.PathLike) and Path(name).suffix == ".py":
        return _in_file(Path(name))
    if name not in names():
        raise InputError(f"{unknown('study', name, names())}, or give the .py file of your own")
    return importlib.import_module(f"{CATALOG}.{name}").STUDY


def _in_file(path: Path) -> "Study":
    from xlalab.studies.files import run_file
    from xlalab.studies.study import Study

    defined, file = run_file(path)
    if "STUDY" not in defined:
        raise InputError(f"{path.name} defines no study: it needs STUDY = Study(...)")
    if not isinstance(study := defined["STUDY"], Study):
        raise InputError(f"STUDY in {path.name} is a {type(study).__name__}, not a Study")
    return dataclasses.replace(study, file=file)
