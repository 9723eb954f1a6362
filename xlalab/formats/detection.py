"""Tells a text's format from its content, and reads it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from xlalab.errors import InputError
from xlalab.formats.readers import (
    benchstat,
    compare_py,
    go,
    google_console,
    google_csv,
    google_json,
    hyperfine,
    json_text,
    own_table,
    plain_csv,
    pyperf,
    pytest_benchmark,
)
from xlalab.formats.readers.pasted import captioned_sides
from xlalab.formats.readers.reading import CUT_OFF, ONLY_SIDE, Reading
from xlalab.formats.readers.sides import AFTER, BEFORE

_JSON_READERS = (hyperfine, pyperf, pytest_benchmark, google_json)
_CSV_READERS = (own_table, google_csv, plain_csv)
_TEXT_READERS = (go, compare_py, google_console, benchstat)
_BENCHSTAT_CSV = re.compile(r"^(?:name[^\n]{0,80}/op \([^\n]{0,20}\),|,[^\s,]{1,80},CI\b)", re.MULTILINE)


def detect(text: str) -> Reading:
    if not text.strip():
        raise InputError("no table found: it is empty")
    if "\0" in text[:1000]:
        raise InputError("no table found: it is not text")
    if _BENCHSTAT_CSV.search(text, endpos=10_000):
        raise InputError(
            "benchstat's CSV is not read; give its text table, or the files that it was made from"
        )
    reading = _captioned(text) or _first_that_reads(text)
    if reading is None:
        raise InputError("no table found")
    if not reading.samples and not reading.summaries:
        reading.warn("no benchmark has a value; the notes say why")
    return reading


def _first_that_reads(text: str) -> Reading | None:
    """A format's refusal counts only if no other format reads the text: a log may hold stray JSON."""
    refusals: list[InputError] = []

    def readings(readers: Iterable[Callable[[str], Reading | None]]) -> Iterator[Reading]:
        for read in readers:
            try:
                if (reading := read(text)) and reading.names:
                    yield reading
            except InputError as error:
                refusals.append(error)

    if whole_file := next(readings([_read_json, *(reader.read for reader in _CSV_READERS)]), None):
        return whole_file
    # A pull request may show raw output beside a table. The comparison is what it argues with.
    if found := sorted(readings(reader.read for reader in _TEXT_READERS), key=lambda r: len(r.sides) < 2):
        if len(found) > 1:
            found[0].warn("the text also holds results in another format, which are left out")
        return found[0]
    if refusals:
        raise refusals[0]
    return None


def _read_json(text: str) -> Reading | None:
    documents = json_text.documents(text)
    if documents is None:
        return None
    reading = Reading()
    if documents.cut_off:
        reading.warn(CUT_OFF)
    if own_table.recognises(documents.found[0]):
        return own_table.add_rows(documents.found[0], reading)
    for process, document in enumerate(documents.found):
        reader = next(
            (r for r in _JSON_READERS if isinstance(document, dict) and r.recognises(document)), None
        )
        if reader is None:
            raise InputError(
                "JSON, but not from Google Benchmark, pytest-benchmark, pyperf, hyperfine or xlalab"
            )
        reader.add(document, process, reading)
    reading.warn_of_runs(len(documents.found))
    if reading.as_one_side and documents.cut_off:
        reading.as_one_side.warn(CUT_OFF)
    return reading


def _captioned(text: str) -> Reading | None:
    """Two outputs under `Before:` and `After:` are two sides, not two runs of one."""
    lead, bodies = captioned_sides(text)
    if bodies.keys().isdisjoint(BEFORE) or bodies.keys().isdisjoint(AFTER):
        return None
    try:
        if _first_that_reads(lead):
            return None
        # Prose may begin as a caption does, but has no results under it.
        order = sorted(bodies, key=AFTER.__contains__)
        parts = {side: part for side in order if (part := _first_that_reads(bodies[side]))}
    except InputError:
        return None
    if [side in AFTER for side in parts] != [False, True]:
        return None
    both = Reading(sides=dict.fromkeys(parts))
    for side, part in parts.items():
        if set(part.sides) != {ONLY_SIDE}:
            return None
        both.go_names |= part.go_names
        both.names |= part.names
        both.metrics |= part.metrics
        both.samples |= {series._replace(side=side): values for series, values in part.samples.items()}
        both.summaries += [(name, replace(summary, variant=side)) for name, summary in part.summaries]
        both.notes |= {(name, replace(note, variant=name and side)): None for name, note in part.notes}
        both.configurations |= {(name, side): lines for (name, _), lines in part.configurations.items()}
    return both
