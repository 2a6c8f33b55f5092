"""Fits a layer's integer arithmetic into lanes, and proves that no sum saturates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgedl.compiler.kernels.esp32s3.loops import VECTOR_BYTES
from edgedl.compiler.kernels.esp32s3.staging import lane_offset
from edgedl.core.graph import Layer
from edgedl.core.numerics import Array, integer_range
from edgedl.ops.base import stored_bounds
from edgedl.ops.conv_layer import Convolution

KEPT_BITS = 16  # of a narrow sum, when a carried loop makes room
_MOST_BITS = 52  # of totals that are worked on here: float64 and int64 both hold them
_MOST_TERMS = 64
_LATEST_EARLY_SHIFT = KEPT_BITS - 7  # upper bits return in products with 2^7


@dataclass(frozen=True)
class Products:
    """Each output is `((weights @ x << lifts) + factors * residual + bias) >> shifts`, clamped."""

    layer: Layer
    weights: Array  # [O, KH, KW, C / groups]
    lifts: Array
    factors: Array
    bias: Array
    shifts: Array

    @classmethod
    def of(cls, conv: Convolution) -> Products | None:
        """None for ties to even, and for sums or shifts that are far beyond any lane."""
        lifts = np.maximum(-np.minimum(conv.residual_shifts, conv.shifts), 0)
        shifts = conv.shifts + lifts
        bits = max((np.log2(conv.sum_bounds() + 1) + lifts).max(), shifts.max() + 8)
        if conv.layer.rounding != "half_up" or bits >= _MOST_BITS:
            return None
        factors = conv.has_residual << (conv.residual_shifts + lifts)
        bias = (conv.bias << lifts) + (1 << shifts >> 1)
        return cls(conv.layer, conv.weights, lifts, factors, bias, shifts)

    @cached_property
    def extents(self) -> Array:
        """Of each channel's weights: the sums of those below and above 0, the least, the most."""
        rows = self.weights.reshape(len(self.weights), -1)
        sums = (part.sum(1, np.int64) for part in (rows.clip(max=0), rows.clip(min=0)))
        return np.stack([*sums, rows.min(1, initial=0), rows.max(1, initial=0)])


