"""XLA's shapes: their text, and walks over nested tuples and array indices."""

from xlalab.xla.shapes.parser import ShapeSyntaxError, parse, scan
from xlalab.xla.shapes.shape import MAX_NESTING, UNBOUNDED, Shape, tuple_of

__all__ = ["MAX_NESTING", "UNBOUNDED", "Shape", "ShapeSyntaxError", "parse", "scan", "tuple_of"]
