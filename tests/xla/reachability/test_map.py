import copy
import dataclasses
import functools
import random
from unittest import mock

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.xla.reachability import reference
from xlalab import native, paths, system
from xlalab.errors import InputError, XlalabError
from xlalab.xla import hlo, reachability
from xlalab.xla.reachability import Graph, compressed, families, reachability_map

VARIANTS = ["old", "new", "today", "best"]
# A small graph is all bits in `best`. These limits on a row's bounds make it mix both kinds, or hold no bits.
DESIGNS = [("old", 0), ("new", 0), ("today", 0), ("best", 0), ("best", 2), ("best", 7), ("best", 1000)]
TEXT = """
ENTRY main {
  x = f32[] parameter(0)
  y = f32[] parameter(1)
  a = f32[] all-reduce(x), channel_id=1
  b = f32[] all-reduce(y), channel_id=1
  c = f32[] abs(y), control-predecessors={a}
  ROOT out = (f32[], f32[]) tuple(b, c)
}"""


@pytest.fixture
def entry():
    return hlo.parse(TEXT).entry


@functools.cache
def builder(max_bounds):
    @native.out_of_line(compressed.build_best.prototype)
    def with_intervals(graph, budget):
        return compressed.build_as_intervals(graph, max_bounds, budget)

    return with_intervals if max_bounds else compressed.build_best


def build(design, graph):
    """A map whose rows are built, so that no answer comes from a search."""
    variant, max_bounds = design
    with mock.patch.object(compressed, "build_best", builder(max_bounds)):
        reaches = reachability.build(graph, variant)
        assert reaches.nbytes
    return reaches


@pytest.fixture
def builds():
    with mock.patch.object(reachability_map, "store", wraps=reachability_map.store) as store:
        yield store


@st.composite
def graphs(draw):
    """With repeated edges, in a stored order that need not be topological."""
    n = draw(st.integers(1, 140) | st.sampled_from([63, 64, 65, 128]))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    ends = np.sort(rng.integers(n, size=(int(n * draw(st.sampled_from([0, 0.1, 0.7, 1.5, 3, 12]))), 2)))
    chained = np.flatnonzero(rng.random(n - 1) < draw(st.sampled_from([0, 0.9])))
    ends = np.vstack([ends, np.column_stack([chained, chained + 1])])
    names = rng.permutation(n) if draw(st.booleans()) else np.arange(n)
    return Graph.from_edges(names[ends[ends[:, 0] != ends[:, 1]]], n)


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@given(graph=graphs())
def test_every_pair_agrees_with_graph_search(design, graph):
    assert np.array_equal(
        reference.all_pairs(build(design, graph)), reference.closure(reference.input_lists(graph))
    )


@pytest.mark.parametrize("design", DESIGNS[2:], ids=str)
@pytest.mark.parametrize(("n", "seed"), [(255, 0), (257, 1), (1024, 2), (1100, 3), (4500, 4)])
def test_long_rows_agree_across_chunks_and_blocks(design, n, seed):
    rng = np.random.default_rng(seed)
    ends, chained = np.sort(rng.integers(n, size=(n, 2))), np.flatnonzero(rng.random(n - 1) < 0.7)
    ends = np.vstack([ends[ends[:, 0] != ends[:, 1]], np.column_stack([chained, chained + 1])])
    graph = Graph.from_edges((rng.permutation(n) if seed % 2 else np.arange(n))[ends], n)
    sources, targets = np.arange(n)[:, None], rng.integers(n, size=300)
    expected = reachability.build(graph, "new").is_reachable(sources, targets)
    assert np.array_equal(build(design, graph).is_reachable(sources, targets), expected)


@pytest.mark.parametrize("design", [None, *DESIGNS], ids=str)
@given(graph=graphs(), seed=st.integers(0, 2**32))
def test_single_questions_agree_with_the_closure(design, graph, seed):
    """With no design, each question goes to a new map, which searches."""
    closure, built = reference.closure(reference.input_lists(graph)), design and build(design, graph)

    def reaches():
        return built or reachability.build(graph)

    pairs = np.random.default_rng(seed).integers(len(graph), size=(40, 2))
    for a, b in pairs.tolist():
        assert reaches().is_reachable(a, b) is bool(closure[a, b])
        assert reaches().is_connected(a, b) is bool(closure[a, b] or closure[b, a])
        assert reaches().ancestors(a) == [each for each in np.flatnonzero(closure[:, a]) if each != a]
        assert reaches().descendants(a) == [each for each in np.flatnonzero(closure[a]) if each != a]
    sources, targets = pairs[:2, :1], pairs[:3, 1]
    assert np.array_equal(reaches().is_reachable(sources, targets), closure[sources, targets])


