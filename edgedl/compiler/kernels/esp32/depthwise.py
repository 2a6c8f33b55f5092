"""3x3 depthwise layers, one channel of a band of rows at a time (mac16_depthwise.cpp)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from edgedl.compiler.kernels.esp32.sums import Sums
from edgedl.compiler.kernels.offer import Offer
from edgedl.compiler.kernels.sliding import lead_by_channel
from edgedl.ops.base import Call

_TAPS = 3
_HEADER_BYTES = 6  # a filter has no use for the residual's shifts
_PLANE_BYTES = 3000


@dataclass
class Depthwise(Offer):
    sums: Sums
    kernel = "mac16_depthwise"

    def __post_init__(self) -> None:
        conv = self.conv = self.sums.conv
        self.pitch = 4 * self._reach(conv.output_shape[2], axis=1)
        most_rows = max(_PLANE_BYTES // self.pitch - _TAPS, 0) // conv.strides[0] + 1
        self.bands = ceil(conv.output_shape[1] / most_rows)
        self.band = ceil(conv.output_shape[1] / self.bands)

    def cost(self) -> float:
        batch, rows, columns, channels = self.conv.output_shape
        staging = self._reach(self.band, axis=0) * (self.pitch + 5)
        per_channel = self.bands * (staging + 35) + rows * (21 * columns + 8)
        return batch * (channels * per_channel + 400 * self.bands)

    def call(self) -> Call:
        conv = self.conv
        weights = conv.weights.reshape(-1, _TAPS**2).astype("<i2") << self.sums.lift
        filters = np.hstack([self.sums.headers()[:, :_HEADER_BYTES], weights.view(np.uint8)])
        return Call(
            self.kernel,
            [*conv.geometry(), self.band],
            [filters.ravel().view("<i4")],
            self._reach(self.band, axis=0) * self.pitch,
            {0: lead_by_channel(conv, self.band * conv.output_shape[2])},
        )

    def _reach(self, outputs: int, axis: int) -> int:
        return (outputs - 1) * self.conv.strides[axis] + _TAPS


def depthwise_offers(sums: Sums) -> Iterator[Offer]:
    conv = sums.conv
    is_3x3 = conv.weights.shape == (conv.groups, _TAPS, _TAPS, 1) and prod(conv.dilations) == 1
    has_inputs = max(conv.strides) <= _TAPS and max(conv.pads) < _TAPS  # in every window
    if is_3x3 and has_inputs and not (conv.has_residual or conv.pads_with_fill):
        yield Depthwise(sums)
