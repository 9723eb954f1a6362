"""Running git, uv and the compiler."""

import configparser
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from xlalab import system
from xlalab.errors import InputError, XlalabError

_MOST_LINES = 30
_AS_UV_HAS_IT = {
    "index-url": ("UV_DEFAULT_INDEX", " "),
    "extra-index-url": ("UV_INDEX", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "no-index": ("UV_NO_INDEX", ""),
}
_UV_INDEX_SETTING = re.compile(r"^\s*(index-url\s*=|(no-index|default)\s*=\s*true)", re.M)
_UV_INDEX_VARIABLE = re.compile(r"UV_(DEFAULT_INDEX|INDEX_URL)")
_TRUE = ("1", "true", "yes", "on", "True")


def require_linux(what: str) -> None:
    """Only there can two processes be made to take turns on one CPU, and code be linked as we place it."""
    if (name := platform.system()) != "Linux":
        raise XlalabError(
            f"{what} can be measured only on Linux, and this is {name.replace('Darwin', 'macOS')}"
        )


def output_of(
    command: Sequence[str | Path],
    failure: str,
    *,
    stdin: str = "",
    cwd: Path | None = None,
    environment: Mapping[str, str] | None = None,
    complaints: bool = False,
) -> str:
    """Run a command and return its output, or else its `complaints`.

    If it fails, the error is `failure` and the tool's own message.
    """
    if not shutil.which(command[0], path=(environment or os.environ).get("PATH")):
        raise XlalabError(f"{failure}: {command[0]} is not installed")
    pipes: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    text: Any = {"encoding": "utf-8", "errors": "surrogateescape"}
    with subprocess.Popen(command, cwd=cwd, env=environment, start_new_session=True, **pipes, **text) as tool:
        try:
            output, complaint = tool.communicate(stdin)
        except BaseException:
            system.kill_tree(tool.pid)  # An interrupted build must not go on.
            raise
    if tool.returncode:
        lines = complaint.encode(errors="replace").decode().strip().splitlines()
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["..."]
        raise InputError("\n".join([f"{failure}{':' * bool(lines)}", *lines]))
    return str(complaint if complaints else output)


def uv(
    *arguments: str | Path, failure: str, stdin: str = "", variables: Mapping[str, str] | None = None
) -> str:
    """Run uv, with the user's own package index."""
    index = index_settings()
    offline = ["--no-index"] * (arguments[0] == "pip" and index.pop("UV_NO_INDEX", "") in _TRUE)
    quiet = ["--quiet"] * (arguments[0] != "python")  # It would hide the path that `python find` prints.
    command = [_find_uv(), *quiet, "--color=never", *arguments[:2], *offline, *arguments[2:]]
    return output_of(
        command, failure, stdin=stdin, environment={**index, **without_repository(), **(variables or {})}
    )


def index_settings() -> dict[str, str]:
    """pip's, as uv's variables, unless uv has a default index of its own.

    uv would otherwise look for a private package on the public index, and run a namesake's code.
    """
    folders = [Path("/etc"), *map(Path, os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":"))]
    folders.append(Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"))
    of_uv = [
        *(folder / "uv/uv.toml" for folder in folders),
        Path("uv.toml"),
        Path(os.environ.get("UV_CONFIG_FILE", "")),
    ]
    texts = (file.read_text(errors="replace") for file in of_uv if file.is_file())
    if any(map(_UV_INDEX_SETTING.search, texts)) or any(map(_UV_INDEX_VARIABLE.fullmatch, os.environ)):
        return {}
    *of_system, of_user = (folder / "pip/pip.conf" for folder in folders[1:])
    files = [
        *of_system,
        Path("/etc/pip.conf"),
        Path.home() / ".pip/pip.conf",
        of_user,
        Path(sys.prefix) / "pip.conf",
    ]
    chosen, parser = os.environ.get("PIP_CONFIG_FILE", ""), configparser.RawConfigParser(strict=False)
    try:
        parser.read([] if chosen == os.devnull else [*files, Path(chosen)])
    except (configparser.Error, ValueError) as error:
        raise InputError(
            f"cannot read pip's settings, which name your package index: {error.__class__.__name__}"
        ) from None
    sections = filter(parser.has_section, ("global", "install"))
    given = {name.replace("_", "-"): value for section in sections for name, value in parser.items(section)}
    found = {}
    for name, (variable, separator) in _AS_UV_HAS_IT.items():
        words = os.environ.get(f"PIP_{name.upper().replace('-', '_')}", given.get(name, "")).split()
        # pip passes over a missing folder, and uv would stop at it.
        if words := [word for word in words if name != "find-links" or "://" in word or Path(word).exists()]:
            found[variable] = separator.join(words)
    if "UV_INDEX" in found and (main := found.get("UV_DEFAULT_INDEX", "")) and "//pypi.org" not in main:
        found["UV_INDEX"] = f"{main} {found['UV_INDEX']}"  # uv would ask the main one last.
    if "UV_INDEX" in found:
        # As pip does, go on to the next index if one has the name but not the release.
        found["UV_INDEX_STRATEGY"] = "unsafe-first-match"
    return found


def without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "...@", text)


def without_repository() -> dict[str, str]:
    """The environment without the variables that, in a git hook, would point git at the user's index."""
    local = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    return {name: value for name, value in os.environ.items() if name not in local}


def _find_uv() -> str:
    try:
        from uv import find_uv_bin
    except ImportError:  # conda's package holds only the program
        return "uv"
    return find_uv_bin()