@pytest.mark.parametrize(
    "ask",
    [
        lambda reaches: reaches.is_reachable(0, 4999),
        lambda reaches: reaches.is_connected([4999, 4998], 0).all(),
        lambda reaches: len(reaches.ancestors(4999)) == 4999,
        lambda reaches: len(reaches.descendants(0)) == 4999,
    ],
)
def test_best_searches_until_a_map_pays(builds, ask):
    reaches = reachability.build(families.generate("chain", 5000))
    assert all(ask(reaches) for _ in range(3))
    assert builds.call_count == 0
    assert all(ask(reaches) for _ in range(30))
    assert builds.call_count == 1


def test_many_pairs_or_an_edit_build_the_map(builds):
    graph = families.generate("chain", 100)
    assert reachability.build(graph).is_reachable(0, np.arange(100)).all()
    assert builds.call_count == 1
    reaches = reachability.build(graph)
    assert reaches.is_reachable(99, 0) is False
    reaches.set_reachable(99, 0)
    assert (reaches.is_reachable(99, 0), reaches.ancestors(0), reaches.descendants(99)) == (True, [99], [0])


def test_a_map_is_of_the_computation_as_it_was_when_built(entry):
    reaches = reachability.build(entry)
    entry.instruction("c").control_predecessors = ()
    assert reaches.is_reachable("x", "c") is True
    assert reaches.nbytes
    assert reaches.is_reachable("x", "c") is True


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@given(graph=graphs(), seed=st.integers(0, 2**32))
def test_updates_agree_with_graph_search(design, graph, seed):
    rng, reaches, inputs = random.Random(seed), build(design, graph), reference.input_lists(graph)
    for _ in range(6):
        node = rng.randrange(len(graph))
        wanted = [each for each in inputs[node] if rng.random() < 0.6]
        wanted += rng.choices(range(len(graph)), k=rng.randrange(3))
        if any(node in reference.ancestors(inputs, each) for each in wanted):
            with pytest.raises(InputError, match="closes a cycle"):
                reaches.update_through(node, wanted)
        else:
            inputs[node] = wanted
            reaches.update_through(node, wanted)
        assert np.array_equal(reference.all_pairs(reaches), reference.closure(inputs))


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@given(graph=graphs(), seed=st.integers(0, 2**32))
def test_set_and_union_change_one_row(design, graph, seed):
    rng, reaches, inputs = random.Random(seed), build(design, graph), reference.input_lists(graph)
    rows = [reference.ancestors(inputs, node) for node in range(len(graph))]
    for _ in range(30):
        node, *others = rng.choices(range(len(graph)), k=rng.randint(1, 4))
        if others and rng.random() < 0.5:
            rows[node] = rows[node] | {others[0]}
            reaches.set_reachable(others[0], node)
        else:
            before, rows[node] = rows[node], {node}.union(*(rows[each] for each in others))
            assert reaches.set_to_union(others, node) is (rows[node] != before)
    assert np.array_equal(reference.all_pairs(reaches), reference.as_matrix(rows))


@pytest.mark.parametrize(
    "name", [*families.GENERATED, "transformer2", "transformer2-compiled", "transformer24"]
)
def test_large_graphs_agree_with_graph_search(name):
    graph = families.dump(name) if name in families.DUMPS else families.generate(name, 5000)
    inputs = reference.input_lists(graph)
    maps = [build(design, graph) for design in (("old", 0), ("best", 200))] + [reachability.build(graph)]
    for node in [len(graph) - 1, *random.Random(0).sample(range(len(graph)), 8)]:
        expected = sorted(reference.ancestors(inputs, node))
        for reaches in maps:
            assert np.flatnonzero(reaches.is_reachable(np.arange(len(graph)), node)).tolist() == expected
            assert reaches.ancestors(node) == [graph.nodes[each] for each in expected if each != node]


@pytest.mark.parametrize("backwards", [False, True])
def test_a_chain_of_a_million_nodes(backwards):
    nodes = np.arange(10**6)[:: -1 if backwards else 1]
    reaches = reachability.build(np.column_stack([nodes[:-1], nodes[1:]]))
    assert reaches.is_reachable(nodes[0], nodes[-1]) is True
    assert reaches.is_reachable(nodes[-1], nodes[0]) is False
    reaches.update_through(nodes[0])
    reaches.set_reachable(nodes[-1], nodes[0])
    assert reaches.descendants(nodes[-1]) == [nodes[0]]
    assert reaches.nbytes < 30 * 10**6


