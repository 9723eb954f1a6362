"""Drives `xlalab lab` in Chromium, for the screenshots and the browser tests. All of it stays on loopback."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

THEMES = {"light": "JupyterLab Light", "dark": "JupyterLab Dark"}
Size = tuple[int, int]
PATIENCE = 90  # seconds
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
_CONTEXT = "window.jupyterapp?.shell.currentWidget?.sessionContext"
KERNEL = f"{_CONTEXT}?.session?.kernel"


def chromium() -> str | None:
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@dataclass
class Lab:
    server: psutil.Process
    url: str
    token: str
    folder: Path
    browser: Browser

    def saved_runs(self) -> list[Path]:
        return list((self.folder.parent / "home").rglob("*.jsonl"))

    @contextlib.contextmanager
    def open(
        self, notebook: str | None = None, theme: str = "light", kernel: bool = True, size: Size | None = None
    ) -> Iterator[Page]:
        """A page on a notebook whose kernel is ready; by default on whatever Lab opens with.

        With a `size` in pixels, the file browser stays open as it does for a newcomer.
        """
        width, height = size or (1200, 1100)
        page = self.browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE * 1000)
        try:
            page.goto(f"{self.url}{f'lab/tree/{notebook}' if notebook else ''}?reset&token={self.token}")
            page.wait_for_function(f"{_CONTEXT}?.path === {json.dumps(notebook or 'tour.ipynb')}")
            if kernel:
                wait_for_kernel(page)
            else:
                page.locator(".jp-Dialog .jp-mod-reject").click()  # It asks which to start.
            if not size:
                page.evaluate("window.jupyterapp.shell.collapseLeft()")
            command(page, "apputils:change-theme", theme=THEMES[theme])
            page.wait_for_selector(f'body[data-jp-theme-name="{THEMES[theme]}"]', state="attached")
            page.wait_for_selector("#jupyterlab-splash", state="detached")
            yield page
            page.evaluate(f"{_CONTEXT}.shutdown()")
        finally:
            page.close()


def command(page: Page, name: str, **arguments: str) -> None:
    page.evaluate("async ([n, a]) => { await window.jupyterapp.commands.execute(n, a) }", [name, arguments])


def wait_for_kernel(page: Page) -> None:
    page.wait_for_function(f"{KERNEL}?.status === 'idle'")


def run_all(page: Page) -> None:
    command(page, "notebook:run-all-cells")
    wait_for_kernel(page)


def restart_kernel(page: Page) -> None:
    page.evaluate(f"{_CONTEXT}.restartKernel()")
    wait_for_kernel(page)


@contextlib.contextmanager
def running_lab() -> Iterator[Lab]:
    """A server on a fresh copy of the notebooks, with settings and saved runs of its own."""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        root = Path(scratch)
        for plugin, settings in _SETTINGS.items():
            path = root / "config/lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(settings))
        folders = {f"JUPYTER_{kind.upper()}_DIR": root / kind for kind in ("config", "data", "runtime")}
        folders |= {"IPYTHONDIR": root / "ipython", "XLALAB_HOME": root / "home"}
        folder = root / "my notebooks é"
        flags = [
            "--no-browser",
            "--expose-app-in-browser",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--port",
            "0",
            "--LabApp.extension_manager=readonly",
        ]
        with (root / "log").open("w") as log:
            server = psutil.Popen(
                [Path(sys.executable).with_name("xlalab"), "lab", folder, *flags],
                env=os.environ | {name: str(path) for name, path in folders.items()},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        try:
            found = _announcement(server, root)
            with contextlib.closing(playwright.chromium.launch(executable_path=chromium())) as browser:
                yield Lab(server, found["url"], found["token"], folder, browser)
        finally:
            server.terminate()
            server.wait(PATIENCE)


def _announcement(server: psutil.Popen, root: Path) -> dict[str, str]:
    """Jupyter writes its address and token to a file once it listens."""
    deadline = time.monotonic() + PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError, ValueError):
            return json.loads((root / "runtime" / f"jpserver-{server.pid}.json").read_text())
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(root / 'log').read_text()}")
