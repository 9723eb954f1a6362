"""A process that does jobs for this one, so that a crash or an endless loop costs only that process."""

import contextlib
import functools
import os
import pickle
import shutil
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from multiprocessing import connection
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar, cast

import cloudpickle
import psutil

from xlalab import system
from xlalab.errors import XlalabError, one_line
from xlalab.measure.child import activity, forks, scratch
from xlalab.measure.timers.interface import VariantError

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])
Watch = Callable[[], None]  # called while waiting; it may raise to give up

POLL_SECONDS = 0.05
# After Stop, a job has the first time to end. Unless one call of a variant fills that time, the job may go
# on in the background for the second.
_GRACE_SECONDS, _UNWATCHED_SECONDS = 0.2, 5.0
_MOST_LOG_BYTES = 2**20
_LOG = "stderr"
# JAX would take most of a GPU's memory, which the user's process needs.
_SPARING = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_MAIN = f"import sys; sys.path.append(sys.argv.pop(1)); from {__name__} import main; main()"

own_variables: dict[str, str] = {}  # what this process was started with, in place of the user's
_ending: list["Child"] = []
_parent: Any = None  # the connection on which this process is given its jobs


class JobError(XlalabError):
    """A job raised in a child."""


class DiedError(JobError):
    """A child, or a fork of its own, ended without a reply."""


class StartError(XlalabError):
    pass


class StoppedError(Exception):
    """The user has pressed Stop."""


class Resume(BaseException):
    """Raised by a job, to go back into the one that called `serve_within`."""


class Child:
    """Made by `spawned` or `forked`. It replies once when it is ready, and then once to each job."""

    def __init__(self, start: Callable[[Any, Path, Path], Any], folder: Path | None = None) -> None:
        """`start(connection, folder, board)` gives the process. Without a `folder` it gets a new one."""
        self._connection, theirs = connection.Pipe()
        try:
            with theirs:
                self._folder = folder or scratch.new_folder()
                # A child's children write on its board, so that the user's process sees what any is doing.
                board = activity.board_path or self._folder / "board"
                self._board = None if activity.board_path else activity.board_at(board)
                self._process = start(theirs, self._folder, board)
        except OSError as error:
            raise StartError(f"cannot start a process: {error.strerror}") from None
        self.pid: int = self._process.pid
        self._owes_reply, self.is_behind, self.replied_at = True, False, time.time()
        own_folder = None if folder else self._folder
        self.close = weakref.finalize(self, _end, os.getpid(), self._process, self._connection, own_folder)

    @classmethod
    def spawned(
        cls,
        variables: Mapping[str, str] | None = None,
        given: Mapping[str, str] = os.environ,
        python: str = sys.executable,
    ) -> Self:
        """A new interpreter, with this one's flags. Its own `variables` replace any of the `given` ones."""

        def start(theirs: Any, folder: Path, board: Path) -> Any:
            # A cache on disk may hold a callee from before an edit, or from another revision.
            own = {"NUMBA_CACHE_DIR": str(folder), **_SPARING, **(variables or {})}
            flags = vars(subprocess)["_args_from_interpreter_flags"]()
            command = [python, *flags, "-P", "-c", _MAIN, Path(__file__).parents[3], theirs.fileno()]
            with (folder / _LOG).open("ab") as log:
                return _started_to_last(
                    list(map(str, [*command, os.getpid(), folder, board, *own])),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=log,
                    env={**given, **own},
                    # Ctrl-C then reaches only the user's process, which ends the rest.
                    start_new_session=not activity.board_path,
                    **system.passing_on(theirs.fileno()),
                )

        return cls(start)

    @classmethod
    def forked(cls, first: Callable[[], Any] = lambda: None) -> Self:
        """A copy of this process. Its first reply is the result of `first`."""

        def start(theirs: Any, folder: Path, board: Path) -> Any:
            def live() -> None:
                _ending.clear()
                if not activity.board_path:
                    forks.leave_caller(folder / _LOG, keep=theirs.fileno())
                    own_variables.update(_SPARING)
                    _settle(folder, board)
                activity.adopt()
                _serve(theirs, first)

            return forks.Fork(live)

        return cls(start, scratch.root() if activity.board_path else None)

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

    def wait(self) -> None:
        self._process.wait()

    def call(self, function: Callable[..., Any], *arguments: Any, watch: Watch = lambda: None) -> Any:
        """Call a function in the child. If `watch` raises, the job or the whole child is ended."""
        self.send(function, *arguments, watch=watch)
        return self.receive(watch)

    def send(self, function: Callable[..., Any], *arguments: Any, watch: Watch = lambda: None) -> None:
        """Start a job once the child is free. What a job that was given up returned is dropped."""
        if self._owes_reply:
            self._reply(watch)
        request = cloudpickle.dumps((function, arguments))
        self._owes_reply = True
        with self._ended_by_any_error(), contextlib.suppress(OSError):  # `receive` reports a dead child.
            self._connection.send_bytes(request)

    def receive(self, watch: Watch = lambda: None) -> Any:
        value, error = self._reply(watch)
        if error:
            raise error
        return value

    def _reply(self, watch: Watch) -> tuple[Any, Exception | None]:
        with self._ended_by_any_error():
            return self._awaited(watch)

    @contextlib.contextmanager
    def _ended_by_any_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if not (isinstance(error, StoppedError) and self._survives_stop()):
                system.kill_group(self.pid)
                self.close()
            raise

    def _awaited(self, watch: Watch) -> tuple[Any, Exception | None]:
        with contextlib.suppress(EOFError, ConnectionError):
            # The connection stays open after the child's death, if a process that it started is alive.
            while not self._connection.closed and (self.alive or self._connection.poll()):
                watch()
                is_ready = self._connection.poll(POLL_SECONDS)
                self._bound_log()
                if is_ready:
                    self._owes_reply, self.is_behind, self.replied_at = False, False, time.time()
                    return cast(tuple[Any, Exception | None], self._connection.recv())
        raise DiedError(self._last_words())

    def _survives_stop(self) -> bool:
        """After Stop, end the job, and return whether the child can be kept.

        A fork that is timing is killed without its parent.
        """
        deadline, at_stop = time.monotonic() + _GRACE_SECONDS, self.activity

        def hurry() -> None:
            if time.monotonic() > deadline:
                raise TimeoutError
            for child in psutil.Process(self.pid).children():
                if child.pid == self.activity.process:
                    system.kill_tree(child.pid)

        try:
            self._awaited(hurry)
        except TimeoutError:
            self.is_behind = True
            limit = threading.Timer(_UNWATCHED_SECONDS, self._end_unless_answered)
            limit.daemon = True
            limit.start()
            return at_stop.stage != activity.Stage.RUNNING or self.activity != at_stop
        except (DiedError, psutil.Error):
            return False
        return True

    def _end_unless_answered(self) -> None:
        with contextlib.suppress(OSError):
            if self.is_behind and self.alive and not self._connection.poll():
                system.kill_tree(self.pid)

    def _bound_log(self) -> None:
        with contextlib.suppress(OSError):
            if (self._folder / _LOG).stat().st_size > _MOST_LOG_BYTES:
                os.truncate(self._folder / _LOG, 0)

    def _last_words(self) -> str:
        """Why it died, with the last line of its log."""
        cause = system.cause_of_death(self._process.wait())
        with contextlib.suppress(OSError, IndexError):
            last_line = (self._folder / _LOG).read_text(errors="replace").strip().splitlines()[-1]
            return f"{cause} ({last_line[:200]})"
        return cause


