"""A process that compiles and runs kernels, so that a crash or an endless loop costs only that process."""

import atexit
import contextlib
import functools
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

import psutil

from xlalab import jit, paths, system
from xlalab.errors import XlalabError
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import file_hash
from xlalab.measure.worker import activity, messages
from xlalab.measure.worker.scratch import Scratch

_POLL_SECONDS = 0.05
# After Stop, a job has the first time to end. Unless one call of a variant fills that time, the job may go
# on in the background for the second.
_GRACE_SECONDS, _UNWATCHED_SECONDS = 0.2, 5.0
MOST_LOG_BYTES = 2**20


class WorkerError(XlalabError):
    """A job raised in the worker."""


class WorkerDiedError(WorkerError):
    pass


class StartError(XlalabError):
    pass


class StoppedError(Exception):
    """The user has pressed Stop."""


class Worker:
    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        try:
            self._start(environment or {})
        except OSError as error:
            raise StartError(f"cannot start a worker: {error.strerror}") from None
        atexit.register(self.close)

    def _start(self, environment: Mapping[str, str]) -> None:
        self._folder = Scratch()
        self._board = activity.create_board(self._folder.path / "board")
        self._log = self._folder.path / "stderr"
        self._job, self._last_used = 0, time.time()
        self._stopped_job = 0
        self._answered = self._read = 0  # how many replies have come, and the job of the last one read
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._user_files: dict[Path, str] = {}
        own = {
            # A cache on disk may hold a callee from before an edit.
            "NUMBA_CACHE_DIR": str(self._folder.path),
            # OpenMP threads that spin stall for milliseconds on a contended core.
            "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "passive"),
        }
        started: Future[subprocess.Popen[bytes]] = Future()
        settings = {**os.environ, **own, **environment}
        threading.Thread(target=self._start_and_read, args=(settings, started), daemon=True).start()
        self._process = started.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def activity(self) -> activity.Activity:
        return activity.read(self._board)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def is_behind(self) -> bool:
        """Whether it is still finishing a job that was stopped."""
        return self._read < self._stopped_job

    @property
    def usable(self) -> bool:
        """False once it has ended, or holds a module or a library whose file has changed since."""
        with contextlib.suppress(WorkerDiedError):
            while self.is_behind and self.alive:
                self._next_reply(lambda: None)
        edited = (file_hash(file) != known for file, known in self._user_files.items())
        return self.alive and not any(edited) and not self._holds_replaced_library()

    def _holds_replaced_library(self) -> bool:
        try:
            return any(
                deleted or file.stat().st_ctime > self._last_used
                for file, deleted in system.loaded_libraries(self._process.pid).items()
            )
        except OSError:
            return True

    @property
    def size(self) -> int:
        return int(psutil.Process(self._process.pid).memory_info().rss)

    def start_up(self, watch: Callable[[], None] = lambda: None) -> None:
        """Have it check numba and compile the sentinel. A failure here is no variant's fault."""
        try:
            self.call(_start_up, watch=watch)
        except WorkerError as error:
            raise StartError(f"cannot start a worker: {error}") from None

    def call(
        self, function: Callable[..., Any], *arguments: Any, watch: Callable[[], None] = lambda: None
    ) -> Any:
        """Call a function in the worker.

        `watch` is called while waiting. If it raises, the job or the whole worker is ended.
        """
        self._job += 1
        request = pickle.dumps((self._job, sys.path, str(Path.cwd()), pickling.dumps((function, arguments))))
        # A large request blocks until the worker has started, and Stop must work meanwhile.
        threading.Thread(target=self._send, args=(request,), daemon=True).start()
        try:
            while (reply := self._next_reply(watch)).job != self._job:
                pass
            if isinstance(reply.error, messages.ChildDiedError):
                raise WorkerDiedError(last_words(reply.error.args[0], self._log))
        except BaseException as error:
            if not (isinstance(error, StoppedError) and self._survives_stop()):
                system.kill_group(self._process.pid)
                self.close()
            raise
        if reply.error:
            raise WorkerError(str(reply.error)) if isinstance(reply.error, XlalabError) else reply.error
        return reply.value

    def close(self) -> None:
        if not self._folder.removed:
            if self.alive:
                system.kill_tree(self._process.pid)
            self._process.wait()
            self._folder.remove()
        atexit.unregister(self.close)

    def _survives_stop(self) -> bool:
        """After Stop, end the job, and return whether the worker can be kept.

        A fork that is timing is killed without the worker.
        """
        deadline, at_stop = time.monotonic() + _GRACE_SECONDS, self.activity

        def hurry() -> None:
            if time.monotonic() > deadline:
                raise TimeoutError
            for child in psutil.Process(self._process.pid).children():
                if child.pid == self.activity.process:
                    system.kill_tree(child.pid)

        try:
            return self._next_reply(hurry).job == self._job
        except TimeoutError:
            self._stopped_job = self._job
            limit = threading.Timer(_UNWATCHED_SECONDS, self._end_unless_answered, [self._job])
            limit.daemon = True
            limit.start()
            return at_stop.stage != activity.Stage.RUNNING or self.activity != at_stop
        except (WorkerDiedError, psutil.Error):
            return False

    def _end_unless_answered(self, job: int) -> None:
        if self._answered < job and self.alive:
            system.kill_tree(self._process.pid)

    def _start_and_read(
        self, environment: dict[str, str], started: "Future[subprocess.Popen[bytes]]"
    ) -> None:
        """Start the process and read its replies. Linux ends a child with the thread that started it."""
        command = [*messages.serving("xlalab.measure.worker.serve"), str(self._folder.path)]
        try:
            with self._log.open("ab") as log:
                # In a session of its own, Ctrl-C reaches only its parent, which then ends it.
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=environment,
                    start_new_session=True,
                )
        except OSError as error:
            started.set_exception(error)
            return
        started.set_result(process)
        assert process.stdout
        with contextlib.suppress(OSError), process:
            while (reply := messages.receive(process.stdout)) is not None:
                self._answered += 1
                self._replies.put(reply)
        self._replies.put(None)

    def _send(self, request: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # The reader reports a worker that is gone.
            messages.send(self._process.stdin, request)

    def _next_reply(self, watch: Callable[[], None]) -> messages.Reply:
        while True:
            watch()
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                reply = b""
            if reply:
                self._bound_log()
                answer: messages.Reply = pickle.loads(reply)
                self._read, self._last_used = answer.job, time.time()
                self._user_files = (answer.user_files or {}) | self._user_files
                return answer
            # The pipe stays open while a process that a kernel started is alive.
            if reply is None or not self.alive:
                raise WorkerDiedError(last_words(self._process.wait(), self._log))
            self._bound_log()

    def _bound_log(self) -> None:
        with contextlib.suppress(OSError):
            if self._log.stat().st_size > MOST_LOG_BYTES:
                os.truncate(self._log, 0)


def last_words(status: int, log: Path) -> str:
    """Why a process died, with the last line of its log."""
    cause = system.cause_of_death(status)
    with contextlib.suppress(OSError, IndexError):
        last_line = log.read_text(errors="replace").strip().splitlines()[-1]
        return f"{cause} ({last_line[:200]})"
    return cause


@functools.cache
def _start_up() -> None:
    jit.check()
    from xlalab.jit.cache import kernels
    from xlalab.native.counting import is_instrumented

    if not is_instrumented():  # That build holds the addresses of its counters.
        kernels.keep_in(paths.compiled_folder())
    from xlalab.measure.schedule.host import this_host

    this_host()
