"""A timing loop that writes its call out, as a caller does: `f(x, y)`, and not `f(*arguments)`.

The second form slows a Python function, which the interpreter then does not inline, and speeds up numba's
dispatcher, which gets its tuple ready-made. Between two short calls, that can reverse the verdict.
"""

import keyword
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

# Takes the function, each call's values and a clock, and returns the seconds of all the calls.
Calls = Callable[[Callable[..., Any], Iterable[Sequence[Any]], Callable[[], float]], float]

_LOOP = """
def calls(function, rows, clock):
    start = clock()
    for {values} in rows:
        function({arguments})
    return clock() - start
"""


def written_calls(count: int | None, keywords: Sequence[str] = ()) -> Calls:
    """A row holds `count` arguments, and then the keywords' values. With None, it is arguments alone.

    Each loop has code of its own, since Python adapts a call to the function that it has met.
    """
    if count is None:
        text = _LOOP.format(values="row", arguments="*row")
    else:
        values = [f"value{place}" for place in range(count + len(keywords))]
        arguments = [*values[:count], *map(_passed, keywords, values[count:])]
        text = _LOOP.format(values=f"[{', '.join(values)}]", arguments=", ".join(arguments))
    scope: dict[str, Any] = {"__name__": __name__}
    exec(compile(text, "<timing loop>", "exec"), scope)
    loop: Calls = scope.pop("calls")
    return loop


def _passed(name: str, value: str) -> str:
    """Any text can be a keyword, and not all of it can be written as one."""
    is_plain = re.fullmatch(r"_?[A-Za-z]\w*", name, re.ASCII) and not keyword.iskeyword(name)
    return f"{name}={value}" if is_plain else f"**{{{name!r}: {value}}}"
