"""Reads a model's first output as a classifier's."""

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.quantizer.columns import probabilities


def predicted_classes(graph: Graph, outputs: Array) -> Array | None:
    """Each sample's class, or None if the output is not one index or one row of scores."""
    value = graph.outputs[0].value
    kind, scores = graph.types[value], outputs.reshape(len(outputs), -1)
    if kind.size != max(kind.shape):
        return None
    if kind.dtype == "int32":
        return scores[:, 0].astype(np.int64) if kind.size == 1 else None
    if kind.size == 1:  # the second class's probability, or its logit
        return (scores[:, 0] > (0.5 if decides(graph) else 0)).astype(np.int64)
    return scores.argmax(1)


def class_count(graph: Graph) -> int | None:
    """None where the output is an index, which does not tell."""
    kind = graph.types[graph.outputs[0].value]
    return None if kind.dtype == "int32" else max(kind.size, 2)


def decides(graph: Graph) -> bool:
    """Whether the output is an index or probabilities, which no regression gives."""
    value = graph.outputs[0].value
    node = graph.producer(value)
    while node and node.op == "reshape":
        node = graph.producer(node.inputs[0])
    # A table that came ready-made does not tell, and is most likely a sigmoid.
    is_opaque = node is not None and node.attrs.get("steps") == []
    return (
        is_opaque or graph.types[value].dtype == "int32" or bool(probabilities(graph, value).all())
    )
