"""UNIDIRECTIONAL_SEQUENCE_LSTM, which starts each window from zeros."""

import numpy as np
import tflite

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import cells, emit, ranges
from edgedl.importers.tflite.site import Site

# Where each four inputs start, for the gates i, f, g and o.
_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = 1, 5, 12
_FEATURES = {"peepholes": (9, 10, 11), "a projection": (16, 17), "layer norms": (20, 21, 22, 23)}
_ACTIVATIONS = {
    tflite.ActivationFunctionType.TANH: cells.TANH,
    tflite.ActivationFunctionType.RELU: cells.RELU,
}


def sequence_lstm(site: Site) -> str:
    options = site.options("UnidirectionalSequenceLSTM")
    for feature, indices in _FEATURES.items():
        require(not any(map(site.has, indices)), f"an LSTM with {feature} is not supported")
    activation = _ACTIVATIONS.get(options.FusedActivationFunction())
    require(activation, "its activation must be tanh or ReLU")
    require(len(site.shape()) == 3, "its input must have 3 axes")
    weights, recurrent, bias = (_gates(site, at) for at in (_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES))
    clip = options.CellClip() if options.CellClip() > 0 else None
    cell = cells.Cell(
        "lstm",
        weights,
        recurrent,
        bias,
        np.zeros_like(bias),
        activation=activation or [],
        clip=clip,
    )
    require(cell.is_usual, "it has too many units")

    def batch_first(value: str) -> str:
        perm = (1, 0, 2) if options.TimeMajor() else (0, 1, 2)
        return emit.transpose(site.builder, site.name, value, perm)

    y, _, _ = cells.recur(site.builder, site.name, cell, batch_first(site.real()), None, None)
    graph = site.builder.graph
    if (seen := graph.statistics.get(site.real())) and (node := graph.producer(y)):
        # The file has no range for the gates' inputs, but the weights bound them.
        largest = float((np.abs(weights).sum(1) * max(-seen.low, seen.high) + np.abs(bias)).max())
        ranges.note_range(graph, node.inputs[0], -largest, largest)
    return batch_first(y)


def _gates(site: Site, first: int) -> Array:
    """Without an input gate of its own, i is 1 - f."""
    f, g, o = (site.weights(first + gate) for gate in (1, 2, 3))
    return np.concatenate([site.weights(first) if site.has(first) else -f, f, g, o])
