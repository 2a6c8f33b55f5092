"""One way to compute a convolution: a kernel, and a variant of its inner loop."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from edgedl.compiler.kernels.offer import Offer
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.sliding import lead_of
from edgedl.core.numerics import Array
from edgedl.ops.base import Call

_FREE_PADDING_BYTES = 1024


@dataclass(frozen=True)
class Option(Offer):
    problem: Problem
    kernel: str
    lanes: int  # output channels that are computed together
    pixels: int = 1

    @abstractmethod
    def weights(self) -> Array:
        """In the kernel's order."""

    def scratch_bytes(self) -> int:
        return 0

    def padding(self) -> int:
        """The output channels that fill up each group's last block."""
        conv = self.problem.conv
        return -(len(conv.weights) // conv.groups) % self.lanes

    def blocks(self) -> int:
        conv = self.problem.conv
        return (len(conv.weights) + conv.groups * self.padding()) // self.lanes

    def lead(self) -> int:
        """How many bytes before the input the output has to start, to overwrite it safely."""
        return lead_of(self.problem.conv)

    def excess_bytes(self) -> int:
        conv = self.problem.conv
        waste = conv.groups * self.padding() * conv.weights[0].nbytes
        return max(waste - max(conv.weights.nbytes // 3, _FREE_PADDING_BYTES), 0)

    def call(self) -> Call:
        problem, conv = self.problem, self.problem.conv
        constants = [self.weights().ravel(), self._padded(problem.channel_table()).ravel()]
        if conv.pads_with_fill:
            constants.append(conv.fill)
        overlaps = {0: self.lead()}
        if conv.has_residual and conv.layer.inputs[1].itemsize == conv.layer.output.itemsize:
            overlaps[1] = 0
        params = [*conv.geometry(), self.pixels, self.lanes, int(problem.lifted)]
        return Call(self.kernel, params, constants, self.scratch_bytes(), overlaps)

    def _padded(self, by_channel: Array) -> Array:
        grouped = by_channel.reshape(self.problem.conv.groups, -1, by_channel[0].size)
        return np.pad(grouped, [(0, 0), (0, self.padding()), (0, 0)])

    def _in_blocks(self, weights: Array) -> Array:
        """[block, product, lane], from weights whose first axis is the output channel."""
        return self._padded(weights).reshape(-1, self.lanes, self.problem.depth).transpose(0, 2, 1)
