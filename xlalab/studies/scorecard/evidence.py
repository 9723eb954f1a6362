"""One run set against a study's published rows: a run of our model, or of XLA's releases."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from xlalab import units
from xlalab.results import Results, machine
from xlalab.results.comparison import Comparison
from xlalab.results.notes import sentence
from xlalab.results.records import Header
from xlalab.results.summary import findings
from xlalab.studies.published import RELEASES, about_releases, recorded_releases
from xlalab.studies.scorecard.scores import Outcome, Score, scores
from xlalab.studies.study import Study

MODEL = "our model"


@dataclass(frozen=True)
class Evidence:
    name: str
    scores: Sequence[Score]
    header: Header | None = None  # None where there is no run
    unfinished: str = ""  # how far the run came, if it was cut short
    about: str = ""  # which releases, and what else changed between them
    possible: bool = True  # False where a study has no pair of releases

    @property
    def changes(self) -> list[Score]:
        return [score for score in self.scores if score.claims_change]

    @property
    def controls(self) -> list[Score]:
        return [score for score in self.scores if score.control]

    @property
    def answer(self) -> str:
        """On the rows that were published as a change. Controls have no part in it."""
        if not self.possible:
            return "no releases"
        if self.unfinished:
            return self.unfinished
        rows = in_one_metric([score.measured for score in self.changes if score.outcome != "not measured"])
        missing = sum(score.outcome == "not measured" for score in self.changes)
        if not rows:
            return "not measured"
        return findings(rows) + f"; {missing} of the {len(self.changes)} rows not measured" * bool(missing)

    @property
    def control_counts(self) -> str:
        """Such as `1 of 3 hold, 1 moves, 1 undecided`."""
        counts = _counts(self.controls)
        if set(counts) <= {"not measured"}:
            return "not measured"
        held = f"{counts.pop('holds', 0)} of {len(self.controls)} hold"
        return ", ".join(
            [held, *(f"{n} {'move' if o == 'moves' and n > 1 else o}" for o, n in counts.items())]
        )


def model_evidence(study: Study, results: Results | None) -> Evidence:
    return _evidence(MODEL if study.ships else "measured", study, results)


def releases_evidence(study: Study, results: Results | None = None) -> Evidence:
    """From a run of the study's releases, by default the recorded one if there is one."""
    possible = study.releases is not None
    run = (results or recorded_releases(study)) if possible else None
    return replace(_evidence(RELEASES, study, run), about=about_releases(study), possible=possible)


def in_one_metric(rows: Iterable[Comparison | None]) -> list[Comparison]:
    """Those of the metric that most of them are in."""
    found = list(filter(None, rows))
    usual = [name for name, _ in Counter(row.metric.name for row in found).most_common(1)]
    return [row for row in found if row.metric.name in usual]


def size_range(rows: Iterable[Comparison | None]) -> str:
    ratios = [row.ratio for row in rows if row and row.ratio is not None]
    return " to ".join(dict.fromkeys(map(units.change, (max(ratios), min(ratios))))) if ratios else "-"


def where_measured(runs: Iterable[tuple[str, Header | None]]) -> str:
    """One sentence if the named runs were all made alike, and otherwise one for each machine."""
    made = [(name, header) for name, header in runs if header]
    groups: dict[str, list[str]] = {}
    for (name, header), label in zip(made, machine.told_apart([header for _, header in made]), strict=True):
        groups.setdefault(f"{header.how_made.capitalize()} on {label}", []).append(name)
    if len(groups) == 1:
        return f"{next(iter(groups))}."
    return " ".join(f"{where}: {', '.join(names)}." for where, names in groups.items())


def _evidence(name: str, study: Study, results: Results | None) -> Evidence:
    if results is None:
        return Evidence(name, scores(study, []))
    cut_short = next((sentence(note) for note in results.notes if note.code == "unfinished"), "")
    return Evidence(name, scores(study, results.comparisons), results.header, cut_short)


def _counts(judged: Sequence[Score]) -> dict[Outcome, int]:
    counts = Counter(score.outcome for score in judged)
    return {outcome: counts[outcome] for outcome in get_args(Outcome) if counts[outcome]}
