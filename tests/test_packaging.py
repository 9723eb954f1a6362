import re
import subprocess
import sys
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_environment_yml_and_pyproject_agree():
    *conda, through_pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    conda += through_pip["pip"]
    project = PROJECT["project"]
    needed = {
        *project["dependencies"],
        *project["optional-dependencies"]["jax"],
        f"python{project['requires-python']}",
    }
    offered = {name.replace("matplotlib-base", "matplotlib") for name in conda}
    assert needed <= offered
    assert offered - needed <= {"pip", *PROJECT["dependency-groups"]["dev"]}


def test_the_lock_file_pins_every_requirement_and_no_address():
    lock = (ROOT / "requirements.lock").read_text()
    groups = [name for group in PROJECT["dependency-groups"].values() for name in group]
    for requirement in (*PROJECT["project"]["dependencies"], *groups):
        name = re.match(r"[\w-]+", requirement)[0].replace("_", "-")
        assert re.search(rf"^{name}==", lock, re.MULTILINE), name
    assert "://" not in lock


def test_the_shipped_data_is_small():
    assert sum(file.stat().st_size for file in (ROOT / "data").rglob("*") if file.is_file()) < 5e6


def test_importing_and_asking_for_help_load_nothing_heavy():
    script = "import sys, xlalab, xlalab.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numba", "numpy", "pandas", "matplotlib", "scipy", "jax"} & set(loaded.split())


def test_no_matplotlib_setting_changes():
    script = """
import io, matplotlib
def settings():
    return {key: repr(value) for key, value in dict.items(matplotlib.rcParams)}
before = settings()
import xlalab
[getattr(xlalab, name) for name in xlalab.__all__]
xlalab.study("shapes").claim.results.plot().savefig(io.BytesIO())
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
