"""Results in, matplotlib Figure out."""

from xlalab.plots.ablations import ablation
from xlalab.plots.claims import scorecard_figure, study_figure
from xlalab.plots.figures import overview

__all__ = ["ablation", "overview", "scorecard_figure", "study_figure"]
