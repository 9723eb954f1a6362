import base64
import io
import re
from dataclasses import replace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output
from PIL import Image

from scripts import record
from tests.matrix import WHOLE, slow
from xlalab import paths, studies
from xlalab.widgets import review_panel

NOTEBOOKS = sorted(paths.NOTEBOOKS.glob("*.ipynb"))


def kinds(notebook):
    return {kind for output in record.outputs(notebook) for kind in output.get("data", ())}


@pytest.mark.parametrize(
    "path", NOTEBOOKS if WHOLE else [paths.NOTEBOOKS / "review-a-benchmark.ipynb"], ids=lambda path: path.stem
)
def test_a_notebook_executes_without_a_warning(path):
    outputs = list(record.outputs(record.execute(path)))
    assert outputs
    assert [output.text for output in outputs if "Warning:" in output.get("text", "")] == []


@slow
def test_the_pull_requests_notebook_goes_on_where_it_cannot_build(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import platform\nplatform.system = lambda: 'Darwin'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    outputs = record.outputs(record.execute(paths.NOTEBOOKS / "measure-a-pull-request.ipynb"))
    assert sum("only on Linux, and this is macOS" in output.get("text", "") for output in outputs) == 5


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_shipped_notebook_opens_with_its_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code"), "run make record"
    assert "widgets" not in notebook.metadata
    assert record.WIDGET_VIEW not in kinds(notebook)
    if path.stem in ("tour", *studies.names()):
        assert "image/png" in kinds(notebook)


def test_every_study_has_a_notebook_and_the_tours_links_hold():
    assert set(studies.names()) <= {path.stem for path in NOTEBOOKS}
    tour = (paths.NOTEBOOKS / "tour.ipynb").read_text(encoding="utf-8")
    linked = set(re.findall(r"\]\(([\w-]+)\.ipynb\)", tour))
    assert {"review-a-benchmark"} <= linked <= {path.stem for path in NOTEBOOKS}


def test_shipping_drops_widgets_and_paths_and_keeps_pictures():
    buffer = io.BytesIO()
    Image.new("RGBA", (3, 2), "#0072b2").save(buffer, "png")
    data = {record.WIDGET_VIEW: {"model_id": "1"}, "image/png": base64.b64encode(buffer.getvalue()).decode()}
    shown = [new_output("display_data", data), new_output("stream", text="in /home/me/lab/runs/a.jsonl")]
    shown.append(new_output("display_data", review_panel()._saved_output()))
    notebook = new_notebook(cells=[new_code_cell(outputs=shown)], metadata={"widgets": {}})
    picture, stream = record.outputs(record.for_shipping(notebook, ["/home/me", "/home/me/lab"]))
    assert ("widgets" in notebook.metadata, kinds(notebook)) == (False, {"image/png"})
    assert stream.text == "in runs/a.jsonl"
    kept = Image.open(io.BytesIO(base64.b64decode(picture.data["image/png"])))
    assert kept.convert("RGB").getpixel((0, 0)) == (0, 0x72, 0xB2)


def test_recording_refuses_an_unknown_name(capsys):
    with pytest.raises(SystemExit):
        record.main(["fii"])
    assert "choose from" in capsys.readouterr().err


def test_a_recording_is_replaced_only_by_a_run_that_did_not_fail(tmp_path, monkeypatch):
    study = replace(studies.find("memory"), recordings={"pair": {"variants": ["old", "new"]}})
    monkeypatch.setattr(paths, "DATA", tmp_path)  # only now, since loading a study reads its claim there
    record.record(study, "quick")
    assert study.recorded().header.variants == tuple(study.variants)
    assert study.recorded("pair").header.variants == ("old", "new")
    before = study.recording_path().read_bytes()
    with pytest.raises(SystemExit, match="left as it was"):
        record.record(replace(study, setup=lambda **_: 1 / 0), "quick")
    assert study.recording_path().read_bytes() == before


def test_the_tour_opens_on_a_picture():
    first = next(record.outputs(nbformat.read(paths.NOTEBOOKS / "tour.ipynb", as_version=4)))
    assert "image/png" in first.data
