"""A progress bar on stderr."""

import contextlib
from collections.abc import Callable, Iterator

import rich.progress
from rich.console import Console

from xlalab.measure.progress import Progress


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """It is drawn only when told, so never during a timed block. A file gets a line for each step."""
    console = Console(stderr=True)
    bar = rich.progress.Progress(
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    )

    shown = None

    def show(progress: Progress) -> None:
        nonlocal shown
        left = f", about {progress.seconds_left:.0f} s left" if progress.seconds_left else ""
        text = f"{progress.done / progress.total:.0%} {progress.label}{left}"
        if console.is_terminal:
            bar.update(task, completed=progress.done, total=progress.total, description=text, refresh=True)
        elif progress.label != shown:
            console.out(text, highlight=False)
        shown = progress.label

    with bar if console.is_terminal else contextlib.nullcontext():
        task = bar.add_task("starting", total=1)
        yield show
