"""A value's units, and the layers that convert between units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.passes.editor import Editor


@dataclass(frozen=True)
class Units:
    """The source model's value is the new one times `scale`, plus `offset`.

    Both have the value's rank, and an axis of 1 wherever neither varies.
    """

    scale: Array
    offset: Array

    @classmethod
    def of(cls, scale: ArrayLike, offset: ArrayLike, shape: Shape) -> Units:
        pair = np.array([np.broadcast_to(array, shape) for array in (scale, offset)], np.float64)
        for axis in range(1, pair.ndim):
            first = pair.take([0], axis)
            pair = first if np.all(pair == first) else pair
        return cls(*pair)

    @property
    def axes(self) -> list[int]:
        """Those along which they vary."""
        return [axis for axis, size in enumerate(self.scale.shape) if size > 1]

    @property
    def are_plain(self) -> bool:
        return bool(np.all(self.scale == 1) and not self.offset.any())

    def taken_off(self, real: Array) -> Array:
        return ((real - self.offset) / self.scale).astype(np.float32)

    def along(self, axis: int, shape: Shape) -> Array | None:
        """The scale and the offset for each index of an axis, if they vary along no other."""
        if self.axes not in ([], [axis % len(shape)]):
            return None
        return np.array([np.resize(array, shape[axis]) for array in (self.scale, self.offset)])


@dataclass(frozen=True)
class Extremes:
    """Of each element of a value, over the samples."""

    low: Array
    high: Array

    @property
    def magnitude(self) -> float:
        return float(max(-self.low.min(), self.high.max()))

    def along(self, axis: int | None) -> Extremes:
        """Of each index of one axis, or of the whole value."""
        kept = () if axis is None else (axis % self.low.ndim,)
        others = tuple(other for other in range(self.low.ndim) if other not in kept)
        return Extremes(self.low.min(others, keepdims=True), self.high.max(others, keepdims=True))

    def by_channel(self) -> Extremes:
        """Along the last axis, unless the channels are much alike."""
        each, whole = self.along(-1), self.along(None)
        return each if each.fitted().scale.min() * 4 < whole.fitted().scale.min() else whole

    def centred(self) -> Units:
        """The units that bring each range to -1..1. A constant gets the least scale."""
        return _units((self.high - self.low) / 2, (self.low + self.high) / 2)

    def fitted(self) -> Units:
        """The same, but with an offset only where zero is far away: it does not pass a product."""
        half, middle = (self.high - self.low) / 2, (self.low + self.high) / 2
        offset = np.where(np.abs(middle) > 3 * half, middle, 0)
        return _units(half + np.abs(middle - offset), offset)

    def most_unlike_axis(self) -> int:
        """Among equals the last, since weights absorb its units."""
        narrowest = [self.along(axis).fitted().scale.min() for axis in range(self.low.ndim)]
        return max(axis for axis, scale in enumerate(narrowest) if scale <= 2 * min(narrowest))

    def evened(self) -> Units:
        return self.along(self.most_unlike_axis()).fitted()

    def contrast(self, units: Units) -> float:
        """How much finer than the whole value's magnitude these units make the finest step."""
        return self.magnitude / float(np.abs(units.scale).min())


def _units(scale: Array, offset: Array) -> Units:
    least = scale[scale > 0].min() if scale.any() else 1
    scale, offset = np.array([np.where(scale > 0, scale, least), offset], np.float32)
    return Units.of(scale, offset, scale.shape)


def converted(editor: Editor, value: str, has: Units, wanted: Units) -> str:
    """Adds layers that give the value in other units."""
    shape = editor.shape(value)
    change = Units.of(has.scale / wanted.scale, (has.offset - wanted.offset) / wanted.scale, shape)
    by_channel = change.along(-1, shape)
    if by_channel is None or not (change.axes or change.offset.any()):
        for op, array, neutral in (("mul", change.scale, 1), ("add", change.offset, 0)):
            if np.any(array != neutral):
                constant = editor.constant(f"{value}/{op}/constant", array)
                value = editor.insert(op, f"{value}/{op}", [value, constant], {})
        return value
    # As weights, each channel's scale has an exponent of its own.
    scale, offset = by_channel.astype(np.float32)
    params = {"weights": scale.reshape(-1, 1, 1, 1), "bias": offset}
    window = {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4, "groups": shape[-1]}
    pixels = editor.reshaped(value, (1, 1, int(np.prod(shape[:-1])), shape[-1]))
    return editor.reshaped(editor.insert("conv", f"{value}/units", [pixels], window, params), shape)
