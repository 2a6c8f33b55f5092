"""What the choice of a kernel depends on."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.kernels.sliding import as_one_row
from edgedl.core.numerics import Array
from edgedl.ops.conv_layer import Convolution

_MOST_WIDE_PRODUCTS = 1 << 16  # that a WideSum can hold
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
        return cls(as_one_row(conv), hints, shifts, lift, conv.residual_shifts + lift, wide)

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
        in_bytes = all(kind.itemsize == 1 for kind in layer.inputs[1:] + layer.outputs)
        return in_bytes and layer.rounding == "half_up" and not (self.lifted or self.wide)

    @property
    def scratch_budget(self) -> int:
        """Bytes to spend on doing more pixels for each pass over the weights."""
        # Weights that crowd the cache come from the flash again on each pass.
        return 4096 if self.conv.weights.nbytes > _FLASH_CACHE_BYTES // 2 else 1024

    def product_cost(self) -> int:
        """Instructions to multiply and add."""
        return 4 if self.wide else 2

    def weight_cost(self) -> int:
        """Instructions to load a weight. Xtensa has to extend a signed byte."""
        return 2 if self.few_registers and self.conv.weights.itemsize == 1 else 1

    def write_cost(self, direct: bool) -> int:
        """Instructions to start a sum, and to write it as an output."""
        return 7 if direct else 50 if self.wide else 18

    def output_cost(self, lanes: int) -> int:
        """The same for all of a pixel's outputs. A block that is not full is never direct."""
        rest = len(self.conv.weights) // self.conv.groups % lanes * self.conv.groups
        full = len(self.conv.weights) - rest
        return full * self.write_cost(self.direct) + rest * self.write_cost(direct=False)

    def channel_table(self) -> Array:
        """A `Channel` for each output channel, as two integers."""
        biases = (self.conv.bias << self.product_shifts) + (1 << self.shifts >> 1)
        if self.conv.has_residual and self.conv.layer.inputs[1].dtype == "int8":
            biases -= 128 << self.residual_shifts  # the kernels read it plus 128
        shifts = self.shifts | self.product_shifts << 8 | self.residual_shifts << 16
        return np.stack([biases, shifts], 1).astype(np.int64 if self.wide else np.int32)
