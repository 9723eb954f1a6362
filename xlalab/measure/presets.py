"""How much to measure. All of it is fixed before a case starts, never by how its result looks."""

from dataclasses import dataclass

from xlalab.errors import unknown


@dataclass(frozen=True)
class Preset:
    name: str
    processes: int
    placements: int  # a side, in each process
    seconds: float  # of measuring two variants of a case, in each process
    long_seconds: float  # the same, where calls are too long for placements to matter
    # A warm worker keeps its placements, so that a rerun starts at once. Another salt draws new ones.
    salt: int = 0


PRESETS = {
    "quick": Preset("quick", processes=1, placements=16, seconds=0.4, long_seconds=1.5),
    "thorough": Preset("thorough", processes=8, placements=8, seconds=0.3, long_seconds=0.5),
}


def find(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if not isinstance(preset, str) or preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    return PRESETS[preset]
