"""Keeps user names and full paths out of a saved run, which people share."""

import contextlib
import getpass
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

_STAND_IN = "USER"
# A case such as `reduce/max/8` has slashes too. A path also has a root, or a dot as in `runs/old.txt`.
_SIGN_OF_PATH = re.compile(r"(?:^|[\s'\"`=:,(\[{<>])(?:-[A-Za-z])?(?:~[\w.-]*)?[/\\]|\.[A-Za-z/\\]")
_WORD = re.compile(r"[^\s'\"`]+")
_ANYONES_HOME = re.compile(r"((?<![\w~])/home/|[/\\]Users[/\\]+)[^/\\]+(?=[/\\])")
_FOLDER = r"[^\s/\\'\"`:,;()]+"
_ROOT_AND_FOLDERS = re.compile(
    rf"(?<![^\s'\"`=,(\[{{])(?:/(?:{_FOLDER}/)+|[A-Za-z]:[/\\]+(?:{_FOLDER}[/\\]+)+)(?={_FOLDER})"
)


class Anonymiser:
    """In a path, the home folder becomes `~` and a user's name `USER`. Texts that differ stay different."""

    def __init__(self) -> None:
        home, names = Path(), []
        # A container's user may have neither.
        with contextlib.suppress(RuntimeError):
            names.append((home := Path.home()).name)
        with contextlib.suppress(KeyError, OSError):
            names.append(getpass.getuser())
        self._home = re.compile(rf"(?<![\w.~/]){re.escape(str(home))}(?![\w.-])") if home.name else None
        longest_first = sorted(filter(None, names), key=len, reverse=True) or [_STAND_IN]
        self._name = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])")
        self._saved_as: dict[str, str] = {}
        self._taken: set[str] = set()

    def __call__(self, text: str) -> str:
        if not _has_slash(text):
            return text
        if text not in self._saved_as:
            saved = self._without_names(text) if _SIGN_OF_PATH.search(text) else text
            while saved in self._taken:  # Two cases of one name would be pooled.
                saved += "'"
            self._saved_as[text] = saved
            self._taken.add(saved)
        return self._saved_as[text]

    def originals(self) -> dict[str, str]:
        """What each text that was changed so far used to be."""
        return {saved: text for text, saved in self._saved_as.items() if saved != text}

    def _without_names(self, text: str) -> str:
        text = self._home.sub("~", text) if self._home else text
        return _WORD.sub(lambda found: self._in_word(found[0]), text)

    def _in_word(self, word: str) -> str:
        return (
            self._name.sub(_STAND_IN, _ANYONES_HOME.sub(rf"\1{_STAND_IN}", word))
            if _has_slash(word)
            else word
        )


def without_folders(text: str) -> str:
    """Cuts each absolute path to its last part."""
    return _ROOT_AND_FOLDERS.sub(".../", text)


def _has_slash(text: str) -> bool:
    return "/" in text or "\\" in text


def with_texts(value: Any, change: Callable[[str], str], *, keys: bool = True) -> Any:
    """A JSON value with every string changed, and every key unless `keys` is false."""
    if isinstance(value, dict):
        return {
            change(key) if keys else key: with_texts(item, change, keys=keys) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [with_texts(item, change, keys=keys) for item in value]
    return change(value) if isinstance(value, str) else value
