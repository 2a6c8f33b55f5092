"""How inputs are staged in the scratch: in whole vectors, as int8 or int16, between padding."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from edgedl.compiler.costs import Counts, repeated
from edgedl.compiler.kernels.esp32s3.loops import VECTOR_BYTES
from edgedl.compiler.planner import aligned
from edgedl.core.graph import Shape
from edgedl.core.numerics import Array


def lane_offset(dtype: str, lane_bytes: int) -> int:
    """What an element loses on its way into a lane: a narrow one holds uint8 less 128."""
    return 128 if dtype == "uint8" and lane_bytes == 1 else 0


class Copy(NamedTuple):
    """The struct of this name in pie_copy.hpp."""

    flip: int = 0
    advance: int = 0
    source_step: int = 0
    target_step: int = 0
    vectors: int = 0
    widens: int = 0
    lifts: int = 0

    @classmethod
    def of(cls, dtype: str, lane_bytes: int, elements: int, steps: tuple[int, int]) -> Copy:
        """For runs of `elements`, with `steps` bytes between them in the source and the target."""
        vectors = aligned(elements * lane_bytes) // VECTOR_BYTES
        widens = lane_bytes > np.dtype(dtype).itemsize
        return cls(128 * (dtype == "uint8"), VECTOR_BYTES, *steps, vectors, int(widens))

    def counts(self) -> Counts:
        """For one run."""
        loads = self.vectors / (1 + self.widens)
        is_apart = (
            not self.target_step == VECTOR_BYTES * self.vectors == self.source_step << self.widens
        )
        return {
            "copies": is_apart,
            "loads": loads,
            "widened loads": loads * self.widens,
            "unaligned loads": loads * (is_apart and self.source_step % VECTOR_BYTES > 0),
        }


@dataclass(frozen=True)
class Window:
    """How a window slides over an input. Pairs are (down, across)."""

    input_shape: Shape  # [N, H, W, C]
    output_shape: Shape
    taps: Shape
    strides: Shape
    dilations: Shape
    pads: Shape  # before the input
    fill: Array  # what the padding holds in each channel, in the input's type

    def upright(self) -> Window:
        """The same with its pixels one below the other, if they can be, so as to fit any band."""
        batch, height, width, channels = self.input_shape
        if self.taps == self.strides == (1, 1) and self.output_shape[:3] == self.input_shape[:3]:
            column = (1, prod(self.input_shape[:3]), 1)
            shapes = (*column, channels), (*column, self.output_shape[3])
            return replace(self, input_shape=shapes[0], output_shape=shapes[1])
        if not height == self.taps[0] == self.output_shape[1] == 1 or self.pads[0]:
            return self
        shapes = (batch, width, 1, channels), (batch, self.output_shape[2], 1, self.output_shape[3])
        pairs = self.taps[::-1], self.strides[::-1], self.dilations[::-1], self.pads[::-1]
        return Window(*shapes, *pairs, self.fill)


class Rows:
    """The staged rows of a window's input. A dense pixel is not filled up to whole vectors."""

    def __init__(self, window: Window, lane_bytes: int, dense: bool = False) -> None:
        self.window, self.lane_bytes = window, lane_bytes
        _, _, width, channels = window.input_shape
        _, out_height, out_width, _ = window.output_shape
        (taps_y, taps_x), (stride_y, stride_x) = window.taps, window.strides
        self.pixel_bytes = channels * lane_bytes if dense else aligned(channels * lane_bytes)

        # Rows that no window meets are left out.
        steps = stride_y * (out_height > 1), window.dilations[0] * (taps_y > 1)
        self.skip = gcd(*steps) or 1
        self.stride, self.dilation = max(steps[0] // self.skip, 1), steps[1] // self.skip
        self.reach = (taps_y - 1) * self.dilation + 1

        columns = (out_width - 1) * stride_x + (taps_x - 1) * window.dilations[1] + 1
        left, right = window.pads[1], max(columns - window.pads[1] - width, 0)
        self.pads_sides = left + right > 0
        self.margin = aligned(left * self.pixel_bytes)
        self.origin = self.margin - left * self.pixel_bytes
        self.end = self.margin + width * self.pixel_bytes
        self.spilled = min(right * self.pixel_bytes, -self.end % VECTOR_BYTES)
        self.row_bytes = aligned(self.end + right * self.pixel_bytes)
        self.column_step = stride_x * self.pixel_bytes * (out_width > 1)
        self.tap_steps = self.dilation * self.row_bytes, window.dilations[1] * self.pixel_bytes

        dtype, source_bytes = window.fill.dtype.name, window.fill.nbytes
        self.input_row_bytes = width * source_bytes
        self.runs = 1 if self.pixel_bytes == channels * lane_bytes else width
        if self.runs == 1:
            steps = self.skip * self.input_row_bytes, self.row_bytes
            self.copy = Copy.of(dtype, lane_bytes, width * channels, steps)
        else:
            self.copy = Copy.of(dtype, lane_bytes, channels, (source_bytes, self.pixel_bytes))

    def windows_are_aligned(self) -> bool:
        return self.origin % VECTOR_BYTES == self.column_step % VECTOR_BYTES == 0

    def count(self, band: int) -> int:
        """How many are staged for this many rows of the output."""
        return (band - 1) * self.stride + self.reach

    def counts(self) -> Counts:
        """To stage one."""
        row = {"rows in pieces": self.runs > 1, "spilled bytes": self.spilled}
        return {**row, **repeated(self.copy.counts(), self.runs)}

    @cached_property
    def blank(self) -> Array:
        """The bytes of a row of padding, or of one vector if they are all alike."""
        fill = self.window.fill.astype(np.int32)
        fill -= lane_offset(self.window.fill.dtype.name, self.lane_bytes)
        pixel = np.resize(fill, self.pixel_bytes // self.lane_bytes).astype(f"<i{self.lane_bytes}")
        size = VECTOR_BYTES if np.ptp(fill) == 0 and not self.spilled else self.row_bytes
        return np.resize(np.roll(pixel.view(np.uint8), self.margin), size)

    def blank_copy(self) -> Copy:
        advance = VECTOR_BYTES * (self.blank.size > VECTOR_BYTES)
        return Copy(0, advance, 0, self.row_bytes, self.row_bytes // VECTOR_BYTES)

    def lead(self, band: int, out_pixel_bytes: int) -> int:
        """How far before the input the output has to start, to spare what later bands read."""
        window = self.window
        batch, height = window.input_shape[:2]
        _, out_height, out_width, _ = window.output_shape
        rows, images = np.arange(0, out_height, band), np.arange(batch)[:, None]
        tops = (rows * window.strides[0] - window.pads[0]).clip(0, height)
        needed = (images * height + tops) * self.input_row_bytes
        written = (images * out_height + rows) * out_width * out_pixel_bytes
        return int((written - needed).max(initial=0))
