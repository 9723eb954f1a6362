"""Is an optimization real: is it faster, by how much at which size, why, and here too?"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xlalab.errors import XlalabError
    from xlalab.explanation import explain
    from xlalab.explanation.suggesting.search import suggest
    from xlalab.formats import read, read_text
    from xlalab.measure.cpp.function import cpp
    from xlalab.measure.duel import duel
    from xlalab.measure.revisions.variants import environment, revisions
    from xlalab.measure.sweep import sweep
    from xlalab.results import Results
    from xlalab.studies import find as study
    from xlalab.widgets import panel

__all__ = [
    "Results",
    "XlalabError",
    "cpp",
    "duel",
    "environment",
    "explain",
    "panel",
    "read",
    "read_text",
    "revisions",
    "study",
    "suggest",
    "sweep",
]

# Loaded on first use, since numba, pandas and matplotlib take seconds to import.
_HOMES = {
    "Results": "results:Results",
    "XlalabError": "errors:XlalabError",
    "cpp": "measure.cpp.function:cpp",
    "duel": "measure.duel:duel",
    "environment": "measure.revisions.variants:environment",
    "explain": "explanation:explain",
    "panel": "widgets:panel",
    "read": "formats:read",
    "read_text": "formats:read_text",
    "revisions": "measure.revisions.variants:revisions",
    "study": "studies:find",
    "suggest": "explanation.suggesting.search:suggest",
    "sweep": "measure.sweep:sweep",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'xlalab' has no attribute {name!r}")
    module, attribute = _HOMES[name].split(":")
    return getattr(importlib.import_module(f"xlalab.{module}"), attribute)


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext xlalab` gives the `%%compare` cell magic."""
    from IPython.core.magic import no_var_expand

    @no_var_expand
    def compare(line: str, cell: str) -> "Results":
        """Time one expression a line against the first. Statements above them are the set-up.

        The first line takes the options of `xlalab.sweep`, and names to sweep: `%%compare n=[10, 1000]`.
        """
        from xlalab.measure.expressions import compare_cell

        return compare_cell(line, cell, shell.user_ns)

    shell.register_magic_function(compare, "cell")
