"""A curve taken apart: each variant's time in every case, by its few largest parts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from xlalab import units
from xlalab.document.blocks import Block, Heading, Paragraph, Table
from xlalab.document.report import Report
from xlalab.errors import InputError
from xlalab.explanation.jobs import Watch, experiment_of
from xlalab.explanation.lines.annotating import Annotation
from xlalab.explanation.lines.profile import ALLOCATING, FREEING, NUMBAS_ALLOCATOR, Profile, Stack
from xlalab.explanation.lines.report import profiles_of
from xlalab.measure.experiment import Experiment
from xlalab.measure.grid import Grid
from xlalab.results import machine
from xlalab.results.records import Benchmark, Header
from xlalab.studies.study import Study

if TYPE_CHECKING:
    import pandas as pd

REST, HEAP = "the rest", "malloc and free"
_MOST_PARTS, _LEAST_SHARE = 7, 0.03

Seconds = Mapping[str, Mapping[str, Mapping[str, float]]]  # by case, variant and part


@dataclass(frozen=True, repr=False)
class Parts(Report):
    name: str
    benchmarks: Sequence[Benchmark]
    seconds: Seconds
    machine: str
    notes: Sequence[str] = ()
    recorded: bool = False

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(variant for own in self.seconds.values() for variant in own))

    @property
    def names(self) -> list[str]:
        """Those of the parts, with the rest last."""
        return list(dict.fromkeys(part for _, _, part, _, _ in self._rows()))

    def table(self) -> "pd.DataFrame":
        """One row for each benchmark, variant and part."""
        import pandas as pd

        return pd.DataFrame(self._rows(), columns=["benchmark", "variant", "part", "seconds", "share"])

    def blocks(self) -> Iterator[Block]:
        yield Heading(f"Where the time goes: {self.name}")
        names = self.names
        rows = [
            (case, variant, units.duration(total), *(f"{own[part] / total:.0%}" for part in names))
            for case, variants in self.seconds.items()
            for variant, own in variants.items()
            for total in [sum(own.values())]
        ]
        if rows:
            yield Table.of(("benchmark", "variant", "a call", *names), rows, "<<>", scrolls=True)
        yield from map(Paragraph, self.notes)

    def save(self, path: Path) -> None:
        path.write_bytes(msgspec.json.encode(self))

    def _rows(self) -> list[tuple[str, str, str, float, float]]:
        return [
            (case, variant, part, seconds, seconds / sum(own.values()))
            for case, variants in self.seconds.items()
            for variant, own in variants.items()
            for part, seconds in own.items()
        ]


def parts_sweep(
    study: Study | Experiment,
    grid: Grid | None = None,
    variants: Iterable[str] | None = None,
    *,
    named: Mapping[str, Sequence[str]] | None = None,
    watch: Watch = lambda: None,
) -> Parts:
    """Profile a study's cases, chosen as for `study.run`, or all the cases of an experiment.

    `named` gives parts by the functions that they hold. By default they are a study's own, or else loops.
    """
    experiment = experiment_of(study, grid, variants)
    named = named or (study.parts.functions if isinstance(study, Study) and study.parts else {})
    profiles, notes = profiles_of(experiment, watch)
    shares = {
        case: {variant: _shares(profile, named) for variant, profile in own.items()}
        for case, own in profiles.items()
    }
    kept = _largest([each for own in shares.values() for each in own.values()], named)
    seconds = {
        case: {variant: _seconds(own[variant], kept, profiles[case][variant].seconds) for variant in own}
        for case, own in shares.items()
    }
    where = machine.label(Header("", (), machine=machine.current()))
    return Parts(experiment.name, experiment.benchmarks(), seconds, where, list(dict.fromkeys(notes)))


def recorded_parts(study: Study) -> Parts:
    if not (study.ships and study.parts_path.exists()):
        raise InputError(f"the study {study.name} has no recorded parts: use parts_sweep(study)")
    return msgspec.convert(msgspec.json.decode(study.parts_path.read_bytes()) | {"recorded": True}, Parts)


def _shares(profile: Profile, named: Mapping[str, Sequence[str]]) -> dict[str, float]:
    annotation = Annotation(profile)

    def part_of(stack: Stack) -> str:
        """The first named part that the stack passes through."""
        passed = {stack.outside, *(place.function.rpartition(".")[2] for place in stack.places)}
        if named:
            return next((part for part, functions in named.items() if passed & {*functions}), REST)
        return (
            HEAP
            if stack.outside in (ALLOCATING, FREEING, NUMBAS_ALLOCATOR)
            else annotation.part_of(stack) or REST
        )

    shares: defaultdict[str, float] = defaultdict(float)
    for stack, share in profile.shares.items():
        shares[part_of(stack)] += share
    return shares


def _largest(profiles: Sequence[Mapping[str, float]], named: Iterable[str]) -> list[str]:
    """Named parts keep their order. The others are those that are largest in any one profile."""
    most = {
        part: max(own.get(part, 0) for own in profiles) for own in profiles for part in own if part != REST
    }
    largest = sorted((part for part in most if most[part] >= _LEAST_SHARE), key=lambda part: -most[part])
    return list(named) or largest[:_MOST_PARTS]


def _seconds(shares: Mapping[str, float], kept: Sequence[str], whole: float) -> dict[str, float]:
    rest = sum(share for part, share in shares.items() if part not in kept)
    own = {part: shares.get(part, 0.0) for part in kept} | {REST: rest}
    return {part: float(f"{share * whole:.4g}") for part, share in own.items()}
