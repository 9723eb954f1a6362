"""How soon a study's curves follow its controls, in Chromium: `python -m benchmarks.live`."""

import statistics
from collections.abc import Iterator

import nbformat
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from benchmarks.components.report import Line, markdown
from scripts import browser
from xlalab import studies

_TRIES, _TARGET_SECONDS = 3, 1
_KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
_PANEL = "import xlalab\n(panel := xlalab.study({!r}).panel())"
_WARMED = """panel.warming.thread.join()
print(len(panel.runs.experiment(panel.cases.parameters.grid(), panel.runs.ticked).cases))"""
# The layer over a picture is sent after it, and says how many cases it shows.
_CLICK_AND_WAIT = """async (button, count) => {
  const panel = button.closest(".xlalab-panel"), start = performance.now();
  button.click();
  const image = panel.querySelector("img"), recorded = image.src;
  const layer = panel.querySelector(".xlalab-surface");
  const isWhole = () => image.src !== recorded && layer.dataset.rows == count;
  while (!isWhole()) await new Promise((done) => setTimeout(done, 10));
  await image.decode();
  return performance.now() - start;
}"""


def first_curves(lab: browser.Lab, study: str) -> Iterator[float]:
    """The seconds from a click on `sweep` until the whole curve shows. Each try has a new panel."""
    cells = [new_code_cell(_PANEL.format(study)), new_code_cell(_WARMED)]
    nbformat.write(new_notebook(cells=cells, metadata=_KERNEL), lab.folder / "live.ipynb")
    with lab.open("live.ipynb", size=(1280, 800)) as page:
        for _ in range(_TRIES):
            browser.run_all(page)
            count = int(
                page.locator(".jp-CodeCell").nth(1).locator(".jp-OutputArea pre").text_content() or ""
            )
            page.get_by_role("button", name="Cases").click()
            yield page.get_by_role("button", name="sweep").evaluate(_CLICK_AND_WAIT, count) / 1000
            page.locator(".xlalab-panel").get_by_role("button", name="Stop").click()
            expect(page.locator(".xlalab-status")).to_contain_text("Stopped")


def measure() -> Iterator[Line]:
    with browser.running_lab() as lab:
        for study in studies.names():
            seconds = list(first_curves(lab, study))
            said = f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
            yield Line(
                study, said, f"within {_TARGET_SECONDS} s", statistics.median(seconds) <= _TARGET_SECONDS
            )


if __name__ == "__main__":
    print(markdown(list(measure())))
