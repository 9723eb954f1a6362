"""Other tools' result files and tables in, and our tables out."""

from xlalab.formats.readers.importing import (
    google_benchmark_records,
    read,
    read_contents,
    read_text,
    with_base,
)

__all__ = ["google_benchmark_records", "read", "read_contents", "read_text", "with_base"]
