"""One comparison from several readings of one side each."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from xlalab.formats.readers.reading import Reading, check_same_unit

ReadText = Callable[[str], Reading | None]  # None where no format reads the text


def joined(parts: Mapping[str, Reading]) -> Reading:
    """The first is the base."""
    both = Reading(sides=dict.fromkeys(parts))
    readings = matched(list(parts.values()))
    for side, part in zip(parts, readings, strict=True):
        both.go_names |= part.go_names
        both.names |= part.names
        for metric in part.metrics.values():
            check_same_unit(both.metrics.get(metric.name, metric), metric.unit)
        both.metrics |= part.metrics
        both.samples |= {series._replace(side=side): values for series, values in part.samples.items()}
        both.summaries += [(name, replace(summary, variant=side)) for name, summary in part.summaries]
        both.notes |= {(name, replace(note, variant=name and side)): None for name, note in part.notes}
        both.configurations |= {(name, side): lines for (name, _), lines in part.configurations.items()}
    return both


def matched(readings: list[Reading]) -> list[Reading]:
    """Files that time one command each compare those commands, though `./old` is not named `./new`."""
    if not all(reading.names_are_commands and len(reading.names) == 1 for reading in readings):
        return readings
    shared = " vs ".join(dict.fromkeys(name.text for reading in readings for name in reading.names))
    return [reading.renamed(shared) for reading in readings]


def compares(reading: Reading) -> bool:
    """Whether any name has figures on two sides."""
    found = {(series.name, series.side) for series in reading.samples}
    found |= {(name, summary.variant) for name, summary in reading.summaries}
    return len({name for name, _ in found}) < len(found)
