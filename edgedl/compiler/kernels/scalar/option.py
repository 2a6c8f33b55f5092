"""One way to compute a convolution: a kernel, and a variant of its inner loop."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from edgedl.compiler.costs import Counts, Work
from edgedl.compiler.kernels.offer import Offer
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.sliding import lead_of
from edgedl.core.numerics import Array
from edgedl.ops.base import Call

_FREE_PADDING_BYTES = 1024
_WRITES = (
    "direct outputs",
    "residuals",
    "lifts",
    "stored blocks",
    "shifted outputs",
    "general outputs",
)
_WRITING = {  # their ceilings, by whether the sums are wide
    False: dict(zip(_WRITES, (8, 6, 7, 110, 22, 36), strict=True)),
    True: dict(zip(_WRITES, (18, 12, 0, 120, 90, 130), strict=True)),
}


@dataclass(frozen=True)
class Option(Offer):
    problem: Problem
    kernel: str
    lanes: int  # output channels that are computed together
    pixels: int = 1

    @abstractmethod
    def counts(self, worst: bool = False) -> Counts:
        """How often each event happens for a usual input, or else at most for any."""

    @abstractmethod
    def ceilings(self) -> Counts:
        """The most instructions that each event takes on RV32, apart from writing outputs."""

    def work(self) -> Work:
        return Work(f"{self.kernel} {self.pixels}x{self.lanes}", self.counts())

    def most_instructions(self) -> float:
        counts = self.counts(worst=True)
        ceilings = {**self.ceilings(), **_WRITING[self.problem.wide]}
        return sum(ceilings[event] * count for event, count in counts.items())

    def is_direct(self) -> bool:
        """Whether full tiles are written straight from the registers."""
        return self.problem.direct

    def _writes(self, direct: int) -> Counts:
        """The events of writing, if this many outputs are in full tiles."""
        problem, outputs = self.problem, self.problem.conv.layer.output.size
        direct *= self.is_direct()
        only_shifts = not (problem.lifted or problem.conv.has_residual)
        return {
            "direct outputs": direct,
            "residuals": direct * problem.conv.has_residual,
            "lifts": direct * problem.lifted,
            "stored blocks": (problem.pixels * self.blocks() - direct // self.lanes),
            "shifted outputs" if only_shifts else "general outputs": outputs - direct,
        }

    def _in_full_blocks(self) -> int:
        """Output channels."""
        conv = self.problem.conv
        return len(conv.weights) // conv.groups // self.lanes * self.lanes * conv.groups

    @abstractmethod
    def weights(self) -> Array:
        """In the kernel's order."""

    def extra_constants(self) -> list[Array]:
        conv = self.problem.conv
        return [conv.fill] if conv.pads_with_fill else []

    def strip_pixels(self) -> int:
        return 0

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
        constants += self.extra_constants()
        overlaps = {0: self.lead()}
        if conv.has_residual and conv.layer.inputs[1].itemsize == conv.layer.output.itemsize:
            overlaps[1] = 0
        return Call(self.kernel, self.params(), constants, self.scratch_bytes(), overlaps)

    def params(self) -> list[int]:
        problem = self.problem
        paths = int(problem.lifted), int(self.is_direct())
        return [*problem.conv.geometry(), self.pixels, self.lanes, *paths, self.strip_pixels()]

    def _padded(self, by_channel: Array) -> Array:
        grouped = by_channel.reshape(self.problem.conv.groups, -1, by_channel[0].size)
        return np.pad(grouped, [(0, 0), (0, self.padding()), (0, 0)])

    def _in_blocks(self, weights: Array) -> Array:
        """[block, product, lane], from weights whose first axis is the output channel."""
        return self._padded(weights).reshape(-1, self.lanes, self.problem.depth).transpose(0, 2, 1)
