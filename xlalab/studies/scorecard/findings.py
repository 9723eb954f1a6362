"""One study's published rows, beside XLA's releases and our model."""

from collections.abc import Iterator
from dataclasses import dataclass

from xlalab import units
from xlalab.document.blocks import Block, Items, Paragraph, Strong, Table, Words
from xlalab.document.report import Report
from xlalab.errors import InputError
from xlalab.results import Results
from xlalab.results.summary import findings
from xlalab.studies.published import is_of_releases
from xlalab.studies.scorecard.evidence import (
    Evidence,
    in_one_metric,
    model_evidence,
    releases_evidence,
    where_measured,
)
from xlalab.studies.scorecard.scores import Score
from xlalab.studies.study import Study

CONTROL_RULE = "A control is a row that the change should leave alone, and holds only if its verdict is same."
OTHER_CHANGES = "A pair of releases holds other changes too, which can move any row, controls included."


@dataclass(frozen=True, repr=False)
class Finding(Report):
    study: Study
    releases: Evidence
    model: Evidence

    @property
    def sides(self) -> tuple[Evidence, ...]:
        """A user's own study has nothing to do with XLA's releases."""
        return (self.releases, self.model) if self.study.ships else (self.model,)

    @property
    def published(self) -> str:
        rows = in_one_metric(score.published for score in self.model.changes)
        untested = bool(rows) and all(row.value is None for row in rows)
        return (findings(rows) if rows else "no change") + " (a claim, with no test)" * untested

    def name(self, score: Score) -> str:
        several = len({other.published.metric.name for other in self.model.scores}) > 1
        return score.published.benchmark.name + (f" ({score.published.metric.name})" if several else "")

    @property
    def sentences(self) -> list[str]:
        summaries = [f"{label}: {text}" for label, text in self._summaries()]
        return [*summaries, *self._disagreements(), *self._notes()]

    def blocks(self) -> Iterator[Block]:
        yield Items([(Strong(label), f": {text}") for label, text in self._summaries()])
        yield from self._table(controls=False)
        yield from self._table(controls=True)
        yield Paragraph(" ".join(self._notes()))
        yield Paragraph(self.study.claim.caveat)

    _repr_markdown_ = Report.to_markdown

    def __repr__(self) -> str:
        return " ".join(self.sentences)

    def _summaries(self) -> Iterator[tuple[str, str]]:
        yield "Published", f"{self.published}."
        for side in self.sides:
            text = f"{side.answer}."
            if side.controls and side.header:
                text += f" Controls: {side.control_counts}."
            yield side.name[0].upper() + side.name[1:], text

    def _disagreements(self) -> Iterator[str]:
        for side in self.sides:
            for score in side.scores:
                if score.disagrees:
                    what = "a control, yet moves" if score.control else score.outcome
                    sizes = f"{score.measured_change} against {score.published_change} published"
                    yield f"In {side.name}, {self.name(score)}: {what}, {sizes}."

    def _notes(self) -> list[str]:
        notes = ["An outcome judges only the direction."]
        if any(not (score.control or score.claims_change) for score in self.model.scores):
            notes.append("A row published as ~ (not significant) claims no direction.")
        if self.model.controls:
            notes.append(CONTROL_RULE)
        notes.append(self.releases.about)
        if header := self.releases.header:
            notes += [
                f"Their {variant} side is {origin}." for variant, origin in (header.origins or {}).items()
            ]
            notes.append(OTHER_CHANGES)
        notes.append(where_measured((side.name, side.header) for side in self.sides))
        return list(filter(None, notes))

    def _table(self, *, controls: bool) -> Iterator[Table]:
        rows = [
            (
                self.name(ours),
                ours.published_change,
                *(cell for side in self.sides for cell in _cells(side, side.scores[number])),
            )
            for number, ours in enumerate(self.model.scores)
            if ours.control == controls
        ]
        sides = (heading for side in self.sides for heading in (side.name, "outcome"))
        headings = ("control" if controls else "benchmark", "published", *sides)
        if rows:
            yield Table.of(headings, rows, "<>" + "><" * len(self.sides))


def _cells(side: Evidence, score: Score) -> tuple[str, Words]:
    """The change with its 95% interval, and the outcome."""
    if not side.possible:
        return "-", side.answer
    size, row = score.measured_change, score.measured
    if row and row.interval:
        size += f" ({' to '.join(map(units.change, row.interval))})"
    outcome = Strong(score.outcome) if score.disagrees else score.outcome
    return size, (outcome, ", on a shared core" * bool(row and row.core == "shared"))


def finding(study: Study, results: Results | None = None) -> Finding:
    """The recorded runs beside the published rows. `results` takes the place of the run of its own kind."""
    if not (study.claim.has_figures or study.ships):
        raise InputError(f"the study {study.name} claims no figures: give it claim=Claim(...)")
    if results is not None and not is_of_releases(study, results):
        return Finding(study, releases_evidence(study), model_evidence(study, results))
    model = study.recorded() if study.has_recording() else None
    return Finding(study, releases_evidence(study, results), model_evidence(study, model))
