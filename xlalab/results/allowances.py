"""Errors that repeating a measurement cannot show, as 95% bounds on a log ratio.

docs/method.md gives the grounds for each.
"""

import math
from typing import NamedTuple


class Allowance(NamedTuple):
    fixed: float = 0.0
    share_of_change: float = 0.0
    most: float = math.inf
    beyond: float = 0.0  # only the part of a change past this counts

    def bound(self, log_ratio: float = 0.0) -> float:
        return min(self.fixed + self.share_of_change * max(abs(log_ratio) - self.beyond, 0), self.most)


# Within one run
WORKER = Allowance(0.002)
ONE_INTERPRETER = Allowance(0.01)
REST_OF_MACHINE = Allowance(share_of_change=0.05, most=0.013)
LARGE_CHANGE = Allowance(share_of_change=0.04, beyond=math.log(2))
ONE_THREADED = Allowance(0.25)
BOTH_THREADED = Allowance(share_of_change=0.3, most=0.25)
NEVER_QUIET = Allowance(0.15, share_of_change=0.15)
# Between saved runs
QUIET_RUNS = Allowance(0.25)
OTHER_RUNS = Allowance(0.8)
THREADED_RUNS = Allowance(1.5)
