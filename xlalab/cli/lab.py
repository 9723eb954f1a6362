"""`xlalab lab`: copy the notebooks to a folder, and open JupyterLab on them."""

import contextlib
import os
import sqlite3
import sysconfig
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from xlalab import paths
from xlalab.errors import InputError

DEFAULT_FOLDER = "xlalab-notebooks"
TOUR = "tour.ipynb"
_LARGEST_UPLOAD = 2**31


def lab(
    ctx: typer.Context,
    directory: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIR]",
            help="Where the notebooks go, or a notebook to open.",
            show_default=DEFAULT_FOLDER,
        ),
    ] = None,
) -> None:
    """Open JupyterLab on the notebooks. Other flags go to Jupyter."""
    from jupyterlab.labapp import LabApp

    folder, flags = split_arguments([directory, *ctx.args] if directory else ctx.args, LabApp.flags)
    notebook = folder.name if folder.suffix == ".ipynb" else None
    if notebook and not folder.is_file():
        raise InputError(f"there is no notebook {folder}")
    folder = folder.parent if notebook else folder
    trust([] if notebook else copy_notebooks(folder))
    # The notebooks must run on this environment's kernel, even if the user has another called python3.
    os.environ.setdefault("JUPYTER_PREFER_ENV_PATH", "1")
    # So that `!xlalab` works in a cell, though the environment was not activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    LabApp.launch_instance(argv=jupyter_arguments(folder, flags, notebook or TOUR))


def split_arguments(words: Sequence[str], switches: Collection[str]) -> tuple[Path, list[str]]:
    """DIR is the first word that is neither a flag nor the value of one. `switches` take no value."""
    for index, word in enumerate(words):
        before = words[index - 1] if index else ""
        is_value = before.startswith("-") and "=" not in before and before.lstrip("-") not in switches
        if not word.startswith("-") and not is_value:
            return Path(word).expanduser(), [*words[:index], *words[index + 1 :]]
    return Path(DEFAULT_FOLDER), list(words)


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy the notebooks that are missing, and touch no other. Returns those that are as they shipped."""
    unchanged = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for shipped in sorted(paths.NOTEBOOKS.glob("*.ipynb")):
            copy, content = folder / shipped.name, shipped.read_bytes()
            with contextlib.suppress(FileExistsError), copy.open("xb") as file:
                file.write(content)
            if copy.is_file() and copy.read_bytes() == content:
                unchanged.append(copy)
            else:
                typer.echo(f"Keeping your {copy}; delete it to get the shipped one.", err=True)
    except OSError as error:
        raise InputError(f"cannot copy the notebooks to {folder}: {error.strerror}") from None
    return unchanged


def trust(notebooks: Sequence[Path]) -> None:
    """Jupyter strips the styling from the saved outputs of a notebook that nobody here has signed."""
    import nbformat
    from nbformat.sign import NotebookNotary

    # Without a place for signatures, the pictures and tables still show.
    with contextlib.suppress(OSError, sqlite3.Error):
        notary = NotebookNotary()
        for path in notebooks:
            notary.sign(nbformat.read(path, as_version=4))
        notary.store.close()


def jupyter_arguments(folder: Path, flags: Sequence[str], notebook: str = TOUR) -> list[str]:
    """Our settings, less any that `flags` give: Jupyter refuses a setting that comes twice."""
    settings = {
        ("ServerApp.ip", "ip"): "127.0.0.1",
        ("ServerApp.root_dir", "notebook-dir"): str(folder.resolve()),
        ("ServerApp.allow_root", "allow-root"): "True",
        ("LabApp.default_url",): f"/lab/tree/{quote(notebook)}",
        # Over its limit, 10 MB by default, the server drops an upload without a word.
        ("ServerApp.tornado_settings",): repr({"websocket_max_message_size": _LARGEST_UPLOAD}),
    }
    given = {flag.lstrip("-").partition("=")[0] for flag in flags if flag.startswith("-")}
    return [
        *(f"--{names[0]}={value}" for names, value in settings.items() if given.isdisjoint(names)),
        *flags,
    ]
