"""The panel of a study."""

import functools
import html
from dataclasses import replace

from xlalab import studies
from xlalab.explanation.source import study_sources
from xlalab.measure.shipping.edits import Given
from xlalab.studies.claim import NO_CLAIM
from xlalab.studies.published import BASE, CHANGED, about_releases, overlays
from xlalab.studies.study import Study
from xlalab.widgets import parts
from xlalab.widgets.controls import StudyControls
from xlalab.widgets.models.runs import Subject
from xlalab.widgets.run_panel import Panel


def study_panel(study: Study) -> Panel:
    """The panel of a study: as it ships, with the user's inputs or variants, or the user's own."""
    variants = [*study.variants, *study.ablations]
    given = Given(study.joined)

    def now() -> Study:
        return study.joined_by(**given.now()) if study.joined else study

    shipped = studies.find(study.name) if study.ships else None
    ours = []
    if shipped and study.setup is shipped.setup:
        ours = [*shipped.variants.values(), *shipped.ablations.values()]
    pair = (BASE, CHANGED) if {BASE, CHANGED} <= {*study.variants} else variants[:2]
    subject = Subject(
        variants,
        list(study.variants) if study.joined else pair,
        lambda grid, names: now().experiment(grid, names),
        shipped=[name for name, prepare in {**study.variants, **study.ablations}.items() if prepare in ours],
        sources=lambda experiment: study_sources(now(), experiment),
        parts=study.parts.functions if study.parts else {},
        ablations=list(study.ablations),
        live=shipped is not None and _code(study) == _code(shipped),
        left_behind=given.left_behind,
    )
    question = html.escape(study.question)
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
    source = f"Source: {claim.source}." if claim.source else ""
    about = parts.hint(f"{claim.summary} {source} {claim.caveat} {about_releases(study)}")
    return Panel(
        replace(subject, overlays=overlays(study), recordings=recordings),
        lambda changed: StudyControls(study, changed),
        f"<details><summary>{question}</summary>{about}</details>",
    )


def _code(study: Study) -> tuple[object, ...]:
    return study.case, study.setup, study.check, {**study.variants, **study.ablations}
