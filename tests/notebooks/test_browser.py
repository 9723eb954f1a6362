"""The real JupyterLab, started by `xlalab lab` on loopback, in Chromium."""

import contextlib
import importlib.util
import re
from pathlib import Path

import nbformat
import psutil
import pytest
from playwright.sync_api import expect

from scripts import browser
from tests.matrix import WHOLE, sampled, slow
from tests.measure.test_edits import BINDINGS
from tests.plots.simulated import benchmarks, simulated
from xlalab import study
from xlalab.plots.report import to_report

pytestmark = pytest.mark.skipif(not (browser.chromium() or WHOLE), reason="Chromium is not installed")
expect.set_options(timeout=browser.PATIENCE * 1000)

# `new` takes a third of the time below 300, and three times as long from there on.
CROSSOVER = """
import xlalab
from numba import njit

@njit
def chain(trips):
    x = 1.0
    for _ in range(trips):
        x = x * 0.999 + 0.5
    return x

variants = {"old": njit(lambda n: chain(3 * n)), "new": njit(lambda n: chain(n if n < 300 else 9 * n))}
xlalab.panel(variants, grid={"n": [100, 200, 400, 800]}, check=False)
"""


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
    return first_panel(page)


def first_panel(page):
    page.locator(".jp-WindowedPanel-outer").evaluate("notebook => notebook.scrollTo(0, 0)")
    panel = page.locator(".xlalab-panel").first
    panel.scroll_into_view_if_needed()
    return panel


def press(panel, name):
    panel.get_by_role("button", name=re.compile(rf"^\W*{name}\W*$")).click()


def write(lab, name, *cells):
    written = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    written.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(written, lab.folder / name)


def type_values(panel, values):
    press(panel, "Cases")
    panel.get_by_placeholder("or values").fill(values)
    panel.get_by_placeholder("or values").press("Enter")
    press(panel, "Table")


def run_to_the_end(panel, button="Run", ending="Finished"):
    press(panel, button)
    expect(panel.get_by_role("button", name="Stop")).to_be_enabled()
    expect(panel.locator(".xlalab-status")).to_contain_text(ending)
    expect(panel.get_by_role("button", name="Stop")).to_be_disabled()


