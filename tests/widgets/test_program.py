import datetime
import gzip

import pytest

from xlalab.errors import InputError
from xlalab.widgets import program
from xlalab.widgets.program import program_panel

TEXT = """HloModule mine
f { p = f32[] parameter(0) }
ENTRY main { x = f32[] parameter(0) y = f32[] parameter(1) ROOT z = f32[] add(x, y) }"""


@pytest.fixture(autouse=True)
def nothing_opened_before(monkeypatch):
    monkeypatch.setattr(program, "_last_opened", [])
    monkeypatch.setattr(program, "_last_chosen", {})


def upload(panel, name, content):
    now = datetime.datetime.now(datetime.UTC)
    file = {
        "name": name,
        "type": "",
        "size": len(content),
        "content": content,
        "last_modified": now.timestamp(),
    }
    panel.upload.set_state({"value": [file | {"content": memoryview(content)}]})


def test_upload_ask_and_choose():
    panel = program_panel()
    assert "1,284" in panel._repr_mimebundle_()["text/markdown"]
    upload(panel, "mine.hlo.gz", gzip.compress(TEXT.encode()))
    assert (panel.module.name, panel.computation.name) == ("mine", "main")
    assert "z depends on x" in panel.answer.value
    panel.second.value = " %y"
    assert "independent" in panel.answer.value
    panel.second.value = "<b>"
    assert "no node &#x27;&lt;b&gt;&#x27;" in panel.answer.value
    panel.computations.value = panel.module.computation("f")
    assert panel.map.nodes == ("p",)
    panel.examples.value = "mlp.before.hlo"
    assert len(panel.map) == 91


def test_a_bad_upload_keeps_what_was_open():
    panel = program_panel()
    before = panel.module
    upload(panel, "<i>.mlir", b"module @jit_f {")
    assert "&lt;i&gt;.mlir:1: this is StableHLO" in panel.message.value
    assert panel.module is before


def test_a_path_or_a_function(tmp_path):
    (tmp_path / "mine.hlo").write_text(TEXT)
    assert program_panel(tmp_path / "mine.hlo").module.name == "mine"
    with pytest.raises(InputError, match="not int"):
        program_panel(3)
    jax = pytest.importorskip("jax")
    assert program_panel(jax.jit(lambda x: -x), 1.0).computation.root.opcode == "negate"


def test_running_the_cell_again_keeps_the_upload_and_the_example_says_what_it_is():
    panel = program_panel()
    assert "the example" in panel.summary.value
    upload(panel, "mine.hlo", TEXT.encode())
    again = program_panel()
    assert again.module.name == "mine"
    assert "example" not in again.summary.value


def test_a_mistyped_name_gets_a_suggestion():
    panel = program_panel()
    name = panel.second.value
    panel.second.value = f"{name}x"
    assert f"did you mean &#x27;{name}&#x27;" in panel.answer.value


def test_what_jax_has_lowered_or_compiled():
    jax = pytest.importorskip("jax")
    lowered = jax.jit(lambda x: -x).lower(1.0)
    for each in (lowered, lowered.compile()):
        assert "negate" in program_panel(each).summary.value


def test_the_chosen_computation_is_kept_when_the_cell_runs_again():
    panel = program_panel()
    panel.computations.index = 1
    assert program_panel().computation.name == panel.computation.name != panel.module.entry.name
