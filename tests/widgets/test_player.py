import pytest

from xlalab.errors import InputError
from xlalab.plots.structures import broadcast, evaluator, ffi, memory, reachability, shapes
from xlalab.widgets import play

DIAGRAMS = {
    "table": (lambda keys: reachability.growing_table(16, keys), range(6, 10)),
    "walk": (lambda number: shapes.shape_layouts("(f32[], (s32[], u8[]))", number), range(3)),
    "frame": (lambda step: ffi.call_frame(step=step), range(6)),
    "fields": (memory.default_objects, range(3)),
    "layouts": (lambda element: evaluator.layouts(element=element), range(3)),
    "calls": (lambda calls: evaluator.call_layers(["old", "new"], calls), range(3, 5)),
    "visits": (lambda visits: broadcast.vector_to_matrix(copied=visits), range(3)),
}


@pytest.mark.parametrize("name", DIAGRAMS)
def test_every_step_of_a_diagram_is_another_picture(name):
    draw, steps = DIAGRAMS[name]
    player, pictures = play(draw, steps), set()
    for step in steps:
        player.slider.value = step
        pictures.add(player.still())
    assert (len(pictures), player.problem.value) == (len(steps), "")


def test_the_table_is_rehashed_by_the_insert_that_outgrows_it():
    def old(keys):
        return reachability.growing_table(64, keys).axes[0].get_title("left")

    assert old(56) != old(57) == old(64)


def test_bad_steps_are_refused():
    with pytest.raises(InputError, match="rising range"):
        play(memory.default_objects, range(0))
    with pytest.raises(InputError, match="0 to 2"):
        play(memory.default_objects, range(3), start=3)
