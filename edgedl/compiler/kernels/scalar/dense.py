"""Layers with one output pixel, whose window is the whole input (conv_dense.hpp)."""

from collections.abc import Iterator

import numpy as np

from edgedl.compiler.costs import Counts
from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.core.numerics import Array
from edgedl.ops.base import stored_bounds


class Dense(Option):
    def _widths(self) -> list[int]:
        """Of the blocks."""
        full, rest = divmod(len(self.problem.conv.weights), self.lanes)
        return [self.lanes] * full + [width for width in (4, 2, 1) if rest & width]

    def counts(self, worst: bool = False) -> Counts:
        blocks, weights = len(self._widths()), self.problem.conv.weights
        taps = blocks * self.problem.depth
        return {
            "calls": 1,
            "blocks": blocks,
            "outputs": len(weights),
            "taps": taps,
            "products": weights.size,
        }

    def ceilings(self) -> Counts:
        output, product = (26, 4) if self.problem.wide else (10, 3)
        return {"calls": 100, "blocks": 40, "outputs": output, "taps": 2, "products": product}

    def weights(self) -> Array:
        weights = self.problem.conv.weights
        blocks = np.split(weights.reshape(len(weights), -1), np.cumsum(self._widths())[:-1])
        return np.concatenate([block.T.ravel() for block in blocks])

    def params(self) -> list[int]:
        conv = self.problem.conv
        return [self.problem.depth, len(conv.weights), *stored_bounds(conv.layer)]

    def padding(self) -> int:
        return 0

    def lead(self) -> int:
        return self.problem.conv.layer.output.nbytes


def dense_options(problem: Problem) -> Iterator[Option]:
    conv = problem.conv
    is_dense = problem.pixels == 1 and conv.weights.shape[1:] == conv.input_shape[1:]
    if not is_dense or any(conv.pads) or conv.has_residual or problem.lifted or not problem.direct:
        return
    if not problem.wide:
        yield Dense(problem, "conv_dense", 8)
    elif conv.weights.itemsize == conv.layer.input.itemsize == 2 and problem.may_add_pairs:
        yield Dense(problem, "conv_dense_wide", 8)
