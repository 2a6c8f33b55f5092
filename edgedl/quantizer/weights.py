"""Fits one layer's integer weights and bias to what the float model computes there."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Layer, Node
from edgedl.core.numerics import Array, covering_exponent, dequantize_values, quantize_values
from edgedl.ops import operator_of
from edgedl.ops.base import stored_bounds
from edgedl.ops.conv import Weighted
from edgedl.ops.conv_weights import lowest_exponents, round_to_nearest, with_weights
from edgedl.quantizer.rounding import refit, round_compensating
from edgedl.quantizer.samples import chunks

_DEEPEST = 2048  # weights to a channel: the covariance has the square of this many entries
_LARGEST_TOTAL = 0.7 * 2**16  # of a channel's stored magnitudes
_ROWS_PER_WEIGHT = 400  # more positions than this add nothing to a covariance


def fit_layer(
    layer: Layer, dtype: str, stored: list[Array], wanted: Array, fitted: int
) -> tuple[Node, Array]:
    """The quantized node, and its stored outputs.

    `stored` is what the quantized layers before it give, and `wanted` the float model's sums
    before any clamp, which get overwritten. Only the first `fitted` samples steer the result.
    """
    x, *residual = stored
    steps = [np.float32(2.0**kind.exponent) for kind in layer.inputs]
    for batch in residual:
        wanted -= batch * steps[1]
    layer = replace(layer, node=_with_stored_fill(layer))
    if _is_compensated(layer, dtype):
        weights, exponents = _round_on_data(layer, x[:fitted], wanted[:fitted])
    else:
        nearest = round_to_nearest(layer, dtype).params
        weights, exponents = nearest["weights"], nearest["exponents"]
    rounded = with_params(layer.node, weights=dequantize_values(weights.T, exponents).T)
    wanted_means = channel_means(wanted[:fitted])
    sums = products(rounded, x, steps[0], wanted)
    # The bias restores each channel's mean, whichever errors have moved it.
    node = with_weights(layer, weights, exponents, wanted_means - channel_means(sums[:fitted]))
    sums += dequantize_values(node.params["bias"], exponents + layer.input.exponent)
    for batch in residual:
        sums += batch * steps[1]
    sums *= np.float32(2.0**-layer.output.exponent)
    return node, np.rint(sums, sums).clip(*stored_bounds(layer), sums).astype(layer.output.dtype)


def round_quickly(layer: Layer, dtype: str) -> Node:
    """With sums about as large as a fitted layer's, so that it gets the same kernel."""
    if not _is_compensated(layer, dtype):
        return round_to_nearest(layer, dtype)
    weights, bias = layer.node.params["weights"], layer.node.params["bias"]
    exponents = np.maximum(fitting_exponents(weights), _lowest_exponents(layer))
    return with_weights(layer, quantize_values(weights.T, dtype, exponents).T, exponents, bias)


def round_blind(layer: Layer, dtype: str) -> Node:
    """Without data: neighbouring pixels are taken to be alike, and uint8 inputs to share a mean."""
    if not _is_compensated(layer, dtype):
        return round_to_nearest(layer, dtype)
    weights = layer.node.params["weights"].astype(np.float64)
    depth = weights[0].size
    channels = np.arange(depth) % weights.shape[-1]
    moments = np.eye(depth) + (channels[:, None] == channels) + (layer.input.dtype == "uint8")
    lowest = _lowest_exponents(layer)
    stored, exponents = round_compensating(
        weights.reshape(1, -1, depth), moments[None], np.inf, lowest[None]
    )
    return with_weights(
        layer, stored.reshape(weights.shape), exponents[0], layer.node.params["bias"]
    )


def products(node: Node, x: Array, step: ArrayLike = 1, out: Array | None = None) -> Array:
    """The node's sums for the inputs `x * step`, without its bias."""
    operator = _weighted(node)
    if out is None:
        out = np.empty((len(x), *operator.output_shape(node, x.shape[1:])), np.float32)
    for part in chunks(len(x), x[0].size):
        out[part] = operator.products(node, np.multiply(x[part], step, dtype=np.float32))
    return out


