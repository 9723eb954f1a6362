"""The JupyterLab panels: wiring only."""

from xlalab.widgets.of_functions import panel
from xlalab.widgets.of_study import study_panel
from xlalab.widgets.player import play
from xlalab.widgets.review import review_panel
from xlalab.widgets.scorecard import scorecard_panel

__all__ = ["panel", "play", "review_panel", "scorecard_panel", "study_panel"]
