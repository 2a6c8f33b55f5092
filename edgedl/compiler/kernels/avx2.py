"""The host's fast paths, in cython/kernels/."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from math import gcd, prod

import numpy as np

from edgedl.compiler.costs import Work
from edgedl.compiler.kernels.offer import Hints, Offer, evened
from edgedl.core.graph import Layer
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.ops.conv import convolution_of
from edgedl.ops.conv_layer import Convolution

_LANES = 16
_LANE_ORDER = [0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15]  # of `Block`
_TILE_PIXELS, _WORD_TILE_PIXELS = 4, 6
_VECTOR_BYTES, _SLACK_BYTES, _SUSPECT_BYTES = 32, 64, 16
_BAND_BYTES = 16384  # half of the first cache
_MOST_WIDE_STEPS = (1 << 16) - 1
# The mean magnitude of inputs from which repairs cost more than products of bytes save.
_LOUD = {"uint8": 64, "int8": 32}
_MAPS = "add", "mul"  # portable kernels whose calls maps_avx2.cpp takes


class Method(IntEnum):
    BYTES, WORDS, BYTE_WEIGHTS, DEPTHWISE = range(4)


_IN_WORDS = Method.WORDS, Method.DEPTHWISE  # whose weights are int16


def offers(layer: Layer, hints: Hints) -> Iterator[Offer]:
    if conv := convolution_of(layer):
        yield from _convolutions(_as_one_column(conv), hints)
    elif (call := operator_of(layer.node).lower(layer)) and call.kernel in _MAPS:
        yield _Map(call)


class _Map(Offer):
    def __init__(self, portable: Call) -> None:
        self.kernel, self._portable = f"{portable.kernel}_avx2", portable

    def work(self) -> Work:
        return Work(self.kernel, {})

    def call(self) -> Call:
        return replace(self._portable, kernel=self.kernel)


def _convolutions(conv: Convolution, hints: Hints) -> Iterator[Offer]:
    """The quickest first."""
    is_depthwise = conv.groups == conv.input_shape[3] == conv.output_shape[3] > 1
    general = _Avx2(conv, Method.DEPTHWISE if is_depthwise else Method.WORDS)
    if not (is_depthwise or general.wide or general.lift.any()) and conv.weights.dtype == np.int8:
        if conv.groups == 1 and _has_quiet_bytes(conv, hints):
            yield _Avx2(conv, Method.BYTES)
        if prod(conv.output_shape[1:3]) == 1:
            yield _Avx2(conv, Method.BYTE_WEIGHTS)
    if general.holds_sums():
        yield general


def _has_quiet_bytes(conv: Convolution, hints: Hints) -> bool:
    kind = conv.layer.input
    if kind.itemsize > 1 or hints.input is None:
        return kind.itemsize == 1 and conv.input_shape[3] > 4  # fewer channels are a picture's
    return bool(hints.input.mean_magnitude / 2.0**kind.exponent < _LOUD[kind.dtype])


class _Avx2(Offer):
    kernel = "conv_avx2"

    def __init__(self, conv: Convolution, method: Method) -> None:
        self._conv, self._method = conv, method
        self._depthwise = method == Method.DEPTHWISE
        self._staged = np.dtype(conv.layer.input.dtype if method == Method.BYTES else np.int16)
        self._columns = conv.pads[1] + conv.input_shape[2] + conv.pads[3]
        self._pixel_bytes = conv.input_shape[3] * self._staged.itemsize
        # Products that are coarser than the residual or the output are shifted left first.
        self.lift = np.maximum(-np.minimum(conv.residual_shifts, conv.shifts), 0)
        self._shifts = conv.shifts + self.lift

    @cached_property
    def wide(self) -> bool:
        """Otherwise the weights take the lift."""
        weights = self._conv.weights
        lift_fits = self.lift.max() <= 16 - 8 * weights.itemsize
        return self._method in _IN_WORDS and not (self._largest_sum < 2**31 and lift_fits)

    def holds_sums(self) -> bool:
        if not self.wide:
            return True
        overflows = (self._steps == np.iinfo(np.int16).min).all(2).any()  # in vpmaddwd itself
        is_short = self._steps.shape[1] <= _MOST_WIDE_STEPS
        return self._largest_sum < 2**62 and is_short and not overflows

    def work(self) -> Work:
        """None, so that it beats the scalar kernels, whose estimates are for a chip."""
        return Work(self.kernel, {})

    def call(self) -> Call:
        conv, method, merged = self._conv, self._method, self._merged_pixels()
        batch, height, width, channels = conv.output_shape
        groups, row_bytes = 1 if self._depthwise else conv.groups, self._columns * self._pixel_bytes
        band = self._band(row_bytes)
        rows = (band - 1) * conv.strides[0] + (conv.weights.shape[1] - 1) * conv.dilations[0] + 1
        corners = np.add.outer(
            np.arange(band) * conv.strides[0] * row_bytes,
            np.arange(0, width, merged) * conv.strides[1] * self._pixel_bytes,
        )
        steps, in_bytes = self._steps, method == Method.BYTES
        if in_bytes and self._staged == np.int8:
            steps = steps.view(np.uint8) ^ 128
        elif method in _IN_WORDS:
            steps = (
                steps.astype(np.int16)
                << (self.lift * (not self.wide)).astype(np.int16)[:, None, None]
            )
        padding = (row_bytes + _VECTOR_BYTES) // self._staged.itemsize
        constants = [
            _by_lanes(np.tile(steps, (merged, 1, 1)), groups),
            _by_lanes(np.tile(self._scalings(), (merged, 1, 1)), groups).view(np.int32),
            corners.ravel().astype(np.int32),
            self._starts.astype(np.int32),
            np.tile(conv.fill, padding // len(conv.fill) + 1)[:padding].astype(self._staged),
            _largest_weights(steps, len(self._starts)) if in_bytes else np.zeros(1, np.int8),
        ]
        shape = batch, height, width // merged, channels * merged
        params = [*replace(conv, output_shape=shape, groups=groups).geometry(), band, rows]
        run_steps = 1 if self._depthwise else steps.shape[1] // len(self._starts)
        params += [self._columns, run_steps, int(method), int(self.wide)]
        suspects = in_bytes * _TILE_PIXELS * steps.shape[1] * _SUSPECT_BYTES
        return Call(self.kernel, params, constants, rows * row_bytes + _SLACK_BYTES + suspects)

    @cached_property
    def _largest_sum(self) -> float:
        products, half = np.exp2(self.lift.clip(max=64)), np.exp2(self._shifts.clip(max=64) - 1)
        return float(((self._conv.sum_bounds() + 1) * products + half).max())

    @cached_property
    def _starts(self) -> Array:
        """Of each run of the window, in bytes from its corner."""
        conv = self._conv
        _, taps_y, taps_x, _ = conv.weights.shape
        starts = self._pixel_bytes * np.add.outer(
            np.arange(taps_y) * conv.dilations[0] * self._columns,
            np.arange(taps_x) * conv.dilations[1],
        )
        if self._depthwise:
            return np.pad(starts.ravel(), (0, starts.size % 2))
        return starts[:, 0] if conv.groups == conv.dilations[1] == 1 else starts.ravel()

    @cached_property
    def _steps(self) -> Array:
        """The weights as [channel, step, input]."""
        weights, size = self._conv.weights, 4 // self._staged.itemsize
        runs = weights.reshape(len(weights), 1 if self._depthwise else len(self._starts), -1)
        whole = np.pad(runs, [(0, 0), (0, 0), (0, -runs.shape[2] % size)])
        return whole.reshape(len(weights), -1, size)

    def _scalings(self) -> Array:
        """[channel, field, 1] of a `Scaling` or a `WideScaling`."""
        conv, shifts = self._conv, self._shifts
        bias = (conv.bias << self.lift) + (1 << shifts >> 1)
        to_even = (shifts > 0) * (conv.layer.rounding == "half_even")
        fields = np.stack([bias, shifts, conv.residual_shifts + self.lift, to_even, self.lift], 1)
        return (fields.astype(np.int64) if self.wide else fields[:, :4].astype(np.int32))[..., None]

    def _merged_pixels(self) -> int:
        """Neighbours that count as one pixel, so that a few channels fill a block."""
        _, _, width, channels = self._conv.output_shape
        adjoin = self._depthwise and self._conv.strides[1] == 1
        return gcd(_LANES // gcd(channels, _LANES), width) if adjoin else 1

    def _band(self, row_bytes: int) -> int:
        """Rows of output whose inputs stay in the cache, and mostly are not the next band's too."""
        conv = self._conv
        height, width = conv.output_shape[1:3]
        shared = (conv.weights.shape[1] - 1) * conv.dilations[0] + 1 - conv.strides[0]
        band = max(_BAND_BYTES // row_bytes, 4 * shared, 1) // conv.strides[0] or 1
        band = evened(height, band)
        tile = _WORD_TILE_PIXELS if self._method == Method.WORDS else _TILE_PIXELS
        whole_tiles = tile // gcd(width, tile)
        return min(band + -band % whole_tiles, height)


def _largest_weights(steps: Array, runs: int) -> Array:
    """For each input, a weight with which a pair saturates if it does in any channel."""
    if steps.dtype == np.uint8:
        largest = steps.max(0).clip(min=1)  # the kernel counts the inputs where it is not 0
    else:
        pairs = steps.reshape(len(steps), -1, 2).astype(np.int16)
        may_saturate = np.abs(pairs[..., :1] + pairs[..., 1:]) > 128
        largest = (-np.abs(pairs * may_saturate).max(0)).astype(np.int8)
    by_run = largest.reshape(runs, -1)
    return np.pad(by_run, [(0, 0), (0, -by_run.shape[1] % _VECTOR_BYTES)]).ravel()


def _as_one_column(conv: Convolution) -> Convolution:
    """A pointwise layer's bands may end at any pixel."""
    if conv.weights.shape[1:3] != (1, 1) or conv.strides != (1, 1) or any(conv.pads):
        return conv
    column = (1, prod(conv.input_shape[:3]), 1)
    shapes = (*column, conv.input_shape[3]), (*column, conv.output_shape[3])
    return replace(conv, input_shape=shapes[0], output_shape=shapes[1])


def _by_lanes(by_channel: Array, groups: int) -> Array:
    """[channels][a][b] as [groups][blocks][a][lanes][b], padded with zeros."""
    grouped = by_channel.reshape(groups, -1, *by_channel.shape[1:])
    padded = np.pad(grouped, [(0, 0), (0, -grouped.shape[1] % _LANES), (0, 0), (0, 0)])
    blocks = padded.reshape(-1, _LANES, *by_channel.shape[1:])[:, _LANE_ORDER]
    return blocks.transpose(0, 2, 1, 3).ravel()
