"""Reachability by graph search, and a map of Python sets."""

import numpy as np


def ancestors(inputs, node):
    """`inputs[v]` lists the inputs of v. The node itself is included."""
    found, stack = {node}, [node]
    while stack:
        for each in inputs[stack.pop()]:
            if each not in found:
                found.add(each)
                stack.append(each)
    return found


def input_lists(graph):
    inputs = [[] for _ in range(len(graph))]
    for producer, consumer in graph.edges().tolist():
        inputs[consumer].append(producer)
    return inputs


def as_matrix(rows):
    """Element [a, b] says whether b is reachable from a."""
    matrix = np.zeros((len(rows), len(rows)), bool)
    for consumer, row in enumerate(rows):
        matrix[list(row), consumer] = True
    return matrix


def closure(inputs):
    return as_matrix([ancestors(inputs, node) for node in range(len(inputs))])


def all_pairs(reaches):
    everything = np.arange(len(reaches))
    return reaches.is_reachable(everything[:, None], everything)