def test_lab_listens_on_loopback_and_wants_its_token(lab):
    listening = [c.laddr.ip for c in lab.server.net_connections() if c.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"]
    client = lab.browser.new_context()
    assert client.request.get(f"{lab.url}api/contents").status == 403
    assert client.request.get(f"{lab.url}api/contents?token={lab.token}").ok
    client.close()


@slow
def test_slider_run_stop_and_restart_in_the_tour(lab):
    with lab.open() as page:
        panel = live_panel(page)
        status, figure = panel.locator(".xlalab-status"), panel.locator("img").first
        expect(figure).to_be_visible()
        expect(page.locator(".xlalab-saved").first).to_be_hidden()
        recorded = figure.get_attribute("src")
        page.set_viewport_size({"width": 820, "height": 1100})
        table = panel.locator(".xlalab").first.element_handle()
        page.wait_for_function("e => e.scrollWidth <= e.clientWidth", arg=table)
        page.set_viewport_size({"width": 1200, "height": 1100})
        expect(status).to_contain_text("Ready")
        published = status.inner_text()

        panel.get_by_label("Live").uncheck()
        panel.get_by_role("slider").first.press("ArrowRight")
        expect(status).not_to_have_text(published)
        press(panel, "Runs")
        press(panel, "thorough")
        press(panel, "Run")
        expect(figure).not_to_have_attribute("src", recorded)
        expect(status).to_contain_text("left")
        press(panel, "Stop")
        expect(status).to_contain_text("Stopped")
        press(panel, "quick")
        press(panel, "Table")
        expect(panel.locator("table").first).to_contain_text("BM_HloReachabilityBuild")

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


@slow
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
            panel.get_by_role("button", name="Add files").click()
        chooser.value.set_files(files)
        expect(table).to_contain_text("-75.0%")
        panel.get_by_label("base", exact=True).select_option(index=1)
        expect(table).to_contain_text("+300.0%")

        press(panel, "Share")
        with page.expect_download() as download:
            panel.get_by_role("link", name="Markdown").click()
        assert "+300.0%" in Path(download.value.path()).read_text(encoding="utf-8")


@slow
def test_edit_then_run_times_the_new_code_for_each_way_of_binding(lab):
    """Each variant's answer says which version of it ran."""
    kinds = [kind for kind in BINDINGS if kind != "jax" or importlib.util.find_spec("jax")]
    cells = [
        "import xlalab\nfrom numba import njit\nold = lambda x: x\ndef setup(n): return n",
        *(re.sub(r"\bnew\b", f"by_{kind}", BINDINGS[kind].format(1)) for kind in kinds),
        "kept = by_def\nvariants = {'old': old, 'alias': kept, "
        + "".join(f"'{kind}': by_{kind}, " for kind in kinds)
        + "}",
        "xlalab.panel(variants, setup, {'n': [100]})",
    ]
    write(lab, "edits.ipynb", *cells)
    with lab.open("edits.ipynb") as page:
        panel = live_panel(page)
        for number, source in enumerate(cells[: len(kinds) + 1]):
            editor = page.locator(".jp-CodeCell .cm-content").nth(number)
            editor.fill(
                source.replace("return n", "return 2 * n") if number == 0 else source.replace("1", "7")
            )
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


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@slow
def test_hover_click_legend_zoom_and_refine(lab):
    write(lab, "explore.ipynb", CROSSOVER)
    with lab.open("explore.ipynb") as page:
        panel = live_panel(page)
        run_to_the_end(panel)
        overview = panel.locator(".xlalab-figure")
        surface, tip, ring = (overview.locator(f".xlalab-{name}") for name in ("surface", "tip", "ring"))
        rows = panel.locator("tr[data-row]")

        # The keyboard walks the points, and so tells the test where they are.
        surface.focus()
        places = {}
        for _ in range(8):
            surface.press("ArrowRight")
            places[tip.inner_text().splitlines()[0]] = centre(ring)
        assert list(places) == ["n=100", "n=200", "n=400", "n=800"]

        page.evaluate(f"{browser.KERNEL}.anyMessage.connect(() => window.messages++); window.messages = 0")
        page.mouse.move(*places["n=400"])
        expect(tip).to_contain_text(re.compile(r"n=400\s+old: .*s\s+new: .*s\s+.*\(.*\)\s+worse"))
        expect(panel.locator("tr.xlalab-marked")).to_contain_text("n=400")
        assert page.evaluate("window.messages") == 0

        old = overview.get_by_role("button", name="Show old")
        for shown in ("false", "true"):
            old.click()
            expect(old).to_have_attribute("aria-pressed", shown)

        page.mouse.move(*places["n=200"])
        page.mouse.down()
        page.mouse.move(places["n=400"][0] + 3, places["n=200"][1], steps=3)
        page.mouse.up()
        expect(rows).to_have_count(2)
        run_to_the_end(panel, "Measure more sizes here")
        expect(rows).to_have_count(6)
        surface.press("Escape")
        expect(rows).to_have_count(8)

        press(panel, "Cases")
        run_to_the_end(panel, "Refine", "Refine")
        press(panel, "Table")
        expect(rows).not_to_have_count(8)
        sizes = [int(re.search(r"n=(\d+)", text)[1]) for text in rows.all_inner_texts()]
        assert min(n for n in sizes if n >= 300) <= 1.1 * max(n for n in sizes if n < 300)
        expect(panel.get_by_label("run", exact=True).locator("option")).to_have_count(3)  # one for each press

        surface.press("ArrowRight")
        page.mouse.click(*centre(ring))
        expect(panel.locator(".xlalab-status")).to_contain_text("Lines, Source, Code and Work show n=")
        for tab, text in (("Lines", "a call"), ("Source", "chain"), ("Code", "timed_loop"), ("Work", "n=")):
            press(panel, tab)
            expect(panel.locator(".xlalab-page:visible").last).to_contain_text(text)


@slow
def test_a_panel_survives_a_reload_and_a_colleague_sees_its_latest_run(lab):
    write(lab, "kept.ipynb", CROSSOVER)
    with lab.open("kept.ipynb") as page:
        run_to_the_end(live_panel(page))
        browser.command(page, "docmanager:save")
        page.reload()
        browser.wait_for_kernel(page)
        panel = first_panel(page)
        for group, text in (
            ("Figure", "heat map"),
            ("Runs", "thorough"),
            ("Why", "Source"),
            ("Share", "Save"),
        ):
            press(panel, group)
            expect(panel.get_by_role("button", name=text)).to_be_visible()
        type_values(panel, "123 456")
        expect(panel.locator(".xlalab-status")).to_contain_text("2 cases")
        run_to_the_end(panel)
        expect(page.locator(".xlalab-saved")).to_contain_text("n=456")
        expect(page.locator(".xlalab-saved")).to_be_hidden()
        press(panel, "Figure")
        panel.get_by_label("margin, %").fill("37")
        panel.get_by_label("margin, %").press("Enter")
        expect(page.locator(".xlalab-saved")).to_contain_text("margin of 37%")
        browser.command(page, "docmanager:save")

    # A copy with other metadata has no signature, and without a known kernel none is started.
    copy = nbformat.read(lab.folder / "kept.ipynb", as_version=4)
    copy.metadata.kernelspec = {"name": "absent", "display_name": "Absent"}
    copy.metadata.pop("language_info", None)
    nbformat.write(copy, lab.folder / "sent.ipynb")
    with lab.open("sent.ipynb", kernel=False) as page:
        saved = page.locator(".jp-OutputArea-output", has_text="as it was last saved")
        expect(saved.locator("style")).to_have_count(0)  # taken out, since the notebook is not trusted
        expect(saved.locator("img")).to_be_visible()
        expect(saved.get_by_role("cell", name="n=456")).to_be_visible()


@slow
def test_running_a_panels_cell_again_stops_its_run(lab):
    write(lab, "again.ipynb", CROSSOVER.replace("[100, 200, 400, 800]", "range(100, 900)"))
    with lab.open("again.ipynb") as page:
        panel = live_panel(page)
        press(panel, "Run")
        expect(panel.locator(".xlalab-status")).to_contain_text("left")
        panel = live_panel(page)
        type_values(panel, "100")
        expect(panel.locator(".xlalab-status")).to_contain_text("1 case,")
        run_to_the_end(panel)


@slow
def test_an_upload_of_13_megabytes_is_read(lab):
    write(lab, "upload.ipynb", "from xlalab.widgets import review_panel\nreview_panel()")
    text = "".join(f"BenchmarkLarge 1000 800.{i} ns/op\n" for i in range(8)) + f"log: {'x' * 994}\n" * 13_000
    with lab.open("upload.ipynb") as page:
        panel = live_panel(page)
        with page.expect_file_chooser() as chooser:
            panel.get_by_role("button", name="Add files").click()
        chooser.value.set_files({"name": "large.txt", "mimeType": "text/plain", "buffer": text.encode()})
        expect(panel.locator("table").first).to_contain_text("Large")


@slow
def test_a_diagram_plays_and_an_edited_kernel_takes_its_turn(lab):
    cells = nbformat.read(lab.folder / "memory.ipynb", as_version=4).cells
    imports, diagram, turn = (cells[number].source for number in (1, 3, -1))
    definition, _, joining = turn.rpartition("\n")
    write(lab, "turn.ipynb", imports.rpartition("\n")[0], diagram, definition, joining)
    with lab.open("turn.ipynb") as page:
        player = live_panel(page)
        last = player.locator("img").get_attribute("src")
        player.locator(".widget-play button").first.click()
        expect(player.locator("img")).not_to_have_attribute("src", last)
        player.locator(".widget-play button").first.click()

        editor = page.locator(".jp-CodeCell .cm-content").nth(2)
        editor.fill(definition.replace("field] = 0", "field] = 1"))
        editor.press("Control+Enter")
        expect(page.locator(".jp-InputPrompt").nth(2)).to_have_text("[5]:")
        panel = page.locator(".xlalab-panel").nth(1)
        run_to_the_end(panel)
        expect(panel).to_contain_text("default trees are an array of zeros")


@pytest.mark.parametrize("name", sampled(["tour", "review-a-benchmark"], 1))
def test_the_first_screen_after_run_all_is_the_answer_the_curves_and_run(lab, name):
    with lab.open(f"{name}.ipynb", size=(1280, 800)) as page:
        browser.run_all(page)
        panel = page.locator(".xlalab-panel").first
        expect(panel.locator(".xlalab-answer")).to_contain_text("faster from")
        shown = [panel.locator(".xlalab-answer"), panel.locator("img").first]
        if name == "tour":
            shown += [panel.get_by_role("button", name="Run").first, panel.get_by_role("slider").first]
        for part in shown:
            expect(part).to_be_in_viewport(ratio=1)


def drag(page, handle, pixels):
    x, y = centre(handle)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + pixels, y, steps=20)
    page.mouse.up()


