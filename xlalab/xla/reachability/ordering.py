"""A graph as compiled code sees it, and the orders in which the maps number its nodes.

The caller frees an order. It is null if memory ran out.
"""

from ctypes import POINTER, c_int32, c_int64
from typing import Any

from numba import int32, uint8

from xlalab import native
from xlalab.native import Prototype, pointer_to

_NEW, _OPEN, _DONE = range(3)
NODES = pointer_to(int32)


class Adjacency(native.Struct):
    """The inputs of node v are `inputs[starts[v]:starts[v + 1]]`."""

    _fields_ = (
        ("size", c_int64),
        ("module_id", c_int32),
        ("starts", POINTER(c_int32)),
        ("inputs", POINTER(c_int32)),
        ("user_counts", POINTER(c_int32)),
    )


@native.out_of_line(Prototype(NODES, pointer_to(Adjacency), NODES))
def post_order(graph: Any, depths: Any) -> Any:
    """Every node after its inputs, by a depth-first search from each node without users.

    Inputs are visited in their own order, as in XLA. If `depths` is not null, the deepest goes first.
    """
    starts, inputs = graph.starts, graph.inputs
    order = native.allocate(int32, graph.size)
    state = native.allocate_zeroed(uint8, graph.size)
    stack = native.allocate(int32, starts[graph.size] + 1)
    if native.is_null(order) or native.is_null(state) or native.is_null(stack):
        native.free(order)
        native.free(state)
        native.free(stack)
        return native.null(int32)
    finished = 0
    for root in range(graph.size):
        if graph.user_counts[root]:
            continue
        stack[0], height = root, 1
        while height:
            node = stack[height - 1]
            if state[node] == _NEW:
                state[node] = _OPEN
                deepest = height
                for edge in range(starts[node + 1] - 1, starts[node] - 1, -1):
                    if state[inputs[edge]] == _NEW:
                        stack[height] = inputs[edge]
                        if native.is_null(depths) or depths[inputs[edge]] >= depths[stack[deepest]]:
                            deepest = height
                        height += 1
                if deepest < height - 1:
                    stack[deepest], stack[height - 1] = stack[height - 1], stack[deepest]
            else:
                height -= 1
                if state[node] == _OPEN:
                    state[node] = _DONE
                    order[finished] = node
                    finished += 1
    native.free(stack)
    native.free(state)
    return order


@native.out_of_line(Prototype(NODES, pointer_to(Adjacency)))
def deepest_first_order(graph: Any) -> Any:
    """The post-order that visits first the input with the longest path behind it."""
    depths = native.allocate_zeroed(int32, graph.size)
    if native.is_null(depths):
        return depths
    measured = _measure_depths(graph, native.null(int32), depths)
    if not measured:
        inputs_first = post_order(graph, native.null(int32))
        measured = not native.is_null(inputs_first) and _measure_depths(graph, inputs_first, depths)
        native.free(inputs_first)
    order = post_order(graph, depths) if measured else native.null(int32)
    native.free(depths)
    return order


@native.inline
def _measure_depths(graph: Any, order: Any, depths: Any) -> bool:
    """Count the nodes on the longest path to each node. False if one comes before an input of its own.

    A null order stands for the stored one.
    """
    starts, inputs = graph.starts, graph.inputs
    for position in range(graph.size):
        node, deepest = position if native.is_null(order) else order[position], 0
        for edge in range(starts[node], starts[node + 1]):
            if not depths[inputs[edge]]:
                return False
            deepest = max(deepest, depths[inputs[edge]])
        depths[node] = deepest + 1
    return True
