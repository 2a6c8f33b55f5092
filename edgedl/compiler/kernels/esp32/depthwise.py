"""Convolutions with one input channel in each group, a tile at a time (mac16_depthwise.cpp)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, prod

import numpy as np

from edgedl.compiler.costs import Work, repeated
from edgedl.compiler.kernels.esp32.sums import Sums
from edgedl.compiler.kernels.offer import Offer, evened
from edgedl.compiler.kernels.sliding import lead_by_channel, lead_of
from edgedl.core.numerics import Array
from edgedl.ops.base import Call

_3X3_HEADER_BYTES = 6  # the first weight takes the place of the residual's shifts
_PLANE_WORDS = 750
_FREE_LAG_BYTES = 4096
_READ_AHEAD = 2  # inputs of the window after a row's last


@dataclass(frozen=True)
class _Axis:
    inputs: int
    outputs: int
    taps: int
    stride: int
    dilation: int
    tile: int = 1  # outputs, which lie a dilation apart

    @property
    def reach(self) -> int:
        """A tile's places in the plane."""
        return (self.tile - 1) * self.stride + self.taps

    @property
    def extent(self) -> int:
        """From a tile's first output to its last."""
        return (self.tile - 1) * self.dilation + 1

    @property
    def tiles(self) -> int:
        blocks, rest = divmod(self.outputs, self.tile * self.dilation)
        return blocks * self.dilation + min(rest, self.dilation)

    @property
    def places(self) -> int:
        """Of all tiles."""
        return (self.outputs - self.tiles) * self.stride + self.tiles * self.taps

    @property
    def staged(self) -> float:
        """About how many of those are inputs."""
        padded = (self.outputs - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return self.places * min(self.inputs / padded, 1)

    def within(self, reach: int, extent: int) -> _Axis:
        """With the fewest tiles that keep to both, all of about one size."""
        outputs = ceil(self.outputs / self.dilation)
        most = max(min((reach - self.taps) // self.stride, (extent - 1) // self.dilation), 0) + 1
        return replace(self, tile=evened(outputs, most))


@dataclass
class Depthwise(Offer):
    sums: Sums
    is_transposed: bool  # the plane's rows are the image's columns
    kernel = "mac16_depthwise"

    def __post_init__(self) -> None:
        conv = self.conv = self.sums.conv
        window = conv.weights.shape[1:3]
        self.is_3x3 = window == (3, 3)
        self.variant = self.is_3x3, conv.layer.output.itemsize, self.is_transposed
        sizes = conv.input_shape[1:3], conv.output_shape[1:3]
        rows, columns = map(_Axis, *sizes, window, conv.strides, conv.dilations)
        # Whole rows come first, since the output can then follow the input closely.
        words, pixels = max(_PLANE_WORDS, 2 * prod(window)), self._most_pixels()
        self.columns = columns.within(words // rows.taps, pixels)
        is_whole = self.columns.tiles <= columns.dilation
        self.rows = rows.within(words // self.columns.reach, is_whole * pixels // columns.outputs)
        self.down, self.across = (self.rows, self.columns)[:: -1 if self.is_transposed else 1]

    def work(self) -> Work:
        conv, down, across = self.conv, self.down, self.across
        tiles, filters = down.tiles * across.tiles, len(conv.weights)
        fills, staged = conv.groups if conv.pads_with_fill else 1, conv.groups * down.staged
        outputs = filters * down.outputs * across.outputs
        tap_rows = 0 if self.is_3x3 else outputs * down.taps
        image = {
            "tiles": tiles,
            "filled places": fills * down.places * across.places,
            "planes": conv.groups * tiles,
            "staged rows": staged * across.tiles,
            "staged": staged * across.staged,
            "signed": staged * across.staged * (conv.layer.input.dtype == "int8"),
            "filters": filters * tiles,
            "rows": filters * down.outputs * across.tiles,
            "outputs": outputs,
            "tap rows": tap_rows,
            "tap pairs": tap_rows * ceil(across.taps / 2),
        }
        loop = self.kernel + " 3x3" * self.is_3x3
        return Work(loop, {"calls": 1, **repeated(image, conv.input_shape[0])})

    def call(self) -> Call:
        conv, across = self.conv, self.across
        constants = [self._filters().ravel().view("<i4")]
        if conv.pads_with_fill:
            constants.append(conv.fill.astype(np.int16))
        words = self.down.reach * across.reach + min(across.stride, across.reach) + _READ_AHEAD
        params = [*conv.geometry(), self.rows.tile, self.columns.tile, int(self.is_transposed)]
        return Call(self.kernel, params, constants, 4 * words, {0: self._lead()})

    def _filters(self) -> Array:
        """Each output channel's bytes."""
        headers, weights = self.sums.headers(), self.conv.weights[..., 0].astype("<i2")
        if self.is_transposed:
            weights = weights.swapaxes(1, 2)
        if self.is_3x3:
            headers = headers[:, :_3X3_HEADER_BYTES]
        else:
            weights = np.pad(weights, [(0, 0), (0, 0), (0, self.across.taps % 2)])
        lifted = np.ascontiguousarray(weights << self.sums.lift).reshape(len(weights), -1)
        return np.hstack([headers, lifted.view(np.uint8)])

    def _replaces_itself(self) -> bool:
        """Whether each channel of a tile can be written over that channel's inputs."""
        conv = self.conv
        is_as_large = conv.layer.input.itemsize == conv.layer.output.itemsize
        return is_as_large and len(conv.weights) == conv.groups and prod(conv.dilations) == 1

    def _most_pixels(self) -> int:
        """From a tile's first output to its last. The arena may have to grow by as many."""
        layer, (images, rows, columns, channels) = self.conv.layer, self.conv.output_shape
        if self._replaces_itself():
            return rows * columns
        lag_bytes = max(layer.input.nbytes, layer.output.nbytes) // (4 * images)
        return max(lag_bytes, _FREE_LAG_BYTES) // (channels * layer.output.itemsize)

    def _lead(self) -> int:
        if self._replaces_itself():
            return lead_by_channel(self.conv, self.rows.tile * self.columns.tile)
        lag = (self.rows.extent - 1) * self.columns.outputs + self.columns.extent
        return lead_of(self.conv, lag)


def depthwise_offers(sums: Sums) -> Iterator[Offer]:
    if sums.conv.weights.shape[3] == 1 and not sums.conv.has_residual:
        yield from (Depthwise(sums, is_transposed) for is_transposed in (False, True))