@slow
@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 900)])
def test_the_curves_follow_a_drag_and_settle_narrows_what_is_open(lab, theme, width):
    write(lab, "live.ipynb", "import xlalab\npanel = xlalab.study('reachability').panel()\npanel")
    with lab.open("live.ipynb", theme, size=(width, 800)) as page:
        panel = live_panel(page)
        status, answer = panel.locator(".xlalab-status"), panel.locator(".xlalab-answer")
        lower, upper = (panel.get_by_role("slider").nth(end) for end in (0, 1))
        expect(answer).to_contain_text("A recorded run")
        assert panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth")
        saved_before = len(lab.saved_runs())

        drag(page, upper, -400)
        expect(status).to_contain_text("Finished 1 case ")
        expect(answer).to_contain_text("Measured here")
        assert len(lab.saved_runs()) == saved_before + 1

        drag(page, upper, -400)  # The handles lie together, and the lower one must follow.
        expect(lower).to_have_attribute("aria-valuenow", "0.0")
        expect(status).to_contain_text("Finished 3 cases")

        # A margin that runs through an interval leaves its row open.
        change = panel.locator("tr[data-row] td:nth-child(4)").last.inner_text()
        press(panel, "Figure")
        panel.get_by_label("margin, %").fill(change.strip("+-%"))
        panel.get_by_label("margin, %").press("Enter")
        run_to_the_end(panel, "Settle")
        press(panel, "Table")
        expect(panel).to_contain_text("got further passes")


