"""Large test matrices are sampled by `make test` and run whole in CI."""

import os
import random

WHOLE = bool(os.environ.get("CI"))


def sampled(cases, keep):
    cases = list(cases)
    return cases if WHOLE or len(cases) <= keep else random.Random(0).sample(cases, keep)
