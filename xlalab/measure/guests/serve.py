"""A guest's jobs."""

import contextlib
import copyreg
import mmap
import os
import pathlib
import pickle
import random
import sys
from pathlib import Path
from typing import Any

import wrapt

from xlalab import system
from xlalab.errors import XlalabError
from xlalab.measure.child import activity, forks
from xlalab.measure.guests.imports import OwnModules, exempt
from xlalab.measure.guests.program import Isolation, as_path

_SMALL_OBJECTS, _LARGEST_SMALL = 4000, 512
_MOST_GAP = 2**13  # pages


class _Server:
    def __init__(self) -> None:
        self.program: Any = None
        self.cpus = system.allowed_cpus()
        self._held: list[Any] = []

    def start(self, isolation: Isolation, rest: list[str], folder: Path) -> None:
        """`rest` is the parent's `sys.path`, which gives whatever the guest's own paths do not.

        `folder` is this variant's for the whole run.
        """
        self.folder = folder
        if isolation.python:
            copyreg.pickle(type(folder), lambda path: (as_path, (str(path),)))
        wrapt.register_post_import_hook(lambda _: _keep_kernels(folder / "kernels"), "numba")
        paths = isolation.paths
        standard = [entry for entry in sys.path if Path(entry).is_relative_to(Path(os.__file__).parent)]
        standard = [entry for entry in standard if not entry.endswith("-packages")]
        sys.path[:] = [*standard, *paths, *rest, *sys.path]
        if paths:
            # For the processes that the measured code starts.
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
        sys.meta_path.insert(0, OwnModules(isolation))
        # The measured package may be one that we have imported for ourselves.
        for name in [name for name in sys.modules if name.partition(".")[0] in {*isolation.owned} - exempt]:
            del sys.modules[name]

    def scatter(self, seed: int) -> None:
        """Leave random holes in Python's heap.

        Otherwise an unrelated edit would shift every later object by the same amount in every pass.
        """
        rng = random.Random(seed)
        sizes = [rng.randrange(_LARGEST_SMALL) for _ in range(rng.randrange(_SMALL_OBJECTS))]
        blocks = list(map(bytes, [*sizes, *(int(2 ** rng.uniform(9, 15)) for _ in range(16))]))
        gap = mmap.mmap(-1, mmap.PAGESIZE * rng.randrange(1, _MOST_GAP))  # moves whatever is loaded next
        self._held = [gap, *rng.sample(blocks, len(blocks) // 2)]

    def load(self, pickled: bytes) -> None:
        self.program = pickle.loads(pickled)
        if hasattr(self.program, "begin"):
            self.program.begin(self.folder)

    def can_fork(self) -> bool:
        return forks.is_safe()

    def warmed_time(self, iterations: int, warming: int) -> Any:
        """In one job, since every switch of process empties the processor's caches and predictors again."""
        if warming:
            self.program.time(warming)
        return self.program.time(iterations)

    def other_threads_seconds(self) -> float:
        return system.other_threads_seconds()


def _keep_kernels(folder: Path) -> None:
    """Kernels compile in every guest if we do not know this numba, or if `jit` itself is importing it."""
    with contextlib.suppress(XlalabError, ImportError):
        from xlalab.jit.cache import imported

        imported.keep_in(folder)


# Python 3.13 alone pickles paths under a private module, and the parent may be of another release.
sys.modules.setdefault("pathlib._local", pathlib)


_server = _Server()


def answer(method: str, arguments: tuple[Any, ...], stage: int, position: int) -> Any:
    """Call a method of the server, or else of its program."""
    # The worker woke this process on its own CPU. Yield until the worker sleeps, and then let this
    # process's threads use every CPU.
    with contextlib.suppress(AttributeError):
        os.sched_yield()
    system.confine(0, _server.cpus)
    activity.announce(activity.Stage(stage), position)
    return getattr(_server if hasattr(_server, method) else _server.program, method)(*arguments)
