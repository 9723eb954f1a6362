"""One case, in the worker: prepare its variants, check them, time them, and say what deserves a warning."""

import pickle
import time
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from xlalab import units
from xlalab.errors import XlalabError, describe
from xlalab.measure.checks import dead_code, trial
from xlalab.measure.experiment import Call, Case, Experiment
from xlalab.measure.presets import Preset
from xlalab.measure.schedule import rounds as schedule
from xlalab.measure.schedule.host import this_host
from xlalab.measure.schedule.rounds import Side
from xlalab.measure.timers.compiled import CompiledLoop, is_compiled
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.worker.activity import Stage, announce
from xlalab.results.records import Finished, Note, Record

DISPATCH_SHARE = 1 / 3
LONGEST_DISPATCH = 200e-6
NEAR_FLOOR = 1.5


def measure_case(
    pickled: bytes, case: Case, variants: Sequence[str], preset: Preset, process: int
) -> Iterator[Record]:
    announce(Stage.SETUP)
    job = _Job(pickle.loads(pickled), case)
    yield from job.run(variants, preset, process)
    yield Finished(case.name, process, job.compile_seconds)


class _Job:
    def __init__(self, experiment: Experiment, case: Case) -> None:
        self.experiment = experiment
        self.case = case
        self.compile_seconds: dict[str, float] = {}
        self.sides: list[Side] = []
        self._reference: tuple[str, trial.Trial] | None = None

    def run(self, variants: Sequence[str], preset: Preset, process: int) -> Iterator[Record]:
        try:
            shared = self.experiment.setup(**self.case.params)
        except (Exception, SystemExit) as error:
            yield self._note(f"the set-up of {self.case.name} failed: {describe(error)}", None, "failed")
            return
        for position, name in enumerate(variants):
            try:
                yield from self._admit(name, position, shared)
            except (Exception, SystemExit) as error:
                yield self._failure(name, error)
        self._reference = None
        while self.sides:
            try:
                yield from schedule.measure(
                    self.sides, preset, self.experiment.metrics, self.case.name, process
                )
                break
            except schedule.SideError as error:
                self.sides.remove(error.side)
                yield self._failure(error.side.name, error.__cause__ or error)
        yield from self._timing_notes()

    def _admit(self, name: str, position: int, shared: Any) -> Iterator[Note]:
        """Compile a variant and try it once. It joins the timing if its answer is right."""
        announce(Stage.COMPILING, position)
        call = self.experiment.variants[name](shared)
        compiled = CompiledLoop(call) if is_compiled(call.kernel) else None
        # A study's own check may have kernels to compile.
        announce(Stage.COMPILING if call.answer else Stage.RUNNING, position)
        start = time.perf_counter()
        tried = trial.try_out(call, self.experiment)
        self.compile_seconds[name] = round(
            compiled.compile_seconds if compiled else time.perf_counter() - start, 3
        )
        if tried.is_lazy:
            raise XlalabError(
                f"it returns a {type(tried.result).__name__}, whose work would never run: consume it"
            )

        announce(Stage.CHECKING, position)
        self._reference = reference_name, reference = self._reference or (name, tried)
        if tried is not reference and (how := trial.disagreement(reference, tried, self.experiment.check)):
            remedy = (
                "" if call.answer or callable(self.experiment.check) else "; if that is fine, loosen check="
            )
            text = f"{reference_name} and {name} give different answers in {self.case.name}: {how}{remedy}"
            yield self._note(text, name, "failed")
            return
        announce(Stage.RUNNING, position)
        yield from self._input_notes(name, call, tried)
        if compiled:
            yield from self._code_notes(name, compiled)
        sample_result = call.kernel(*call.args) if call.answer and not compiled else tried.result
        loop = compiled or PythonLoop(call, sample_result)
        self.sides.append(Side(name, position, loop, self.experiment.fresh_input))

    def _input_notes(self, name: str, call: Call, tried: trial.Trial) -> Iterator[Note]:
        if any(isinstance(argument, Iterator) for argument in call.args) and not self.experiment.fresh_input:
            yield self._note(
                "an argument is an iterator, which the first call uses up: pass a list", None, "doubt"
            )
        if hasattr(call.kernel, "cache_info"):
            yield self._note(f"{name} remembers its answers, so only the look-up is timed", name, "doubt")
        if not tried.written or self.experiment.fresh_input:
            return
        which = f"argument {' and '.join(str(i + 1) for i in tried.written)}"
        if trial.only_overwrites(call, tried):
            yield self._note(f"{which} is overwritten, and taken for a result buffer", name)
        else:
            text = f"{name} changes its input ({which}), so later calls do other work: pass fresh_input=True"
            # Every variant then sees the changed input.
            yield self._note(text, None, "doubt")

    def _code_notes(self, name: str, loop: CompiledLoop) -> Iterator[Note]:
        code = dead_code.KernelCode(loop.compiled)
        kernel: Any = loop.call.kernel
        if code.does_nothing():
            text = f"the compiler removed all the work of {name}: return what it computes, from its arguments"
            yield self._note(text, name, "doubt")
        elif not loop.call.answer and dead_code.source_has_loop(kernel.py_func) and code.has_no_loop():
            text = (
                f"the loop of {name} is gone: the compiler removed it, unrolled it whole or found a formula"
            )
            yield self._note(text, name)

    def _timing_notes(self) -> Iterator[Note]:
        in_python = [side.name for side in self.sides if isinstance(side.loop, PythonLoop)]
        for side in self.sides:
            if isinstance(side.loop, CompiledLoop):
                if side.call_seconds < NEAR_FLOOR * this_host().floor:
                    yield self._note(f"{side.name} takes no longer than an empty loop", side.name)
                continue
            yield self._note("timed from Python, where code placements are not resampled", side.name)
            if len(in_python) < len(self.sides):
                text = f"mixed timing: {side.name} pays for a call from Python, and the numba side does not"
                yield self._note(text, side.name)
            dispatch = side.loop.dispatch_seconds() if side.call_seconds < LONGEST_DISPATCH else 0
            if dispatch > DISPATCH_SHARE * side.call_seconds:
                text = f"dispatch dominates {side.name} (an idle call takes {units.duration(dispatch)})"
                yield self._note(f"{text}: try a larger input", side.name)

    def _failure(self, variant: str, error: BaseException) -> Note:
        return self._note(f"{variant} failed in {self.case.name}: {describe(error)}", variant, "failed")

    def _note(
        self, text: str, variant: str | None, kind: Literal["remark", "doubt", "failed"] = "remark"
    ) -> Note:
        return Note(text, self.case.name, variant, kind)
