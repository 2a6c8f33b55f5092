"""Any convolution, a strip of one output row at a time (mac16_conv.cpp)."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from math import ceil, prod

import numpy as np

from edgedl.compiler.costs import Work
from edgedl.compiler.kernels.esp32.sums import Sums
from edgedl.compiler.kernels.offer import Offer
from edgedl.compiler.kernels.sliding import lead_of
from edgedl.core.numerics import Array
from edgedl.ops.base import Call

READ_AHEAD = 4  # inputs past the last window, and bytes past the last record
_BYTE_ORDER = [2, 0, 3, 1]  # of each four int8 weights
STRIP_BYTES = 3900
_FREE_PADDING_BYTES = 1024


class Loop(IntEnum):
    SINGLE, EXPANDED, WIDE = range(3)


def rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


@dataclass
class Strips(Offer):
    sums: Sums
    loop: Loop
    kernel = "mac16_conv"

    def __post_init__(self) -> None:
        conv = self.conv = self.sums.conv
        _, rows, columns, channels = conv.weights.shape
        self.variant = self.loop.name
        self.column = rounded_up(rows * channels, 2)
        self.depth = rounded_up(columns * self.column, 16 if self.loop == Loop.SINGLE else 4)
        self.shares_columns = conv.dilations[1] == 1 and conv.strides[1] < columns
        self.step = (conv.strides[1] if self.shares_columns else columns) * self.column
        room = 0 if self.loop == Loop.SINGLE else max(STRIP_BYTES // 2 - self.depth, 0)
        self.strips = ceil(conv.output_shape[2] / (room // self.step + 1))  # in a row
        self.width = ceil(conv.output_shape[2] / self.strips)  # of a strip, in pixels

    def work(self) -> Work:
        conv = self.conv
        channels, rows, columns, inputs = conv.weights.shape
        strips, outputs = prod(conv.output_shape[:2]) * self.strips, prod(conv.output_shape)
        stagings = strips * conv.groups
        copies = stagings * rows * (1 if self.shares_columns else columns)
        staged = stagings * self._staged()
        counts = {
            "calls": 1,
            "stagings": stagings,
            "copies": copies,
            "copied channels": copies * inputs,
            "staged": staged,
            "staged of few channels": staged * (inputs < 8),
            "signed": staged * (conv.layer.input.dtype == "int8"),
            "filters": strips * channels,
            "weights": strips * channels * self.depth,
            "outputs": outputs,
            "residuals": outputs * conv.has_residual,
            "products": outputs * self.depth,
        }
        return Work(f"{self.kernel} {self.loop.name.lower()}", counts)

    def excess_bytes(self) -> int:
        weights = self.conv.weights
        waste = len(weights) * self.depth * weights.itemsize - weights.nbytes
        return max(waste - max(weights.nbytes // 3, _FREE_PADDING_BYTES), 0)

    def call(self) -> Call:
        conv = self.conv
        records = np.hstack([self.sums.headers(), self._weights()]).ravel()
        constants = [np.pad(records, (0, READ_AHEAD)).view("<i4")]
        if conv.pads_with_fill:
            constants.append(conv.fill)
        # One group is written before the next one is read.
        overlaps = {0: lead_of(conv, lag=self.width if conv.groups > 1 else 0)}
        if conv.has_residual and conv.layer.inputs[1].itemsize == conv.layer.output.itemsize:
            overlaps[1] = 0
        expanded = rounded_up(self.depth, 8) if self.loop == Loop.EXPANDED else 0
        scratch_bytes = 2 * (expanded + self._staged() + READ_AHEAD)
        params = [*conv.geometry(), int(self.loop), self.width, self.column, self.depth]
        return Call(self.kernel, params, constants, scratch_bytes, overlaps)

    def _staged(self) -> int:
        return (self.width - 1) * self.step + self.depth

    def _weights(self) -> Array:
        """Each channel's bytes."""

        def padded(array: Array, size: int) -> Array:
            return np.pad(array, [(0, 0), (0, size - array.shape[1])])

        channels, rows, _, inputs = self.conv.weights.shape
        columns = self.conv.weights.transpose(0, 2, 1, 3).reshape(-1, rows * inputs)
        windows = padded(padded(columns, self.column).reshape(channels, -1), self.depth)
        if self.loop != Loop.WIDE:
            windows = windows.reshape(-1, 4)[:, _BYTE_ORDER]
        return np.ascontiguousarray(windows).view(np.uint8).reshape(channels, -1)


def strip_offers(sums: Sums) -> Iterator[Offer]:
    if sums.conv.weights.dtype == np.int16:
        yield Strips(sums, Loop.WIDE)
        return
    yield Strips(sums, Loop.EXPANDED)
    if not sums.conv.has_residual:
        yield Strips(sums, Loop.SINGLE)
