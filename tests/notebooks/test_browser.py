"""The real JupyterLab, started by `xlalab lab` on loopback, in Chromium."""

import importlib.util
import re
from pathlib import Path

import nbformat
import psutil
import pytest
from playwright.sync_api import expect

from scripts import browser
from tests.matrix import WHOLE
from tests.measure.test_edits import BINDINGS
from xlalab import study

pytestmark = pytest.mark.skipif(not (browser.chromium() or WHOLE), reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE * 1000)


@pytest.fixture(scope="module")
def lab():
    assert browser.chromium(), "the browser tests need Chromium"
    with browser.running_lab() as running:
        yield running


def workers(lab):
    """The kernels' descendants."""
    return [worker for kernel in lab.server.children() for worker in kernel.children(recursive=True)]


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def live_panel(page):
    browser.run_all(page)
    panel = page.locator(".xlalab-panel").first
    panel.scroll_into_view_if_needed()
    return panel


def press(panel, name):
    panel.get_by_role("button", name=re.compile(rf"\b{name}\b")).click()


def test_lab_listens_on_loopback_and_wants_its_token(lab):
    listening = [c.laddr.ip for c in lab.server.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]
    client = lab.browser.new_context()
    assert client.request.get(f"{lab.url}api/contents").status == 403
    assert client.request.get(f"{lab.url}api/contents?token={lab.token}").ok
    client.close()


def test_slider_run_stop_and_restart_in_the_tour(lab):
    with lab.open() as page:
        panel = live_panel(page)
        status, figure = panel.locator(".xlalab-status"), panel.locator("img").first
        expect(figure).to_be_visible()
        expect(page.locator(".xlalab-saved").first).to_be_hidden()
        recorded = figure.get_attribute("src")
        expect(status).to_contain_text("Ready")
        published = status.inner_text()

        panel.get_by_role("slider").first.press("ArrowRight")
        expect(status).not_to_have_text(published)
        press(panel, "thorough")
        press(panel, "Run")
        expect(figure).not_to_have_attribute("src", recorded)
        expect(status).to_contain_text("left")
        press(panel, "Stop")
        expect(status).to_contain_text("Stopped")
        expect(panel.locator("table").first).to_contain_text("BM_HloReachabilityBuild")

        press(panel, "quick")
        press(panel, "Run")
        expect(status).to_contain_text("left")
        running = workers(lab)
        assert running
        browser.restart_kernel(page)
        psutil.wait_procs(running, timeout=5)
        assert list(filter(alive, running)) == []
        expect(panel.get_by_role("button", name="Stop")).to_have_css("pointer-events", "none")
        browser.command(page, "docmanager:save")

    with lab.open() as page:
        saved = page.locator(".xlalab-saved").first
        expect(saved.locator("img")).to_be_visible()
        expect(saved).to_contain_text("BM_HloReachabilityBuild")
        expect(page.get_by_text("model not found").first).to_be_attached()
        expect(page.get_by_text("model not found").first).to_be_hidden()


def test_paste_upload_and_download_in_the_review(lab):
    with lab.open("review-a-benchmark.ipynb", "dark") as page:
        panel = live_panel(page)
        table, figure = panel.locator("table").first, panel.locator("img").first
        expect(table).to_contain_text("BM_HloReachabilityBuild/64")
        example = figure.get_attribute("src")

        panel.locator("textarea").first.fill(study("ffi").claim.table)
        expect(table).to_contain_text("-43.6%")
        expect(figure).not_to_have_attribute("src", example)

        files = [
            {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
            for name, ns in (("before.txt", 800), ("after.txt", 200))
            for text in ["".join(f"BenchmarkSort 1000 {ns}.0{i} ns/op\n" for i in range(8))]
        ]
        with page.expect_file_chooser() as chooser:
            press(panel, "Add files")
        chooser.value.set_files(files)
        expect(table).to_contain_text("-75.0%")
        panel.get_by_label("base", exact=True).select_option(index=1)
        expect(table).to_contain_text("+300.0%")

        panel.get_by_role("tab", name="Share").click()
        with page.expect_download() as download:
            panel.get_by_role("link", name="Markdown").click()
        assert "+300.0%" in Path(download.value.path()).read_text(encoding="utf-8")


def test_edit_then_run_times_the_new_code_for_each_way_of_binding(lab):
    """Each variant's answer says which version of it ran."""
    kinds = [kind for kind in BINDINGS if kind != "jax" or importlib.util.find_spec("jax")]
    cells = [
        "import xlalab\nfrom numba import njit\nold = lambda x: x\nsetup = lambda n: n",
        *(re.sub(r"\bnew\b", f"by_{kind}", BINDINGS[kind].format(1)) for kind in kinds),
        "kept = by_def\nvariants = {'old': old, 'alias': kept, "
        + "".join(f"'{kind}': by_{kind}, " for kind in kinds)
        + "}",
        "xlalab.panel(variants, setup, {'n': [100]})",
    ]
    written = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    written.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(written, lab.folder / "edits.ipynb")
    with lab.open("edits.ipynb") as page:
        panel = live_panel(page)
        for number, source in enumerate(cells[: len(kinds) + 1]):
            editor = page.locator(".jp-CodeCell .cm-content").nth(number)
            editor.fill(source.replace("n: n", "n: 2 * n") if number == 0 else source.replace("1", "7"))
            editor.press("Control+Enter")
        expect(page.locator(".jp-InputPrompt").nth(len(kinds))).to_have_text(
            f"[{len(cells) + len(kinds) + 1}]:"
        )
        press(panel, "Run")
        expect(panel.locator(".xlalab-status")).to_contain_text("Finished")
        for kind, answer in {"alias": 201, **dict.fromkeys(kinds, 207)}.items():
            expect(panel).to_contain_text(
                f"old and {kind} give different answers in n=100: 200 against {answer}"
            )
