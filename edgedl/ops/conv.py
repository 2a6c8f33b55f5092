"""Convolutions and dense layers."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.limits import MAX_ELEMENTS
from edgedl.core.numerics import Array, shift_round
from edgedl.errors import require
from edgedl.ops import operator_of
from edgedl.ops.attributes import expect, parameter, whole, wholes
from edgedl.ops.base import Call, Operator, Part, clamp_real, clamp_stored
from edgedl.ops.conv_cases import conv_cases, dense_cases
from edgedl.ops.conv_layer import Convolution
from edgedl.ops.conv_weights import default_weight_dtype, round_to_nearest
from edgedl.ops.layout import window_part
from edgedl.ops.scaling import require_quantized

_BY_CHANNEL = ("weights", "bias", "exponents")


class Weighted(Operator):
    """Sums of inputs times weights, plus a bias and an optional residual, rounded once.

    The residual is a second input, shaped like the output. Once quantized, the params hold
    `exponents` [O] for the weights, and the bias is at the input's exponent plus those.
    """

    clamps = True
    weighted = True
    attributes: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def output_shape(self, node: Node, shape: Shape) -> Shape: ...

    @abstractmethod
    def patches(self, node: Node, x: Array, picks: Array | None = None) -> Array:
        """The inputs that each output position reads: [groups, positions, weights per channel].

        `picks` has the numbers of the positions, if not all are wanted.
        """

    @abstractmethod
    def convolution(self, layer: Layer) -> Convolution: ...

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, min(max(len(inputs), 1), 2), "min", "max", *self.attributes)
        shape = self.output_shape(node, inputs[0])
        require(inputs[1:] in ([], [shape]), f"a residual must have the output's shape {shape}")
        parameter(node, "bias", shape=shape[-1:])
        return [shape]

    def products(self, node: Node, x: Array) -> Array:
        """The sums of products, in x's element type."""
        patches, weights = self.patches(node, x), node.params["weights"].astype(x.dtype)
        by_group = weights.reshape(len(patches), -1, patches.shape[2]).transpose(0, 2, 1)
        sums = (patches @ by_group).transpose(1, 0, 2)
        return sums.reshape(len(x), *self.output_shape(node, x.shape[1:]))

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        sums = self.products(node, inputs[0].astype(np.float32, copy=False)) + node.params["bias"]
        return [clamp_real(node, sum(inputs[1:], sums))]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        params = layer.node.params
        sums = self.products(layer.node, inputs[0].astype(np.int64)) + params["bias"]
        exponents = params["exponents"].astype(np.int64) + layer.input.exponent
        for kind, residual in zip(layer.inputs[1:], inputs[1:], strict=True):
            finer = np.minimum(exponents, kind.exponent)
            sums = (sums << exponents - finer) + (
                residual.astype(np.int64) << kind.exponent - finer
            )
            exponents = finer
        shifts = layer.output.exponent - exponents
        return [clamp_stored(layer, shift_round(sums, shifts, layer.rounding))]

    def checked(self, layer: Layer) -> Convolution:
        require_quantized(layer)
        conv = self.convolution(layer)
        for name in ("bias", "exponents"):
            array = parameter(layer.node, name, shape=conv.weights.shape[:1])
            require(array.dtype.kind == "i", f"'{name}' must be signed integers, not {array.dtype}")
        require(conv.weights.dtype in (np.int8, np.int16), "weights must be int8 or int16")
        require(conv.fill.dtype == layer.input.dtype, "fill must have the input's type")
        lift = np.clip(-conv.residual_shifts, 0, 64)
        fits = (conv.sum_bounds() + 1) * np.exp2(lift) < 2.0**61
        require(fits.all(), "its sums could overflow 64 bits")
        return conv

    def quantize(self, layer: Layer) -> Node:
        return round_to_nearest(layer, default_weight_dtype(layer))

    def part(self, layer: Layer, axis: int, span: range) -> Part | None:
        node, reads = layer.node, [span] * len(layer.inputs)
        if axis < len(layer.output.shape) - 1:
            return Part(node, reads)
        if node.attrs.get("groups", 1) > 1:
            return None
        own = {name: node.params[name][span.start : span.stop] for name in _BY_CHANNEL}
        whole = range(layer.input.shape[-1])
        return Part(replace(node, params=node.params | own), [whole, *reads[1:]])

    def multiplies(self, layer: Layer) -> int:
        return layer.output.size * layer.node.params["weights"][0].size

    def lower(self, layer: Layer) -> Call:
        conv = self.checked(layer)
        shifts = np.stack([conv.shifts, conv.residual_shifts], 1).clip(-127, 127).astype(np.int8)
        return Call("conv", conv.geometry(), [conv.weights, conv.bias, shifts, conv.fill])


