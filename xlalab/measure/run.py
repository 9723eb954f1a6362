"""Runs an experiment: checks what was asked for, and gives the scheduler a worker and a file."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from xlalab.errors import InputError
from xlalab.measure import presets
from xlalab.measure.built import Built, refreshed
from xlalab.measure.child import activity
from xlalab.measure.experiment import Case, Experiment
from xlalab.measure.guests.bench import GuestBench
from xlalab.measure.journal import Destination, Journal, new_header, thread_sides
from xlalab.measure.revisions.sweeps import guests_of, is_timeline, sweep_command
from xlalab.measure.revisions.variants import Elsewhere
from xlalab.measure.schedule.lock import measurement_lock
from xlalab.measure.schedule.passes import Scheduler, Watch
from xlalab.measure.shipping import settings
from xlalab.measure.shipping.edits import edits_since
from xlalab.measure.shipping.fingerprint import Fingerprint, instrument_hash
from xlalab.measure.shipping.stale import refuse_stale
from xlalab.measure.timers.interface import VariantError
from xlalab.measure.worker import state
from xlalab.measure.worker.bench import WorkerBench
from xlalab.results import Results, machine, runfile
from xlalab.results.notes import note
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, Design, End, Header, Note, Record, Visit
from xlalab.results.results import check_margin
from xlalab.results.runfile import whole_visits


class OtherInputError(InputError):
    """The set-up no longer gives what an earlier run was measured on."""


class Run(Scheduler):
    def __init__(
        self,
        experiment: Experiment,
        preset: str | presets.Preset = "quick",
        margin: float = DEFAULT_MARGIN,
        out: str | Path | None = None,
        *,
        resume: bool = False,
        overwrite: bool = False,
        run_name: str | None = None,
        extending: Results | None = None,
        known: Sequence[Record] = (),
        remarks: Sequence[Note] = (),
        watch: Callable[[], None] = lambda: None,
    ) -> None:
        """What an earlier run holds is copied, and not measured again.

        `extending` is a whole run of some of the cases. `known` are records that are sure to be of this code.
        `watch` is called while their input is checked, and may raise to give up.
        """
        check_margin(margin)
        if activity.in_worker():
            raise InputError(
                'a module starts a run when it is imported: put that under if __name__ == "__main__"'
            )
        destination = Destination(out, resume, overwrite)
        self.experiment = experiment
        preset = presets.find(preset)
        code = _code(experiment)
        refuse_stale(code)
        earlier = edits_since(code, experiment.functions) if experiment.functions else []
        taken_over = _taken_over(extending, experiment) if extending else known
        bench: GuestBench | _TimingBench
        if guests := experiment.guests or guests_of(experiment):
            if not experiment.isolate:
                raise InputError(
                    "revisions, environments and shared libraries need a process each: "
                    "leave out isolate=False"
                )
            preset = presets.for_guests(preset)
            bench = GuestBench(experiment, guests, preset)
        else:
            bench = _TimingBench(experiment, code, preset)
        design: Design = "guests" if guests else "interleaved"
        header = new_header(experiment.name, tuple(experiment.variants), margin, preset, _hash(code))
        header = replace(
            header,
            preset=preset.name,
            versions=machine.versions(),
            design=design,
            sides=thread_sides(experiment.functions or (), (experiment.threads or {}).values(), design),
            identity=experiment.identity,
            run_name=run_name or header.run_name,
            timeline=is_timeline(experiment) or None,
            origins=_origins(experiment) or None,
            command=_command(experiment, preset, margin),
        )
        if measured := taken_over or _to_resume(destination, header):
            _refuse_other_input(bench, measured, watch)
        journal = Journal(header, experiment.benchmarks(), destination)
        remarks = [
            *remarks,
            *(note("earlier_version", name=name) for name in earlier),
            *_without_numba(experiment),
        ]
        journal.add([*taken_over, *remarks])
        super().__init__(experiment.cases, bench, journal, preset)


def identity(experiment: Experiment) -> str:
    """A hash of its code, its cases and the settings that concern them."""
    return _hash(_code(experiment))


def _code(experiment: Experiment) -> Fingerprint:
    # The timeout is left out, so that a run can be resumed with a longer one.
    return refreshed(replace(experiment, timeout=0, command=None))


def _origins(experiment: Experiment) -> dict[str, str]:
    functions: Mapping[str, Any] = experiment.functions or {}
    built = {name: function.origin for name, function in functions.items() if isinstance(function, Built)}
    return built | {name: spec.origin for name, spec in (experiment.guests or {}).items() if spec.origin}


def _command(experiment: Experiment, preset: presets.Preset, margin: float) -> str | None:
    given = {"preset": preset.name, "margin": margin}
    options = {name: value for name, value in given.items() if value not in ("quick", DEFAULT_MARGIN)}
    if experiment.command:
        return " ".join([experiment.command, *(f"--{name} {value}" for name, value in options.items())])
    return sweep_command(experiment, options)


def _hash(code: Fingerprint) -> str:
    return Fingerprint((code.hex, instrument_hash(), settings.current().concerning(code.names))).hex


def _taken_over(run: Results, experiment: Experiment) -> list[Record]:
    cases = {case.name: case for case in experiment.cases}
    then = replace(experiment, cases=[cases[benchmark.name] for benchmark in run.of_kind(Benchmark)])
    if (run.header.code_hash, run.header.machine) != (identity(then), machine.current()):
        raise InputError(
            "that run is of other code or from another machine, so it cannot grow: press Run first"
        )
    return [record for record in whole_visits(run.records) if not isinstance(record, Benchmark | End)]


def _to_resume(destination: Destination, header: Header) -> Sequence[Record]:
    """The records of the run that is to go on, unless the journal will refuse it for other code."""
    if not (destination.resume and (path := Path(destination.out or "").expanduser()).exists()):
        return []
    saved, records = runfile.load(path)
    return records if saved.code_hash == header.code_hash else []


def _refuse_other_input(bench: WorkerBench, records: Sequence[Record], watch: Callable[[], None]) -> None:
    known = {r.benchmark: r.input_hash for r in records if isinstance(r, Visit) and r.input_hash}
    if not known:
        return
    with measurement_lock(watch), contextlib.ExitStack() as afterwards:
        afterwards.callback(bench.end_process)
        for case, digest in known.items():
            try:
                changed = bench.call(state.gives_other_input, case, digest, watch=lambda _: watch())
            except VariantError:
                changed = True
            if changed:
                raise OtherInputError(
                    f"that run cannot go on: the set-up no longer gives the input that was measured in {case}"
                )


def _without_numba(experiment: Experiment) -> list[Note]:
    functions = (experiment.functions or {}) if experiment.threads else {}
    return [
        note("no_numba", name=name)
        for name, f in functions.items()
        if not isinstance(f, Elsewhere) and "numba" not in Fingerprint(f).libraries
    ]


class _TimingBench(WorkerBench):
    def __init__(self, experiment: Experiment, reached: Fingerprint, preset: presets.Preset) -> None:
        super().__init__(experiment, reached, own_worker={} if preset.processes > 1 else None)
        self._preset = preset

    def visit(
        self, case: Case, variants: Sequence[str], pass_number: int, process: int, watch: Watch
    ) -> Sequence[Record]:
        records = self.call(_visit, case.name, variants, pass_number, process, self._preset, watch=watch)
        return [*(replace(remark, benchmark=case.name) for remark in self.remarks), *records]


def _visit(*job: Any) -> list[Record]:
    # Imported only in the worker, so that a sweep of numpy functions never loads numba in the user's process.
    from xlalab.measure.worker.visits import visit

    return visit(*job)
