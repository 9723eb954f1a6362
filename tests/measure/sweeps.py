"""Short sweeps, and a notebook without a browser."""

import contextlib
import importlib
import os
import sys
import textwrap

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import xlalab
from xlalab.measure.presets import Preset

BRIEF = Preset("quick", passes=2, least_passes=2, seconds=0.02, long_seconds=0.02)


NOT_SENT = {"in_fork", "on_copies"}


def sweep(variants, setup=lambda n: (np.arange(n, 0.0, -1),), grid=None, **options):
    results = xlalab.sweep(variants, setup, grid or {"n": [50]}, preset=BRIEF, **options)
    return results.table().set_index(["benchmark", "variant"]), results


def import_jax():
    return pytest.importorskip("jax") if not os.environ.get("CI") else importlib.import_module("jax")


def codes(results):
    return {note.code for note in results.notes}


@contextlib.contextmanager
def notebook():
    """Gives a function that runs a cell and returns its value."""
    main, hook = sys.modules["__main__"], sys.excepthook
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))

    def run(cell):
        result = shell.run_cell(textwrap.dedent(cell).strip(), store_history=True)
        result.raise_error()
        return result.result

    try:
        shell.user_ns["BRIEF"] = BRIEF
        run("import numpy as np, xlalab\nfrom numba import njit")
        yield run
    finally:
        InteractiveShell.clear_instance()
        sys.modules["__main__"], sys.excepthook = main, hook
