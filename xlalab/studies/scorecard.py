"""Which published rows reproduce. Directions are judged; sizes are only shown side by side."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from xlalab import studies, units
from xlalab.errors import InputError
from xlalab.formats.markdown import escape
from xlalab.results import Results, machine
from xlalab.results.comparison import Comparison
from xlalab.results.notes import sentence
from xlalab.results.records import DEFAULT_MARGIN, Benchmark, Metric
from xlalab.stats.estimate import verdict
from xlalab.studies.study import Study

BASE, CHANGED = "old", "new"  # the two variants that a claim is about

Outcome = Literal["reproduces", "does not reproduce", "undecided", "no claim", "not measured"]


def published_rows(study: Study) -> list[Comparison]:
    """The claim in the study's own terms: its parameters, variants and metrics."""
    benchmarks = {b.name: b for b in study.experiment(variants=(BASE, CHANGED)).benchmarks()}
    table = study.claim.results.comparisons if study.claim.results else []
    rows = []
    for row in table:
        # On one thread CPU time is wall time, so a study that measures one of them answers for either.
        alone = len({other.metric.name for other in table}) == 1 and row.metric.name not in study.metrics
        metric = replace(row.metric, name=study.metrics[0]) if alone else row.metric
        benchmark = benchmarks.get(row.benchmark.name) or _on_request(study, row.benchmark)
        rows.append(replace(row, benchmark=benchmark, metric=metric, base=BASE, variant=CHANGED))
    for name, ratio in study.claim.claimed_ratios.items():
        subject = benchmarks.get(name) or Benchmark(name, name), Metric(study.metrics[0], "s")
        blank = Comparison(*subject, "published", BASE, CHANGED, DEFAULT_MARGIN)
        rows.append(replace(blank, bare_ratio=ratio, bare_verdict=verdict(ratio, ratio, DEFAULT_MARGIN)))
    return rows


def _on_request(study: Study, printed: Benchmark) -> Benchmark:
    """A published case that a plain run leaves out, such as a huge one, found by the size in its name."""
    for parameter, value in itertools.product(study.parameters, printed.params.values()):
        with contextlib.suppress(InputError):
            (benchmark,) = study.experiment({parameter.name: value}).benchmarks()
            if benchmark.name == printed.name:
                return benchmark
    return printed


@dataclass(frozen=True)
class Score:
    """A published row beside ours."""

    published: Comparison
    measured: Comparison | None
    control: bool

    @property
    def claims_change(self) -> bool:
        return not self.control and self.published.verdict in ("better", "worse")

    @property
    def outcome(self) -> Outcome:
        ours = self.measured
        if ours is None or ours.ratio is None:
            return "not measured"
        if not (self.control or self.claims_change):
            return "no claim"
        if ours.interval is None or ours.doubted:
            return "undecided"
        if self.control:
            return "does not reproduce" if ours.verdict in ("better", "worse") else "reproduces"
        if ours.verdict == "same":
            return "does not reproduce"
        direction = verdict(*ours.interval, 0, ours.metric.higher_is_better)
        if direction == "inconclusive":
            return "undecided"
        return "reproduces" if direction == self.published.verdict else "does not reproduce"

    @property
    def published_change(self) -> str:
        row = self.published
        if row.ratio is None or row.verdict == "inconclusive":
            return "~"
        if row.value is None and row.ratio < 1:
            return f"{1 / row.ratio:.2g}× faster (a claim, with no test)"
        return units.change(row.ratio)

    @property
    def measured_change(self) -> str:
        row = self.measured
        if row is None or row.ratio is None:
            return "-"
        if self.published.value is None and row.ratio < 1:
            return f"{1 / row.ratio:.2f}× faster ({units.change(row.ratio)})"
        return units.change(row.ratio)


