"""Turns a convolution's float weights and bias into integers."""

from dataclasses import replace

import numpy as np

from edgedl.core.graph import Layer, Node
from edgedl.core.numerics import Array, covering_exponent, quantize_values, round_real

# With 8-bit weights, these leave room for the products in a 32-bit sum.
_BIAS_BITS = {"int8": 29, "int16": 46}
_LARGEST_SHIFT = {"int8": 24, "int16": 40}


def default_weight_dtype(layer: Layer) -> str:
    return "int16" if layer.input.dtype == layer.output.dtype == "int16" else "int8"


def lowest_exponents(layer: Layer, dtype: str) -> Array:
    """The finest weight exponents at which each bias and residual fits, and shifts are in range."""
    bias = np.maximum(np.abs(layer.node.params["bias"]).astype(np.float64), 2.0**-200)
    sum_exponents = np.maximum(
        np.ceil(np.log2(bias)) - _BIAS_BITS[dtype], layer.output.exponent - _LARGEST_SHIFT[dtype]
    )
    for residual in layer.inputs[1:]:
        top = residual.exponent + 8 * residual.itemsize
        sum_exponents = np.maximum(sum_exponents, top - _BIAS_BITS[dtype])
    return (sum_exponents - layer.input.exponent).astype(np.int32)


def round_to_nearest(layer: Layer, dtype: str) -> Node:
    """The layer's node with each channel's weights scaled to just fit."""
    weights = layer.node.params["weights"]
    largest = np.abs(weights).reshape(len(weights), -1).max(1)
    exponents = np.maximum(covering_exponent(largest, dtype), lowest_exponents(layer, dtype))
    stored = quantize_values(weights.T, dtype, exponents).T
    return with_weights(layer, stored, exponents, layer.node.params["bias"])


def with_weights(layer: Layer, stored: Array, exponents: Array, real_bias: Array) -> Node:
    """The layer's node with these integer weights, and a bias and fill to match."""
    steps = round_real(real_bias * np.exp2(-1.0 * exponents - layer.input.exponent), "half_up")
    params = {
        "weights": np.ascontiguousarray(stored),
        "exponents": exponents.astype(np.int32),
        "bias": steps.astype(np.int32 if np.abs(steps).max() < 2**31 else np.int64),
    }
    if "fill" in layer.node.params:
        fill = layer.node.params["fill"]
        params["fill"] = quantize_values(fill, layer.input.dtype, layer.input.exponent)
    return replace(layer.node, params=params)
