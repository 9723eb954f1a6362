"""Each variant is compiled and tried once. It is timed only if its answer is right."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from xlalab.errors import XlalabError, describe
from xlalab.measure.checks import dead_code, trial
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.timers.compiled import CompiledLoop, is_compiled
from xlalab.measure.timers.interpreted import PythonLoop, waiting_like
from xlalab.measure.worker.activity import Stage, announce
from xlalab.results.notes import note
from xlalab.results.records import Note, Value

DISPATCH_SHARE = 1 / 3
LONGEST_DISPATCH = 200e-6
NEAR_FLOOR = 1.5

Loop = CompiledLoop | PythonLoop


class Admission:
    def __init__(self, experiment: Experiment, case: Case) -> None:
        self._experiment, self._case = experiment, case
        self._reference: tuple[str, trial.Trial] | None = None
        self.notes: list[Note] = []
        self.loops: dict[str, Loop] = {}  # of those that were admitted
        self.compile_seconds: dict[str, float] = {}

    def admit(self, name: str, shared: Any) -> None:
        try:
            self._admit(name, list(self._experiment.variants).index(name), shared)
        except (Exception, SystemExit) as error:
            self._note("raised", name, error=describe(error))

    def _admit(self, name: str, position: int, shared: Any) -> None:
        announce(Stage.COMPILING, position)
        call = self._experiment.variants[name](shared)
        compiled = CompiledLoop(call) if is_compiled(call.kernel) else None
        # A study's own check may have kernels to compile.
        announce(Stage.COMPILING if call.answer else Stage.RUNNING, position)
        start = time.perf_counter()
        tried = trial.try_out(call, self._experiment)
        seconds = compiled.compile_seconds if compiled else time.perf_counter() - start
        self.compile_seconds[name] = round(seconds, 3)
        if tried.is_lazy:
            kind = type(tried.result).__name__
            raise XlalabError(f"it returns a {kind}, whose work would never run: consume it")

        announce(Stage.CHECKING, position)
        check = self._experiment.check
        self._reference = reference_name, reference = self._reference or (name, tried)
        if tried is not reference and (how := trial.disagreement(reference, tried, check)):
            code = "wrong_answer" if call.answer or callable(check) else "wrong_by_default"
            self._note(code, name, reference=reference_name, how=how)
            return
        announce(Stage.RUNNING, position)
        self._check_input(name, call, tried)
        if compiled:
            self._check_code(name, compiled)
        sample_result = call.kernel(*call.args) if call.answer and not compiled else tried.result
        self.loops[name] = compiled or PythonLoop(call, waiting_like(sample_result))

    def _check_input(self, name: str, call: Call, tried: trial.Trial) -> None:
        fresh_input = self._experiment.fresh_input
        if any(isinstance(argument, Iterator) for argument in call.args) and not fresh_input:
            self._note("iterator", None)
        if hasattr(call.kernel, "cache_info"):
            self._note("memoized", name)
        if not tried.written or fresh_input:
            return
        which = " and ".join(str(i + 1) for i in tried.written)
        if trial.only_overwrites(call, tried):
            self._note("result_buffer", name, which=which)
        else:
            self._note("changes_input", None, who=name, which=which)  # Every variant then sees the change.

    def _check_code(self, name: str, loop: CompiledLoop) -> None:
        code = dead_code.KernelCode(loop.compiled)
        kernel: Any = loop.call.kernel
        if code.does_nothing():
            self._note("dead_code", name)
        elif not loop.call.answer and dead_code.source_has_loop(kernel.py_func) and code.has_no_loop():
            self._note("no_loop", name)

    def check_timing(self, call_seconds: Mapping[str, float], floor: float) -> None:
        """Say where the timing itself is a large part of a figure."""
        mixed = any(isinstance(loop, CompiledLoop) for loop in self.loops.values())
        for name, loop in self.loops.items():
            if isinstance(loop, CompiledLoop):
                if call_seconds[name] < NEAR_FLOOR * floor:
                    self._note("at_floor", name)
                continue
            self._note("mixed_timing" if mixed else "from_python", name)
            announce(Stage.RUNNING, list(self._experiment.variants).index(name))
            dispatch = loop.dispatch_seconds() if call_seconds[name] < LONGEST_DISPATCH else 0
            if dispatch > DISPATCH_SHARE * call_seconds[name]:
                self._note("dispatch", name, seconds=dispatch)

    def _note(self, code: str, variant: str | None, **details: Value) -> None:
        self.notes.append(note(code, self._case.name, variant, **details))
