"""A call is timed in the form in which its caller writes it."""

import dis
import itertools
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlalab.measure.experiment import Call
from xlalab.measure.timers.interpreted import PythonLoop
from xlalab.measure.timers.suite_calls import SuiteCalls
from xlalab.measure.timers.written_call import written_calls
from xlalab.measure.undone import Wait

NAMES = st.one_of(st.text(max_size=4), st.sampled_from(["class", "rows", "value0", "__debug__", "\ufb01"]))


@given(st.lists(st.integers(), max_size=40), st.dictionaries(NAMES, st.integers(), max_size=4))
def test_the_function_gets_what_a_starred_call_would_give_it(arguments, keywords):
    seen, rows = [], [(*arguments, *keywords.values())] * 2
    loop = written_calls(len(arguments), [*keywords])
    seconds = loop(lambda *a, **k: seen.append((a, [*k.items()])), rows, itertools.count(0, 7).__next__)
    assert (seen, seconds) == ([(tuple(arguments), [*keywords.items()])] * 2, 7)


@pytest.mark.parametrize(
    "timing",
    [
        lambda function: PythonLoop(Call(function, (1, 2)), Wait()).place(0)(1),
        lambda function: SuiteCalls(function, lambda: ((1,), {"y": 2}), False).in_one_block(1),
        lambda function: SuiteCalls(function, lambda: ((1, 2), {}), True, time.thread_time).each_prepared(1),
    ],
)
def test_no_timer_unpacks_a_tuple_into_its_call(timing):
    """That spares numba's dispatcher a tuple, and a kernel 1.3× slower than Python then read as faster."""
    callers = []
    timing(lambda x, y: callers.append(sys._getframe(1).f_code))
    [caller] = callers
    assert "CALL_FUNCTION_EX" not in {step.opname for step in dis.get_instructions(caller)}


def test_inputs_may_differ_in_length():
    seen = []
    PythonLoop(Call(lambda *a: seen.append(a), (1,), more_args=((), (2, 3))), Wait()).place(0)(2)
    assert seen == [(1,), (), (2, 3)] * 2
