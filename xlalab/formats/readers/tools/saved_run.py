"""xlalab's own saved runs."""

import re

from xlalab.formats.readers.reader import CleanText, reader
from xlalab.formats.readers.reading import ONLY_SIDE, Name, Reading, SampleKey
from xlalab.results import Results, machine, runfile
from xlalab.results.passes import reported
from xlalab.results.records import Batch, Benchmark, GoOrigin, Metric, Note, Sample, Summary

_HEADER = re.compile(rf'^[ \t]*+\{{[^\n]*?"format"\s*+:\s*+"{runfile.FORMAT}"', re.MULTILINE)


@reader("xlalab-run", "xlalab's saved runs", whole_file=True)
def read(source: CleanText) -> Reading | None:
    text = source.text
    if not (header := _HEADER.search(text, endpos=10_000)):
        return None
    # A title and a code fence may surround the run. Its lines keep their numbers for messages.
    above = "\n" * text.count("\n", 0, header.start())
    body = text[header.start() :].partition("\n```")[0]
    return Reading(run=Results(*runfile.parse(above + body, source.name)))


def as_reading(run: Results) -> Reading:
    """A run of one variant, to be compared with another file. Its batches become unpaired samples."""
    reading = Reading(sides={ONLY_SIDE: None}, margin=run.header.margin)
    if where := machine.label(run.header):
        reading.machine["machine"] = f"{where} {run.header.machine.get('id', '')}".strip()
    for record in (*reported(r for r in run.records if not isinstance(r, Note)), *run.notes):
        match record:
            case Benchmark():
                reading.names[Name(record.name)] = record
            case Metric():
                reading.metrics[record.name] = record
            case Batch():
                key = SampleKey(Name(record.benchmark), record.metric, process=record.process)
                for value in record.values.values():
                    reading.add_sample(key, value)
            case Sample():
                key = SampleKey(Name(record.benchmark), record.metric, ONLY_SIDE, record.process, record.step)
                reading.add_sample(key, record.value)
            case Summary():
                printed = {"spread": record.spread, "n": record.n}
                reading.add_summary(Name(record.benchmark), record.metric, ONLY_SIDE, record.value, **printed)
            case GoOrigin():
                reading.names.setdefault(Name(record.benchmark))
                reading.configurations[Name(record.benchmark), ONLY_SIDE] = dict(record.config)
            case Note():
                reading.keep(None if record.benchmark is None else Name(record.benchmark), record)
    return reading
