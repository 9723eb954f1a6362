"""A reader's own kernel as one more variant of a study."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from xlalab.errors import InputError
from xlalab.jit.decorated import is_dispatcher
from xlalab.measure.experiment import Call
from xlalab.measure.shipping.edits import edits_since
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.studies.parameter import Choice

if TYPE_CHECKING:
    from xlalab.studies.study import Study


@dataclass(frozen=True)
class YourTurn:
    # From the reader's kernel and the study's input to a call with the same answer as the other variants'.
    prepare: Callable[[Any, Any], Call]
    # The choices that such a kernel is written for.
    fixed: Mapping[str, str] = field(default_factory=dict)


def joined(study: "Study", kernels: Mapping[str, Any]) -> "Study":
    if (turn := study.your_turn) is None:
        raise InputError(f"the study {study.name} takes no variant of yours")
    if not kernels:
        raise InputError("give your kernel by name, as in joined_by(mine=kernel)")
    for name, kernel in kernels.items():
        if name in {*study.variants, *study.ablations} - {*study.joined}:
            raise InputError(f"the study has a variant {name} of its own; give yours another name")
        if not is_dispatcher(kernel):
            raise InputError(
                f"{name} must be a function under @njit, since the others are timed in compiled code"
            )
    edits_since(Fingerprint(kernels), kernels)
    parameters = [
        Choice(each.name, each.description, value, [value]) if (value := turn.fixed.get(each.name)) else each
        for each in study.parameters
    ]
    return replace(
        study,
        parameters=parameters,
        variants={
            **study.variants,
            **{name: functools.partial(turn.prepare, k) for name, k in kernels.items()},
        },
        published_cases=[{**point, **turn.fixed} for point in study.published_cases],
        joined={**study.joined, **kernels},
        identity={**(study.identity or {}), **dict.fromkeys(kernels, f"joins {study.name}")},
        recordings={},
    )
