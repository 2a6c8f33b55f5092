"""Kernels that skip inputs which are zero (conv_sparse.hpp, conv_paired.hpp)."""

from collections.abc import Iterator

import numpy as np

from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.core.numerics import Array

# As in conv_list.hpp and conv_paired.hpp.
_ENTRY_BYTES = 4
_MAX_COLUMNS = 40
_MAX_OFFSET = 1 << 16
_RUN_LIMIT = 257


def _expected_input(problem: Problem) -> tuple[float, float]:
    """The share of the inputs that are not zero, and the mean of their stored magnitudes."""
    kind, seen = problem.conv.layer.input, problem.hints.input
    if seen is None:
        after_relu = kind.dtype == "uint8" and problem.conv.input_shape[3] > 4
        return (0.5, 32) if after_relu else (1, 128)
    share = max(0.01, min(1 - seen.zero_share, 1))
    return share, seen.mean_magnitude / 2.0**kind.exponent / share


class Sparse(Option):
    def cost(self) -> float:
        problem, conv = self.problem, self.problem.conv
        share, _ = _expected_input(problem)
        new_columns = min(conv.strides[1] / conv.weights.shape[2], 1)
        listing = new_columns * problem.depth * (3.5 + 3 * share) + 70
        multiplying = self.blocks() * (self._block_cost(share * problem.depth) + 30)
        return problem.pixels * (listing + multiplying + problem.output_cost(self.lanes))

    def weights(self) -> Array:
        return self._in_blocks(self.problem.conv.weights.transpose(0, 2, 1, 3))

    def scratch_bytes(self) -> int:
        window = _ENTRY_BYTES * self.problem.depth
        row = window * self.problem.conv.output_shape[2]
        # With less than two windows, neighbours would seldom get to share their columns.
        slides = self.problem.conv.strides[1] < self.problem.conv.weights.shape[2]
        return min(row, max(self.problem.scratch_budget, (1 + slides) * window))

    def fits(self) -> bool:
        return self.lanes * self.problem.conv.weights[0].nbytes <= _MAX_OFFSET

    def _block_cost(self, entries: float) -> float:
        return entries * (
            5 + self.lanes * (self.problem.weight_cost() + self.problem.product_cost())
        )


class Paired(Sparse):
    def weights(self) -> Array:
        return (super().weights().astype(np.int16) + 128).astype(np.uint8)

    def _block_cost(self, entries: float) -> float:
        _, magnitude = _expected_input(self.problem)
        runs = min(entries * magnitude / _RUN_LIMIT * 1.2 + 0.5, entries)
        return entries * (7 + 1.75 * self.lanes) + runs * (6 + 3.5 * self.lanes) + 5 * self.lanes


def _variants(problem: Problem) -> Iterator[Sparse]:
    many_registers = not problem.few_registers
    if problem.conv.weights.dtype == np.int16:
        yield Sparse(problem, "conv_sparse_wide", 8 if many_registers else 4)
    elif not problem.wide:
        for lanes in (16, 8) if many_registers else (8,):
            yield Sparse(problem, "conv_sparse", lanes)
        if problem.conv.layer.input.dtype == "uint8":
            if many_registers:
                yield Paired(problem, "conv_paired", 32)
            for lanes in (16, 8):
                yield Paired(problem, "conv_paired_small", lanes)


def sparse_options(problem: Problem) -> Iterator[Option]:
    conv = problem.conv
    slides = conv.dilations[1] == 1 and conv.weights.shape[2] <= _MAX_COLUMNS
    if slides and conv.groups == 1 and not conv.pads_with_fill:
        yield from filter(Sparse.fits, _variants(problem))
