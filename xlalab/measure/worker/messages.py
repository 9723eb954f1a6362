"""Messages between a process and its worker."""

import struct
from pathlib import Path
from typing import IO, Any, NamedTuple

_LENGTH = struct.Struct("Q")


class Reply(NamedTuple):
    job: int
    value: Any
    error: Exception | None
    user_files: dict[Path, str] | None  # the hash of each that it has imported, if there is news


class ChildDiedError(Exception):
    """The process of a visit ended with this exit status, and no result."""


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(_LENGTH.pack(len(message)))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes | None:
    """The next message, or None once the other side is gone."""
    header = stream.read(_LENGTH.size)
    if len(header) < _LENGTH.size:
        return None
    (length,) = _LENGTH.unpack(header)
    message = stream.read(length)
    return message if len(message) == length else None
