"""The product of two computed matrices, a block of each at a time (mac16_matmul.cpp)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, prod

from edgedl.compiler.costs import Work, price, repeated
from edgedl.compiler.kernels.esp32.strips import READ_AHEAD, STRIP_BYTES, rounded_up
from edgedl.compiler.kernels.esp32.sums import HEADER_BYTES, fit
from edgedl.compiler.kernels.offer import Offer, evened
from edgedl.core.graph import Layer
from edgedl.core.targets import Target
from edgedl.ops.base import Call, stored_bounds
from edgedl.ops.layout import strides_of, walk
from edgedl.ops.scaling import magnitude

_LEAST_LINES = 3  # a row and two columns, below which staging costs more than it saves


@dataclass
class Blocks(Offer):
    layer: Layer
    target: Target
    kernel = "mac16_matmul"

    def __post_init__(self) -> None:
        a, b = self.layer.inputs
        self.rows, (self.depth, self.columns) = a.shape[-2], b.shape[-2:]
        self.shift = self.layer.output.exponent - a.exponent - b.exponent
        self.variant = self.layer.output.itemsize
        self.padded_depth = rounded_up(self.depth, 4)
        self.record_bytes = HEADER_BYTES + 2 * self.padded_depth
        lines = max(STRIP_BYTES // self.record_bytes, _LEAST_LINES)
        widths = {evened(self.columns, most) for most in range(1, lines)}
        blocks = [(evened(self.rows, lines - width), width) for width in sorted(widths)]
        # Rows and columns in the scratch.
        self.block = min(blocks, key=lambda block: price(self._work_with(block), self.target))

    def work(self) -> Work:
        return self._work_with(self.block)

    def call(self) -> Call:
        layer = self.layer
        stack = walk(layer.output.shape[:-2], *(strides_of(x.shape)[:-2] for x in layer.inputs))
        sizes = self.rows, self.depth, self.columns, *self.block
        params = [*sizes, self.shift, *stored_bounds(layer), *stack]
        return Call(self.kernel, params, scratch_bytes=self.scratch_bytes())

    def scratch_bytes(self) -> int:
        rows, columns = self.block
        return columns * self.record_bytes + 2 * (rows * self.padded_depth + READ_AHEAD)

    def _work_with(self, block: tuple[int, int]) -> Work:
        down, across = ceil(self.rows / block[0]), ceil(self.columns / block[1])
        rows = self.rows * (across if down > 1 else 1)  # that are staged
        a_is_signed, b_is_signed = (x.dtype == "int8" for x in self.layer.inputs)
        pair = {
            "blocks": down * across,
            "lines": rows + self.columns,
            "staged across": rows * self.depth,
            "staged down": self.columns * self.depth,
            "signed": (rows * a_is_signed + self.columns * b_is_signed) * self.depth,
            "columns": self.columns * down,
            "outputs": self.columns * self.rows,
            "products": self.columns * self.rows * self.padded_depth,
        }
        pairs = prod(self.layer.output.shape[:-2])
        return Work(self.kernel, {"calls": 1, **repeated(pair, pairs)})


def matmul_offers(layer: Layer, target: Target) -> Iterator[Offer]:
    offer, (a, b) = Blocks(layer, target), layer.inputs
    largest = offer.depth * magnitude(a) * magnitude(b) + 2.0 ** (offer.shift - 1)
    is_exact = layer.rounding == "half_up" and fit(largest, offer.shift)
    is_modest = offer.scratch_bytes() <= max(STRIP_BYTES, (a.nbytes + b.nbytes) // 4)
    if is_exact and is_modest:
        yield offer
