"""Results: the records of a run, and the views of them."""

import functools
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from xlalab.errors import InputError
from xlalab.results import history, runfile, winners
from xlalab.results.comparison import COLUMNS, Comparison
from xlalab.results.extent import shortfall
from xlalab.results.judge import judge
from xlalab.results.notes import is_warning, sentence
from xlalab.results.records import Batch, Header, Note, Record, Sample
from xlalab.results.summary import summary

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_R = TypeVar("_R")


class Results:
    """A study's run, a sweep of your own functions or an imported file."""

    def __init__(self, header: Header, records: Iterable[Record], path: Path | None = None) -> None:
        check_margin(header.margin)
        self.header = header
        self.records = tuple(records)
        self.path = path

    def of_kind(self, kind: type[_R]) -> list[_R]:
        return [record for record in self.records if isinstance(record, kind)]

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        return judge(self.header, self.records)

    @functools.cached_property
    def notes(self) -> list[Note]:
        """The saved notes, and those that say how much of an unfinished run was measured."""
        return [*self.of_kind(Note), *shortfall(self.header, self.records)]

    @property
    def warnings(self) -> list[str]:
        """The notes that concern the whole run, not one row."""
        return list(dict.fromkeys(sentence(note) for note in self.notes if is_warning(note)))

    @property
    def finished(self) -> bool:
        return not any(note.code == "unfinished" for note in self.notes)

    @property
    def failed(self) -> bool:
        return any(note.kind == "failed" for note in self.of_kind(Note))

    def with_margin(self, margin: float) -> "Results":
        """The same records, judged against another margin in percent."""
        return Results(replace(self.header, margin=margin), self.records, self.path)

    def summary(self) -> str:
        """The answer, in a sentence or two."""
        is_answered = any(note.benchmark is None and not is_warning(note) for note in self.notes)
        if (
            self.header.timeline
            and self.finished
            and self.comparisons
            and not (self.header.bases or is_answered)
        ):
            of_first = self.comparisons[0].metric
            whole, steps = (
                [r for r in own.comparisons if r.metric == of_first] for own in (self, self.stepwise())
            )
            return history.summary(self.header, whole, steps)
        return summary(self.comparisons, self.notes)

    def stepwise(self) -> "Results":
        """The same records, with each variant judged against the one before it."""
        return Results(history.stepwise(self.header), self.records)

    def table(self) -> "pd.DataFrame":
        """One row for each benchmark, metric and variant other than the base."""
        import pandas as pd

        table = pd.DataFrame([comparison.row() for comparison in self.comparisons], columns=COLUMNS)
        return table.astype(
            dict.fromkeys(COLUMNS[COLUMNS.index("base_value") : COLUMNS.index("verdict")], float)
        )

    def best(self) -> "pd.DataFrame":
        """For each case and metric: the `best` variant, its `ties`, and the one that it `overtakes`."""
        import pandas as pd

        found = winners.standings(self.header, self.records, self.comparisons)
        table = pd.DataFrame([standing.row() for standing in found], columns=winners.COLUMNS, dtype=object)
        return table.astype({"value": float})

    @property
    def samples(self) -> "pd.DataFrame":
        """The tidy form. A measured sample is a variant's time in one batch of rounds."""
        import pandas as pd

        rows: list[tuple[Any, ...]] = [
            (b.benchmark, variant, b.metric, b.process, b.placement, value, b.pass_number, b.core_state)
            for b in self.of_kind(Batch)
            for variant, value in b.values.items()
        ]
        rows += [
            (s.benchmark, s.variant, s.metric, s.process, None, s.value, None, None)
            for s in self.of_kind(Sample)
        ]
        columns = ["benchmark", "variant", "metric", "process", "placement", "value", "pass", "core"]
        return pd.DataFrame(rows, columns=columns).astype({"placement": "Int64", "pass": "Int64"})

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        with runfile.locked(Path(path)):
            runfile.save(Path(path), self.header, self.records, overwrite=overwrite)

    def plot(self, **options: Any) -> "Figure":
        from xlalab.plots import overview

        return overview(self, **options)

    def to_markdown(self) -> str:
        """For posting, and so without the advice on how to measure."""
        from xlalab.formats.writers.results_document import to_markdown

        return to_markdown(self)

    def _repr_markdown_(self) -> str:
        from xlalab.formats.writers.results_document import to_markdown

        return to_markdown(self, advice=True)

    def __str__(self) -> str:
        from xlalab.formats.writers.results_document import to_text

        return to_text(self).removesuffix("\n")

    def __repr__(self) -> str:
        return f"<Results {self.header.name!r}: {len(self.comparisons)} comparisons>"


def check_margin(margin: float) -> None:
    if isinstance(margin, bool) or not isinstance(margin, int | float) or not 0 <= margin < 100:
        raise InputError(f"the margin is a percentage from 0 to under 100, not {margin!r}")


def load(path: str | Path) -> Results:
    """Open a saved run."""
    return Results(*runfile.load(Path(path)), Path(path))