@dataclass(frozen=True, repr=False)
class Finding:
    """One study's published rows beside a run of it."""

    study: Study
    scores: Sequence[Score]
    machine: str
    unfinished: str = ""  # how far the run came, if it was cut short
    how_made: str = "measured"

    @property
    def tally(self) -> tuple[int, int]:
        """How many rows reproduce, of those that were measured and make a claim or are controls."""
        count = Counter(score.outcome for score in self.scores)
        return count["reproduces"], count["reproduces"] + count["does not reproduce"] + count["undecided"]

    @property
    def outcome(self) -> str:
        """Controls that hold still cannot make a change reproduce; one that moves spoils it."""
        changes = {score.outcome for score in self.scores if score.claims_change} - {"not measured"}
        if not changes:
            return "not measured"
        if self.unfinished:
            return "not finished"
        if "reproduces" not in changes:
            return "not reproduced" if "does not reproduce" in changes else "undecided"
        reproduced, judged = self.tally
        missing = any(score.claims_change and score.outcome == "not measured" for score in self.scores)
        return "reproduced" if reproduced == judged and not missing else "partly reproduced"

    def name(self, score: Score) -> str:
        several = len({other.published.metric.name for other in self.scores}) > 1
        return score.published.benchmark.name + (f" ({score.published.metric.name})" if several else "")

    @property
    def sentences(self) -> list[str]:
        reproduced, judged = self.tally
        where = f", as {self.how_made} on {self.machine}" if self.machine else ""
        said = [f"{self.outcome.capitalize()}{where}."]
        if self.unfinished:
            said = [f"{self.unfinished}{where}."]
        if judged:
            said.append(f"Rows that reproduce: {reproduced} of {judged}.")
        for score in self.scores:
            name, figures = (
                self.name(score),
                f"{score.measured_change} {self.how_made}, {score.published_change} published",
            )
            if score.outcome == "does not reproduce":
                said.append(
                    f"{name} {'is a control, yet moves' if score.control else score.outcome}: {figures}."
                )
            elif score.outcome == "undecided":
                said.append(f"{name} is undecided, since this run cannot tell which way it moves: {figures}.")
        for outcome, reason in _UNJUDGED.items():
            if names := [self.name(score) for score in self.scores if score.outcome == outcome]:
                said.append(f"{reason}: {', '.join(names)}.")
        return said

    def to_markdown(self) -> str:
        headline, *rest = map(escape, self.sentences)
        rows = [
            (
                escape(self.name(score)) + (", a control" if score.control else ""),
                *map(escape, (score.published_change, score.measured_change)),
                score.measured.outcome if score.measured else "-",
                f"**{score.outcome}**" if score.outcome == "does not reproduce" else score.outcome,
            )
            for score in self.scores
        ]
        table = _table(("benchmark", "published", self.how_made, "verdict", "outcome"), rows)
        blocks = f"**{headline}** {' '.join(rest)}", table, escape(self.study.claim.caveat)
        return "\n\n".join(filter(None, blocks)) + "\n"

    _repr_markdown_ = to_markdown

    def __repr__(self) -> str:
        return " ".join(self.sentences)


_UNJUDGED = {
    "no claim": "Published as not significant, so there is no direction to reproduce",
    "not measured": "Not measured",
}


def finding(study: Study, results: Results | None = None) -> Finding:
    """Set a run, by default the recorded one, beside the study's published rows."""
    return _finding(study, results or study.recorded())


def _finding(study: Study, results: Results | None) -> Finding:
    ours = {
        (row.benchmark.name, row.metric.name): row
        for row in (results.comparisons if results else [])
        if (row.base, row.variant) == (BASE, CHANGED)
    }
    scores = [
        # A change that was published as inside the margin is no change, and counts as a control.
        Score(
            row,
            ours.get((row.benchmark.name, row.metric.name)),
            control=row.benchmark.name in study.claim.controls or row.verdict == "same",
        )
        for row in published_rows(study)
    ]
    if results is None:
        return Finding(study, scores, "")
    cut_short = next((sentence(note) for note in results.notes if note.code == "unfinished"), "")
    return Finding(study, scores, machine.label(results.header), cut_short, results.header.how_made)


@dataclass(frozen=True, repr=False)
class Scorecard:
    findings: Sequence[Finding]

    @property
    def machines(self) -> str:
        return "; ".join(dict.fromkeys(found.machine for found in self.findings if found.machine))

    @property
    def how_made(self) -> str:
        made = dict.fromkeys(found.how_made for found in self.findings if found.machine)
        return " or ".join(made) or "measured"

    def to_markdown(self) -> str:
        headings = ("study", "published", self.how_made, "rows that reproduce", "outcome")
        where = f" {self.how_made.capitalize()} on {escape(self.machines)}." if self.machines else ""
        caption = f"Change in time from `{BASE}` to `{CHANGED}`, over the rows published as a change.{where}"
        return f"{_table(headings, map(_summary, self.findings))}\n\n{caption}\n"

    _repr_markdown_ = to_markdown

    def __repr__(self) -> str:
        return self.to_markdown()


def scorecard(runs: Mapping[str, Results] | None = None) -> Scorecard:
    """Every study's finding, from the recorded runs or from `runs`, which maps study names to Results."""
    found = [studies.find(name) for name in studies.names()]
    if runs is None:
        runs = {study.name: study.recorded() for study in found if study.recording_path().exists()}
    return Scorecard([_finding(study, runs.get(study.name)) for study in found])


def _summary(found: Finding) -> tuple[str, ...]:
    changes = [score for score in found.scores if score.claims_change]
    published = _range(score.published for score in changes)
    measured = _range(score.measured for score in changes)
    if len(changes) == 1:
        published, measured = changes[0].published_change, changes[0].measured_change
    reproduced, judged = found.tally
    claim = found.study.claim
    source = escape(claim.source.partition(", ")[0])
    source = f"[{source}]({claim.url})" if claim.url else source
    tally = f"{reproduced} of {judged}" if judged else "-"
    if undecided := sum(score.outcome == "undecided" for score in found.scores):
        tally += f", {undecided} undecided"
    missing = sum(s.outcome == "not measured" and (s.control or s.claims_change) for s in found.scores)
    if judged and missing:
        tally += f", {missing} not measured"
    return (
        f"`{found.study.name}`, {source}",
        published,
        measured,
        tally,
        f"**{escape(found.unfinished) or found.outcome}**",
    )


def _range(rows: Iterable[Comparison | None]) -> str:
    ratios = [row.ratio for row in rows if row and row.ratio is not None]
    return " to ".join(dict.fromkeys(map(units.change, (max(ratios), min(ratios))))) if ratios else "-"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, [":--", "--:", "--:", ":--", ":--"], *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
