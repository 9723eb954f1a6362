"""How much to measure. Only the `further` passes depend on how a comparison is turning out."""

from dataclasses import dataclass, replace

from xlalab.errors import unknown


@dataclass(frozen=True)
class Preset:
    name: str
    processes: int = 1  # started afresh, one after the other
    # The rest is for one case in one process. Times are for two variants, and grow with more.
    passes: int = 1  # wanted on a quiet core
    least_passes: int = 1  # made on any core, even past the time limit
    seconds: float = 0.0  # the limit on all its visits
    long_seconds: float = 0.0  # the same, for calls of over a millisecond
    # The extra seconds that one process may spend, over all cases, on those with too few quiet passes.
    patience: float = 0.0
    # A warm worker keeps its placements, so that a rerun starts at once. Another salt draws new ones.
    salt: int = 0
    survey_seconds: float = 0.0  # of each variant's calls, in which its pauses are looked for

    def limit(self, variants: int, long_calls: bool) -> float:
        return (self.long_seconds if long_calls else self.seconds) * max(1, variants / 2)


# Factors on a preset's passes and time. Guests take longer to start, and talking to them takes time too.
_GUEST_PASSES, _GUEST_TIME = 0.75, 2.0
_FURTHER = 8  # times as much in all, for a case that a gate suspects or that is to be settled

PRESETS = {
    "quick": Preset(
        "quick",
        1,
        passes=16,
        least_passes=6,
        seconds=0.72,
        long_seconds=2.6,
        patience=3.0,
        survey_seconds=0.26,
    ),
    "thorough": Preset(
        "thorough",
        8,
        passes=8,
        least_passes=3,
        seconds=0.5,
        long_seconds=0.9,
        patience=1.0,
        survey_seconds=0.26,
    ),
}


def find(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if not isinstance(preset, str) or preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    return PRESETS[preset]


def further(preset: Preset) -> Preset:
    """The whole amount for a suspect case: more of the units that its interval is taken over."""
    if preset.processes > 1:
        return replace(preset, processes=_FURTHER * preset.processes)
    amounts = ("passes", "least_passes", "seconds", "long_seconds")
    return replace(preset, **{name: _FURTHER * getattr(preset, name) for name in amounts})


def for_guests(preset: Preset) -> Preset:
    """Each pass gets a fresh process for every variant, and the interval is over those."""
    processes = max(2, round(_GUEST_PASSES * preset.passes * preset.processes))
    each = _GUEST_TIME * preset.processes / processes
    seconds, long_seconds, patience = (
        each * s for s in (preset.seconds, preset.long_seconds, preset.patience)
    )
    return Preset(
        preset.name, processes, 1, 1, seconds, long_seconds, patience, preset.salt, preset.survey_seconds
    )
