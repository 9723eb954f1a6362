import pytest

from tests.explanation.sweeps import simulated
from xlalab.errors import InputError
from xlalab.explanation.work import Work
from xlalab.plots import explanation
from xlalab.plots.style import png
from xlalab.results.records import Benchmark


def counted(sizes):
    benchmarks = [Benchmark(f"$f/{n}$", "f", {"n": n}, n) for n in sizes]
    by_case = {
        b.name: {"old": {"moves": 2 * b.elements, "idle": 0}, "new": {"moves": 0, "idle": 0}}
        for b in benchmarks
    }
    return Work("$f_$", benchmarks, by_case, [])


def test_cost_marks_the_cache_and_the_crossing():
    results = simulated(lambda n: 100 + 2 * n, lambda n: 300 + n, machine={"cache_l1": 32_768})
    figure = explanation.cost(results)
    assert png(figure).startswith(b"\x89PNG")
    for axes in figure.axes:
        marks = [line.get_xdata()[0] for line in axes.lines if len(set(line.get_xdata())) == 1]
        assert marks == pytest.approx([4096, 200], rel=0.03)
        assert [text.get_text().strip() for text in axes.texts] == ["L1"]


def test_work_draws_counts_against_size_with_their_zeros():
    figure = explanation.work(counted([1, 64, 4096]))
    assert png(figure).startswith(b"\x89PNG")
    (axes,) = (axes for axes in figure.axes if axes.axison)
    assert [list(line.get_ydata()) for line in axes.lines] == [[2, 128, 8192], [0, 0, 0]]
    assert axes.get_ylim()[0] < 0 and axes.get_ylim()[1] > 8192
    each = explanation.work(counted([1, 64, 4096]), "moves", per_element=True)
    assert list(each.axes[0].lines[0].get_ydata()) == [2, 2, 2]


def test_work_of_one_case_is_bars():
    assert [bar.get_height() for bar in explanation.work(counted([8])).axes[0].patches] == [16, 0]


def test_bad_input():
    with pytest.raises(InputError, match="choose from moves, idle"):
        explanation.work(counted([8]), ["swaps"])
    with pytest.raises(InputError, match="nothing was counted"):
        explanation.work(Work("f", [], {}, []))
