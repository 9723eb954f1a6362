"""A temporary folder that goes away even if this process is killed."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Its input ends when we do, however that happens. The pause lets a worker die first.
_SWEEPER = "import shutil, sys, time; sys.stdin.read(); time.sleep(0.1); shutil.rmtree(sys.argv[1], True)"


class Scratch:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="xlalab-"))
        self.removed = False
        self._sweeper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SWEEPER, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def remove(self) -> None:
        self.removed = True
        shutil.rmtree(self.path, ignore_errors=True)
        self._sweeper.kill()
        self._sweeper.communicate()
