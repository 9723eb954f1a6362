"""Other tools' result files and tables in, and our tables out."""

from xlalab.formats.importing import read, read_contents, read_text, with_base

__all__ = ["read", "read_contents", "read_text", "with_base"]
