import numpy as np
import pytest

from xlalab.xla.reachability import Graph, anatomy, families
from xlalab.xla.reachability.storage import matrix_bytes, store


@pytest.mark.parametrize(
    ("n", "capacity"), [(1, 1), (2, 3), (7, 7), (8, 15), (64, 127), (112, 127), (113, 255)]
)
def test_both_tables_end_alike(n, capacity):
    for reserved in (False, True):
        keys = anatomy.allocations(n, reserved=reserved)[-1].keys
        assert (len(keys), sorted(keys[keys >= 0])) == (capacity, list(range(n)))
    assert matrix_bytes(n) == (n + 1) * (32 + 8 * -(-n // 64)) + 17 * capacity


def test_a_table_doubles_when_seven_eighths_full():
    grown = [(len(each.keys), each.moved_in) for each in anatomy.allocations(64, reserved=False)]
    assert grown == [(1, 0), (3, 1), (7, 3), (15, 7), (31, 14), (63, 28), (127, 56)]
    assert len(anatomy.allocations(64, reserved=True)) == 1


def test_xla_visits_inputs_in_order_and_best_the_deepest_first():
    graph = Graph.from_edges([("shallow", "root"), ("leaf", "deep"), ("deep", "root")])
    orders = {
        name: [graph.nodes[each] for each in np.argsort(store(graph, name).row_of)]
        for name in ("old", "best")
    }
    assert orders == {"old": ["shallow", "leaf", "deep", "root"], "best": ["leaf", "deep", "shallow", "root"]}


@pytest.mark.parametrize(
    ("family", "least", "most"), [("chain", 1, 1), ("tree", 1, 1), ("random", 0.01, 0.2)]
)
def test_best_falls_back_to_bits_only_where_rows_are_scattered(family, least, most):
    storage = store(families.generate(family, 4096), "best")
    share = np.mean([anatomy.stored_intervals(storage.struct, row) is not None for row in range(4096)])
    assert least <= share <= most
    assert storage.nbytes < 0.55 * matrix_bytes(4096)


@pytest.mark.parametrize("name", families.GENERATED)
@pytest.mark.parametrize("n", [1, 2, 100])
def test_generated_graphs(name, n):
    graph = families.generate(name, n)
    assert len(graph) == n
    assert np.diff(graph.starts).max() <= families.GENERATED[name].most_inputs
    assert len(graph.inputs) == n - 1 if name in ("chain", "tree") else len(graph.inputs) >= n - 1
