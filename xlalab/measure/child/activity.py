"""What a child process is doing, in memory that its parent shares.

After a crash it names the variant at fault. If it stops changing, a call has not returned. Unlike sending
a message, writing it wakes no other process between two timed blocks.
"""

import collections
import contextlib
import enum
import itertools
import mmap
import os
import struct
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

_T = TypeVar("_T")
_LAYOUT = struct.Struct("qqqq")


class Stage(enum.IntEnum):
    IDLE = 0
    SETUP = 1
    COMPILING = 2
    RUNNING = 3
    CHECKING = 4


class Activity(NamedTuple):
    """The content of the board, which is the shared memory."""

    serial: int
    stage: int
    variant: int  # a position among the experiment's variants; -1 for none
    process: int  # the child, or a fork or a guest of its own


_board: mmap.mmap | bytearray = bytearray(_LAYOUT.size)
board_path: Path | None = None
_serial = itertools.count(1)
_owner: int | None = None  # the one process that may write it
_loops: list[Iterator[Any]] = []
_thread = threading.local()


def board_at(path: Path) -> mmap.mmap:
    """The board in this file, which is made if it is new."""
    if not path.exists():
        path.write_bytes(bytes(_LAYOUT.size))
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), _LAYOUT.size)


def publish_to(path: Path) -> None:
    global _board, board_path
    _board, board_path = board_at(path), path
    adopt()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: collections.deque(itertools.chain(*_loops), maxlen=0))


def adopt() -> None:
    """Make this process the one that writes the board. A fork that takes over the timing calls it."""
    global _owner
    _owner = os.getpid()


def leave_if_stray() -> None:
    """End a process that a kernel forked, and that has come back from the kernel into our code."""
    if _owner not in (None, os.getpid()):
        os._exit(0)


def call_once(function: Callable[..., _T], *arguments: Any) -> _T:
    """Call a variant outside a timing loop. A process that it forks does not come back to call it again."""
    try:
        return function(*arguments)
    finally:
        leave_if_stray()


@contextlib.contextmanager
def ending_at_a_fork(items: Iterable[_T]) -> Iterator[Iterator[_T]]:
    """Iterate over `items`, but stop in any process that the kernel forks.

    Such a child would otherwise go on with the timing loop, and the processes would double at every call.
    """
    _loops.append(remaining := iter(items))
    try:
        yield remaining
    finally:
        _loops.pop()
        leave_if_stray()


@contextlib.contextmanager
def standing_in() -> Iterator[None]:
    """Inside the block, this thread of the user's process does a worker's job."""
    _thread.stands_in = True
    try:
        yield
    finally:
        _thread.stands_in = False


def in_caller() -> bool:
    return bool(getattr(_thread, "stands_in", False))


def in_worker() -> bool:
    return isinstance(_board, mmap.mmap) or in_caller()


def announce(stage: Stage, variant: int = -1) -> None:
    leave_if_stray()
    _LAYOUT.pack_into(_board, 0, next(_serial), stage, variant, os.getpid())


def announce_running() -> None:
    """Announce that the variant which was announced last is now running."""
    announce(Stage.RUNNING, read().variant)


def read(board: mmap.mmap | None = None) -> Activity:
    """What a board says. By default it is the one that this process writes."""
    return Activity(*_LAYOUT.unpack_from(board or _board))
