"""What was published, beside XLA's releases and our model. Directions are judged; sizes are only shown."""

from xlalab.studies.scorecard.card import Scorecard, scorecard
from xlalab.studies.scorecard.evidence import Evidence, model_evidence, releases_evidence
from xlalab.studies.scorecard.findings import Finding, finding, model_and_releases
from xlalab.studies.scorecard.scores import BASE, CHANGED, Outcome, Score, published_rows

__all__ = [
    "BASE",
    "CHANGED",
    "Evidence",
    "Finding",
    "Outcome",
    "Score",
    "Scorecard",
    "finding",
    "model_and_releases",
    "model_evidence",
    "published_rows",
    "releases_evidence",
    "scorecard",
]
