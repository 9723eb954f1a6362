"""Results in, matplotlib Figure out."""

import pkgutil
from typing import Any

from xlalab.plots.ablations import ablation
from xlalab.plots.figures import overview
from xlalab.plots.of_study import releases_figure, study_figure

__all__ = ["ablation", "overview", "releases_figure", "study_figure"]


def __getattr__(name: str) -> Any:
    """The scorecard's figure has its public name here, and is loaded only when it is asked for."""
    if name != "scorecard_figure":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"xlalab.studies.scorecard.figure:{name}")
