"""Reads a model's first output as a classifier's."""

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.files.data.dataset import are_indices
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


def is_classifier(graph: Graph, outputs: Array) -> bool:
    """Whether outputs are an index, one probability, or a softmax's probabilities or logarithms.

    Logits look like a regression's results, so for them only labels can tell.
    """
    rows = outputs.reshape(len(outputs), -1)
    if rows.shape[1] == 1:
        return decides(graph)
    sums = rows.sum(1), np.logaddexp.reduce(rows, 1) + 1
    return any(np.allclose(total, 1, atol=0.01) for total in sums)


def are_classes(graph: Graph, labels: Array) -> bool:
    """Whether the labels can be this model's classes. An autoencoder's only mark anomalies."""
    present, classes = np.unique(labels), class_count(graph)
    if present.dtype.kind not in "biuf" or not are_indices(present):
        return False
    if classes is None:
        return True
    reconstructs = graph.outputs[0].shape == graph.inputs[0].shape
    return bool(present[-1] < classes) and not (reconstructs and 2 * len(present) <= classes)


def decides(graph: Graph) -> bool:
    """Whether the output is an index or probabilities."""
    value = graph.outputs[0].value
    node = graph.producer(value)
    while node and node.op == "reshape":
        node = graph.producer(node.inputs[0])
    # A table that came ready-made does not tell, and is most likely a sigmoid.
    is_opaque = node is not None and node.attrs.get("steps") == []
    return (
        is_opaque or graph.types[value].dtype == "int32" or bool(probabilities(graph, value).all())
    )
