"""What the worker holds for the run in progress."""

import functools
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xlalab import jit, paths, system
from xlalab.errors import one_line
from xlalab.measure import seeding
from xlalab.measure.checks import marker
from xlalab.measure.child import forks
from xlalab.measure.child.activity import Stage, announce, in_caller
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.shipping.fingerprint import Fingerprint, file_hash
from xlalab.measure.shipping.parcel import Parcel
from xlalab.measure.shipping.settings import Settings
from xlalab.measure.shipping.stale import loaded_user_files
from xlalab.measure.snapshot import Snapshot
from xlalab.measure.timers.interface import VariantError, blaming, our_copy

_USABLE_MEMORY = 0.9

held: dict[str, Any] = {}  # what visits share: a Prepared for each case, or a Guest for each variant
_loaded: list["Loaded"] = []
_user_files: dict[Path, str] = {}  # the hash of each, as it was imported
_modules_seen: set[int] = set()


class Loaded:
    """An experiment, and the data that its code reaches as the user left it."""

    def __init__(self, experiment: Experiment, objects: int) -> None:
        """`objects` is the size of the user's heap."""
        self.experiment, self.objects = experiment, objects
        self.cases = {case.name: case for case in experiment.cases}
        self._start: Snapshot | None = None
        self._touched = False

    def set_up(self, case: Case, count: int) -> list[Any]:
        """Some inputs, made from the user's state and not from what earlier calls have left."""
        self.put_back()
        self._touched, inputs = True, []
        for _ in range(count):
            announce(Stage.SETUP)
            with blaming(None):
                inputs.append(self.experiment.setup(**case.params))
        return inputs

    def first_inputs(self, case: Case) -> list[Any]:
        """They are seeded, so that a resumed run can tell whether the set-up still gives the same."""
        with seeding.seeded(0), marker.marking_arrays():
            return self.set_up(case, self.experiment.input_count)

    def put_back(self) -> None:
        experiment = self.experiment
        announce(Stage.SETUP)
        with our_copy():
            if self._start is None and experiment.own_code and experiment.isolate:
                given = [case.params for case in experiment.cases]
                self._start = Snapshot(experiment.setup, experiment.functions, *given)
            elif self._start and self._touched:
                self._start.restore()
        self._touched = False


def start_up(settings: Settings) -> None:
    if not in_caller():
        settings.apply()
    _compile_sentinel()


@functools.cache
def _compile_sentinel() -> None:
    jit.check()
    from xlalab.jit import line_tables

    if line_tables.are_on():
        line_tables.switch_on()
    from xlalab.jit.cache import kernels
    from xlalab.native.counting import is_instrumented

    # An instrumented build holds the addresses of its counters.
    if not (is_instrumented() or in_caller()):
        kernels.keep_in(paths.compiled_folder())
    from xlalab.measure.schedule.processor import this_processor

    this_processor()


def can_serve(settings: Settings) -> bool:
    """Whether nothing that this process has imported or compiled is out of date."""
    return settings.compile_alike() and all(file_hash(file) == then for file, then in _user_files.items())


def load(parcel: Parcel, settings: Settings) -> str | None:
    """Open the experiment, or say why it cannot be opened here."""
    try:
        hold(parcel.opened(), settings)
    except MemoryError:
        return "there is no memory for xlalab's copy of its data"
    except (Exception, SystemExit) as error:
        return one_line(error)
    settings.apply()  # again, since a module may set something when it is imported
    return None


def hold(experiment: Experiment, settings: Settings) -> None:
    held.clear()
    _loaded[:] = [Loaded(experiment, settings.objects)]


def loaded() -> Loaded:
    return _loaded[0]


def do(job: Callable[..., Any], *arguments: Any) -> Any:
    """Do a job, and remember the user's files that it imports."""
    announce(Stage.IDLE)
    try:
        return job(*arguments)
    finally:
        if (modules := set(map(id, list(sys.modules.values())))) != _modules_seen:
            _user_files.update(loaded_user_files() | _user_files)
            _modules_seen.clear()
            _modules_seen.update(modules)


def gives_other_input(case: str, known: str) -> bool:
    """Whether the set-up gives one input every time, and not the one that has this hash."""
    hashes = (Fingerprint(loaded().first_inputs(loaded().cases[case])[0]).hex for _ in range(2))
    return known != (now := next(hashes)) and now == next(hashes)


def release() -> None:
    held.clear()
    _loaded.clear()
    gc.collect(1)
    system.release_free_memory()


def can_fork() -> bool:
    return not in_caller() and forks.is_safe()


def memory_shortage(case: Case) -> VariantError | None:
    if case.memory and case.memory > _USABLE_MEMORY * (free := system.free_memory()):
        return VariantError(None, "no_memory", {"needed": case.memory, "free": free})
    return None
