"""The product of two computed matrices. `dense` serves where one is a layer's weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import expect
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.layout import broadcast, strides_of, walk
from edgedl.ops.sampling import between, covering, pick, random_output, random_type, reach
from edgedl.ops.scaling import magnitude, output_shift, require_quantized


def _tile_kernel(layer: Layer, shift: int) -> str | None:
    """The one whose check the layer passes."""
    (a, b), (rows, columns) = layer.inputs, layer.output.shape[-2:]
    if shift < 0 or columns < 4:
        return None
    if a.itemsize == b.itemsize == 2:
        fits = a.shape[-1] <= 1 << 15 and shift <= 45 and layer.rounding == "half_up"
        return "matmul_tile_wide" if fits else None
    fits = rows >= 4 and a.shape[-1] * magnitude(a) * magnitude(b) <= 1 << 30 and shift <= 30
    return "matmul_tile" if fits else None


class MatMul(Operator):
    """[..., M, K] times [..., K, N], with broadcasting: an exact sum of products, rounded once."""

    name = "matmul"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2)
        a, b = inputs
        require(len(a) == len(b) >= 2 and a[-1] == b[-2], f"cannot multiply {a} by {b}")
        return [(*broadcast(a[:-2], b[:-2]), a[-2], b[-1])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [np.matmul(*inputs, dtype=np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        sums = np.matmul(*inputs, dtype=np.int64)
        shift = output_shift(layer) - layer.inputs[1].exponent
        return [clamp_stored(layer, shift_round(sums, shift, layer.rounding))]

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        a, b = (kind.shape for kind in layer.inputs)
        shift = layer.output.exponent - sum(kind.exponent for kind in layer.inputs)
        if kernel := _tile_kernel(layer, shift):
            stack = walk(layer.output.shape[:-2], strides_of(a)[:-2], strides_of(b)[:-2])
            return Call(kernel, [a[-2], *b[-2:], shift, *stack])
        # One step for each of the output's rows: b stays put while a goes down its own.
        rows = walk(layer.output.shape[:-1], strides_of(a)[:-1], [*strides_of(b)[:-2], 0])
        return Call("matmul", [*b[-2:], *rows])

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return all(inputs)

    def multiplies(self, layer: Layer) -> int:
        return layer.output.size * layer.input.shape[-1]

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        # Each pair of types, with a whole tile of columns and one more. Sums are as long as their
        # types and depth call for.
        for dtypes in product(QUANTIZED_DTYPES, repeat=2):
            depths = {0: [3], 1: [3, 515], 2: [1, 515]}[dtypes.count("int16")]
            for depth in depths:
                yield self._case(rng, [(2, depth), (depth, 9)], dtypes)
            pair = [(1, 5, 3), (1 + (dtypes[0] == dtypes[1]), 3, 5)]
            yield self._tiled(rng, pair, dtypes, "int16" if dtypes[0] == "int16" else "int8")
        # The other loops of 64-bit tiles
        for rows, depth, dtype in [(3, 6, "int8"), (1, 3, "int8"), (1, 4, "int16")]:
            yield self._tiled(rng, [(2, rows, depth), (2, depth, 5)], ["int16"] * 2, dtype)
        yield self._case(rng, [(2, 16411), (16411, 1)], ["uint8", "int16"])  # sums beyond 32 bits
        yield self._case(rng, [(3, 1, 4), (3, 4, 2)], [None, None])
        for rank in (4, 5):
            m, k, n = between(rng, 2, 3), between(rng, 1, 7), between(rng, 1, 3)
            stack = [between(rng, 2, 7 - rank) for _ in range(rank - 2)]
            shapes = [
                (*(pick(rng, [1, size, size]) for size in stack), *matrix)
                for matrix in ((m, k), (k, n))
            ]
            yield self._case(rng, shapes, [None, None])

    def _case(
        self, rng: np.random.Generator, shapes: Sequence[Shape], dtypes: Sequence[str | None]
    ) -> Layer:
        a, b = map(random_type, [rng] * 2, shapes, dtypes)
        growth = a.shape[-1].bit_length() // 2
        return self.case(rng, [a, b], *random_output(rng, reach(a) + reach(b) + growth - 1))

    def _tiled(
        self, rng: np.random.Generator, shapes: Sequence[Shape], dtypes: Sequence[str], output: str
    ) -> Layer:
        a, b = map(random_type, [rng] * 2, shapes, dtypes)
        layer = self.case(rng, [a, b], output, covering(reach(a) + reach(b), output))
        return replace(layer, rounding="half_up")


OPERATORS = [MatMul()]
