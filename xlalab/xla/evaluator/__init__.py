"""XLA's HloEvaluator: runs element-wise HLO on numpy arrays."""

from xlalab.xla.evaluator.program import Evaluator, evaluate

__all__ = ["Evaluator", "evaluate"]
