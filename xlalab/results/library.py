"""The user's saved runs."""

import contextlib
import re
import secrets
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from xlalab import paths
from xlalab.errors import InputError
from xlalab.results import runfile
from xlalab.results.records import Header


@dataclass(frozen=True)
class SavedRun:
    path: Path
    header: Header


def new_path(name: str) -> Path:
    """A fresh file name in the user's data folder."""
    stem = re.sub(r"[^\w-]+", "-", name)[:40]
    return paths.runs_folder() / f"{datetime.now():%Y%m%d-%H%M%S}-{stem}-{secrets.token_hex(2)}.jsonl"


def saved_runs() -> list[SavedRun]:
    """The runs in the user's data folder, newest first."""
    found = []
    for path in paths.runs_folder().glob("*.jsonl"):
        with contextlib.suppress(OSError, InputError), path.open(encoding="utf-8", errors="replace") as file:
            found.append(SavedRun(path, runfile.parse(file.readline(), path.name)[0]))
    return sorted(found, key=lambda run: (run.header.created or "", run.path.name), reverse=True)
