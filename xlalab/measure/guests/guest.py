"""A guest, as its parent sees it."""

import contextlib
import os
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from xlalab import system
from xlalab.errors import InputError
from xlalab.measure.child import scratch
from xlalab.measure.child.activity import Stage
from xlalab.measure.child.process import Child, DiedError, JobError, Watch, hand_over
from xlalab.measure.guests.program import GuestSpec, Isolation
from xlalab.measure.guests.serve import answer
from xlalab.measure.timers.interface import Timing, VariantError

_MOST_PADDING = 4096


class Guest:
    """A process that runs one variant, and a Timer of the case that it has open.

    Any failure in it is raised as a VariantError.
    """

    def __init__(self, name: str, position: int, isolation: Isolation, seed: int, shared: Path) -> None:
        """Guests with one seed share their hash seed and their heap's layout. `shared` outlasts them."""
        self.name, self._position, self._isolation, self._seed = name, position, isolation, seed
        rng = random.Random(seed)
        # Later guests of this variant find what this one leaves, such as kernels and asv's caches.
        (folder := shared / str(position)).mkdir(exist_ok=True)
        python, packages = isolation.python or (sys.executable, ())
        own = {
            "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED") or str(rng.getrandbits(32)),
            "PYTHONDONTWRITEBYTECODE": "1",  # which would go into the user's checkout
            "XLALAB_PADDING": "x" * rng.randrange(_MOST_PADDING),  # moves the stack
            **({"PYTHONPATH": os.pathsep.join(packages), "PYTHONNOUSERSITE": "1"} if packages else {}),
            **isolation.variables,
        }
        # Guests at different addresses scatter far more, so only the shared seed moves them, all alike.
        with system.starting_at_fixed_addresses():
            self._child = Child.spawned(own, python=python)
        self._folder = folder
        self.pid = self._child.pid  # During a forked visit, it is the fork's.
        self._loading = False
        self.watch: Watch = lambda: None

    @property
    def alive(self) -> bool:
        return self._child.alive

    def close(self) -> None:
        self._child.close()

    def start_loading(self, pickled_program: bytes) -> None:
        """Send the program without waiting for its imports, so that several guests can load at once."""
        rest = [Path(entry).absolute() for entry in sys.path]
        if self._isolation.python:  # Only the user's own folders serve another interpreter.
            rest = [
                entry
                for entry in rest
                if not entry.is_relative_to(sys.base_prefix) and entry.name != "site-packages"
            ]
        self.call("start", self._isolation, [*map(str, rest)], self._folder)
        self.call("scatter", self._seed)
        with self._blamed():
            self._child.send(answer, "load", (pickled_program,), int(Stage.COMPILING), self._position)
        self._loading = True

    def finish_loading(self) -> None:
        if self._loading:
            self._loading = False
            with contextlib.ExitStack() as on_failure, self._blamed():
                on_failure.callback(self.close)
                self._child.receive(self.watch)
                on_failure.pop_all()

    def call(self, method: str, *arguments: Any, stage: Stage = Stage.SETUP) -> Any:
        with self._blamed():
            return self._child.call(answer, method, arguments, int(stage), self._position, watch=self.watch)

    def __call__(self, iterations: int, warming: int = 0) -> Timing:
        """Time a block on the caller's CPU. On two CPUs, identical code differs by tens of percent."""
        allowed, here = system.allowed_cpus(), {system.current_cpu() or 0}
        for thread in (0, self.pid) if allowed else ():
            system.confine(thread, here)
        try:
            timing: Timing = self.call("warmed_time", iterations, warming, stage=Stage.RUNNING)
        finally:
            system.confine(0, allowed)
        return timing

    @contextlib.contextmanager
    def visiting(self) -> Iterator[None]:
        """One visit. The case that the program opens inside the block is closed afterwards."""
        forks = self._isolation.forks and self.call("can_fork")
        if forks:
            with self._blamed():
                self.pid = self._child.call(hand_over)
        try:
            yield
            self.call("close")
        finally:
            if self.pid != self._child.pid:
                with contextlib.suppress(VariantError), self._blamed():
                    self._child.call(os._exit, 0)
            elif self._isolation.forks and not forks:
                self.close()  # Its threads rule out a fork, so the next visit gets a new process.

    @contextlib.contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except DiedError as error:
            self.pid = self._child.pid
            raise VariantError(self.name, "crashed", {"error": str(error)}) from None
        except JobError as error:
            raise VariantError(self.name, "raised", {"error": str(error)}) from None
        except VariantError as error:
            raise VariantError(self.name, error.code, error.details) from None


@contextlib.contextmanager
def temporary_guest(spec: GuestSpec, failure: str, watch: Watch = lambda: None) -> Iterator[Guest]:
    """A guest for a few calls outside a run. If it fails, the error's message starts with `failure`."""
    folder = scratch.new_folder()
    try:
        with contextlib.closing(Guest("", -1, spec.isolation, 0, folder)) as guest:
            guest.watch = watch
            guest.start_loading(spec.pickled(spec.program, "the set-up"))
            guest.finish_loading()
            yield guest
    except VariantError as error:
        raise InputError(f"{failure}: {error.details['error']}") from None
    finally:
        shutil.rmtree(folder, ignore_errors=True)
