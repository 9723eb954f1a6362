"""How functions and values travel between a process and its worker."""

import io
import pickle
import struct
import sys
from typing import IO, Any

import cloudpickle

from xlalab.measure.fingerprint import Fingerprint
from xlalab.measure.origins import is_installed

_LENGTH = struct.Struct("Q")


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value).__name__ not in ("CPUDispatcher", "OutOfLine"):
            return super().reducer_override(value)
        module, name = value.py_func.__module__, value.py_func.__name__
        if is_installed(module) and getattr(sys.modules[module], name, None) is value:
            return getattr, (sys.modules[module], name)
        if type(value).__name__ == "OutOfLine":
            return type(value), (value.py_func, value.prototype)
        # numba reuses what it has compiled under the same identity, even when a callee was edited since.
        states = value._reduce_states() | {"uuid": Fingerprint(value).hex + name}
        return _rebuild, (type(value), states)


def _rebuild(kind: Any, states: dict[str, Any]) -> Any:
    return kind._rebuild(**states)


def dumps(value: Any) -> bytes:
    buffer = io.BytesIO()
    _Pickler(buffer, pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()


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
