"""Every study's finding, in a line each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xlalab import studies
from xlalab.document.blocks import Block, Items, Link, Name, Paragraph, Strong, Table, Words
from xlalab.document.report import Report
from xlalab.results import Results
from xlalab.studies.published import BASE, CHANGED, RELEASES
from xlalab.studies.scorecard.evidence import (
    MODEL,
    Evidence,
    model_evidence,
    releases_evidence,
    size_range,
    where_measured,
)
from xlalab.studies.scorecard.findings import CONTROL_RULE, OTHER_CHANGES, Finding, finding


@dataclass(frozen=True, repr=False)
class Scorecard(Report):
    findings: Sequence[Finding]

    @property
    def where(self) -> str:
        """The machine of every run. The runs of one column are named singly only where they differ."""
        runs = []
        for name in (RELEASES, MODEL):
            headers = {
                found.study.name: side.header
                for found in self.findings
                for side in found.sides
                if side.name == name and side.header
            }
            alike: dict[str, list[str]] = {}
            for study, header in headers.items():
                alike.setdefault(repr((header.machine, header.how_made)), []).append(study)
            for own in alike.values():
                runs.append((f"{name} ({', '.join(own)})" if len(alike) > 1 else name, headers[own[0]]))
        return where_measured(runs)

    def blocks(self) -> Iterator[Block]:
        columns = ("published", RELEASES, MODEL)
        yield Table.of(("study", *columns), map(_changes, self.findings), "<")
        scope = f", over the rows published as a change. {self.where}".rstrip()
        yield Paragraph((Name(CHANGED), " against ", Name(BASE), scope))
        if controls := [_controls(found) for found in self.findings if found.model.controls]:
            yield Table.of(("controls of", *columns), controls, "<")
        yield Paragraph(f"{CONTROL_RULE} {OTHER_CHANGES}")
        yield Items([(Name(found.study.name), f": {found.releases.about}") for found in self.findings])

    _repr_markdown_ = Report.to_markdown


def scorecard(runs: Mapping[str, Results] | None = None) -> Scorecard:
    """Every study's finding, from the recorded runs or from `runs`, which maps study names to Results.

    XLA's releases are the recorded ones, unless a study's entry is a run of them.
    """
    return Scorecard(
        [
            finding(study, (runs or {}).get(study.name))
            if runs is None or study.name in runs
            else Finding(study, releases_evidence(study), model_evidence(study, None))
            for study in map(studies.find, studies.names())
        ]
    )


def _changes(found: Finding) -> tuple[Words, ...]:
    claim = found.study.claim
    source = Link(claim.source.partition(", ")[0], claim.url)
    return ((Name(found.study.name), ", ", source), found.published, *(side.answer for side in found.sides))


def _controls(found: Finding) -> tuple[Words, ...]:
    def cell(side: Evidence) -> Words:
        sizes = size_range(score.measured for score in side.controls)
        if sizes == "-":
            return side.control_counts if side.possible else side.answer
        return f"{sizes}, ", Strong(side.control_counts)

    controls = found.model.controls
    published = size_range(score.published for score in controls if score.published_change != "~")
    return (Name(found.study.name), "~" if published == "-" else published, *map(cell, found.sides))