def test_best_is_small_on_a_real_program():
    graph = families.dump("transformer96")
    assert reachability.build(graph).nbytes < 0.02 * len(graph) ** 2 / 8


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_computation_by_name_instruction_or_index(entry, variant):
    reaches = reachability.build(entry, variant)
    assert reaches.is_reachable("x", entry.instruction("c")) is True  # over the control edge
    assert reaches.is_reachable(reaches.index_of("x"), "b") is False
    assert reaches.is_connected("out", "x") is True
    assert reaches.is_connected("b", "c") is False  # though both lead to the root
    assert reaches.is_reachable("x", entry.instructions).tolist() == [True, False, True, False, True, True]
    assert reaches.is_connected(np.array(["c", "b"]), ["x", "x"]).tolist() == [True, False]
    assert reaches.is_reachable([], []).shape == (0,)
    assert (reaches.ancestors("c"), reaches.descendants("a")) == (["x", "y", "a"], ["c", "out"])
    assert "x" in reaches
    assert "z" not in reaches


def test_restrictions_and_channels(entry):
    data_only = reachability.build(entry, inputs=lambda instruction: instruction.operands)
    assert data_only.descendants("x") == ["a"]
    data_only.update_through("c")
    assert data_only.descendants("x") == ["a"]
    assert reachability.build(entry, channels=True).ancestors("b") == ["x", "y"]
    chained = hlo.load(paths.DATA / "hlo" / "collectives.after.hlo").entry
    with pytest.raises(InputError, match="cycle"):
        reachability.build(chained, channels=True)


@pytest.mark.parametrize("variant", VARIANTS)
def test_update_reads_an_edited_instruction(entry, variant):
    reaches = reachability.build(entry, variant)
    entry.instruction("c").control_predecessors = ()
    reaches.update_through("c")
    assert reaches.descendants("x") == ["a"]
    entry.instruction("b").operands += (entry.instruction("a"),)
    reaches.update_through(entry.instruction("b"))
    assert reaches.descendants("x") == ["a", "b", "out"]


@pytest.mark.parametrize("variant", VARIANTS)
def test_replace(entry, variant):
    reaches = reachability.build(entry, variant)
    before = reference.all_pairs(reaches)
    fused = dataclasses.replace(entry.instruction("c"), name="fused", control_predecessors=())
    reaches.replace("c", "c")
    reaches.replace("c", fused)
    assert "c" not in reaches
    assert reaches.nodes == ("x", "y", "a", "b", "fused", "out")
    assert np.array_equal(reference.all_pairs(reaches), before)
    reaches.update_through(fused)
    assert reaches.descendants("x") == ["a"]
    with pytest.raises(InputError, match="already has a node 'a'"):
        reaches.replace(fused, "a")


@pytest.mark.parametrize("node", [["a"], ("a", [1])])
def test_a_node_that_cannot_be_hashed_is_refused_and_changes_nothing(node):
    reaches = reachability.build([("a", "b")])
    with pytest.raises(InputError, match="must be hashable"):
        reaches.replace("a", node)
    assert reaches.descendants("a") == ["b"]
    with pytest.raises(InputError, match="must be hashable"):
        reachability.identity([node])


def test_replace_leaves_the_graph_alone():
    for graph in (Graph.from_edges([(0, 1)]), Graph.from_edges([("a", "b")])):
        reaches, (first, second) = reachability.build(graph), graph.nodes
        reaches.replace(first, "new")
        assert (reaches.ancestors(second), graph.nodes[0]) == (["new"], first)


@pytest.mark.parametrize("variant", VARIANTS)
def test_identity_and_empty_maps(entry, variant):
    reaches = reachability.identity(entry.instructions, variant)
    assert np.array_equal(reference.all_pairs(reaches), np.eye(6, dtype=bool))
    reaches.update_through("c")
    assert reaches.ancestors("c") == ["y", "a"]
    assert len(reachability.build([], variant)) == len(reachability.identity(0, variant)) == 0


@pytest.mark.parametrize(
    "nodes", [(2, 0, 1), (10**12, -5, 1), ((0, 1), (1, 0), "c"), (1, "b", None)], ids=str
)
def test_any_hashable_is_a_node(nodes):
    a, b, c = nodes
    reaches = reachability.build(iter([(a, b), (b, c)]))
    assert reaches.is_reachable(a, c) is True
    assert reaches.is_reachable([c, b], [a, c]).tolist() == [False, True]


