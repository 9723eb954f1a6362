"""A revision's copy is the right code, or it is refused."""

import os

import pytest

import xlalab
from tests.measure.revisions.projects import BACKEND, Repository, pyproject, release
from xlalab.errors import XlalabError
from xlalab.measure import tools
from xlalab.measure.revisions.environments import environment_of

READ = "from helper import K\ndef f():\n    return K\n"


def answers(*revisions, target="mod:f"):
    return [variant() for variant in xlalab.revisions(target, *revisions).values()]


def test_a_blobless_clone_gives_whole_revisions_or_none(repository, tmp_path, monkeypatch):
    repository.git("config", "uploadpack.allowFilter", "true")
    for number in (1, 2, 3):
        repository.commit({"mod.py": READ, "helper.py": f"K = {number}"})
    repository.git("clone", "--filter=blob:none", f"file://{repository.root}", tmp_path / "blobless")
    monkeypatch.chdir(tmp_path / "blobless")
    assert answers("HEAD~1", ".") == [2, 3]
    repository.root.rename(tmp_path / "gone")
    for _ in range(2):  # Nothing half made is kept.
        with pytest.raises(XlalabError, match="cannot make a whole copy"):
            answers("HEAD~2")


def test_the_repositorys_own_filters_apply_and_a_sparse_checkout_hides_nothing(repository):
    for way in ("clean", "smudge"):
        repository.git("config", f"filter.rot.{way}", "tr a-z n-za-m")
    files = {".gitattributes": "helper.py filter=rot", "helper.py": "from deep.inner import K"}
    repository.commit({"mod.py": READ, "deep/inner.py": "K = 'plain'", **files})
    repository.git("sparse-checkout", "set", "other")
    assert answers("main") == ["plain"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_measured(repository, flag):
    repository.commit({"mod.py": READ, "helper.py": "K = 1"})
    repository.git("update-index", flag, "helper.py")
    repository.write({"helper.py": "K = 8"})
    assert answers("main", ".") == [1, 8]


def test_an_ignored_module_that_is_imported_is_refused_by_name_until_it_is_added(repository):
    fallback = "try:\n    from speedups import K\nexcept ImportError:\n    K = 1"
    repository.commit({"mod.py": READ, "helper.py": fallback, ".gitignore": "speedups.py\nunused.py"})
    repository.write({"speedups.py": "K = 8", "unused.py": ""})
    with pytest.raises(XlalabError, match="it imports speedups, and speedups is ignored by git"):
        answers(".")
    repository.git("add", "-f", "speedups.py")
    assert answers("main", ".") == [1, 8]


def test_an_edit_in_a_submodule_is_measured_and_an_empty_one_is_refused(repository, tmp_path):
    Repository(tmp_path / "inner").commit({"__init__.py": "K = 1"})
    repository.git("submodule", "add", tmp_path / "inner", "helper")
    repository.git("config", "-f", ".gitmodules", "submodule.helper.ignore", "dirty")
    repository.commit({"mod.py": READ})
    repository.write({"helper/__init__.py": "K = 8"})
    assert answers("main", ".") == [1, 8]
    repository.git("submodule", "deinit", "-f", "helper")
    with pytest.raises(XlalabError, match="helper is an empty submodule here: run git submodule update"):
        answers("main")


def test_a_build_is_kept_apart_by_the_variables_that_tools_or_the_project_read(repository, monkeypatch):
    files = {"pyproject.toml": pyproject() + "# PKG_FAST", "backend.py": BACKEND, "src/pkg/__init__.py": ""}
    repository.commit(files)
    seen = [environment_of("main", repository.root, None).own]
    for name in ("UNRELATED", "CPPFLAGS", "PKG_FAST"):
        monkeypatch.setenv(name, "1")
        seen.append(environment_of("main", repository.root, None).own)
    assert (seen[0] == seen[1], len(set(seen))) == (True, 3)


@pytest.fixture
def pips_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_")) and name != "UV_OFFLINE"]:
        monkeypatch.delenv(name)
    for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "UV_CACHE_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "pip.conf"


def test_a_release_comes_from_the_index_that_only_pip_knows(index, pips_settings):
    release(index, "private", "1.0", "f = lambda: 'ours'")
    pips_settings.write_text(f"[global]\nno-index = true\n[install]\nfind_links =\n  {index}\n  /nowhere")
    assert answers("private==1.0", target="private:f") == ["ours"]


def test_a_release_that_an_extra_index_lacks_is_looked_for_on_the_next(pips_settings):
    pips_settings.write_text("[global]\nextra-index-url = http://localhost/a")
    assert tools.index_settings()["UV_INDEX_STRATEGY"] == "unsafe-first-match"
    pips_settings.write_text("[global]\nindex-url = http://localhost/a")
    assert "UV_INDEX_STRATEGY" not in tools.index_settings()


def test_pips_variables_beat_its_files_and_uvs_own_index_beats_both(pips_settings, monkeypatch):
    pips_settings.write_text("[global]\nindex-url = http://localhost/a%20b")
    assert tools.index_settings()["UV_DEFAULT_INDEX"] == "http://localhost/a%20b"
    monkeypatch.setenv("PIP_INDEX_URL", "http://localhost/c")
    assert tools.index_settings()["UV_DEFAULT_INDEX"] == "http://localhost/c"
    pips_settings.with_name("uv.toml").write_text("[[index]]\nurl = 'http://localhost/d'\ndefault = true")
    assert tools.index_settings() == {}
