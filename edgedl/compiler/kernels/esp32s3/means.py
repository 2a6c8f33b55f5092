"""Sums and means over neighbouring axes, such as a global average pool (pie_mean.cpp)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from edgedl.compiler.costs import Work, repeated
from edgedl.compiler.kernels.esp32s3.loops import VECTOR_BYTES
from edgedl.compiler.kernels.offer import Offer
from edgedl.core.graph import Layer, Shape
from edgedl.core.numerics import integer_range
from edgedl.ops import operator_of
from edgedl.ops.base import Call, stored_bounds
from edgedl.ops.pooling import AveragePool, sliding_of
from edgedl.ops.reduction import ReduceMean, ReduceSum

_LANES = VECTOR_BYTES // 2
_LEAST_CHANNELS = 3  # with fewer, the portable kernel is as quick
_BAND_BYTES, _LEAST_BAND = 2048, 4


@dataclass
class Mean(Offer):
    layer: Layer
    sizes: Shape  # images, pixels, channels
    division: list[int]  # all of `Division` but the bounds

    kernel = "pie_mean"

    def __post_init__(self) -> None:
        self.variant = self.layer.output.itemsize
        self._blocks = -(-self.sizes[2] // _LANES)
        band = max(_BAND_BYTES // (self._blocks * VECTOR_BYTES), _LEAST_BAND)
        self._band = min(band, self.sizes[1])

    def work(self) -> Work:
        images, pixels, channels = self.sizes
        bands = -(-pixels // self._band)
        image = {
            "images": 1,
            "bands": bands,
            "blocks": bands * self._blocks,
            "vectors": pixels * self._blocks,
            "outputs": channels,
        }
        image["ragged pixels"] = pixels * (channels % VECTOR_BYTES > 0)
        return Work(self.kernel, {"calls": 1, **repeated(image, images)})

    def call(self) -> Call:
        division = np.array(self.division).astype(np.int32).tolist()
        params = [*self.sizes, self._band, *division, *stored_bounds(self.layer)]
        scratch_bytes = (self._band + 3) * self._blocks * VECTOR_BYTES
        return Call(self.kernel, params, scratch_bytes=scratch_bytes)


def mean_offers(layer: Layer) -> Iterator[Mean]:
    operator = operator_of(layer.node)
    if not (isinstance(operator, ReduceMean | ReduceSum) or _is_global_average(layer)):
        return
    sizes = reduced_sizes(layer)
    if not sizes or layer.rounding != "half_up":
        return
    if division := _division(layer, sizes[1], sizes[1] if operator.averages else 1):
        yield Mean(layer, sizes, division)


def reduced_sizes(layer: Layer) -> Shape | None:
    """The input as [images, pixels, channels], if just the pixels become one, and lanes pay."""
    shape, kept = layer.input.shape, layer.output.shape
    axes = [axis for axis, size in enumerate(shape) if size != kept[axis]]
    if not axes or prod(kept[axes[0] : axes[-1] + 1]) > 1:
        return None
    start, end = axes[0], axes[-1] + 1
    sizes = prod(shape[:start]), prod(shape[start:end]), prod(shape[end:])
    return sizes if sizes[2] >= _LEAST_CHANNELS else None


def _is_global_average(layer: Layer) -> bool:
    if not isinstance(operator_of(layer.node), AveragePool):
        return False
    taps, _, dilations, before, after = sliding_of(layer.node)
    is_plain = dilations == (1, 1) and before == after == (0, 0)
    return is_plain and taps == layer.input.shape[1:3]


def _division(layer: Layer, pixels: int, count: int) -> list[int] | None:
    """None unless every total is an int32, and every dividend an unsigned word."""
    shift = layer.output.exponent - layer.input.exponent
    factor, divisor = 1 << max(-shift, 0), count << max(shift, 0)
    low, high = (end * pixels * factor for end in integer_range(layer.input.dtype))
    offset = low // divisor  # so many divisors are added, to keep the dividend from going below 0
    bias = divisor // 2 - offset * divisor
    if max(high + bias, divisor) >= 1 << 32 or max(-low, high) >= 1 << 31:
        return None
    return [factor, bias, divisor, offset]
