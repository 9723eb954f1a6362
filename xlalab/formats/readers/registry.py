"""Every format that is read. Detection, refusals, `--from` and the list in the docs follow from here."""

from xlalab.errors import unknown
from xlalab.formats.readers import (
    benchstat,
    compare_py,
    go,
    google_console,
    google_csv,
    google_json,
    hyperfine,
    own_table,
    plain_csv,
    pyperf,
    pytest_benchmark,
    saved_run,
)
from xlalab.formats.readers.reader import Reader

# Where two readers accept one text, the earlier wins.
READERS: tuple[Reader, ...] = (
    saved_run.READER,
    hyperfine.READER,
    pyperf.READER,
    pytest_benchmark.READER,
    google_json.READER,
    own_table.READER,
    google_csv.READER,
    plain_csv.READER,
    go.READER,
    compare_py.READER,
    google_console.READER,
    benchstat.READER,
)


def named(name: str) -> Reader:
    for reader in READERS:
        if reader.name == name:
            return reader
    raise unknown("format", str(name), (reader.name for reader in READERS))
