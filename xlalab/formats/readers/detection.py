"""Tells a text's format from its content, and reads it."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from xlalab.errors import InputError
from xlalab.formats.readers import marked_sides, registry
from xlalab.formats.readers.marked_sides import compares
from xlalab.formats.readers.printed_rows import check_changes
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import Reading, quoted, warn_of_pooled_summaries
from xlalab.formats.readers.side_labels import AFTER, BEFORE

_BENCHSTAT_CSV = re.compile(r"^(?:name[^\n]{0,80}/op \([^\n]{0,20}\),|,[^\s,]{1,80},CI\b)", re.MULTILINE)
_SIDE_COLUMN = re.compile(rf"\t(?:{'|'.join(BEFORE + AFTER)})\b", re.IGNORECASE)
_GAP = re.compile(r"(?<=\S) {2,}+(?=\S)")


@dataclass
class _Attempt:
    reading: Reading | None = None
    refusal: tuple[Reader, InputError] | None = None


def detect(source: CleanText, forced: Reader | None = None) -> Reading:
    readers = registry.READERS if forced is None else (forced,)
    text = source.text
    if not text.strip():
        raise _refusal("no table found: it is empty", readers)
    if "\0" in text[:1000]:
        raise _refusal("no table found: it is not text", readers)
    if _BENCHSTAT_CSV.search(text, endpos=10_000):
        cause = "benchstat's CSV is not read; give its text table, or the files that it was made from"
        raise _refusal(cause, readers)
    reading = _sides_of(source, readers)
    if reading.run is None and not reading.samples and not reading.summaries:
        reading.warn("no_values")
    return reading


def _sides_of(source: CleanText, readers: Sequence[Reader]) -> Reading:
    """Captions and a diff's marks make sides in every format, so they are looked for here."""

    def read_part(part: str) -> Reading | None:
        return _attempt(CleanText(part, source.name), readers).reading if part.strip() else None

    is_marked = marked_sides.is_marked(source.text)
    plain = marked_sides.unmarked(source.text) if is_marked else source.text
    sections = marked_sides.split_at_captions(plain)
    own = _attempt(source, [reader for reader in readers if reader.reads_captions and len(sections) > 1])
    finds_own_sides = own.refusal or (own.reading and not own.reading.one_side() and compares(own.reading))
    captioned = None if finds_own_sides else marked_sides.read_captioned(sections, read_part)
    if captioned and compares(captioned):
        return captioned
    if is_marked and (diff := marked_sides.read_diff(source.text, read_part)):
        return diff

    whole = _attempt(source, readers)
    reading = whole.reading
    # asv starts rows with + and - too, so the marks are removed only if the text then reads better.
    if is_marked and (other := read_part(plain)) and (not reading or _clarity(other) > _clarity(reading)):
        reading = other
    if captioned and not (reading and compares(reading)):
        base, side, *_ = captioned.sides
        captioned.warn("no_common_name", base=base, other=side)
        return captioned
    if reading is None:
        if whole.refusal:
            reader, error = whole.refusal
            raise _refusal(str(error), [reader])
        is_json = readers is registry.READERS and source.documents
        raise _refusal("no table found" + (": JSON, but not from a known tool" if is_json else ""), readers)
    if len(reading.sides) == 1 and (lost := list(marked_sides.unread_captions(sections, read_part))):
        reading.warn("unread_section", captions=quoted(lost))
    return reading


def _clarity(reading: Reading) -> tuple[int, int]:
    """Higher for more figures, and then for fewer names that begin with a diff's mark."""
    figures = sum(map(len, reading.samples.values())) + len(reading.summaries)
    return figures, -sum(name.text.startswith(("+", "-")) for name in reading.names)


def _values(reading: Reading) -> set[str]:
    """Two readers may well find the same table."""
    values = chain(*reading.samples.values(), (summary.value for _, summary in reading.summaries))
    return {f"{value:.9g}" for value in values if value}


def _attempt(source: CleanText, readers: Sequence[Reader]) -> _Attempt:
    """A format's refusal counts only if no other format reads the text: a log may hold stray JSON."""
    attempt = _Attempt()

    def readings(whole_file: bool) -> Iterator[Reading]:
        for reader in (reader for reader in readers if reader.whole_file == whole_file):
            try:
                if (reading := reader.read(source)) and (reading.names or reading.run is not None):
                    yield reading
            except InputError as error:
                attempt.refusal = attempt.refusal or (reader, error)

    attempt.reading = next(readings(whole_file=True), None)
    # A pull request may show raw output beside a table. The comparison is preferred.
    if not attempt.reading and (found := list(readings(whole_file=False))):
        found.sort(key=lambda own: (len(own.sides) < 2, own.one_side() is not None))
        attempt.reading = found[0]
        check_changes(found[0])
        found[0].check_base()
        if len(found) > 1 and any(_values(other) - _values(found[0]) for other in found[1:]):
            found[0].warn("another_format")
    if readers and not (attempt.reading or attempt.refusal) and _GAP.search(source.text):
        # Spaces part the columns of most tools too, so they count only where nothing else reads the text.
        spaced = _attempt(CleanText(tabbed := _GAP.sub("\t", source.text), source.name), readers)
        return spaced if spaced.reading or _SIDE_COLUMN.search(tabbed) else attempt
    if attempt.reading:
        warn_of_pooled_summaries(attempt.reading)
    return attempt


def _refusal(cause: str, readers: Sequence[Reader]) -> InputError:
    """The cause, what is accepted, and an example."""
    if len(readers) == 1 and readers[0].example:
        accepted, example = f"An example of {readers[0].title}:", readers[0].example
    elif len(readers) == 1:
        return InputError(f"{cause}\nExpected {readers[0].title}, unedited.")
    else:
        titles = "; ".join(reader.title for reader in readers)
        accepted, example = f"Accepted: {titles}; or a diff of any of these. For example:", registry.EXAMPLE
    return InputError(f"{cause}\n{textwrap.fill(accepted, 100)}\n{textwrap.indent(example, '    ')}")
