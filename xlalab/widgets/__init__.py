"""The JupyterLab panels: wiring only."""

from xlalab.widgets.own_panel import panel
from xlalab.widgets.review import review_panel
from xlalab.widgets.run_panel import study_panel
from xlalab.widgets.scorecard import scorecard_panel

__all__ = ["panel", "review_panel", "scorecard_panel", "study_panel"]
