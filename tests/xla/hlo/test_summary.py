import numpy as np
import pytest

from xlalab.errors import InputError
from xlalab.xla import hlo, reachability, summary

MODULE = hlo.parse("""
HloModule m
f {
  p = f32[] parameter(0)
  ROOT inner = ((f32[], f32[]), f32[]) op(p)
}
ENTRY main {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  a = f32[] abs(x)
  b = f32[] abs(a)
  c = f32[] call(y), to_apply=f, control-predecessors={b}
  ROOT out = (f32[]) tuple(c)
}""")


def test_summary():
    found = summary.summarize(MODULE)
    assert (found.computations, found.instructions, found.entry_instructions) == (2, 8, 6)
    assert (found.operand_edges, found.entry_operand_edges, found.control_edges) == (5, 4, 1)
    assert list(found.opcodes.items())[:2] == [("parameter", 3), ("abs", 2)]
    assert found.critical_path == ["x", "a", "b", "c", "out"]
    assert "5 in the entry: x -> a -> b -> c -> out" in str(found)


def test_largest_tuples():
    found = summary.largest_tuples(MODULE, 2)
    assert {name: str(shape) for name, shape in found.items()} == {
        "inner": "((f32[], f32[]), f32[])",
        "parameters": "(f32[], f32[])",
    }


def test_dependence_in_words():
    reaches = reachability.build(MODULE.entry)
    assert (
        summary.dependence(reaches, "c", "x") == "c depends on x. Instructions on the paths between them: 2."
    )
    assert "independent" in summary.dependence(reaches, "y", "b")
    assert "b depends on: 2. Instructions that depend on it: 2" in summary.dependence(reaches, "b", "b")


def test_from_jax():
    jax = pytest.importorskip("jax")

    def f(x):
        return jax.numpy.exp(x) + x

    x = np.ones(3, np.float32)
    for function in (f, jax.jit(f)):
        assert [each.opcode for each in hlo.from_jax(function, x).entry.instructions] == [
            "parameter",
            "exponential",
            "add",
        ]
    assert hlo.from_jax(f, x, optimized=True).entry.root.opcode == "fusion"
    with pytest.raises(hlo.ParseError, match="StableHLO"):
        hlo.parse(jax.jit(f).lower(x).as_text(debug_info=True))
    with pytest.raises(InputError, match="expected a function"):
        hlo.from_jax("f")
