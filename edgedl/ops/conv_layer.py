"""A quantized convolution as its kernels see it. A dense layer is one with a 1x1 window."""

from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Layer, Shape
from edgedl.core.numerics import Array, integer_range
from edgedl.ops.base import stored_bounds


@dataclass(frozen=True)
class Convolution:
    layer: Layer
    input_shape: Shape  # [N, H, W, C]
    output_shape: Shape  # [N, H, W, O]
    weights: Array  # [O, KH, KW, C / groups]
    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)
    pads: Shape = (0, 0, 0, 0)  # top, left, bottom, right
    groups: int = 1

    @property
    def bias(self) -> Array:
        return self.layer.node.params["bias"].astype(np.int64)

    @property
    def fill(self) -> Array:
        """What the padding holds in each input channel."""
        zeros = np.zeros(self.input_shape[3], self.layer.input.dtype)
        return self.layer.node.params.get("fill", zeros)

    @property
    def pads_with_fill(self) -> bool:
        return any(self.pads) and bool(self.fill.any())

    @property
    def has_residual(self) -> bool:
        return len(self.layer.inputs) == 2

    @property
    def sum_exponents(self) -> Array:
        return self.layer.input.exponent + self.layer.node.params["exponents"].astype(np.int64)

    @property
    def shifts(self) -> Array:
        """The right shift from each channel's sum to the output."""
        return self.layer.output.exponent - self.sum_exponents

    @property
    def residual_shifts(self) -> Array:
        """The left shift from the residual to each channel's sum."""
        if not self.has_residual:
            return np.zeros_like(self.sum_exponents)
        return self.layer.inputs[1].exponent - self.sum_exponents

    def sum_bounds(self) -> Array:
        """For each channel, a magnitude that no partial sum passes, whatever the inputs are."""
        low, high = integer_range(self.layer.input.dtype)
        weights = self.weights.reshape(len(self.weights), -1).astype(np.float64)
        positive, negative = weights.clip(min=0).sum(1), weights.clip(max=0).sum(1)
        products = np.maximum(positive * high + negative * low, -positive * low - negative * high)
        bounds = products + np.abs(self.bias.astype(np.float64))
        if self.has_residual:
            largest = max(np.abs(integer_range(self.layer.inputs[1].dtype)))
            bounds += largest * np.exp2(self.residual_shifts.clip(max=128))
        return bounds

    def geometry(self) -> list[int]:
        """The parameters that conv.hpp reads as `Geometry`."""
        return [
            *self.input_shape,
            *self.output_shape[1:],
            *self.weights.shape[1:3],
            *self.strides,
            *self.dilations,
            *self.pads[:2],
            self.groups,
            *stored_bounds(self.layer),
        ]
