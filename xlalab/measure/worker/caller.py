"""A worker's jobs, done in the user's own process."""

import contextlib
import ctypes
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from xlalab.errors import one_line
from xlalab.measure.child import activity
from xlalab.measure.child.process import POLL_SECONDS, JobError, Watch
from xlalab.measure.shipping.settings import Settings
from xlalab.measure.worker import state


class _Interruption(BaseException):
    """Ends a job. It is no Exception, so that it is not caught as the variant's own."""


class Caller:
    """Stands in for a Child."""

    alive, is_behind = True, False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @property
    def activity(self) -> activity.Activity:
        return activity.read()

    def call(self, function: Callable[..., Any], *arguments: Any, watch: Watch = lambda: None) -> Any:
        generators = random.getstate(), np.random.get_state()  # The checks seed them.
        try:
            with self._settings.borrowed(), activity.standing_in(), _interrupted_by(watch):
                return function(*arguments)
        except (SystemExit, MemoryError) as error:
            raise JobError(one_line(error)) from None
        finally:
            random.setstate(generators[0])
            np.random.set_state(generators[1])

    def close(self) -> None:
        state.release()


@contextlib.contextmanager
def _interrupted_by(watch: Watch) -> Iterator[None]:
    """What `watch` raises ends the block, as soon as that runs Python code."""
    thread, ended, reasons = ctypes.c_ulong(threading.get_ident()), threading.Event(), list[Exception]()
    raise_there = ctypes.pythonapi.PyThreadState_SetAsyncExc

    def keep_watch() -> None:
        while not (ended.wait(POLL_SECONDS) or reasons):
            try:
                watch()
            except Exception as reason:
                reasons.append(reason)
                raise_there(thread, ctypes.py_object(_Interruption))

    (watcher := threading.Thread(target=keep_watch, daemon=True)).start()
    with contextlib.suppress(_Interruption):
        try:
            yield
        finally:
            ended.set()
            watcher.join()
    if reasons:
        raise reasons[0]
