"""The JupyterLab panels: wiring only."""

from xlalab.widgets.review import review_panel
from xlalab.widgets.run_panel import panel, study_panel
from xlalab.widgets.scorecard import scorecard_panel

__all__ = ["panel", "review_panel", "scorecard_panel", "study_panel"]
