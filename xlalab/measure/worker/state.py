"""What the worker holds for the run in progress."""

import gc
import pickle
from typing import Any

from xlalab import system
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.timers.interface import VariantError

_USABLE_MEMORY = 0.9

_experiments: list[Experiment] = []
held: dict[str, Any] = {}  # by case, whatever its visits share


def load(pickled: bytes) -> None:
    held.clear()
    _experiments[:] = [pickle.loads(pickled)]


def experiment_loaded() -> Experiment:
    return _experiments[0]


def release() -> None:
    held.clear()
    _experiments.clear()
    gc.collect(1)
    system.release_free_memory()


def memory_shortage(case: Case) -> VariantError | None:
    if case.memory and case.memory > _USABLE_MEMORY * (free := system.free_memory()):
        return VariantError(None, "no_memory", {"needed": case.memory, "free": free})
    return None
