"""What the steps ask of layers with weights."""

from edgedl.core.graph import Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of


def has_weights(node: Node) -> bool:
    return operator_of(node).weighted


def along_weights(node: Node, per_input_channel: Array) -> Array:
    """For each weight, the number of the input channel that it multiplies. It broadcasts."""
    weights = node.params["weights"]
    by_group = per_input_channel.reshape(-1, weights.shape[-1])
    by_output = by_group.repeat(len(weights) // len(by_group), axis=0)
    return by_output.reshape(len(weights), *[1] * (weights.ndim - 2), -1)
