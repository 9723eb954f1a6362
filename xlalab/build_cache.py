"""What is slow to make, kept on disk by key. An entry is either complete or absent."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from xlalab import paths
from xlalab.errors import XlalabError

_IN_USE_SECONDS = 24 * 3600
_DRAFT = "draft-"
_OUR_NAME = re.compile(rf"[0-9a-f]{{20}}|[0-9a-f]{{64}}\.kernel|{_DRAFT}\w{{8}}")


def place(kind: str, key: object) -> Path:
    return paths.cache() / kind / _digest(key)[:20]


def folder_for(kind: str, key: object, make: Callable[[Path], object], most: int) -> Path:
    """The folder for this key, which `make` fills if it is new.

    The `most` recently used folders of each kind are kept, and so is any that was used in the last day.
    """
    folder = place(kind, key)

    def fill(draft: Path) -> None:
        draft.mkdir()
        make(draft)

    try:
        if not folder.is_dir():
            _prune(folder.parent, most, lambda status: 1)
            _publish(folder, fill)
        os.utime(folder)
    except OSError as error:
        raise XlalabError(f"cannot fill the cache in {folder.parent}: {error}") from None
    return folder


@dataclass(frozen=True)
class Files:
    """Compiled kernels. One that is damaged, or that another user could have written, counts as missing."""

    folder: Path
    most_bytes: int = 256 * 2**20

    def read(self, key: str) -> bytes | None:
        with contextlib.suppress(OSError), self._path(key).open("rb") as file:
            if _is_private(os.fstat(file.fileno())):
                checksum, _, packed = file.read().partition(b"\n")
                if checksum == _checksum(key, packed):
                    with contextlib.suppress(OSError):  # The folder may be read-only.
                        os.utime(self._path(key))
                    return zlib.decompress(packed)
        return None

    def write(self, key: str, content: bytes) -> None:
        """Does nothing where it cannot write."""
        packed = zlib.compress(content, 1)

        def fill(draft: Path) -> None:
            draft.touch(0o600)
            draft.write_bytes(_checksum(key, packed) + b"\n" + packed)

        with contextlib.suppress(OSError):
            _publish(self._path(key), fill)
            _prune(self.folder, self.most_bytes, lambda status: status.st_size)

    def _path(self, key: str) -> Path:
        return self.folder / f"{_digest(key)}.kernel"


def _publish(entry: Path, fill: Callable[[Path], None]) -> None:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=_DRAFT, dir=entry.parent) as scratch:
        fill(draft := Path(scratch) / entry.name)
        try:
            draft.replace(entry)
        except OSError:
            if not entry.exists():  # Another process may have made it meanwhile.
                raise


def _prune(parent: Path, room: int, size: Callable[[os.stat_result], int]) -> None:
    """Remove the entries that were used longest ago, and the drafts of killed processes.

    A file is read at once, but a folder may be in use for a day. What has another name is not ours.
    """
    entries = {}
    for entry in parent.glob("*"):
        if _OUR_NAME.fullmatch(entry.name):
            with contextlib.suppress(OSError):  # Another process may be pruning too.
                entries[entry] = entry.stat()
    for entry, status in sorted(entries.items(), key=lambda item: -item[1].st_mtime_ns):
        if not entry.name.startswith(_DRAFT) and (room := room - size(status)) >= 0:
            continue
        with contextlib.suppress(OSError):
            if not entry.is_dir():
                entry.unlink()
            elif time.time() - status.st_mtime > _IN_USE_SECONDS:
                shutil.rmtree(entry, ignore_errors=True)


def _digest(key: object) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()


def _checksum(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).hexdigest().encode()


def _is_private(status: os.stat_result) -> bool:
    """Whether only this user can have written it. An entry is machine code that will be run."""
    return not hasattr(os, "getuid") or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
