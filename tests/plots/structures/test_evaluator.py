import pytest

from tests.plots.legibility import flaws
from xlalab.errors import InputError
from xlalab.plots.structures.evaluator import call_layers, layouts


def texts(axes):
    return [text.get_text() for text in axes.texts if text.get_text()]


def test_layers_show_where_the_op_is_compiled():
    assert texts(call_layers(["old"]).axes[0])[-4:] == ["converter", "widen, narrow", "op", "compute"]
    assert texts(call_layers(["new"]).axes[0]) == [
        "populator",
        "store",
        "generator",
        "read, widen, compute,\nnarrow",
    ]


def test_best_has_no_layers():
    with pytest.raises(InputError, match="choose from old"):
        call_layers(["best"])


def test_layouts_number_the_elements_in_memory_order():
    assert ["".join(texts(axes)) for axes in layouts(2, 3).axes] == ["012345", "024135"]


@pytest.mark.parametrize("draw", [call_layers, layouts])
def test_no_labels_overlap(draw):
    assert flaws(draw()) == []