@pytest.mark.parametrize("dtype", [int, float])
def test_integers_are_never_taken_for_indices_among_numbers(dtype):
    assert reachability.build(np.array([[1, 0]], dtype)).is_reachable(1, 0) is True
    reaches = reachability.build(np.array([[30, 1], [1, 20]], dtype))
    assert reaches.is_reachable(np.array([1, 1]), np.array([20, 30])).tolist() == [True, False]
    assert 0 not in reaches
    with pytest.raises(InputError, match=r"no node \(0, 0\)"):
        reachability.build([((0, 1), (1, 0))]).is_reachable((0, 0), (1, 0))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda entry: reachability.build(entry, "fast"), "choose from old, new, today, best"),
        (lambda entry: reachability.build(hlo.parse(TEXT)), "pass module.entry"),
        (lambda entry: reachability.build(TEXT), "list of edges, not str"),
        (lambda entry: reachability.build(entry, nodes=3), "goes with a list of edges"),
        (lambda entry: reachability.build([], channels=True), "go with a computation"),
        (lambda entry: reachability.build([(1, 2, 3)]), "pair"),
        (lambda entry: reachability.build(["ab"]), "pair"),
        (lambda entry: reachability.build([([], 1)]), "hashable"),
        (lambda entry: reachability.build([(0, 5)], nodes=3), "no node 5"),
        (lambda entry: reachability.build([(0, 1), (-1, 2)], nodes=3), "no node -1"),
        (lambda entry: reachability.build([(0, 2**70)], nodes=3), "no node 1180"),
        (lambda entry: reachability.build([(0, True)], nodes=3), "no node True"),
        (lambda entry: reachability.build([(0, 1, 2), (1,)]), "pair of hashable"),
        (lambda entry: reachability.identity(2.5), "a count or a list"),
        (lambda entry: reachability.build([], nodes=-1), "from 0 to"),
        (lambda entry: reachability.build([], nodes=["a", "a"]), "listed twice"),
        (lambda entry: reachability.build([("a", "a")]), "from 'a' to 'a' closes a cycle"),
        (lambda entry: reachability.build([(0, 1), (1, 2), (2, 1), (2, 3)]), "from 2 to 1 closes a cycle"),
        (lambda entry: Graph(Graph.from_edges([], 2).names, np.array([0, 0, 1]), np.array([7])), "no graph"),
        (lambda entry: reachability.build(entry).is_reachable("%x", "a"), "leave out the %"),
        (lambda entry: reachability.build(entry).is_reachable(np.array([0, -1]), 0), "no node -1"),
        (lambda entry: reachability.build(entry).is_reachable(np.array([2**32]), 0), "no node 4294967296"),
        (lambda entry: reachability.build(entry).is_reachable([0, 1], [0, 1, 2]), "do not broadcast"),
    ],
)
def test_misuse_is_named(entry, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(entry)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_map_gives_its_memory_back(variant):
    graph = families.generate("random", 8192)

    def resident_after_a_map():
        reaches = reachability.build(graph, variant)
        for node in range(0, 8192, 8):
            reaches.set_reachable(0, node)
        del reaches
        return psutil.Process().memory_info().rss

    sizes = [resident_after_a_map() for _ in range(8)]
    assert sizes[-1] - sizes[1] < 8192**2 / 16


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_map_that_does_not_fit_is_refused(monkeypatch, variant):
    monkeypatch.setattr(system, "free_memory", lambda: 2**20)
    with pytest.raises(XlalabError, match=r"8,192 nodes needs .*1 MiB"):
        reachability.build(families.generate("random", 8192), variant)


def test_a_map_that_has_ceased_to_fit_is_refused_when_it_is_needed(monkeypatch):
    reaches = reachability.build(families.generate("random", 8192))
    with monkeypatch.context() as patch:
        patch.setattr(system, "free_memory", lambda: 2**20)
        with pytest.raises(XlalabError, match=r"8,192 nodes needs .*1 MiB"):
            reaches.set_reachable(1, 0)
    assert reaches.is_reachable(1, 0) is False


def test_the_index_of_another_node_is_no_new_name():
    reaches = reachability.build([("a", "b")])
    with pytest.raises(InputError, match="already has a node 1"):
        reaches.replace("a", 1)
    assert reaches.nodes == ("a", "b")


@pytest.mark.parametrize("inputs", [5, lambda instruction: None, lambda instruction: "x"])
def test_a_restriction_must_give_a_list(inputs):
    with pytest.raises(InputError, match="inputs="):
        reachability.build(hlo.parse(TEXT).entry, inputs=inputs)


def test_a_module_is_no_computation():
    with pytest.raises(InputError, match=r"module\.entry"):
        Graph.from_computation(hlo.parse(TEXT))


def test_a_map_has_no_copy_that_would_share_its_edits():
    with pytest.raises(XlalabError, match="cannot be copied"):
        copy.copy(reachability.identity(2))
