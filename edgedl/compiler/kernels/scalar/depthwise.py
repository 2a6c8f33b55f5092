"""Kernels for layers in which each channel is convolved alone (conv_depthwise*)."""

from collections.abc import Iterator

import numpy as np

from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.sliding import lead_by_channel, lead_of
from edgedl.core.numerics import Array
from edgedl.ops.conv_layer import Convolution


class Depthwise(Option):
    def cost(self) -> float:
        problem = self.problem
        blocks = sum(divmod(len(problem.conv.weights), self.lanes))  # the last go one at a time
        products = problem.conv.weights.size * (1 + problem.weight_cost() + problem.product_cost())
        writing = len(problem.conv.weights) * problem.write_cost(problem.direct)
        return problem.pixels * (products + blocks * (5 * problem.depth + 50) + writing + 100)

    def weights(self) -> Array:
        dtype = np.int16 if self.problem.wide else np.int8
        return self.problem.conv.weights.transpose(1, 2, 0, 3).astype(dtype)

    def padding(self) -> int:
        return 0

    def lead(self) -> int:
        return lead_of(self.problem.conv, lag=1)


class Depthwise3x3(Depthwise):
    def cost(self) -> float:
        each = (42 if self.problem.few_registers else 24) + 6 * self.problem.conv.strides[1]
        return self.problem.conv.layer.output.size * each

    def weights(self) -> Array:
        return self.problem.conv.weights

    def lead(self) -> int:
        return lead_by_channel(self.problem.conv, self.problem.pixels)


def _is_plain_3(conv: Convolution, axis: int) -> bool:
    """As `is_plain_3` in conv_depthwise_3x3.hpp."""
    size, stride, pad = conv.input_shape[1 + axis], conv.strides[axis], conv.pads[axis]
    last_start = (conv.output_shape[1 + axis] - 1) * stride - pad
    window = conv.weights.shape[1 + axis] == 3 and conv.dilations[axis] == 1
    return window and stride <= 2 and pad <= 1 and size + pad >= 3 and last_start + 2 <= size


def depthwise_options(problem: Problem) -> Iterator[Option]:
    conv = problem.conv
    if not conv.groups == conv.input_shape[3] == conv.output_shape[3] or conv.pads_with_fill:
        return
    for lanes in (4,) if problem.few_registers else (8, 4):
        yield Depthwise(problem, "conv_depthwise_wide" if problem.wide else "conv_depthwise", lanes)
    only_shifts = not (problem.wide or problem.lifted or conv.has_residual)
    if only_shifts and _is_plain_3(conv, 0) and _is_plain_3(conv, 1):
        usual = problem.direct and conv.layer.input.dtype == "uint8"
        yield Depthwise3x3(problem, "conv_depthwise_3x3" if usual else "conv_depthwise_3x3_any", 1)