def _started_to_last(command: list[str], **options: Any) -> Any:
    """Linux ends a child with the thread that started it, so a panel's short-lived thread must not."""
    if threading.current_thread() is threading.main_thread():
        return subprocess.Popen(command, **options)
    started: Future[Any] = Future()

    def keep() -> None:
        try:
            started.set_result(subprocess.Popen(command, **options))
        except OSError as error:
            started.set_exception(error)
        else:
            started.result().wait()

    threading.Thread(target=keep, daemon=True).start()
    return started.result()


def _end(owner: int, process: Any, to_child: Any, folder: Path | None) -> None:
    if os.getpid() == owner:
        if process.poll() is None:
            system.kill_tree(process.pid)
        process.wait()
        to_child.close()
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def main() -> None:
    """Where a spawned child begins."""
    handle, parent, folder, board, *variables = sys.argv[1:]
    system.die_with_parent(int(parent))
    own_variables.update({name: os.environ[name] for name in variables})
    _settle(Path(folder), Path(board))
    _serve(system.passed_connection(int(handle)), lambda: None)


def _settle(folder: Path, board: Path) -> None:
    scratch.use(folder)
    activity.publish_to(board)


def _with_room_for_frames(function: _F) -> _F:
    """Python keeps frames in chunks of 16 KiB, and maps and unmaps one at each call that crosses their edge.

    At an unlucky depth a variant would be fifty times slower. A large frame gets a chunk of twice its size.
    """
    function.__code__ = function.__code__.replace(co_stacksize=2**15)
    return function


@_with_room_for_frames
def _serve(parent: Any, first: Callable[[], Any]) -> NoReturn:
    global _parent
    _parent = parent
    with contextlib.suppress(EOFError, ConnectionError):
        parent.send_bytes(_outcome(first))
        while True:
            parent.send_bytes(_outcome(_requested(parent)))
    os._exit(0)


def serve_within(reply: Any) -> None:
    """Reply to the present job, and do those that follow from inside it, until one raises `Resume`.

    The present job then goes on, and its end is the reply to that one.
    """
    with contextlib.suppress(Resume):
        _serve(_parent, lambda: reply)


def _requested(parent: Any) -> Callable[[], Any]:
    request = [parent.recv_bytes()]  # popped, since it may be as large as the user's data

    def job() -> Any:
        function, arguments = pickle.loads(request.pop())
        return function(*arguments)

    return job


def _outcome(job: Callable[[], Any]) -> bytes:
    try:
        return bytes(cloudpickle.dumps((job(), None)))
    except Resume:
        raise
    except (VariantError, JobError) as error:
        return pickle.dumps((None, error))
    except BaseException as error:
        return pickle.dumps((None, JobError(one_line(error))))
    finally:
        activity.leave_if_stray()


def in_fork(function: Callable[[], _T]) -> _T:
    """Call a function in a fork of this child, which has pages of its own and leaves no trace."""
    fork = Child.forked(functools.partial(forks.finalising, function))
    wait_for_forks()
    try:
        return cast(_T, fork.receive())
    finally:
        if fork.alive:
            fork.send(os._exit, 0)
            _ending.append(fork)


def wait_for_forks() -> None:
    """A fork takes a while to give up its pages, which `in_fork` does not wait for."""
    while _ending:
        _ending[-1].wait()
        _ending.pop().close()


def hand_over() -> None:
    """A job: a fork replies with its pid, and does the jobs that follow. Its end is the reply to the last."""
    parent = _parent
    in_fork(lambda: _serve(parent, os.getpid))
