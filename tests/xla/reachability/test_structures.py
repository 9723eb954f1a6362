import numpy as np
import pytest

from xlalab.xla.reachability import Graph, anatomy, families
from xlalab.xla.reachability.room import matrix_bytes
from xlalab.xla.reachability.storage import store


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
    graph = Graph.from_edges(graph.edges(), 8192)  # large enough for intervals
    names = ["shallow", "root", "leaf", "deep"]
    orders = {
        name: [names[each] for each in np.argsort(store(graph, name).row_of[:4])] for name in ("old", "best")
    }
    assert orders == {"old": ["shallow", "leaf", "deep", "root"], "best": ["leaf", "deep", "shallow", "root"]}


def share_of_intervals(graph):
    storage = store(graph, "best")
    assert storage.nbytes < 0.55 * matrix_bytes(len(graph))
    return np.mean([anatomy.stored_intervals(storage.struct, row) is not None for row in range(len(graph))])


def shuffled(graph):
    return Graph.from_edges(np.random.default_rng(0).permutation(len(graph))[graph.edges()], len(graph))


@pytest.mark.parametrize(
    ("family", "share"), [("chain", 1), ("tree", 1), ("random", 0), ("layered", 0), ("dense", 0)]
)
def test_a_scattered_graph_is_built_as_bits_in_any_stored_order(family, share):
    graph = families.generate(family, 8192)
    assert share_of_intervals(graph) == share_of_intervals(shuffled(graph)) == share


def test_a_graph_too_large_for_a_guess_falls_back_to_bits_row_by_row():
    assert 0.01 < share_of_intervals(families.generate("random", 32769)) < 0.5


def test_rows_become_intervals_again_soon_after_a_scattered_part():
    scattered, tail = families.generate("random", 4096).edges(), np.arange(4096, 40_000)
    gathered = np.column_stack([np.arange(4096), np.full(4096, 4096)])
    graph = Graph.from_edges(np.vstack([scattered, gathered, np.column_stack([tail, tail + 1])]), 40_001)
    assert share_of_intervals(graph) > (len(tail) - 32) / len(graph)


def test_programs_and_shallow_graphs_are_not_taken_for_scattered():
    program = families.dump("transformer24")
    leaves = np.random.default_rng(0).integers(4096, size=8192)
    shallow = Graph.from_edges(np.column_stack([leaves, 4096 + np.arange(8192) // 2]), 8192)
    assert min(map(share_of_intervals, (program, shuffled(program), shallow))) > 0.95


@pytest.mark.parametrize("prepare", [lambda graph: graph, shuffled])
def test_the_rows_of_a_small_chain_share_their_words(prepare):
    assert store(prepare(families.generate("chain", 4095)), "best").nbytes < 30 * 4095


@pytest.mark.parametrize("name", families.GENERATED)
@pytest.mark.parametrize("n", [1, 2, 100])
def test_generated_graphs(name, n):
    graph = families.generate(name, n)
    assert len(graph) == n
    assert np.diff(graph.starts).max() <= families.GENERATED[name].most_inputs
    assert len(graph.inputs) == n - 1 if name in ("chain", "tree") else len(graph.inputs) >= n - 1
