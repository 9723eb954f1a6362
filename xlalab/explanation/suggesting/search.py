"""Finds the smallest change that wins: alone, then combined and pared down, then measured afresh."""

import contextlib
import functools
import math
import secrets
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from xlalab.errors import InputError
from xlalab.explanation.jobs import Watch, apply_to_calls, apply_to_cases
from xlalab.explanation.machine_code import assembly_of
from xlalab.explanation.suggesting import changes
from xlalab.explanation.suggesting.changes import Change
from xlalab.explanation.suggesting.special_values import changed_answers
from xlalab.jit.decorated import is_compiled
from xlalab.measure import presets
from xlalab.measure.checks import answers
from xlalab.measure.child.activity import call_once
from xlalab.measure.copies import clone
from xlalab.measure.experiment import DEFAULT_TIMEOUT, Call, Check, Experiment
from xlalab.measure.grid import Grid
from xlalab.measure.journal import Destination
from xlalab.measure.own import call_of, own_experiment
from xlalab.measure.progress import SECONDS_BETWEEN_LINES, progress_bar
from xlalab.measure.run import Run
from xlalab.measure.shipping.edits import edits_since
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.results import Results
from xlalab.results.amounts import times
from xlalab.results.comparison import Comparison
from xlalab.results.notes import note
from xlalab.results.records import Note
from xlalab.results.summary import listed

BASE = "as written"
# The variants are one function, so a pause of its own falls on them all and needs no survey.
_RACE = presets.Preset("race", passes=6, least_passes=4, seconds=0.2, long_seconds=0.6, patience=0.5)
_LEAST_GAIN = 1.1  # A smaller one may come from where the code happens to lie.
_AS_GOOD = 1.15  # A smaller or safer change wins against one that is no more than this much faster.
_QUICK_CALL, _LEAST_TIMEOUT = 5e-3, 2.0  # seconds


