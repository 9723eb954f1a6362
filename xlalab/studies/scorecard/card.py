"""Every study's finding, in a line each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xlalab import studies
from xlalab.formats.writers.markdown import escape
from xlalab.results import Results
from xlalab.studies.scorecard import wording
from xlalab.studies.scorecard.evidence import (
    MODEL,
    RELEASES,
    Evidence,
    model_evidence,
    releases_evidence,
    size_range,
    where_measured,
)
from xlalab.studies.scorecard.findings import Finding, finding
from xlalab.studies.scorecard.scores import BASE, CHANGED


@dataclass(frozen=True, repr=False)
class Scorecard:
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
            made = [(header.machine, header.how_made) for header in headers.values()]
            alike = all(other == made[0] for other in made)
            named = [(name if alike else f"{name} for {study}", header) for study, header in headers.items()]
            runs += named[:1] if alike else named
        return where_measured(runs)

    def to_markdown(self) -> str:
        columns = ("published", RELEASES, MODEL)
        controls = [_controls(found) for found in self.findings if found.model.controls]
        about = (f"- `{found.study.name}`: {escape(found.releases.about)}" for found in self.findings)
        return wording.paragraphs(
            wording.table(("study", *columns), "<<<<", map(_changes, self.findings)),
            f"Change in time from `{BASE}` to `{CHANGED}`, over the rows published as a change. "
            + escape(f"{wording.SIZES_NOT_JUDGED} {self.where}".strip()),
            wording.table(("controls of", *columns), "<<<<", controls) if controls else "",
            f"{wording.CONTROL_RULE} {wording.OTHER_CHANGES}",
            "\n".join(about),
        )

    _repr_markdown_ = to_markdown

    def __repr__(self) -> str:
        return self.to_markdown()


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


def _changes(found: Finding) -> tuple[str, ...]:
    def cell(side: Evidence) -> str:
        outcome = escape(side.unfinished or side.outcome)
        return outcome if side.sizes == "-" else f"{side.sizes}, **{outcome}** ({side.change_counts})"

    claim = found.study.claim
    source = escape(claim.source.partition(", ")[0])
    source = f"[{source}]({claim.url})" if claim.url else source
    return (f"`{found.study.name}`, {source}", found.published_sizes, *map(cell, found.sides))


def _controls(found: Finding) -> tuple[str, ...]:
    def cell(side: Evidence) -> str:
        sizes = size_range(score.measured for score in side.controls)
        if sizes == "-":
            return side.control_counts if side.possible else side.outcome
        return f"{sizes}, **{side.control_counts}**"

    controls = found.model.controls
    published = size_range(score.published for score in controls if score.published_change != "~")
    return (f"`{found.study.name}`", "~" if published == "-" else published, *map(cell, found.sides))
