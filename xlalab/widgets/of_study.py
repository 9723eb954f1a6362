"""The panel of a study."""

import functools
import html
from dataclasses import replace

from xlalab import studies
from xlalab.explanation.source import study_sources
from xlalab.measure.shipping.edits import Given
from xlalab.studies.claim import NO_CLAIM
from xlalab.studies.scorecard import BASE, CHANGED, published_rows, releases_evidence
from xlalab.studies.study import Study
from xlalab.widgets import parts
from xlalab.widgets.controls import StudyControls
from xlalab.widgets.models.runs import Subject
from xlalab.widgets.run_panel import Panel


def study_panel(study: Study) -> Panel:
    """The panel of a study: as it ships, with the user's inputs or variants, or the user's own."""
    variants = [*study.variants, *study.ablations]
    given = Given(study.joined, {})

    def now() -> Study:
        return study.joined_by(**given.now()[0]) if study.joined else study

    shipped = studies.find(study.name) if study.ships else None
    pair = (BASE, CHANGED) if {BASE, CHANGED} <= {*variants} else variants[:2]
    subject = Subject(
        variants,
        list(study.variants) if study.joined else pair,
        lambda grid, names: now().experiment(grid, names),
        shipped=[*shipped.variants, *shipped.ablations] if shipped and study.setup is shipped.setup else (),
        sources=lambda experiment: study_sources(now(), experiment),
    )
    question = f"<b>{html.escape(study.question)}</b>"
    # With other inputs or variants a study keeps its name, but the claim and the recordings are not about it.
    if study.claim is NO_CLAIM or (shipped and study.case is not shipped.case) or study.joined:
        return Panel(subject, lambda changed: StudyControls(study, changed, "given"), question)
    labelled = {"recorded": None} | {f"recorded: {part}": part for part in study.recordings}
    recordings = {
        label: functools.partial(study.recorded, part)
        for label, part in labelled.items()
        if study.has_recording(part)
    }
    claim = study.claim
    releases = releases_evidence(study) if study.ships else None
    source = f"Source: {claim.source}." if claim.source else ""
    about = parts.hint(f"{claim.summary} {source} {claim.caveat} {releases.about if releases else ''}")
    return Panel(
        replace(subject, published=published_rows(study), releases=releases, recordings=recordings),
        lambda changed: StudyControls(study, changed),
        f"<details><summary>{question}</summary>{about}</details>",
    )
