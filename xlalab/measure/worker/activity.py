"""What the worker is doing, in memory that its parent shares.

After a crash it names the variant at fault, and while it stands still a call has not returned. Unlike
a message, writing it wakes nobody between two timed blocks.
"""

import enum
import itertools
import mmap
import struct
from pathlib import Path
from typing import NamedTuple

_LAYOUT = struct.Struct("qqq")


class Stage(enum.IntEnum):
    IDLE = 0
    SETUP = 1
    COMPILING = 2
    RUNNING = 3
    CHECKING = 4


class Activity(NamedTuple):
    serial: int
    stage: int
    variant: int  # a position among the case's variants; -1 for none


_board: mmap.mmap | bytearray = bytearray(_LAYOUT.size)
_serial = itertools.count(1)


def create_board(path: Path) -> mmap.mmap:
    path.write_bytes(bytes(_LAYOUT.size))
    return _mapped(path)


def publish_to(path: Path) -> None:
    global _board
    _board = _mapped(path)


def in_worker() -> bool:
    return isinstance(_board, mmap.mmap)


def announce(stage: Stage, variant: int = -1) -> None:
    _LAYOUT.pack_into(_board, 0, next(_serial), stage, variant)


def read(board: mmap.mmap) -> Activity:
    return Activity(*_LAYOUT.unpack_from(board))


def _mapped(path: Path) -> mmap.mmap:
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), _LAYOUT.size)
