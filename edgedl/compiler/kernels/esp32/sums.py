"""How a layer's 40-bit sums start and end (mac16.hpp)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from edgedl.core.numerics import Array
from edgedl.ops.conv_layer import Convolution

HEADER_BYTES = 8
_SUM_BITS = 40
_LONGEST_SHIFT = 32  # of a pair of registers


def fit(largest: Array | float, shifts: Array | int) -> bool:
    """Whether sums of these magnitudes fit the unit, and fit a register after their shifts."""
    if np.min(shifts) < 0 or np.max(shifts) > _LONGEST_SHIFT:
        return False
    return bool(np.all(largest < np.exp2(np.minimum(shifts + 32, _SUM_BITS) - 1)))


@dataclass(frozen=True)
class Sums:
    """An output is ((sum >> shift) + (residual << residual_shift)) >> late_shift."""

    conv: Convolution
    lift: int  # int8 weights are multiplied as the upper bytes of int16
    shifts: Array
    residual_shifts: Array
    late_shifts: Array

    @classmethod
    def of(cls, conv: Convolution) -> Sums | None:
        """None unless every input's sum fits, and fits a register after its shift."""
        lift = 8 if conv.weights.dtype == np.int8 else 0
        whole = conv.shifts + lift
        residual = conv.residual_shifts + lift if conv.has_residual else whole
        early = np.minimum(whole, residual)
        late = whole - early
        if conv.layer.rounding != "half_up" or late.max() >= _LONGEST_SHIFT:
            return None
        if not fit(conv.sum_bounds() * 2**lift + np.exp2(whole - 1), early):
            return None
        return cls(conv, lift, early, residual - early, late)

    def headers(self) -> Array:
        """For each channel, the bytes of its bias and its three shifts."""
        halves = 1 << self.shifts + self.late_shifts >> 1
        biases = ((self.conv.bias << self.lift) + halves).astype("<i8")[:, None].view(np.uint8)
        shifts = self.shifts, self.residual_shifts, self.late_shifts
        return np.column_stack([biases[:, : _SUM_BITS // 8], *shifts]).astype(np.uint8)