class Conv(Weighted):
    """2-D convolution with groups, strides, dilation and padding.

    x [N,H,W,C]. Attrs: `strides`, `dilations`, `pads` (top, left, bottom, right), `groups`.
    Params: `weights` [O,KH,KW,C/groups], `bias` [O], and `fill` [C] if the padding is not zero.
    """

    name = "conv"
    attributes = ("strides", "dilations", "pads", "groups")

    def output_shape(self, node: Node, shape: Shape) -> Shape:
        weights = parameter(node, "weights")
        groups, pads = whole(node, "groups", 1, MAX_ELEMENTS), wholes(node, "pads", 4, 0, 1 << 20)
        strides, dilations = (wholes(node, key, 2, 1, 1 << 15) for key in ("strides", "dilations"))
        require(len(shape) == weights.ndim == 4, "its input and weights must have four axes")
        fits = weights.size and weights.shape[3] * groups == shape[3] and len(weights) % groups == 0
        require(fits, f"weights {weights.shape} in {groups} groups do not fit the input {shape}")
        require(node.params.get("fill", np.empty(shape[3])).shape == shape[3:], "fill is misshapen")
        padded = [shape[1 + axis] + pads[axis] + pads[axis + 2] for axis in (0, 1)]
        require(padded[0] * padded[1] * shape[3] <= MAX_ELEMENTS, "its padding is too large")
        height, width = (
            (size - (taps - 1) * dilation - 1) // stride + 1
            for size, taps, dilation, stride in zip(
                padded, weights.shape[1:3], dilations, strides, strict=True
            )
        )
        require(min(height, width) > 0, f"its window is larger than the input {shape}")
        return (shape[0], height, width, len(weights))

    def products(self, node: Node, x: Array) -> Array:
        weights = node.params["weights"]
        if not len(weights) == node.attrs["groups"] == x.shape[-1]:
            return super().products(node, x)
        # Depthwise: patches would take longer to gather than to multiply.
        taps = np.ascontiguousarray(weights[..., 0].transpose(1, 2, 0), x.dtype)
        sums = np.einsum("nhwcij,ijc->nhwc", self._windows(node, x), taps)
        return sums.reshape(len(x), -1, *sums.shape[1:])

    def patches(self, node: Node, x: Array, picks: Array | None = None) -> Array:
        _, taps_y, taps_x, depth = node.params["weights"].shape
        windows = self._windows(node, x)
        if picks is not None:
            windows = windows[np.unravel_index(picks, windows.shape[:3])][None, None]
        grouped = windows.reshape(*windows.shape[:3], -1, depth, taps_y, taps_x)
        ordered = grouped.transpose(3, 0, 1, 2, 5, 6, 4)
        return ordered.reshape(node.attrs["groups"], -1, taps_y * taps_x * depth)

    @staticmethod
    def _windows(node: Node, x: Array) -> Array:
        """A view [images, rows, columns, channels, KH, KW]."""
        top, left, bottom, right = node.attrs["pads"]
        (stride_y, stride_x), (step_y, step_x) = node.attrs["strides"], node.attrs["dilations"]
        _, taps_y, taps_x, _ = node.params["weights"].shape
        padded = x = x.reshape(-1, *x.shape[-3:])
        if top or left or bottom or right:
            count, height, width, channels = x.shape
            shape = (count, top + height + bottom, left + width + right, channels)
            padded = np.full(shape, node.params.get("fill", 0), x.dtype)
            padded[:, top : top + height, left : left + width] = x
        span = ((taps_y - 1) * step_y + 1, (taps_x - 1) * step_x + 1)
        windows = sliding_window_view(padded, span, axis=(1, 2))
        return windows[:, ::stride_y, ::stride_x, :, ::step_y, ::step_x]

    def part(self, layer: Layer, axis: int, span: range) -> Part | None:
        if axis in (1, 2):
            return window_part(layer, axis, span, layer.node.params["weights"].shape[1:3])
        return super().part(layer, axis, span)

    def convolution(self, layer: Layer) -> Convolution:
        attrs = layer.node.attrs
        strides, dilations, pads = (tuple(attrs[key]) for key in ("strides", "dilations", "pads"))
        shapes = layer.input.shape, layer.output.shape
        weights = layer.node.params["weights"]
        return Convolution(layer, *shapes, weights, strides, dilations, pads, attrs["groups"])

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        return conv_cases(self, rng)


class Dense(Weighted):
    """Fully connected layer on the last axis.

    x [...,C]. Params: `weights` [O,C] and `bias` [O].
    """

    name = "dense"

    def output_shape(self, node: Node, shape: Shape) -> Shape:
        weights = parameter(node, "weights")
        fits = weights.size and weights.shape[1:] == shape[-1:]
        require(fits, f"weights {weights.shape} do not fit the input {shape}")
        return (*shape[:-1], len(weights))

    def patches(self, node: Node, x: Array, picks: Array | None = None) -> Array:
        rows = x.reshape(1, -1, x.shape[-1])
        return rows if picks is None else rows[:, picks]

    def convolution(self, layer: Layer) -> Convolution:
        weights = layer.node.params["weights"]
        channels, depth = weights.shape
        rows = layer.input.size // depth
        shapes = (1, rows, 1, depth), (1, rows, 1, channels)
        return Convolution(layer, *shapes, weights.reshape(channels, 1, 1, depth))

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        return dense_cases(self, rng)


def convolution_of(layer: Layer) -> Convolution | None:
    """None if it is a layer of another kind."""
    operator = operator_of(layer.node)
    return operator.convolution(layer) if isinstance(operator, Weighted) else None


OPERATORS = [Conv(), Dense()]
