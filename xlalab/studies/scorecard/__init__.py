"""What was published, beside XLA's releases and our model."""

from xlalab.studies.scorecard.card import Scorecard, scorecard
from xlalab.studies.scorecard.findings import Finding, finding

__all__ = ["Finding", "Scorecard", "finding", "scorecard"]
