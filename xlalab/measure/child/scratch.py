"""Temporary folders that go away even if this process is killed."""

import atexit
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# The sweeper's input closes when this process ends, however it ends. The pause lets its children die first.
_SWEEPER = "import shutil, sys, time; sys.stdin.read(); time.sleep(0.1); shutil.rmtree(sys.argv[1], True)"

_root: Path | None = None


def root() -> Path:
    """The folder that holds this process's others."""
    if not (_root and _root.is_dir()):
        use(folder := Path(tempfile.mkdtemp(prefix="xlalab-")))
        sweeper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SWEEPER, str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        atexit.register(_remove, folder, sweeper)
    assert _root
    return _root


def use(folder: Path) -> None:
    """A child keeps its folders in one of its parent's, which removes them."""
    global _root
    _root = folder


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=root()))


def _remove(folder: Path, sweeper: "subprocess.Popen[bytes]") -> None:
    shutil.rmtree(folder, ignore_errors=True)
    sweeper.kill()
    sweeper.communicate()
