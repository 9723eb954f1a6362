"""Why one variant is faster than another: source, machine code, work counts and a cost model."""

from xlalab.explanation.cost import cost_model
from xlalab.explanation.source import source_diff

__all__ = ["cost_model", "source_diff"]
