"""Warns if the float model only guesses on labelled calibration data, and looks for the cause."""

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.ops.reference import Batches
from edgedl.quantizer.classes import predicted_classes
from edgedl.quantizer.plausibility import warn
from edgedl.quantizer.ranges import float_values
from edgedl.quantizer.samples import Split, select

_NEAR = 0.2  # of the way from guessing to a perfect score


def warn_if_near_chance(graph: Graph, split: Split, labels: Array) -> None:
    which = np.concatenate(split.for_fitting(graph))
    batches, labels = select(graph, split.batches, which), labels[split.numbers(which)]
    predicted, chance = _predictions(graph, batches), 1 / len(np.unique(labels))
    if predicted is None or chance == 1:
        return
    recall, enough = _recall(predicted, labels), chance + _NEAR * (1 - chance)
    if recall >= enough:
        return
    cause, port = "is the data prepared as in training?", graph.inputs[0]
    if _separation(predicted, labels) > _NEAR:
        cause = "it does tell the classes apart, so the labels probably number them otherwise"
    is_raw = port.std in (None, (1.0,)) and not any(port.mean or ())  # as --camera leaves it
    if is_raw and graph.types[port.value].dtype == "float32":
        divided = _predictions(graph, batches | {port.value: batches[port.value] / 255})
        better = 0 if divided is None else _recall(divided, labels)
        if better >= max(enough, recall + _NEAR):
            cause = f"it scores {better:.0%} if '{port.name}' is divided by 255, so pass --std 255"
    warn(
        f"the float model scores near chance on the labelled calibration data "
        f"({recall:.0%} a class, and guessing gives {chance:.0%}): {cause}"
    )


def _predictions(graph: Graph, batches: Batches) -> Array | None:
    value = graph.outputs[0].value
    return predicted_classes(graph, float_values(graph, batches, [value])[value])


def _recall(predicted: Array, labels: Array) -> float:
    """Each class counts alike, however rare it is."""
    return float(np.mean([np.mean(predicted[labels == c] == c) for c in np.unique(labels)]))


def _separation(predicted: Array, labels: Array) -> float:
    """How much more often two samples get one prediction if they have one label."""
    one, other = np.triu_indices(len(labels), 1)
    agree, are_alike = predicted[one] == predicted[other], labels[one] == labels[other]
    return float(agree[are_alike].mean() - agree[~are_alike].mean()) if are_alike.any() else 0
