"""Why one variant is faster than another: source, lines, machine code, work counts and a cost model."""

from xlalab.explanation.cost import cost_model
from xlalab.explanation.explanation import explain, explain_case, explain_study
from xlalab.explanation.lines.parts import parts_sweep, recorded_parts
from xlalab.explanation.source import source_diff
from xlalab.explanation.work import work_sweep

__all__ = [
    "cost_model",
    "explain",
    "explain_case",
    "explain_study",
    "parts_sweep",
    "recorded_parts",
    "source_diff",
    "work_sweep",
]