class Sums:
    """The same results from lanes of 20 or 40 bits, by channel, filled up to whole blocks.

    A lane gives `base + saturated(sum >> shift)`. One that is not `live` is only its base.
    """

    def __init__(self, products: Products, lane_bytes: int, least_lift: int = 0) -> None:
        layer = products.layer
        self.lanes = VECTOR_BYTES // lane_bytes
        self._limit = 1 << (20 * lane_bytes - 1)
        self._lane_range = integer_range(f"int{8 * lane_bytes}")
        offsets = [lane_offset(kind.dtype, lane_bytes) for kind in layer.inputs]
        lifts_to_come = np.maximum(least_lift - products.lifts, 0)
        # In the upper half of a wide lane, a byte of the residual takes fewer terms.
        self.residual_lift = 0
        is_widened = any(kind.itemsize < lane_bytes for kind in layer.inputs[1:])
        if is_widened and (products.factors << lifts_to_come).min() >= 1 << 8:
            self.residual_lift, offsets[1] = 8, lane_offset(layer.inputs[1].dtype, 1)
        self._ranges = [
            np.subtract(integer_range(kind.dtype), offset)
            for kind, offset in zip(layer.inputs, offsets, strict=True)
        ]

        def padded(by_channel: Array) -> Array:
            return np.pad(by_channel.astype(np.int64), (0, -len(by_channel) % self.lanes))

        self._extents = np.stack([padded(row) for row in products.extents])
        self.lifts, self.shifts = padded(products.lifts), padded(products.shifts)
        self.factors, self.bias = padded(products.factors), padded(products.bias)
        out_offset = lane_offset(layer.output.dtype, lane_bytes)
        self.bias += offsets[0] * (self._extents[:2].sum(0) << self.lifts)
        self.bias += offsets[-1] * self.factors - (out_offset << self.shifts)
        self.live, self.bases = np.ones(len(self.bias), bool), np.zeros_like(self.bias)

        self._settle_constants(np.subtract(stored_bounds(layer), out_offset), len(products.bias))
        self._split_bases()
        self._scale(padded(lifts_to_come))
        self._share_shifts()

    @property
    def terms(self) -> int:
        """How many products add the residual."""
        terms = -(-int(self.factors.max() >> self.residual_lift) // self._lane_range[1])
        return max(terms, 1) if len(self._ranges) == 2 else 0

    @cached_property
    def first_shifts(self) -> Array:
        """By block."""
        return (
            np.where(self.live, self.shifts, self.last_shifts.repeat(self.lanes))
            .reshape(-1, self.lanes)
            .min(1)
        )

    @cached_property
    def last_shifts(self) -> Array:
        return (self.shifts * self.live).reshape(-1, self.lanes).max(1)

    def fit(self, carried: bool = False) -> bool:
        """Whether the weights fit their lanes, and no sum can saturate, whatever the inputs are."""
        if self._weight_room().min() < 0 or self.terms > _MOST_TERMS:
            return False
        if not carried:
            return bool(self._largest().max() < self._limit)
        # A sum's upper bits are an int8, and have to fit the lane again after the early shift.
        upper = (self._largest().reshape(-1, self.lanes).max(1) >> KEPT_BITS) + 1
        returned = (upper << KEPT_BITS) + self._limit >> self.early_shifts()
        return bool(
            upper.max() < 128 and returned.max() < self._limit and self.carries().max() < 256
        )

    def early_shifts(self) -> Array:
        is_live = self.live.reshape(-1, self.lanes).any(1)
        return np.where(is_live, self.first_shifts, KEPT_BITS).clip(max=_LATEST_EARLY_SHIFT)

    def carries(self) -> Array:
        return 1 << (_LATEST_EARLY_SHIFT - self.early_shifts())

    def cuts(self, weights: Array) -> list[int] | None:
        """Before which vectors of `weights` [lane, vector, input] a carried loop has to make room.

        None if even the first one does not fit.
        """
        below, above = (part.sum(2) for part in (weights.clip(max=0), weights.clip(min=0)))
        lows, highs = self._span(below, above)
        start = self.bias % (1 << KEPT_BITS)
        low, high = (start + end * self.factors for end in self._ranges[-1])
        cuts = []
        for vector in range(weights.shape[1]):
            low, high = low + lows[:, vector], high + highs[:, vector]
            if max(-low.min(), high.max()) >= self._limit:
                cuts.append(vector)
                low, high = lows[:, vector], highs[:, vector] + (1 << KEPT_BITS)
        return None if 0 in cuts else cuts

    def _span(self, below: Array, above: Array) -> tuple[Array, Array]:
        """The least and the most that weights with these sums can add. Zero is between them."""
        low, high = self._ranges[0]
        return above * low + below * high, above * high + below * low

    def _totals(self) -> tuple[Array, Array]:
        """Bounds of each sum, and of each part of it that starts with the bias."""
        low, high = self._span(*(self._extents[:2] << self.lifts))
        least, most = self._ranges[-1]
        return self.bias + low + least * self.factors, self.bias + high + most * self.factors

    def _largest(self) -> Array:
        return np.abs(self._totals()).max(0)

    def _settle_constants(self, bounds: Array, channels: int) -> None:
        """Pruned channels have tiny weights, and so shifts and biases that no lane could take."""
        low, high = (np.clip(total >> self.shifts, *bounds) for total in self._totals())
        self.live = (low != high) & (np.arange(len(low)) < channels)
        self.bases = low * ~self.live
        for array in (self._extents, self.lifts, self.factors, self.bias, self.shifts):
            array *= self.live

    def _split_bases(self) -> None:
        """Where `sum >> shift` cannot saturate, most of the bias is added after the shift."""
        low, high = self._totals()
        bases = np.clip((low + high + (1 << self.shifts)) >> (self.shifts + 1), *self._lane_range)
        least, most = (low >> self.shifts) - bases, (high >> self.shifts) - bases
        bases *= (least >= self._lane_range[0]) & (most <= self._lane_range[1])
        self.bases += bases
        self.bias -= bases << self.shifts
        # Beyond a sum's bits, every shift gives its sign.
        self.shifts = np.minimum(self.shifts, np.frexp(self._largest())[1])

    def _weight_room(self) -> Array:
        """How many more times each lane's weights can be doubled."""
        ratios = np.abs(self._lane_range)[:, None] / np.abs(self._extents[2:]).clip(min=2.0**-20)
        return np.floor(np.log2(ratios.min(0))).astype(np.int64) - self.lifts

    def _share_shifts(self) -> None:
        """Doubles lanes to bring a block's shifts together, since each further one takes time."""
        sum_room = np.log2((self._limit - 1) / (self._largest() + 1))
        factor_room = np.log2(self._lane_range[1] / self.factors.clip(min=2.0**-20))
        factor_room += self.residual_lift
        room = np.minimum.reduce([self._weight_room(), sum_room, factor_room]).clip(min=0)
        furthest = np.where(self.live, self.shifts + room.astype(np.int64), _MOST_BITS)
        common = np.minimum(
            furthest.reshape(-1, self.lanes).min(1), self.shifts.reshape(-1, self.lanes).max(1)
        )
        self._scale(np.maximum(common.repeat(self.lanes) - self.shifts, 0))

    def _scale(self, doublings: Array) -> None:
        doublings = doublings * self.live
        self.lifts += doublings
        self.shifts += doublings
        self.bias <<= doublings
        self.factors <<= doublings
