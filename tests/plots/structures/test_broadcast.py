from tests.plots.legibility import flaws
from xlalab.plots.structures.broadcast import vector_to_matrix


def test_the_diagram_shows_where_each_element_came_from():
    figure = vector_to_matrix(2, 3)
    shown = ["".join(text.get_text() for text in axes.texts) for axes in figure.axes]
    assert shown == ["000111", "012012"] * 2
    assert flaws(figure) == []
