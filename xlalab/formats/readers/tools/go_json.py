"""The events of `go test -json`, which hold Go's benchmark text in pieces."""

import json
from collections import defaultdict

from xlalab.errors import InputError
from xlalab.formats.readers.reader import CleanText, Reader
from xlalab.formats.readers.reading import Reading
from xlalab.formats.readers.tools import go


def read(source: CleanText) -> Reading | None:
    if '"Action"' not in source.text or '"Output"' not in source.text:
        return None
    # Packages run at once, and a result's name and numbers are separate events.
    pieces: dict[str, list[str]] = defaultdict(list)
    damaged = 0
    for line in source.text.split("\n"):
        if not line.lstrip().startswith("{"):
            continue
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            damaged += 1
            continue
        if event.get("Action") == "output" and isinstance(event.get("Output"), str):
            pieces[str(event.get("Package"))].append(event["Output"])
    if not pieces:
        return None
    text = "\n".join("".join(output) for output in pieces.values())
    reading = go.read(CleanText(text.encode(errors="replace").decode(), source.name))
    if reading is None:
        raise InputError("the output of `go test -json` holds no benchmark; run it with `-bench .`")
    if damaged:
        reading.warn(f"{damaged} of the lines are cut off or damaged, and are left out")
    return reading


READER = Reader(
    "go-json",
    "the events of `go test -json`",
    read,
    example='{"Action":"output","Package":"sort","Output":"BenchmarkSort-8 1000 120 ns/op\\n"}',
    whole_file=True,
)
