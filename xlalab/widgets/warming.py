"""Compiles a study's kernels in the warm worker, while the reader reads."""

import contextlib
import threading
import time
from dataclasses import replace

from xlalab.errors import XlalabError
from xlalab.explanation.jobs import apply_to_calls
from xlalab.measure import sketch
from xlalab.measure.experiment import Call, Experiment
from xlalab.measure.worker import warm

_SMALL = 2**22  # bytes that a call touches. Larger cases have the same kernels.
_PAUSE = 0.15  # seconds between steps, in which a waiting run can take the worker


class Warming:
    def __init__(self) -> None:
        self._ended = threading.Event()
        self.thread: threading.Thread | None = None

    def start(self, experiment: Experiment | None = None) -> None:
        """Without an experiment, only the worker is started: a user's code never runs unasked."""
        self.end()
        self._ended = threading.Event()
        self.thread = threading.Thread(target=_warm, args=(experiment, self._ended), daemon=True)
        self.thread.start()

    def end(self) -> None:
        """Stops after the present step, so that what it compiles is kept."""
        self._ended.set()


def _warm(experiment: Experiment | None, ended: threading.Event) -> None:
    with contextlib.suppress(XlalabError, OSError):  # A run will meet the problem too, and say so.
        with warm.shared_worker():
            pass
        if experiment is None:
            return
        for case in (case for case in experiment.cases if (case.working_set or 0) <= _SMALL):
            for name, prepare in experiment.variants.items():
                time.sleep(_PAUSE)
                if ended.is_set():
                    return
                apply_to_calls(
                    replace(experiment, cases=[case], variants={name: prepare}), _compile, lambda: None
                )


def _compile(call: Call, experiment: Experiment) -> None:
    sketch.glance(call, experiment)
    if call.answer:
        call.answer()
    else:
        call.kernel(*call.args)
