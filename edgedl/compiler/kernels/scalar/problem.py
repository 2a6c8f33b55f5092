"""What the choice of a kernel depends on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.kernels.sliding import as_one_row
from edgedl.core.numerics import Array
from edgedl.ops.conv_layer import Convolution

_MOST_WIDE_PRODUCTS = 1 << 16  # that a WideSum can hold
_MOST_DIRECT_TOTAL = 2**46  # as `WideSum::shifted` takes it
_FLASH_CACHE_BYTES = 16 * 1024


@dataclass(frozen=True)
class Problem:
    """The shifts are those of `Channel` in conv_sums.hpp, and none is negative."""

    conv: Convolution
    hints: Hints
    shifts: Array
    product_shifts: Array
    residual_shifts: Array
    wide: bool  # the sums need 64 bits
    largest: float  # no total passes this magnitude

    @classmethod
    def of(cls, conv: Convolution, hints: Hints) -> Problem | None:
        """None if only the plain kernel can hold the layer's sums."""
        lift = np.maximum(-np.minimum(conv.residual_shifts, conv.shifts), 0)
        shifts = conv.shifts + lift
        products, half = np.exp2(lift.clip(max=64)), np.exp2(shifts.clip(max=64) - 1)
        largest = ((conv.sum_bounds() + 1) * products + half).max()
        wide = largest >= 2**31 or conv.weights.dtype != np.int8
        if largest >= 2**62 or (wide and conv.weights[0].size > _MOST_WIDE_PRODUCTS):
            return None
        return cls(
            as_one_row(conv), hints, shifts, lift, conv.residual_shifts + lift, wide, largest
        )

    @property
    def few_registers(self) -> bool:
        return self.hints.target.isa == "xtensa"

    @property
    def pixels(self) -> int:
        return prod(self.conv.output_shape[:3])

    @property
    def depth(self) -> int:
        """Products in one output."""
        return int(self.conv.weights[0].size)

    @property
    def lifted(self) -> bool:
        """Whether some channel's products are coarser than its residual or its output."""
        return bool(self.product_shifts.any())

    @property
    def direct(self) -> bool:
        """Whether the outputs can be written straight from the registers."""
        layer = self.conv.layer
        residual_bytes = {kind.itemsize for kind in layer.inputs[1:]}
        if layer.rounding != "half_up":
            return False
        if not self.wide:
            return residual_bytes <= {1}
        is_short = self.largest < _MOST_DIRECT_TOTAL and self.depth + 1 < _MOST_WIDE_PRODUCTS
        takes_residual = residual_bytes <= {2} and self.residual_shifts.max() < 32
        return is_short and takes_residual and not self.lifted

    @property
    def may_add_pairs(self) -> bool:
        """Whether any two of a channel's products fit 32 bits together."""
        weights = self.conv.weights.reshape(len(self.conv.weights), -1)
        lowest = (weights == -32768).sum(1) if weights.itemsize == 2 else np.zeros(1)
        return self.conv.layer.input.itemsize == 1 or bool(lowest.max() < 2)

    @cached_property
    def lifts_and_spans(self) -> tuple[Array, Array]:
        """By [y tap, channel]: what makes its weights unsigned, and the largest of them then."""
        lifts = -self.conv.weights.min((0, 2), initial=0).astype(np.int32)
        return lifts, lifts + self.conv.weights.max((0, 2), initial=1)

    @property
    def scratch_budget(self) -> int:
        """Bytes to spend on doing more pixels for each pass over the weights."""
        # Weights that crowd the cache come from the flash again on each pass.
        return 4096 if self.conv.weights.nbytes > _FLASH_CACHE_BYTES // 2 else 1024

    @cached_property
    def taps_on_input(self) -> tuple[Array, Array]:
        """For each output row, and for each column: its taps that are not in the padding."""
        conv = self.conv

        def along(axis: int) -> Array:
            starts = np.arange(conv.output_shape[1 + axis]) * conv.strides[axis] - conv.pads[axis]
            below = [
                -((starts - edge) // conv.dilations[axis])
                for edge in (0, conv.input_shape[1 + axis])
            ]
            return np.diff(np.clip(below, 0, conv.weights.shape[1 + axis]), axis=0)[0]

        return along(0), along(1)

    @property
    def met_taps(self) -> int:
        """Those of all pixels."""
        down, across = self.taps_on_input
        return self.conv.output_shape[0] * int(down.sum()) * int(across.sum())

    def channel_table(self) -> Array:
        """A `Channel` for each output channel, as two integers."""
        biases = (self.conv.bias << self.product_shifts) + (1 << self.shifts >> 1)
        if self.conv.has_residual and self.conv.layer.inputs[1].dtype == "int8":
            biases -= 128 << self.residual_shifts  # the kernels read it plus 128
        shifts = self.shifts | self.product_shifts << 8 | self.residual_shifts << 16
        if self.wide:
            shifts = shifts | biases >> 16 << 32
        return np.stack([biases, shifts], 1).astype(np.int64 if self.wide else np.int32)
