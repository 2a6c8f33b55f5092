"""Reads a model's first output as a classifier's."""

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array

_PROBABILITIES = ("sigmoid", "hard_sigmoid")


def predicted_classes(graph: Graph, outputs: Array) -> Array | None:
    """Each sample's class, or None if the output is not one index or one row of scores."""
    value = graph.outputs[0].value
    kind, scores = graph.types[value], outputs.reshape(len(outputs), -1)
    if kind.size != max(kind.shape):
        return None
    if kind.dtype == "int32":
        return scores[:, 0].astype(np.int64) if kind.size == 1 else None
    if kind.size == 1:  # the second class's probability, or its logit
        return (scores[:, 0] > (0.5 if _is_probability(graph, value) else 0)).astype(np.int64)
    return scores.argmax(1)


def class_count(graph: Graph) -> int | None:
    """None where the output is an index, which does not tell."""
    kind = graph.types[graph.outputs[0].value]
    return None if kind.dtype == "int32" else max(kind.size, 2)


def _is_probability(graph: Graph, value: str) -> bool:
    node = graph.producer(value)
    if node and node.op == "reshape":
        return _is_probability(graph, node.inputs[0])
    if node is None or node.op != "table":
        return False
    return not node.attrs["steps"] or node.attrs["steps"][-1][0] in _PROBABILITIES
