"""Packs a convolution for cython/kernels/conv_avx2.cpp, the host's fast path."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgedl.compiler.kernels.offer import Hints, Offer
from edgedl.core.graph import Layer
from edgedl.core.numerics import Array
from edgedl.ops.base import Call
from edgedl.ops.conv import convolution_of
from edgedl.ops.conv_layer import Convolution

_LANES = 8
_SLACK = 16  # elements that vector loads may read past the widened image


def offers(layer: Layer, hints: Hints) -> Iterator[Offer]:
    """Nothing if the layer needs more than 32-bit sums and plain right shifts."""
    if conv := convolution_of(layer):
        shifts = np.stack([conv.shifts, conv.residual_shifts])
        plain = shifts.min() >= 0 and shifts.max() <= 30
        if plain and (conv.sum_bounds() + (1 << conv.shifts >> 1)).max() < 2**31:
            yield _Avx2(conv)


@dataclass
class _Avx2(Offer):
    conv: Convolution
    kernel: str = "conv_avx2"

    def cost(self) -> float:
        return -np.inf  # the scalar estimates are for a chip, and mean nothing here

    def call(self) -> Call:
        return _packed(self.conv)


def _packed(conv: Convolution) -> Call:
    shifts, raises = conv.shifts, conv.residual_shifts
    half = (1 << shifts) >> 1
    to_even = (shifts > 0) * (conv.layer.rounding == "half_even")
    scaling = np.stack([conv.bias, raises, to_even, half - to_even, shifts], axis=1)

    _, height, width, channels = conv.input_shape
    top, left, bottom, right = conv.pads
    rows, columns = top + height + bottom, left + width + right
    out_channels, taps_y, taps_x, depth = conv.weights.shape
    starts = channels * np.add.outer(
        np.arange(taps_y) * conv.dilations[0] * columns, np.arange(taps_x) * conv.dilations[1]
    )
    depthwise = depth == 1 and out_channels == channels > 1
    if conv.groups == 1 and conv.dilations[1] == 1:
        starts = starts[:, 0]  # a row of the window is one run in memory
    runs = conv.weights.astype(np.int16).reshape(out_channels, starts.size, -1)
    runs = np.pad(runs, [(0, 0), (0, 0), (0, runs.shape[2] % 2)])
    pairs = runs.reshape(out_channels, -1, 2)
    groups = 1 if depthwise else conv.groups
    constants = [
        _by_lanes(pairs, groups),
        _by_lanes(scaling[..., None].astype(np.int32), groups),
        starts.ravel().astype(np.int32),
        conv.fill.astype(np.int16),
    ]
    params = [*conv.geometry(), rows, columns, runs.shape[2] // 2, int(depthwise)]
    return Call("conv_avx2", params, constants, 2 * (rows * columns * channels + _SLACK))


def _by_lanes(by_channel: Array, groups: int) -> Array:
    """[channels][a][b] as [groups][blocks of eight channels][a][8][b], padded with zeros."""
    grouped = by_channel.reshape(groups, -1, *by_channel.shape[1:])
    padded = np.pad(grouped, [(0, 0), (0, -grouped.shape[1] % _LANES), (0, 0), (0, 0)])
    return padded.reshape(-1, _LANES, *by_channel.shape[1:]).transpose(0, 2, 1, 3).ravel()
