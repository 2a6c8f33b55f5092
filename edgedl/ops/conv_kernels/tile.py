"""Tiles of pixels by output channels, which take any layer (conv_tile.hpp)."""

from collections.abc import Iterator

from edgedl.numerics import Array
from edgedl.ops.conv_kernels.option import Option
from edgedl.ops.conv_kernels.problem import Problem

# Each variant's kernel, lanes and pixels, by whether sums are wide and whether registers are few.
_VARIANTS = {
    (False, False): [("conv_tile", 4, 4), *(("conv_tile_single", lanes) for lanes in (16, 8, 2))],
    (False, True): [("conv_tile_small", 2, 4), *(("conv_tile_single", lanes) for lanes in (8, 2))],
    (True, False): [("conv_tile_wide", 2, 4), ("conv_tile_wide", 1, 4), ("conv_tile_wide", 4, 1)],
    (True, True): [("conv_tile_wide", 1, 4), ("conv_tile_wide", 4, 1)],
}


class Tile(Option):
    def cost(self) -> float:
        problem = self.problem
        loads = self.pixels + self.lanes * problem.weight_cost()
        tap = loads + self.pixels * self.lanes * problem.product_cost() + 1.5
        gathering = problem.conv.groups * (4 * problem.depth * self.pixels + 50)
        tile = gathering + self.blocks() * (problem.depth * tap + 30)
        return self._tiles() * tile + problem.pixels * problem.output_cost(self.lanes)

    def weights(self) -> Array:
        return self._in_blocks(self.problem.conv.weights)

    def scratch_bytes(self) -> int:
        return 2 * self.problem.depth * self._gathered_pixels()

    def lead(self) -> int:
        # One group is written before the next one is read.
        return self._lead(lag=self._gathered_pixels() if self.problem.conv.groups > 1 else 0)

    def _gathered_pixels(self) -> int:
        tiles = self.problem.scratch_budget // (2 * self.problem.depth * self.pixels)
        return self.pixels * min(max(tiles, 1), self._tiles())

    def _tiles(self) -> int:
        return -(-self.problem.pixels // self.pixels)


def tile_options(problem: Problem) -> Iterator[Option]:
    for variant in _VARIANTS[problem.wide, problem.few_registers]:
        yield Tile(problem, *variant)
