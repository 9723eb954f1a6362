"""A process that compiles and runs kernels, so that a crash or an endless loop costs only that process."""

import atexit
import contextlib
import os
import pickle
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Self

from xlalab import system
from xlalab.errors import InputError, XlalabError
from xlalab.measure.shipping import pickling
from xlalab.measure.shipping.fingerprint import file_hash
from xlalab.measure.worker import activity, messages
from xlalab.measure.worker.lock import take_turn

_POLL_SECONDS = 0.05
_PACKAGE_PARENT = str(Path(__file__).parents[3])
_START = "import sys; sys.path.append(sys.argv.pop(1)); from xlalab.measure.worker.serve import main; main()"


class WorkerError(XlalabError):
    """A job raised in the worker."""


class WorkerDiedError(WorkerError):
    pass


class StartError(XlalabError):
    pass


class Worker:
    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        try:
            self._start(environment or {})
        except OSError as error:
            raise StartError(f"cannot start a worker: {error.strerror}") from None
        atexit.register(self.close)

    def _start(self, environment: Mapping[str, str]) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="xlalab-"))
        self._board = activity.create_board(self._folder / "board")
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._user_files: dict[Path, str] = {}
        own = {
            # A cache on disk may hold a callee from before an edit.
            "NUMBA_CACHE_DIR": str(self._folder),
            # OpenMP threads that spin stall for milliseconds on a contended core.
            "OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "passive"),
        }
        started: Future[subprocess.Popen[bytes]] = Future()
        settings = {**os.environ, **own, **environment}
        threading.Thread(target=self._keep, args=(settings, started), daemon=True).start()
        self._process = started.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def activity(self) -> activity.Activity:
        return activity.read(self._board)

    @property
    def usable(self) -> bool:
        """False once it has ended, or holds a module whose file was edited since."""
        unchanged = all(file_hash(file) == known for file, known in self._user_files.items())
        return self._process.poll() is None and unchanged

    def stream(
        self,
        function: Callable[..., Iterator[Any]],
        *arguments: Any,
        watch: Callable[[], None] = lambda: None,
    ) -> Iterator[Any]:
        """Run a generator function there. `watch` is called meanwhile; if it raises, the worker ends."""
        request = pickle.dumps((sys.path, str(Path.cwd()), pickled((function, arguments))))
        # A large request blocks until the worker has started, and Stop must work meanwhile.
        threading.Thread(target=self._send, args=(request,), daemon=True).start()
        try:
            while (reply := self._next_reply(watch))[0] == "item":
                yield reply[1]
        except BaseException:
            self.close()
            raise
        failure, self._user_files = reply[1]
        if failure:
            message, bad_input = failure
            raise InputError(message) if bad_input else WorkerError(message)

    def close(self) -> None:
        if self._process.poll() is None:
            system.kill_tree(self._process.pid)
            self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)
        atexit.unregister(self.close)

    def _keep(self, environment: dict[str, str], started: "Future[subprocess.Popen[bytes]]") -> None:
        """Start the process and read its replies. Linux ends a child with the thread that started it."""
        command = [sys.executable, "-P", "-c", _START, _PACKAGE_PARENT, str(os.getpid()), str(self._folder)]
        try:
            with (self._folder / "stderr").open("wb") as log:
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
                self._replies.put(reply)
        self._replies.put(None)

    def _send(self, request: bytes) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # The reader reports a worker that is gone.
            messages.send(self._process.stdin, request)

    def _next_reply(self, watch: Callable[[], None]) -> tuple[str, Any]:
        while True:
            watch()
            try:
                reply = self._replies.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if reply is None:
                self._replies.put(None)
                raise WorkerDiedError(self._last_words())
            return pickle.loads(reply)

    def _last_words(self) -> str:
        cause = system.cause_of_death(self._process.wait())
        with contextlib.suppress(OSError, IndexError):
            last_line = (self._folder / "stderr").read_text(errors="replace").strip().splitlines()[-1]
            return f"{cause} ({last_line[:200]})"
        return cause


def pickled(value: Any) -> bytes:
    try:
        return pickling.dumps(pickling.Surrounded(value))
    except Exception as error:
        raise InputError(
            f"cannot send this code to the worker: {error}; make such objects inside setup, or in a module"
        ) from None


_warm: Worker | None = None


def warm_worker() -> Worker:
    """The worker that stays between runs, with all that it has compiled. Only for whoever has the turn."""
    global _warm
    if _warm is None or not _warm.usable:
        if _warm:
            _warm.close()
        _warm = Worker()
    return _warm


@contextlib.contextmanager
def shared_worker() -> Iterator[Worker]:
    with take_turn():
        yield warm_worker()


def warm_up() -> None:
    """Start the warm worker in the background, so that the first run begins sooner."""

    def start() -> None:
        with contextlib.suppress(XlalabError, OSError), shared_worker() as worker:
            list(worker.stream(_warm_host))

    threading.Thread(target=start, daemon=True).start()


def _warm_host() -> Iterator[None]:
    from xlalab.measure.schedule.host import this_host

    this_host()
    yield None
