import os
import shutil

import numpy as np
import pytest

from xlalab.build_cache import Files, folder_for, place
from xlalab.errors import XlalabError


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("XLALAB_HOME", str(tmp_path))
    (tmp_path / "builds").mkdir()
    return tmp_path / "builds"


def built(key, make=lambda folder: (folder / "made").touch()):
    return folder_for("builds", key, make, most=2)


def test_a_folder_is_made_once_and_is_absent_if_that_fails(builds):
    with pytest.raises(XlalabError, match="cannot fill the cache"):
        built("a", lambda folder: (folder / "no" / "such").touch())
    assert list(builds.iterdir()) == []
    assert built("a") == built("a", pytest.fail) == place("builds", "a")


def test_of_two_builds_at_once_the_first_to_end_is_kept(builds):
    folder = built("a", lambda draft: ((draft / "late").touch(), built("a")))
    assert list(builds.rglob("*")) == [folder, folder / "made"]


def test_only_old_builds_and_drafts_are_pruned_and_never_the_users_own_files(builds):
    folders = [built(key) for key in "abcd"]
    assert all(folder.exists() for folder in folders)
    others = [builds / name for name in ("draft-k1ll3d_x", ".git", "src")]
    for folder in others:
        folder.mkdir()
    for age, folder in enumerate([*others, *folders]):
        os.utime(folder, (age, age))
    built("a")
    assert {built("e"), folders[0], folders[3], *others[1:]} == set(builds.iterdir())


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?", lambda b: b"\n" + b]
)
def test_a_damaged_entry_is_missing_and_can_be_written_again(tmp_path, damage):
    files = Files(tmp_path)
    files.write("a", b"code")
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert files.read("a") is None
    files.write("a", b"code")
    assert files.read("a") == b"code"


def test_an_entry_under_another_key_or_open_to_others_is_missing(tmp_path, monkeypatch):
    files = Files(tmp_path)
    files.write("a", b"code")
    (entry,) = tmp_path.iterdir()
    files.write("b", b"other")
    shutil.copy(entry, *(set(tmp_path.iterdir()) - {entry}))
    assert (files.read("a"), files.read("b")) == (b"code", None)
    entry.chmod(0o666)
    assert files.read("a") is None
    entry.chmod(0o600)
    monkeypatch.setattr(os, "getuid", lambda: entry.stat().st_uid + 1)
    assert files.read("a") is None


def test_the_entry_that_was_used_longest_ago_makes_room(tmp_path):
    files, content = Files(tmp_path, most_bytes=2500), np.random.default_rng(0).bytes(1000)
    for age, key in enumerate("ab"):
        files.write(key, content)
        os.utime(max(tmp_path.iterdir(), key=os.path.getmtime), (age, age))
    files.read("a")
    files.write("c", content)
    assert [files.read(key) for key in "abc"] == [content, None, content]


def test_a_folder_that_cannot_be_made_is_no_error(tmp_path):
    (tmp_path / "taken").write_text("")
    files = Files(tmp_path / "taken" / "compiled")
    files.write("a", b"code")
    assert files.read("a") is None
