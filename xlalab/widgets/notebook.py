"""A panel's ties to the notebook that it stands in."""

from collections.abc import Callable
from importlib import resources
from pathlib import Path
from typing import Any

import anywidget
import traitlets
from IPython import get_ipython


class Keeper(anywidget.AnyWidget):
    """A panel's script. It writes the outcome into the cell, since `update_display` fails after a reload."""

    _esm = resources.files(__package__).joinpath("panel.js").read_text(encoding="utf-8")
    saved = traitlets.Dict().tag(sync=True)
    cell = traitlets.Unicode(allow_none=True).tag(sync=True)


def notebook_folder() -> Path:
    """Where the kernel started, wherever a cell has gone since."""
    return Path(getattr(get_ipython(), "starting_dir", None) or Path.cwd())


def current_cell() -> str | None:
    """The id of the cell that is running, if the front end sends one."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel and kernel.get_parent().get("metadata", {}).get("cellId")


def when_its_cell_runs_again(action: Callable[[], None]) -> None:
    """Calls `action` before the current cell runs again."""
    if not ((shell := get_ipython()) and (cell := current_cell())):
        return

    def before_a_cell(info: Any) -> None:
        if info.cell_id == cell:
            shell.events.unregister("pre_run_cell", before_a_cell)
            action()

    shell.events.register("pre_run_cell", before_a_cell)
