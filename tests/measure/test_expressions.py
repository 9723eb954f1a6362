"""The `%%compare` cell magic."""

import pytest

from tests.measure.sweeps import notebook
from xlalab.errors import InputError


@pytest.fixture
def cell():
    with notebook() as run:
        run("%load_ext xlalab\nx = np.arange(9.0, 0, -1)\nlargest = lambda: x.max()")
        yield run


def test_expressions_on_the_notebooks_variables_are_rows_under_their_own_text(cell):
    results = cell("""
        %%compare preset=BRIEF, name="{x} $x"
        x @ x  # the base
        (x * x).sum()

        sum(v * v
            for v in x)
        x @ x
    """)
    assert results.header.variants == ("x @ x", "(x * x).sum()", "sum(v * v for v in x)", "x @ x #4")
    assert results.header.name == "{x} $x"
    assert results.table().ratio.gt(0).all()
    legend = results.plot().legends[0]
    entries = {text.get_text(): line for text, line in zip(legend.texts, legend.legend_handles, strict=True)}
    assert len({entries[variant].get_color() for variant in results.header.variants}) == 4


def test_a_name_is_swept_and_the_set_up_leaves_the_notebook_alone(cell):
    results = cell("""
        %%compare n=[2, 3], preset=BRIEF
        import math
        @njit
        def last(values): return values[-1]
        for _ in range(2):
            x = x[:n]
        y = rng.random(n)
        last(x) + 0 * y[0]
        math.floor(n)
    """)
    assert "8.0 against 2" in results.table().note[0]
    assert "7.0 against 3" in results.table().note[1]
    assert cell("len(x), 'y' in dir(), 'last' in dir()") == (9, False, False)


def test_an_expression_that_changes_a_variable_is_noticed_and_changes_only_a_copy(cell):
    results = cell("%%compare preset=BRIEF\nnp.sort(x)\nx.sort()")
    assert "x.sort() changes its input" in results.table().note[0]
    assert cell("x[0]") == 9


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("%%compare\ny = x + 1", "end the cell with the expressions"),
        ("%%compare\nx\nx +", "line 2 of the cell is not Python"),
        ("%%compare\nnp.sum(z)", "z is not defined"),
        ("%%compare n=[5]\nx = np.ones(n)\nlargest()", "largest reads the notebook's x, not the one that"),
        ("%%compare -n 100\nx", "takes name=value pairs"),
        ("%%compare n=sizes\nx[:n]", "in the first line: NameError"),
        ("%%compare metric='memory'\nx", "does not use metric, and it is not one of the options"),
    ],
)
def test_a_bad_cell_is_named(cell, source, message):
    with pytest.raises(InputError, match=message):
        cell(source)


def test_an_assignment_that_nothing_reads_is_pointed_out(cell):
    results = cell("%%compare preset=BRIEF\ny = x * 2\ny[0] = 1\nz = np.sort(y)\nsorted(y)")
    assert [warning.partition(" is set-up")[0] for warning in results.warnings] == ["`z = np.sort(y)`"]
