"""Work in the background, with its progress and its Stop button.

There is one job at a time. One that nobody asked for by name `gives_way` to the next.
"""

import contextlib
import threading
from collections.abc import Callable

import ipywidgets as w

from xlalab.measure.child.process import StoppedError
from xlalab.measure.progress import Progress
from xlalab.measure.run import Run
from xlalab.results import Results
from xlalab.widgets.parts import Message, button, set_visible


class ActivityBar(w.HBox):
    def __init__(self) -> None:
        self.message = Message(layout={"flex": "1"}).add_class("xlalab-status")
        self.stop_button = button("Stop", self.stop, "Keep what was measured", icon="stop", disabled=True)
        self._stopping = threading.Event()
        self._gives_way = False
        self._bar = w.FloatProgress(max=1, layout={"display": "none", "width": "200px"})
        self._starters: list[w.Button] = []
        self._busy = threading.Lock()
        self._thread: threading.Thread | None = None
        self._waiting: list[tuple[Callable[[], str], str, bool]] = []
        self._run: Run | None = None
        super().__init__([self._bar, self.message], layout={"align_items": "center", "min_height": "32px"})

    @property
    def busy(self) -> bool:
        return self._busy.locked()

    @property
    def is_giving_way(self) -> bool:
        return self._gives_way and self._stopping.is_set() and bool(self._waiting)

    def starter(self, label: str, action: Callable[[], None], tooltip: str, **options: str) -> w.Button:
        """A button that is disabled while a job runs."""
        self._starters.append(button(label, action, tooltip, **options))
        return self._starters[-1]

    def start(self, job: Callable[[], str], doing: str, gives_way: bool = False) -> None:
        """The status line says `doing`, and at the end what the job returns."""
        if not gives_way:
            self.make_way()
        # A second click can arrive before the browser has disabled the button.
        if not self._busy.acquire(blocking=False):
            return
        self._stopping.clear()
        self._gives_way = gives_way
        self._show(busy=True)
        self.message.say(doing)
        self._thread = threading.Thread(target=self._work, args=(job,), daemon=True)
        self._thread.start()

    def start_when_free(self, job: Callable[[], str], doing: str, gives_way: bool = False) -> None:
        """Starts the job once the present one ends. It replaces any job that is already waiting."""
        self._waiting[:] = [(job, doing, gives_way)]
        if not self.busy:
            self._start_waiting()
        elif self._gives_way and gives_way:
            self._interrupt()

    def make_way(self) -> None:
        """Ends the present job, if it gives way."""
        if self.busy and self._gives_way:
            self.stop()
            self.wait()

    def pause(self, seconds: float) -> None:
        """For a job to wait in."""
        self._stopping.wait(seconds)
        self.watch()

    def _start_waiting(self) -> None:
        with contextlib.suppress(IndexError):
            self.start(*self._waiting.pop())

    def measure(self, run: Run, grown: Callable[[Results], None] | None = None, prefix: str = "") -> Results:
        """Execute a run from within a job. `grown` gets the results so far, while the worker is idle."""

        def show(progress: Progress) -> None:
            if not self._stopping.is_set() and progress.done < progress.total:
                self._report(progress, prefix)
                if grown and not (self._stopping.is_set() or progress.timing):
                    grown(progress.results)

        self._run = run
        if self._stopping.is_set():
            run.stop()
        return run.execute(show)

    def watch(self, progress: Progress | None = None) -> None:
        """For a job to call now and then: ends it if Stop was pressed."""
        if self._stopping.is_set():
            raise StoppedError
        if progress:
            self._report(progress)

    def stop(self) -> None:
        if self.busy:
            self.message.say("Stopping…")
            self._waiting.clear()
            self._interrupt()

    def _interrupt(self) -> None:
        self._stopping.set()
        if run := self._run:
            run.stop()

    def wait(self) -> None:
        while self._thread and self._thread.is_alive():
            self._thread.join()

    def _work(self, job: Callable[[], str]) -> None:
        with self.message.catching():
            try:
                self.message.say(job())
            except StoppedError:
                self.message.say("" if self.is_giving_way else "Stopped.")
        self._run = None
        self._show(busy=False)
        self._busy.release()
        self._start_waiting()

    def _report(self, progress: Progress, prefix: str = "") -> None:
        self._bar.value = progress.done / progress.total
        set_visible(self._bar, True)
        self.message.say(
            f"{prefix}{progress.done / progress.total:.0%} done{_left(progress)} · {progress.label}"
        )

    def _show(self, *, busy: bool) -> None:
        for starter in self._starters:
            starter.disabled = busy and not self._gives_way
        self.stop_button.disabled = not busy
        set_visible(self._bar, False)


def _left(progress: Progress) -> str:
    seconds = progress.seconds_left
    if seconds is None:
        return ""
    return (
        f", about {max(seconds, 1):.0f} s left" if seconds < 100 else f", about {seconds / 60:.0f} min left"
    )
