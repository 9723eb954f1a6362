"""The JupyterLab panels: wiring only."""

import pkgutil
from typing import Any

from xlalab.widgets.of_functions import panel
from xlalab.widgets.of_study import study_panel
from xlalab.widgets.player import play
from xlalab.widgets.review import review_panel

__all__ = ["panel", "play", "review_panel", "study_panel"]


def __getattr__(name: str) -> Any:
    """The scorecard's panel has its public name here, and is loaded only when it is asked for."""
    if name != "scorecard_panel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"xlalab.studies.scorecard.panel:{name}")
