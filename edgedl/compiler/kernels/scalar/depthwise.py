"""Kernels for layers in which each channel is convolved alone (conv_depthwise*)."""

from collections.abc import Iterator

import numpy as np

from edgedl.compiler.costs import Counts
from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.sliding import lead_by_channel, lead_of
from edgedl.core.numerics import Array
from edgedl.ops.conv_layer import Convolution

_TAP_BYTES = 16  # as in conv_depthwise.hpp
_BAND_PIXELS = 256  # as in conv_depthwise_3x3.hpp


class Depthwise(Option):
    def counts(self, worst: bool = False) -> Counts:
        problem, conv = self.problem, self.problem.conv
        blocks, singles = divmod(len(conv.weights), self.lanes)  # the last go one at a time
        taps = problem.pixels * problem.depth if conv.pads_with_fill else problem.met_taps
        rows, columns = (
            int(np.sum(met == all_taps))
            for met, all_taps in zip(problem.taps_on_input, conv.weights.shape[1:3], strict=True)
        )
        # A window that is clear of the sides keeps the taps of the one before, if that was too.
        rows = rows if conv.pads_with_fill else conv.output_shape[1]
        listings = problem.pixels - conv.output_shape[0] * rows * max(columns - 1, 0)
        writes = {**self._writes(conv.layer.output.size)}
        writes["stored blocks"] = problem.pixels * (blocks + singles) * (not problem.direct)
        return {
            "calls": 1,
            "rows": problem.pixels // conv.output_shape[2],
            "pixels": problem.pixels,
            "listed rows": listings * conv.weights.shape[1],
            "listed taps": listings * problem.depth,
            "blocks": problem.pixels * blocks,
            "singles": problem.pixels * singles,
            "taps": taps * blocks,
            "single taps": taps * singles,
            **writes,
        }

    def ceilings(self) -> Counts:
        wide = self.problem.wide
        return {
            **{"calls": 350, "rows": 35, "pixels": 110, "listed rows": 14, "listed taps": 15},
            **{"blocks": 55 + self.lanes * (4 if wide else 1), "singles": 55},
            **{"taps": 7 + self.lanes * (5.7 if wide else 4), "single taps": 12},
        }

    def weights(self) -> Array:
        dtype = np.int16 if self.problem.wide else np.int8
        return self.problem.conv.weights.transpose(1, 2, 0, 3).astype(dtype)

    def scratch_bytes(self) -> int:
        return _TAP_BYTES * self.problem.depth

    def padding(self) -> int:
        return 0

    def lead(self) -> int:
        return lead_of(self.problem.conv, lag=1)


class Depthwise3x3(Depthwise):
    def counts(self, worst: bool = False) -> Counts:
        conv = self.problem.conv
        (batch, height, _, channels), down = conv.output_shape, self.problem.taps_on_input[0]
        inner = int(np.sum(down == 3))
        bands = batch * (height - inner - inner // -self._band_rows())
        outputs = conv.layer.output.size
        return {
            "calls": 1,
            "bands": bands,
            "channels": bands * channels,
            "rows": batch * height * channels,
            "outputs": outputs,
            "ties to even": outputs * (conv.layer.rounding == "half_even"),
            "tap rows": outputs * int(down.sum()) / height,
            "skipped inputs": outputs * 3 * (conv.strides[1] - 1),
        }

    def ceilings(self) -> Counts:
        output = 24 if self.problem.wide else 9 if self.kernel == "conv_depthwise_3x3" else 14
        taps = 14 if self.problem.wide else 8
        channel, row = (60, 25) if self.kernel == "conv_depthwise_3x3" else (120, 25 + 3 * taps)
        return {
            **{"calls": 300, "bands": 180, "channels": channel, "rows": row, "outputs": output},
            **{"ties to even": 9, "tap rows": taps, "skipped inputs": 2.2},
        }

    def weights(self) -> Array:
        return self.problem.conv.weights.astype(np.int16 if self.problem.wide else np.int8)

    def scratch_bytes(self) -> int:
        return 0

    def lead(self) -> int:
        conv = self.problem.conv
        return lead_by_channel(conv, self._band_rows() * conv.output_shape[2])

    def _band_rows(self) -> int:
        return _BAND_PIXELS // self.problem.conv.output_shape[2] + 1


def _is_plain_3(conv: Convolution, axis: int) -> bool:
    """As `is_plain_3` in conv_depthwise_3x3.hpp."""
    size, stride, pad = conv.input_shape[1 + axis], conv.strides[axis], conv.pads[axis]
    last_start = (conv.output_shape[1 + axis] - 1) * stride - pad
    window = conv.weights.shape[1 + axis] == 3 and conv.dilations[axis] == 1
    return window and stride <= 2 and pad <= 1 and size + pad >= 3 and last_start + 2 <= size


def depthwise_options(problem: Problem) -> Iterator[Option]:
    conv = problem.conv
    if conv.groups != conv.input_shape[3] or not problem.may_add_pairs:
        return
    has_multiplier = conv.output_shape[3] > conv.groups
    if not has_multiplier:
        kernel = "conv_depthwise_wide" if problem.wide else "conv_depthwise"
        for lanes in (4,) if problem.few_registers else (8, 4):
            yield Depthwise(problem, kernel, lanes)
    if problem.lifted or conv.has_residual or not (_is_plain_3(conv, 0) and _is_plain_3(conv, 1)):
        return
    x, y = conv.layer.input, conv.layer.output
    if not problem.wide:
        is_usual = problem.direct and x.dtype == "uint8" and y.itemsize == 1
        is_usual &= not (has_multiplier or conv.pads_with_fill)
        yield Depthwise3x3(problem, "conv_depthwise_3x3" + "_any" * (not is_usual), 1)
    elif problem.direct and x.itemsize == 2 and not problem.few_registers:
        yield Depthwise3x3(problem, "conv_depthwise_3x3_wide", 1)
