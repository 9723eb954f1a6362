"""What the worker holds for the run in progress."""

import gc
import pickle
from collections.abc import Callable
from typing import Any

from xlalab import system
from xlalab.errors import one_line
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.timers.interface import VariantError

_USABLE_MEMORY = 0.9

_experiments: list[Experiment] = []
held: dict[str, Any] = {}  # what visits share: a Prepared for each case, or a Guest for each variant


def load(pickled: bytes) -> None:
    hold(_arrived(pickled))


def hold(experiment: Experiment) -> None:
    held.clear()
    _experiments[:] = [experiment]


def with_case(job: Callable[..., Any], name: str, pickled_case: bytes | None, *arguments: Any) -> Any:
    return job(name, None if pickled_case is None else _arrived(pickled_case), *arguments)


def _arrived(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except (Exception, SystemExit) as error:
        raise VariantError(None, "in_caller", {"error": one_line(error)}) from None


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
