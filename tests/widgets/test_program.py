import datetime
import gzip

import pytest

from xlalab.errors import InputError
from xlalab.widgets.program import program_panel

TEXT = """HloModule mine
f { p = f32[] parameter(0) }
ENTRY main { x = f32[] parameter(0) y = f32[] parameter(1) ROOT z = f32[] add(x, y) }"""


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
