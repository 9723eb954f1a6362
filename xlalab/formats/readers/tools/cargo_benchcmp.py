"""The table of `cargo benchcmp`."""

import re

from xlalab.formats.readers.pasted import without_markup
from xlalab.formats.readers.printed_rows import fits
from xlalab.formats.readers.quantities import Quantity, seconds
from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import Name, Reading

_HEADER = re.compile(r"\s*+name\s++(\S++) ns/iter\s++(\S++) ns/iter\s++diff ns/iter")
# --variance adds the first remark, and a benchmark that counts bytes the second.
_CELL = r"(\d[\d,]{0,30}+)(?: \(\+/- (\d[\d,]{0,30}+)\))?(?: \([\d,]++ MB/s\))?"
_ROW = re.compile(rf"\s*+(\S++)\s++{_CELL}\s++{_CELL}\s++-?[\d,]++\s++(-?\d{{1,30}}+\.\d++|NaN|inf)%")
_EXAMPLE = """\
name  old ns/iter  new ns/iter  diff ns/iter   diff %  speedup
sort  2,400        1,800                -600  -25.00%   x 1.33"""


@reader("cargo-benchcmp", "cargo benchcmp's table", _EXAMPLE)
def read(source: CleanText) -> Reading | None:
    if "diff ns/iter" not in source.text:
        return None
    reading = Reading()
    sides: tuple[str, ...] = ()
    table = 0
    seen: dict[str, tuple[str, ...]] = {}
    for line in without_markup(source.text).split("\n"):
        if header := _HEADER.match(line):
            sides, table = sides or (header.groups() if header[1] != header[2] else ("old", "new")), table + 1
            if header[1] != header[2] and header.groups() != sides:
                reading.warn("labels_disagree", base=sides[0])
        elif sides and (row := _ROW.match(line)):
            is_first = row[1] not in seen
            if is_first or seen[row[1]] != row.groups():
                seen[row[1]] = row.groups()
                _add(Name(row[1], "" if is_first else f"table {table}"), sides, row, reading)
        elif sides and re.match(r"\s*+\S++\s\s++\d", line):
            reading.warn_of_unread(line)
    return reading


def _add(name: Name, sides: tuple[str, ...], row: re.Match[str], reading: Reading) -> None:
    old, new = (float(row[group].replace(",", "")) for group in (2, 4))
    ratio = round(1 + float(row[6]) / 100, 12) if old else None
    for side, value, spread, own in zip(sides, (old, new), row.group(3, 5), (None, ratio), strict=True):
        share = float(spread.replace(",", "")) / value if spread and value else None
        reading.add_summary(name, "time", side, seconds(value, "ns"), spread=share, ratio=own)
    if ratio is not None and not fits(Quantity(old, 1), Quantity(new, 1), ratio):
        reading.note(name, "change_misfits", None, metric="time")
