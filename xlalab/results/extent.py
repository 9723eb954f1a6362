"""How much of a run was measured."""

from collections import Counter
from collections.abc import Sequence

from xlalab.results.notes import note
from xlalab.results.records import Benchmark, End, Finished, Header, Note, Record, Value, Visit


def shortfall(header: Header, records: Sequence[Record]) -> list[Note]:
    """For a run that did not finish: a note on the run, then the same on each case that was cut short."""
    if any(isinstance(record, End) for record in records):
        return []
    closed = Counter(record.benchmark for record in records if isinstance(record, Finished))
    processes = header.processes
    if header.bases or not processes:
        return []
    cases = [record.name for record in records if isinstance(record, Benchmark)]
    short = [name for name in cases if closed[name] < processes]
    if not short:
        return []
    visits = Counter(record.benchmark for record in records if isinstance(record, Visit))
    passes = header.passes or 1
    done = {name: _passes_made(visits[name], closed[name], passes) for name in cases}
    reached = [name for name in cases if done[name]]
    details: dict[str, Value] = {
        "done": min((done[name] for name in short if done[name]), default=max(done.values())),
        "planned": processes * passes,
        "steps": "passes" if header.passes else "processes",
        "reached": len(reached),
        "cases": len(cases),
    }
    return [note("unfinished", name, None, **details) for name in (None, *filter(done.get, short))]


def _passes_made(visits: int, processes_closed: int, passes: int) -> int:
    """The passes that a case has made. Extra visits while waiting for a quiet core do not count."""
    return min(max(visits, processes_closed * passes), (processes_closed + 1) * passes - 1)
