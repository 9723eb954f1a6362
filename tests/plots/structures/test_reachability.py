import pytest

from tests.plots.legibility import flaws, words
from xlalab.errors import InputError
from xlalab.plots.structures.reachability import growing_table, matrix_and_intervals
from xlalab.xla.reachability import families


def test_the_table_is_drawn_as_it_grew():
    figure = growing_table(64)
    assert "old: 7 allocations, 109 entries moved" in words(figure)
    assert "new: 1 allocation, 0 entries moved" in words(figure)
    assert flaws(figure) == []


@pytest.mark.parametrize(("n", "told"), [(8192, "1.0 intervals a row"), (5, "a triangle of bits")])
def test_the_matrix_beside_its_intervals(n, told):
    figure = matrix_and_intervals(families.generate("chain", n))
    assert told in words(figure)
    assert ("only its two ends" in words(figure)) == ("intervals" in told)
    assert flaws(figure) == []


def test_what_cannot_be_drawn():
    with pytest.raises(InputError, match="1 to 448"):
        growing_table(0)
    with pytest.raises(InputError, match="no nodes"):
        matrix_and_intervals([])
