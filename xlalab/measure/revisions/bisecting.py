"""Finds the commits that changed a suite's benchmarks, by halving a range."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from xlalab import build_cache, paths
from xlalab.errors import InputError
from xlalab.measure.child.process import StoppedError
from xlalab.measure.revisions import git
from xlalab.measure.revisions.git import Commit
from xlalab.measure.revisions.listing import Listing
from xlalab.measure.revisions.suite import Side, Suite
from xlalab.measure.run import Run
from xlalab.results import Results, load
from xlalab.results.comparison import Comparison
from xlalab.results.history import is_step
from xlalab.results.notes import note
from xlalab.results.records import Note
from xlalab.results.summary import findings, listed

# Interleaves the commits at these positions, in these cases or all. The text tells runs of the same apart.
Measure = Callable[[Sequence[int], Sequence[str] | None, str], Results]
_FIRST, _AGAIN, _CONFIRMING = "first", "again", "confirming"
_MOST_NAMED = 5


@dataclass
class Bisection:
    """Each comparison has the ends of a stretch and its middle, so either half is followed, or both."""

    commits: Sequence[Commit]
    can_run: Callable[[int], bool]
    measure: Measure
    _suspects: defaultdict[tuple[int, int], dict[str, str]] = field(default_factory=lambda: defaultdict(dict))

    def results(self) -> Results:
        """The run that confirms the steps, with the answer as its summary."""
        last = len(self.commits) - 1
        first, middle = self._halved(0, last, None)
        moved = [row for row in (*first.comparisons, *first.stepwise().comparisons) if is_step(row)]
        if not (changed := list(dict.fromkeys(row.benchmark.name for row in moved))):
            good, between, bad = (self.commits[place].short for place in (0, middle or 0, last))
            answer = note("no_step", commits=listed([*dict.fromkeys([good, between, bad])]))
            return _answered(first, [] if first.failed or not _is_judged(first) else [answer])
        self._follow(0, middle, last, first, changed)
        if not self._suspects:
            return _answered(first, [note("step_unconfirmed", cases=_some(changed))])
        places = sorted({0, last, *(place for pair in self._suspects for place in pair)})
        final = self._settled(
            places, changed, _CONFIRMING, lambda run: not any(map(_is_open, self._rows(run)))
        )
        answers = list(self._answers(final))
        confirmed = {row.benchmark.name for row in self._rows(final) if self._is_confirmed(row)}
        if rest := [name for name in changed if name not in confirmed]:
            answers.append(note("step_unconfirmed", cases=_some(rest)))
        return _answered(final, answers)

    def _halved(self, low: int, high: int, cases: Sequence[str] | None) -> tuple[Results, int | None]:
        """Its middle is the nearest commit to the centre on which the benchmarks run."""
        for middle in sorted(range(low + 1, high), key=lambda place: abs(2 * place - low - high)):
            if self.can_run(middle):
                run = self._settled([low, middle, high], cases, _FIRST, _shows_a_way)
                if not _lost_only_by(run, self.commits[middle].short):
                    return run, middle
        return self._settled([low, high], cases, _FIRST, _shows_a_way), None

    def _settled(
        self,
        places: Sequence[int],
        cases: Sequence[str] | None,
        why: str,
        is_enough: Callable[[Results], bool],
    ) -> Results:
        run = self.measure(places, cases, why)
        return run if is_enough(run) else self.measure(places, cases, f"{why} {_AGAIN}")

    def _follow(self, low: int, middle: int | None, high: int, run: Results, cases: Sequence[str]) -> None:
        stretches = [(low, high)] if middle is None else [(low, middle), (middle, high)]
        for start, end in stretches:
            rows = (row for row in run.stepwise().comparisons if row.variant == self.commits[end].short)
            verdicts = {
                row.benchmark.name: row.verdict
                for row in rows
                if is_step(row) and row.benchmark.name in cases
            }
            if verdicts and (middle is None or end - start == 1):
                self._suspects[start, end] |= verdicts
            elif verdicts:
                inner, centre = self._halved(start, end, [*verdicts])
                self._follow(start, centre, end, inner, [*verdicts])

    def _rows(self, run: Results) -> list[Comparison]:
        """Those of the suspects, each against its parent."""
        return [row for row in run.stepwise().comparisons if self._expected(row)]

    def _expected(self, row: Comparison) -> str | None:
        own = (cases for (_, end), cases in self._suspects.items() if self.commits[end].short == row.variant)
        return next(own, {}).get(row.benchmark.name)

    def _is_confirmed(self, row: Comparison) -> bool:
        return row.verdict == self._expected(row)

    def _answers(self, final: Results) -> Iterator[Note]:
        for start, end in sorted(self._suspects):
            commit, between = self.commits[end], self.commits[start + 1 : end + 1]
            if rows := [
                row for row in self._rows(final) if row.variant == commit.short and self._is_confirmed(row)
            ]:
                rows = [row for row in rows if row.metric == rows[0].metric]
                change = findings(rows) + f" in {rows[0].benchmark.name}" * (len(rows) == 1)
                if len(between) == 1:
                    yield note("step_found", commit=_named(commit), change=change)
                else:
                    yield note("step_among", commits=_some([*map(_named, between)]), change=change)


def _is_open(row: Comparison) -> bool:
    return row.verdict == "inconclusive" and row.status == "ok"


def _shows_a_way(run: Results) -> bool:
    """Whether some half differs, or else all is the same, so that more measuring would tell nothing."""
    halves = run.stepwise().comparisons
    return any(map(is_step, halves)) or not any(map(_is_open, halves))


def _is_judged(run: Results) -> bool:
    return any(row.estimate and not row.doubted for row in run.comparisons)


def _lost_only_by(run: Results, variant: str) -> bool:
    lost = {each.variant for each in run.notes if each.stops_variant and each.benchmark}
    return variant in lost and any(
        {n.variant for n in run.notes if n.stops_variant and n.benchmark == case} == {variant}
        for case in {each.benchmark for each in run.notes}
    )


def _answered(run: Results, answers: Iterable[Note]) -> Results:
    return Results(run.header, [*run.records, *answers], run.path)


def _named(commit: Commit) -> str:
    return f'{commit.short} ("{commit.subject}")'


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED + 1
    return listed(names if more <= 1 else [f"{more} others", *names[-_MOST_NAMED + 1 :]])


def bisect(
    suite: Suite, span: str, margin: float, execute: Callable[[Run], Results], say: Callable[[str], None]
) -> Results:
    """Its runs are saved as they go, so the same command goes on where an interrupted one stopped."""
    if not git.is_range(span):
        raise InputError(f"give the commits as GOOD..BAD, such as v1.0..main, not {span!r}")
    commits = git.commits_in(git.root_of(suite.project), span)
    command = suite.command("bisect", f"{commits[0].short}..{commits[-1].short}")
    folder = (
        paths.home()
        / "bisections"
        / build_cache.place("", (suite.root, suite.contents, command, margin)).name
    )
    folder.mkdir(parents=True, exist_ok=True)
    oldest, newest = suite.at_commit(commits[0]), suite.at_commit(commits[-1])
    sides: dict[int, Side | None] = {0: oldest, len(commits) - 1: newest}

    def can_run(place: int) -> bool:
        if place not in sides:
            try:
                sides[place] = suite.at_commit(commits[place])
            except InputError as error:
                sides[place] = None
                say(f"passing over {commits[place].short}: {str(error).splitlines()[0].rstrip(':')}")
        return sides[place] is not None

    def measure(places: Sequence[int], cases: Sequence[str] | None, why: str) -> Results:
        file = folder / f"{build_cache.place('', (places, cases, why)).name}.jsonl"
        with contextlib.suppress(InputError):
            if file.exists() and (saved := load(file)).finished:
                return saved
        stretch = f"{places[-1] - places[0]} commit{'s' * (places[-1] - places[0] > 1)}"
        doing = "confirming" if why.startswith(_CONFIRMING) else f"{stretch} to search: comparing"
        say(
            f"{doing} {listed([commits[place].short for place in places])}"
            + " again, for longer" * (_AGAIN in why)
        )
        only = Listing([case for case in newest.listing.cases if cases is None or case.name in cases])
        experiment = suite.experiment([side for place in places if (side := sides[place])], command, only)
        preset = "thorough" if _AGAIN in why else "quick"
        if not (results := execute(Run(experiment, preset, margin, file, resume=file.exists()))).finished:
            raise StoppedError
        return results

    results = Bisection(commits, can_run, measure).results()
    # The next search starts afresh.
    done = folder.rename(folder.with_name(f"{folder.name}-{time.time_ns()}"))
    results.save(path := done / "answer.jsonl")
    return Results(results.header, results.records, path)
