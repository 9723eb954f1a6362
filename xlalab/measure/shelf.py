"""Cached folders that are slow to make, such as builds. Each is either complete or absent."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from xlalab import paths
from xlalab.errors import XlalabError

_IN_USE_SECONDS = 24 * 3600


def folder_for(kind: str, key: object, make: Callable[[Path], object], most: int) -> Path:
    """The folder for this key, which `make` fills if it is new.

    The `most` recently used folders of each kind are kept, and so is any that was used in the last day.
    """
    folder = place(kind, key)
    try:
        if not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            _prune(folder.parent, most)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
                (draft := Path(scratch) / folder.name).mkdir()
                make(draft)
                with contextlib.suppress(OSError):  # Another process may have made it meanwhile.
                    draft.rename(folder)
        os.utime(folder)
    except OSError as error:
        raise XlalabError(f"cannot fill the cache in {folder.parent}: {error}") from None
    return folder


def place(kind: str, key: object) -> Path:
    return paths.cache() / kind / hashlib.sha256(ascii(key).encode()).hexdigest()[:20]


def _prune(parent: Path, most: int) -> None:
    """Remove old folders. A name that starts with a dot is a draft that a killed process left behind."""
    with contextlib.suppress(FileNotFoundError):
        newest_first = sorted(((f.stat().st_mtime, f) for f in parent.iterdir()), reverse=True)
        for rank, (used, folder) in enumerate(newest_first):
            if (rank >= most or folder.name.startswith(".")) and time.time() - used > _IN_USE_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)
