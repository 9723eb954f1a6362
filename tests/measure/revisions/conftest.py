import pytest

from tests.measure.revisions.projects import Repository


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The only place where uv finds releases."""
    (folder := tmp_path / "index").mkdir()
    (settings := tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{folder}']")
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("UV_OFFLINE", "1")
    return folder


@pytest.fixture
def repository(tmp_path, monkeypatch, index):
    made = Repository(tmp_path / "a project")
    monkeypatch.chdir(made.root)
    return made