def exponents_for_32_bits(weights: Array) -> Array:
    """From these up, a channel's products with any int16 inputs sum within int32, beside a bias."""
    total = np.abs(weights).reshape(len(weights), -1).sum(1, dtype=np.float64)
    return covering_exponent(total / _LARGEST_TOTAL * 127, "int8")


def fitting_exponents(weights: Array) -> Array:
    return covering_exponent(np.abs(weights).reshape(len(weights), -1).max(1), "int8")


def _lowest_exponents(layer: Layer) -> Array:
    lowest, weights = lowest_exponents(layer, "int8"), layer.node.params["weights"]
    if layer.input.dtype != "int16":
        return lowest
    # A finer step than the weights need is not worth 64-bit sums.
    needed = np.minimum(exponents_for_32_bits(weights), fitting_exponents(weights))
    return np.maximum(lowest, needed)


def _is_compensated(layer: Layer, dtype: str) -> bool:
    return dtype == "int8" and layer.node.params["weights"][0].size <= _DEEPEST


def _weighted(node: Node) -> Weighted:
    operator = operator_of(node)
    assert isinstance(operator, Weighted)
    return operator


def with_params(node: Node, **params: Array) -> Node:
    return replace(node, params=node.params | params)


def _with_stored_fill(layer: Layer) -> Node:
    if "fill" not in layer.node.params:
        return layer.node
    fill = quantize_values(layer.node.params["fill"], layer.input.dtype, layer.input.exponent)
    return with_params(layer.node, fill=dequantize_values(fill, layer.input.exponent))


def channel_means(batch: Array) -> Array:
    return batch.mean(0, dtype=np.float64).reshape(-1, batch.shape[-1]).mean(0)


def _round_on_data(layer: Layer, x: Array, wanted: Array) -> tuple[Array, Array]:
    shape = layer.node.params["weights"].shape
    covariance, error_covariance, rows = _covariances(layer, x, wanted)
    groups, depth, _ = covariance.shape
    weights = layer.node.params["weights"].astype(np.float64).reshape(groups, -1, depth)
    weights = refit(weights, covariance, error_covariance, rows)
    lowest = _lowest_exponents(layer).reshape(groups, -1)
    stored, exponents = round_compensating(weights, covariance, rows, lowest)
    return stored.reshape(shape), exponents.ravel()


def _covariances(layer: Layer, x: Array, wanted: Array) -> tuple[Array, Array, int]:
    """Of the inputs with themselves and with the error, and how many positions went into them.

    `x` is stored, and they are in its squared steps. Means are left to the bias.
    """
    node = layer.node
    weights = node.params["weights"].astype(np.float32)
    depth, positions = weights[0].size, wanted[0].size // len(weights)
    stride = max(len(x) * positions // (_ROWS_PER_WEIGHT * depth), 1)
    rng, step = np.random.default_rng(0), np.float32(2.0**layer.input.exponent)
    rows, origin = 0, None
    totals, moments = np.zeros(()), np.zeros(())
    for part in chunks(len(x), x[0].size):
        count = positions * len(x[part])
        picks = np.sort(rng.permutation(count)[: -(-count // stride)])
        patches = _weighted(node).patches(node, x[part] * step, picks)
        groups = len(patches)
        sums = wanted[part].reshape(count, groups, -1)[picks].transpose(1, 0, 2)
        errors = sums - patches @ weights.reshape(groups, -1, depth).transpose(0, 2, 1)
        table = np.concatenate([patches, errors], axis=2)
        if origin is None:  # near the mean, so that float32 products lose nothing to it
            origin = table.mean(1, keepdims=True)
        table -= origin
        table /= step
        rows += len(picks)
        totals = totals + table.sum(1, dtype=np.float64)
        moments = moments + (table[:, :, :depth].transpose(0, 2, 1) @ table).astype(np.float64)
    means = totals / rows
    covariance = moments / rows - means[:, :depth, None] * means[:, None, :]
    floor = np.eye(depth) / 100  # keeps inputs that never moved from making it singular
    return covariance[:, :, :depth] + floor, covariance[:, :, depth:], rows
