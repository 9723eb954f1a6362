"""A guest's main loop."""

import contextlib
import mmap
import os
import pickle
import random
import sys
from pathlib import Path
from typing import Any

from xlalab import system
from xlalab.errors import one_line
from xlalab.measure.guests.imports import OwnModules
from xlalab.measure.guests.program import Isolation
from xlalab.measure.timers.interface import VariantError
from xlalab.measure.worker import activity, messages

_SMALL_OBJECTS, _LARGEST_SMALL = 4000, 512
_MOST_GAP = 2**13  # pages


class _Server:
    def __init__(self) -> None:
        self.program: Any = None
        self._held: list[Any] = []

    def start(self, isolation: Isolation, rest: list[str], board: Path | None) -> None:
        """`rest` is the parent's `sys.path`, which gives whatever the guest's own paths do not."""
        paths = isolation.paths
        if board:
            activity.publish_to(board)
        standard = [entry for entry in sys.path if Path(entry).is_relative_to(Path(os.__file__).parent)]
        standard = [entry for entry in standard if not entry.endswith("-packages")]
        sys.path[:] = [*standard, *paths, *rest, *sys.path]
        if paths:
            # For the processes that the measured code starts.
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
        sys.meta_path.insert(0, OwnModules(isolation.owned, paths, isolation.mirror))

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

    def fork(self) -> int:
        """Fork.

        The child replies with its pid and serves requests until it exits. The parent then replies with the
        child's exit status.
        """
        parent = os.getpid()
        if child := os.fork():
            raise messages.ChildDiedError(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        system.die_with_parent(parent)
        activity.adopt()
        return os.getpid()

    def leave(self) -> None:
        os._exit(0)

    def other_threads_seconds(self) -> float:
        return system.other_threads_seconds()


def main() -> None:
    system.die_with_parent(int(sys.argv[1]))
    system.settle_allocator()
    requests, replies = messages.private_streams()
    server, cpus = _Server(), system.allowed_cpus()
    while (request := messages.receive(requests)) is not None:
        # The worker woke this process on its own CPU. Yield until the worker sleeps, and then let this
        # process's threads use every CPU.
        with contextlib.suppress(AttributeError):
            os.sched_yield()
        system.confine(0, cpus)
        messages.send(replies, _answer(server, request))
    os._exit(0)


def _answer(server: _Server, request: bytes) -> bytes:
    try:
        method, arguments, stage, position = pickle.loads(request)
        activity.announce(activity.Stage(stage), position)
        value = getattr(server if hasattr(server, method) else server.program, method)(*arguments)
        activity.leave_if_stray()
        return pickle.dumps((value, None))
    except messages.ChildDiedError as error:
        return pickle.dumps((None, error.args[0]))
    except BaseException as error:
        return pickle.dumps((None, _words(error)))


def _words(error: BaseException) -> str:
    return str(error.details["error"]) if isinstance(error, VariantError) else one_line(error)
