"""Results, their table of comparisons, and their file format."""

from xlalab.results.results import Results, load

__all__ = ["Results", "load"]