@slow
def test_the_command_is_found_in_a_cell(lab):
    write(lab, "shell.ipynb", "!xlalab --help")
    with lab.open("shell.ipynb") as page:
        browser.run_all(page)
        expect(page.locator(".jp-OutputArea")).to_contain_text("Usage")


def test_the_report_shows_a_verdict_on_hover_with_no_script(lab):
    with contextlib.closing(lab.browser.new_context(java_script_enabled=False)) as context:
        page = context.new_page()
        page.set_content(to_report(simulated(benchmarks("f", n=[1, 10, 100]))))
        spot = page.locator(".spot").last
        expect(spot.locator("span")).to_be_hidden()
        spot.hover()
        expect(spot.locator("span")).to_be_visible()
        expect(spot).to_contain_text(re.compile(r"f/100\s+old: .*\s+new: .*\s+-\d.*\s+better"))


@slow
@pytest.mark.parametrize("front_end", ["notebook", "voila"])
def test_a_panel_works_in_another_front_end(lab, front_end):
    write(lab, "elsewhere.ipynb", CROSSOVER)
    address = {"notebook": "notebooks", "voila": "voila/render"}[front_end]
    with contextlib.closing(lab.browser.new_page()) as page:
        page.set_default_timeout(browser.PATIENCE * 1000)
        page.goto(f"{lab.url}{address}/elsewhere.ipynb?token={lab.token}")
        if front_end == "notebook":
            browser.wait_for_kernel(page)
            browser.run_all(page)
        panel = page.locator(".xlalab-panel").first
        run_to_the_end(panel)
        expect(panel.locator(".xlalab-answer")).to_contain_text("they cross between n = 200 and 400")
        expect(page.get_by_text("as it was last saved")).to_be_hidden()
        panel.locator(".xlalab-surface").press("ArrowRight")
        expect(panel.locator(".xlalab-tip")).to_contain_text("n=100")
