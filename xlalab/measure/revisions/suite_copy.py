"""One side's own copy of a suite, which may write files beside itself or in its working folder."""

import os
import shutil
from pathlib import Path

_NOT_COPIED = (".git", ".asv", "__pycache__")
_OF_ENVIRONMENTS = ("pyvenv.cfg", "asv-env-info.json", "conda-meta")


def copy_of(suite: Path, top: Path, mirror: Path) -> Path:
    """The folder or file `suite`, in a `mirror` of the folder `top`. It is copied only once.

    The folders above it link to all else that they hold, so that its paths still lead to the project's data.
    """
    for above in (folder for folder in reversed(suite.parents) if folder.is_relative_to(top)):
        if (own := mirror / above.relative_to(top)).is_symlink() or not own.exists():
            own.unlink(missing_ok=True)
            own.mkdir(parents=True)
            for other in above.iterdir():
                (own / other.name).symlink_to(other)
    if (copy := mirror / suite.relative_to(top)).is_symlink():
        copy.unlink()
        if suite.is_dir():
            shutil.copytree(suite, copy, ignore=_not_copied, ignore_dangling_symlinks=True)
        else:
            shutil.copy(suite, copy)
    return copy


def _not_copied(folder: str, names: list[str]) -> list[str]:
    def is_environment(name: str) -> bool:
        return any(os.path.lexists(Path(folder, name, sign)) for sign in _OF_ENVIRONMENTS)

    return [name for name in names if name in _NOT_COPIED or is_environment(name)]
