"""Tells a text's format from its content, and reads it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xlalab.errors import InputError
from xlalab.formats.readers.pasted import captioned_sides
from xlalab.formats.readers.reader import Reader, Source
from xlalab.formats.readers.reading import ONLY_SIDE, Reading
from xlalab.formats.readers.registry import READERS
from xlalab.formats.readers.sides import AFTER, BEFORE

_BENCHSTAT_CSV = re.compile(r"^(?:name[^\n]{0,80}/op \([^\n]{0,20}\),|,[^\s,]{1,80},CI\b)", re.MULTILINE)


def detect(source: Source, readers: Sequence[Reader] = READERS) -> Reading:
    text = source.text
    if not text.strip():
        raise InputError("no table found: it is empty")
    if "\0" in text[:1000]:
        raise InputError("no table found: it is not text")
    if _BENCHSTAT_CSV.search(text, endpos=10_000):
        raise InputError(
            "benchstat's CSV is not read; give its text table, or the files that it was made from"
        )
    reading = _captioned(source, readers) or _first_that_reads(source, readers)
    if reading is None:
        if source.documents:
            raise InputError(
                "JSON, but not from Google Benchmark, pytest-benchmark, pyperf, hyperfine or xlalab"
            )
        raise InputError("no table found")
    if reading.run is None and not reading.samples and not reading.summaries:
        reading.warn("no benchmark has a value; the notes say why")
    return reading


def _first_that_reads(source: Source, readers: Sequence[Reader]) -> Reading | None:
    """A format's refusal counts only if no other format reads the text: a log may hold stray JSON."""
    refusals: list[InputError] = []

    def readings(whole_file: bool) -> Iterator[Reading]:
        for reader in (reader for reader in readers if reader.whole_file == whole_file):
            try:
                if (reading := reader.read(source)) and (reading.names or reading.run is not None):
                    yield reading
            except InputError as error:
                refusals.append(error)

    if whole := next(readings(whole_file=True), None):
        return whole
    # A pull request may show raw output beside a table. The comparison is what it argues with.
    if found := sorted(readings(whole_file=False), key=lambda reading: len(reading.sides) < 2):
        if len(found) > 1:
            found[0].warn("the text also holds results in another format, which are left out")
        return found[0]
    if refusals:
        raise refusals[0]
    return None


def _captioned(source: Source, readers: Sequence[Reader]) -> Reading | None:
    """Two outputs under `Before:` and `After:` are two sides, not two runs of one."""
    lead, bodies = captioned_sides(source.text)
    if bodies.keys().isdisjoint(BEFORE) or bodies.keys().isdisjoint(AFTER):
        return None
    try:
        if _first_that_reads(Source(lead), readers):
            return None
        # Prose may begin as a caption does, but has no results under it.
        order = sorted(bodies, key=AFTER.__contains__)
        parts = {side: part for side in order if (part := _first_that_reads(Source(bodies[side]), readers))}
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
