"""How far a measurement has come, shown in a terminal, a log or a notebook.

A run has no thread for it, which would disturb timing.
"""

import contextlib
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import rich.progress
from rich.console import Console

from xlalab.results import Results


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    label: str
    seconds_left: float | None
    results: Results
    timing: bool = False  # a visit is being timed now, and drawing would disturb it


Show = Callable[[Progress], None]

SECONDS_BETWEEN_LINES = 10  # for a log, when xlalab is called as a library
REMINDER_ENDING = " s so far\n"
_FIRST_REMINDER, _REMINDERS = 2, 5  # seconds


def progress_bar(seconds_between_lines: float = 0.0) -> contextlib.AbstractContextManager[Show]:
    """A bar that disappears at the end or, in a log, a line for each step at most this often."""
    console = Console(stderr=True)
    if console.is_jupyter:
        return _in_notebook()
    return _in_terminal(console) if console.is_terminal else _in_log(console, seconds_between_lines)


@contextlib.contextmanager
def waiting_for(words: str) -> Iterator[None]:
    """For a step before the timing, such as a build. If it is slow, a line says so every few seconds."""
    done, start = threading.Event(), time.monotonic()

    def remind() -> None:
        while not done.wait(_FIRST_REMINDER if time.monotonic() - start < _FIRST_REMINDER else _REMINDERS):
            print(
                f"{words}, {time.monotonic() - start:.0f}", end=REMINDER_ENDING, file=sys.stderr, flush=True
            )

    (reminder := threading.Thread(target=remind, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        reminder.join()


@contextlib.contextmanager
def _in_terminal(console: Console) -> Iterator[Show]:
    columns = rich.progress.BarColumn(), rich.progress.TextColumn("{task.description}", markup=False)
    with rich.progress.Progress(*columns, console=console, auto_refresh=False, transient=True) as bar:
        task = bar.add_task("starting", total=1)
        yield lambda now: bar.update(
            task, completed=now.done, total=now.total, description=_words(now), refresh=True
        )


@contextlib.contextmanager
def _in_log(console: Console, seconds_between_lines: float) -> Iterator[Show]:
    label, when = "", -math.inf

    def show(progress: Progress) -> None:
        nonlocal label, when
        if progress.label != label and time.monotonic() - when >= seconds_between_lines:
            console.out(_words(progress), highlight=False)
            label, when = progress.label, time.monotonic()

    yield show


@contextlib.contextmanager
def _in_notebook() -> Iterator[Show]:
    from IPython.display import display

    line = display({"text/plain": "starting"}, raw=True, display_id=True)
    try:
        yield lambda progress: line.update({"text/plain": _words(progress)}, raw=True)
    finally:
        line.update({"text/plain": ""}, raw=True)


def _words(progress: Progress) -> str:
    left = f", about {progress.seconds_left:.0f} s left" if progress.seconds_left else ""
    return f"{progress.done / progress.total:.0%} {progress.label}{left}"
