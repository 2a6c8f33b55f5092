"""Tiles of pixels by output channels, which take any layer (conv_tile.hpp)."""

from collections.abc import Iterator
from math import lcm

from edgedl.compiler.costs import Counts
from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.sliding import lead_of
from edgedl.core.numerics import Array

_MOST_STRIP_PIXELS = 64  # as in conv_strip.hpp


class Tile(Option):
    def counts(self, worst: bool = False) -> Counts:
        problem, conv, strip = self.problem, self.problem.conv, self.strip_pixels()
        (_, taps_y, taps_x, channels), width = conv.weights.shape, conv.output_shape[2]
        strips, tiles = (-(-problem.pixels // size) for size in (strip, self.pixels))
        # Strips are cut where rows end.
        parts = strips + problem.pixels // width + problem.pixels // -lcm(strip, width)
        is_shared = conv.dilations[1] == 1 and conv.strides[1] <= taps_x
        passes = conv.groups * parts * (1 if is_shared else taps_x)
        copies = passes * taps_y * (1 + (conv.pads[1] > 0) + (conv.pads[3] > 0))
        columns = problem.pixels * self._step() + parts * (taps_x - self._step())
        staged = conv.groups * columns * taps_y
        short_pieces = sum(divmod(channels % 8, 3))
        if self._stays_in_place():
            passes = copies = staged = 0
        in_full_tiles = problem.pixels - problem.pixels % self.pixels
        return {
            "calls": 1,
            "strips": strips * conv.groups,
            "windows": problem.pixels * conv.groups,
            "passes": passes,
            "copies": copies,
            "copy loops": copies * short_pieces + staged * (channels >= 8),
            "pieces": staged * (channels // 8 + short_pieces),
            "staged": staged * channels,
            "blocks": strips * self.blocks(),
            "tiles": tiles * self.blocks(),
            "taps": tiles * self.blocks() * problem.depth,
            **self._writes(in_full_tiles * self._in_full_blocks()),
        }

    def ceilings(self) -> Counts:
        sums = self.pixels * self.lanes
        tap = self.pixels + self.lanes + sums * (3 if self.problem.wide else 2)
        return {
            **{"calls": 400, "strips": 200, "windows": 4, "passes": 150, "copies": 50},
            **{"copy loops": 12, "pieces": 3, "staged": 2, "blocks": 45},
            "tiles": 40 + 4 * self.pixels + 2 * self.lanes + 3 * sums * self.problem.wide,
            "taps": tap + (self.pixels + 4) / 4,
        }

    def weights(self) -> Array:
        return self._in_blocks(self.problem.conv.weights.transpose(0, 2, 1, 3))

    def extra_constants(self) -> list[Array]:
        return [self.problem.conv.fill] if any(self.problem.conv.pads) else []

    def strip_pixels(self) -> int:
        """As many whole tiles as the budget holds, and at least one."""
        counts = range(_MOST_STRIP_PIXELS, 0, -self.pixels)
        fitting = (n for n in counts if 2 * self._strip_size(n) <= self.problem.scratch_budget)
        return min(next(fitting, self.pixels), self.problem.pixels)

    def scratch_bytes(self) -> int:
        return 0 if self._stays_in_place() else 2 * self._strip_size(self.strip_pixels())

    def lead(self) -> int:
        # One group is written before the next one is read, and without a copy so is one block.
        reads_again = self.problem.conv.groups > 1 or self._stays_in_place()
        return lead_of(self.problem.conv, self.strip_pixels() * reads_again)

    def _stays_in_place(self) -> bool:
        """Pointwise int16 needs no copy. The lead then takes no more room than the scratch did."""
        conv = self.problem.conv
        is_pointwise = conv.weights.shape[1:3] == conv.strides == (1, 1) and not any(conv.pads)
        return is_pointwise and conv.layer.input.itemsize == 2

    def _step(self) -> int:
        """Columns of the strip from one window to the next."""
        conv = self.problem.conv
        taps = conv.weights.shape[2]
        return min(conv.strides[1], taps) if conv.dilations[1] == 1 else taps

    def _strip_size(self, pixels: int) -> int:
        """The most elements that so many consecutive pixels take."""
        batch, height, width, _ = self.problem.conv.output_shape
        rows, taps = (
            min((pixels + width - 2) // width + 1, batch * height),
            self.problem.conv.weights.shape[2],
        )
        return (pixels * self._step() + rows * (taps - self._step())) * self.problem.depth // taps


def tile_options(problem: Problem) -> Iterator[Option]:
    many_registers = not problem.few_registers
    if problem.wide:
        shapes = [(2, 4), (4, 1), (1, 4)] if many_registers else [(4, 1), (1, 4)]
        for pixels, lanes in shapes if problem.may_add_pairs else []:
            yield Tile(problem, "conv_tile_wide", lanes, pixels)
        return
    if many_registers:
        yield Tile(problem, "conv_tile", 4, pixels=4)
    for lanes in (3, 2, 1) if many_registers else (2, 1):
        yield Tile(problem, "conv_tile_small", lanes, pixels=4)
    for lanes in (16, 8, 5, 2) if many_registers else (8, 5, 2):
        yield Tile(problem, "conv_tile_single", lanes)
