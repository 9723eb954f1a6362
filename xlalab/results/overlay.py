"""Rows from elsewhere, to be drawn beside a run's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlalab.results.comparison import Comparison
from xlalab.results.records import Header


@dataclass(frozen=True)
class Overlay:
    name: str  # such as "published"
    rows: Sequence[Comparison]
    about: str = ""  # for the footer of a figure that shows it
    header: Header | None = None  # of the run that it comes from, if it was measured
