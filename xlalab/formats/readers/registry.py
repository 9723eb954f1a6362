"""Every format that is read. Detection, refusals, `--from` and the list in the docs follow from here."""

from xlalab.errors import unknown
from xlalab.formats.readers.reader import Reader
from xlalab.formats.readers.tools import (
    asv,
    benchstat,
    cargo_benchcmp,
    compare_py,
    criterion,
    go,
    google,
    hyperfine,
    jmh,
    markdown,
    own_table,
    plain_csv,
    pyperf,
    pytest_benchmark,
    saved_run,
    timeit_output,
)

# Where two readers accept one text, the earlier wins.
READERS: tuple[Reader, ...] = (
    saved_run.read,
    go.read_events,
    hyperfine.read_json,
    pyperf.read_json,
    pytest_benchmark.read_json,
    google.read_json,
    own_table.read,
    google.read_csv,
    plain_csv.read,
    go.read_text,
    cargo_benchcmp.read,
    compare_py.read,
    google.read_console,
    benchstat.read,
    asv.read,
    pyperf.read_comparison,
    pytest_benchmark.read_console,
    criterion.read,
    jmh.read,
    hyperfine.read_console,
    timeit_output.read,
    markdown.read,
)
EXAMPLE = benchstat.read.example  # for text that no reader knows


def named(name: str | None) -> Reader | None:
    by_name = {reader.name: reader for reader in READERS}
    if name is not None and str(name) not in by_name:
        raise unknown("format", str(name), by_name)
    return by_name.get(str(name))
