"""Tiles of pixels by output channels, which take any layer (conv_tile.hpp)."""

from collections.abc import Iterator

from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.sliding import lead_of
from edgedl.core.numerics import Array


class Tile(Option):
    def cost(self) -> float:
        problem = self.problem
        loads = self.pixels + self.lanes * problem.weight_cost()
        tap = loads + self.pixels * self.lanes * problem.product_cost() + 1.5
        tile = self._gathering_cost() + self.blocks() * (problem.depth * tap + 30)
        return self._tiles() * tile + problem.pixels * problem.output_cost(self.lanes)

    def weights(self) -> Array:
        return self._in_blocks(self.problem.conv.weights)

    def scratch_bytes(self) -> int:
        return 2 * self.problem.depth * self._gathered_pixels()

    def lead(self) -> int:
        # One group is written before the next one is read.
        conv = self.problem.conv
        return lead_of(conv, lag=self._gathered_pixels() if conv.groups > 1 else 0)

    def _gathering_cost(self) -> int:
        conv = self.problem.conv
        _, rows, columns, _ = conv.weights.shape
        runs = rows if conv.groups == conv.dilations[1] == 1 else rows * columns
        return conv.groups * (self.problem.depth * (3 * self.pixels + 2) + 12 * self.pixels * runs)

    def _gathered_pixels(self) -> int:
        tiles = self.problem.scratch_budget // (2 * self.problem.depth * self.pixels)
        return self.pixels * min(max(tiles, 1), self._tiles())

    def _tiles(self) -> int:
        return -(-self.problem.pixels // self.pixels)


def tile_options(problem: Problem) -> Iterator[Option]:
    many_registers = not problem.few_registers
    if problem.wide:
        for lanes in (2, 1) if many_registers else (1,):
            yield Tile(problem, "conv_tile_wide", lanes, pixels=4)
        yield Tile(problem, "conv_tile_wide", 4)
        return
    if many_registers:
        yield Tile(problem, "conv_tile", 4, pixels=4)
    for lanes in (2, 1):
        yield Tile(problem, "conv_tile_small", lanes, pixels=4)
    for lanes in (16, 8, 2) if many_registers else (8, 2):
        yield Tile(problem, "conv_tile_single", lanes)
