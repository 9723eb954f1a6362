"""Small git repositories, and a way to build them that downloads nothing."""

import hashlib
import os
import subprocess
import textwrap
import zipfile
from pathlib import Path

# Builds a pure wheel of the folder `pkg`, and adds a module that only a build has.
BACKEND = """
import pathlib, tomllib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    if pathlib.Path("broken").exists():
        raise SystemExit("the flux capacitor is missing")
    pathlib.Path("left-by-the-build").touch()
    stem = f"{project['name']}-{project['version']}"
    requires = "".join(f"Requires-Dist: {each}\\n" for each in project.get("dependencies", []))
    with zipfile.ZipFile(f"{folder}/{stem}-py3-none-any.whl", "w") as wheel:
        for file in pathlib.Path("src/pkg").glob("*.py"):
            wheel.write(file, f"pkg/{file.name}")
        wheel.writestr("pkg/generated.py", "BUILT = True")
        about = f"Metadata-Version: 2.1\\nName: {project['name']}\\nVersion: {project['version']}\\n"
        wheel.writestr(f"{stem}.dist-info/METADATA", about + requires)
        wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
    return f"{stem}-py3-none-any.whl"
"""


def pyproject(version="1.0", dependencies=()):
    return f"""
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        [project]
        name = "pkg"
        version = "{version}"
        dependencies = {list(dependencies)}
    """


class Repository:
    def __init__(self, root):
        self.root = root
        root.mkdir()
        self.git("init", "-b", "main")

    def git(self, *arguments):
        who = [
            "-c",
            "user.name=xlalab",
            "-c",
            "user.email=xlalab@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        command = ["git", "-C", self.root, *who, "-c", "protocol.file.allow=always", *arguments]
        return subprocess.run(
            command, check=True, capture_output=True, text=True, env=environment
        ).stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text))

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-m", "change")
        return self.git("rev-parse", "HEAD")

    def state(self):
        """Of every file, git's own too."""
        files = filter(Path.is_file, self.root.rglob("*"))
        return {file: (file.stat().st_mtime_ns, hashlib.sha256(file.read_bytes()).digest()) for file in files}


def release(folder, name, version, code):
    stem = f"{name}-{version}"
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", code)
        wheel.writestr(
            f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        wheel.writestr(f"{stem}.dist-info/RECORD", "")