def suggest(
    kernel: Any,
    setup: Callable[..., Any] | None = None,
    grid: Grid | None = None,
    *,
    check: Check = None,
    fresh_input: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Results:
    """Try the changes to a numba kernel that need no rewrite. The summary names the smallest that wins.

    The kernel as written is the base, and each variant is named for its change. The rest is as for `sweep`.
    """
    Destination(out, False, overwrite)
    experiment = own_experiment({BASE: kernel}, setup, grid, check, fresh_input, timeout)
    with progress_bar(SECONDS_BETWEEN_LINES) as show:
        results = suggest_for(experiment, BASE, lambda run: run.execute(show))
    if out:
        results.save(Path(out).expanduser(), overwrite=overwrite)
    return results


def suggest_for(
    experiment: Experiment, variant: str, execute: Callable[[Run], Results], watch: Watch = lambda: None
) -> Results:
    """For one variant of an experiment of the user's own functions."""
    kernel: Any = (experiment.functions or {}).get(variant)
    if not is_compiled(kernel):
        raise InputError("suggest takes a numba kernel: give it the function with its @njit")
    edits_since(Fingerprint(kernel), {variant: kernel})  # Its copies would hide that it was redefined.
    alone = replace(experiment, name=f"Changes to {kernel.__name__}", metrics=("time",), threads=None)
    return _Search(alone, kernel, execute, watch).results()


class _Search:
    def __init__(
        self, experiment: Experiment, kernel: Any, execute: Callable[[Run], Results], watch: Watch
    ) -> None:
        self._experiment, self._kernel, self._execute, self._watch = experiment, kernel, execute, watch
        self._changed = functools.cache(functools.partial(changes.changed, kernel))
        self._codes: dict[Change, object] = {}  # of all that were compiled
        self._gains: dict[Change, float] = {}  # of all that were raced; 1 unless it won and never lost
        self._hazards: dict[Change, str] = {}
        self._base_seconds: dict[str, float] = {}

    def results(self) -> Results:
        found = apply_to_calls(self._with([]), _layouts, self._watch)[0]
        layouts = [own[BASE] for own in found.values() if BASE in own]
        steps = list(changes.steps_for(self._kernel, layouts[0])) if layouts else []
        alone = self._distinct([(), *((step,) for step in steps)])[1:]
        # Threads come last, since they would hide what the rest does.
        together = tuple(step for step in steps if step.option != "parallel")
        careful = tuple(step for step in together if step.value not in ("nnan", "ninf"))
        self._race([*alone, *self._distinct([careful, together])])
        for change in (careful, together):
            self._pare_down(change)
        if leader := self._smallest(change for change in self._gains if {*change} <= {*together}):
            self._race(self._distinct([(*leader, step) for step in steps if step not in together]))
        self._hazards = self._checked([c for c in self._gains if c in alone or self._gains[c] > 1])
        safe = [change for change in self._gains if not self._hazards.get(change)]
        chosen = list(dict.fromkeys(filter(None, [self._smallest(safe), self._smallest(self._gains)])))
        # The best of many is flattered by its luck, so it is judged on passes and placements of its own.
        preset = replace(presets.PRESETS["quick"], salt=secrets.randbits(32), survey_seconds=0.0)
        results = self._execute(Run(self._with([*dict.fromkeys([*chosen, *alone])]), preset))
        same = [
            (step,) for step in steps if self._codes.get((step,)) == self._codes[()] and (step,) not in alone
        ]
        notes = [*self._advice(results, chosen, len(self._codes) - 1), *self._remarks(results, same)]
        return Results(results.header, [*results.records, *notes])

    def _with(self, tried: Iterable[Change], base: bool = True) -> Experiment:
        functions = {BASE: self._changed(())} if base else {}
        functions |= {changes.name_of(change) or BASE: self._changed(change) for change in tried}
        variants = {name: functools.partial(call_of, function) for name, function in functions.items()}
        return replace(self._experiment, variants=variants, functions=functions)

    def _distinct(self, tried: Sequence[Change]) -> list[Change]:
        """Those that compile, and to other machine code than any before them."""
        tried = [change for change in tried if change not in self._codes]
        self._codes |= dict.fromkeys(tried)
        if not (tried := list(filter(self._can_be_made, tried))):
            return []
        found, distinct = apply_to_calls(self._with(tried, base=False), _code, self._watch)[0], []
        for change in tried:
            code = tuple(own.get(changes.name_of(change) or BASE) for own in found.values())
            if not change or (any(code) and code not in self._codes.values()):
                distinct.append(change)
            self._codes[change] = code
        return distinct

    def _can_be_made(self, change: Change) -> bool:
        """A kernel that declares its signature is compiled at once."""
        with contextlib.suppress(Exception):
            return bool(self._changed(change))
        return False

    def _race(self, tried: Sequence[Change]) -> None:
        if tried:
            results = self._execute(Run(self._with(tried), _RACE))
            self._watch()
            self._gains |= {change: _gain(_rows(results, change)) for change in tried}
            self._base_seconds |= {
                r.benchmark.name: r.base_value for r in results.comparisons if r.base_value
            }

    def _pare_down(self, change: Change) -> None:
        """Where several steps together beat all that are fewer, find out which of them are needed."""
        rivals = (gain for other, gain in self._gains.items() if {*other} < {*change})
        if (gain := self._gain_of(change)) <= _AS_GOOD * max(rivals, default=1):
            return
        for step in reversed(change):
            self._distinct([fewer := _without(step, change)])
            change = fewer if self._codes[fewer] == self._codes[change] else change
        while change and _AS_GOOD * self._gain_of(change) >= gain:
            self._gains[change] = self._gain_of(change)
            self._distinct(smaller := [_without(step, change) for step in change])
            new = {
                self._codes[each]: each for each in smaller if self._codes[each] and not self._gain_of(each)
            }
            self._race([*new.values()])
            change = max(smaller, key=self._gain_of)

    def _gain_of(self, change: Change) -> float:
        """That of any change with the same machine code, or 0 if none was raced."""
        same = (
            gain
            for other, gain in {(): 1.0, **self._gains}.items()
            if self._codes[other] == self._codes[change]
        )
        return next(same, 0.0)

    def _smallest(self, among: Iterable[Change]) -> Change | None:
        winners = {change: self._gains[change] for change in among if self._gains[change] > 1}
        good = (change for change, gain in winners.items() if _AS_GOOD * gain >= max(winners.values()))
        return min(good, key=lambda c: (bool(self._hazards.get(c)), len(c), -winners[c]), default=None)

    def _checked(self, tried: Sequence[Change]) -> dict[Change, str]:
        """On the largest case that is quick, where a loop's vector code runs too."""
        if not tried or not (seconds := self._base_seconds):
            return {}
        name = max(seconds, key=lambda case: seconds[case] if seconds[case] < _QUICK_CALL else -seconds[case])
        cases = [case for case in self._experiment.cases if case.name == name]
        # Threads rule out a fork, so there a worker of its own takes any harm.
        threaded = [c for c in tried if changes.uses_threads(self._kernel, c)]
        found: dict[str, str] = {}
        for group in filter(None, [[c for c in tried if c not in threaded], threaded]):
            experiment = replace(self._with(group), cases=cases, timeout=_LEAST_TIMEOUT + 50 * seconds[name])
            can_fork = group is not threaded and not changes.uses_threads(self._kernel, ())
            own_worker: Mapping[str, str] | None = None if can_fork else {}
            found |= apply_to_cases(experiment, changed_answers, self._watch, own_worker)[0][name]
        unknown = "it could not be checked on NaN, infinities and zeros"
        return {change: found.get(changes.name_of(change), unknown) for change in tried}

    def _advice(self, results: Results, chosen: Sequence[Change], tried: int) -> Iterable[Note]:
        gains = {change: gain for change in chosen if (gain := _gain(_rows(results, change))) > 1}
        if not results.finished or not any(row.base_value for row in results.comparisons):
            return
        if not gains:
            # Where a change wins in places, or none could be judged, the usual summary says so.
            rows = [row for row in results.comparisons if row.variant and row.base_value]
            losers = {row.variant for row in rows if row.verdict == "worse" or _is_unjudged(row)}
            wins = any(_is_clear_gain(row) and row.variant in losers for row in rows)
            if not (wins or (rows and all(map(_is_unjudged, rows)))):
                yield note("nothing_helps", count=tried, gain=round(_LEAST_GAIN - 1, 2))
            return
        best, *faster = gains
        name, line = changes.name_of(best), changes.line_to_paste(self._kernel, best)
        yield note("suggested", None, name, line=line, gives_up=changes.given_up(best))
        if hazard := self._hazards.get(best):
            yield note("suggested_at_a_price", None, name, how=hazard)
        for other in (other for other in faster if gains[other] > _AS_GOOD * gains[best]):
            factor, how = times(gains[other]), self._hazards.get(other)
            if how:
                yield note("faster_at_a_price", None, changes.name_of(other), factor=factor, how=how)

    def _remarks(self, results: Results, same: Sequence[Change]) -> Iterable[Note]:
        for case in self._experiment.cases:
            for change, how in self._hazards.items():
                if how and (name := changes.name_of(change)) in results.header.variants:
                    yield note("special_values", case.name, name, how=how)
            if same:
                yield note("same_code", case.name, changes=listed([*map(changes.name_of, same)]))


def _without(step: changes.Step, change: Change) -> Change:
    return tuple(other for other in change if other != step)


def _rows(results: Results, change: Change) -> list[Comparison]:
    """Those in which the kernel as written has a time."""
    return [row for row in results.comparisons if row.variant == changes.name_of(change) and row.base_value]


def _is_unjudged(row: Comparison) -> bool:
    return row.doubted or row.status != "ok" or not row.ratio


def _is_clear_gain(row: Comparison) -> bool:
    return not _is_unjudged(row) and row.interval is not None and row.interval[1] * _LEAST_GAIN < 1


def _gain(rows: Sequence[Comparison]) -> float:
    """The mean factor over the cases. It is 1 unless one is clearly faster, and none slower or in doubt."""
    if any(row.verdict == "worse" or _is_unjudged(row) for row in rows) or not any(map(_is_clear_gain, rows)):
        return 1.0
    return max(1.0, math.exp(-fmean(math.log(row.ratio or 1) for row in rows)))


def _layouts(call: Call, experiment: Experiment) -> list[str]:
    """An array with gaps that the kernel writes to has none, since a copy of it would lose those writes."""

    def layout(array: np.ndarray, used: np.ndarray) -> str:
        if array.flags.forc:
            return "C" if array.flags.c_contiguous else "F"
        return "A" * answers.identical(array, used)

    used = call.args
    if any(isinstance(each, np.ndarray) and not each.flags.forc for each in call.args):
        call_once(call.kernel, *(used := clone(call.args)))
    return [
        layout(*pair) if isinstance(pair[0], np.ndarray) else "" for pair in zip(call.args, used, strict=True)
    ]


def _code(call: Call, experiment: Experiment) -> int:
    return zlib.crc32("\n".join(assembly_of(call).values()).encode()) + 1
