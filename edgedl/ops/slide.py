"""The window over the latest steps that a streaming model keeps as state."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect
from edgedl.ops.base import Call, Operator
from edgedl.ops.conversion import converted
from edgedl.ops.layout import lines
from edgedl.ops.sampling import between, random_shape, random_type
from edgedl.ops.scaling import require_quantized


class Slide(Operator):
    """Drops a window's first entries along an axis, and appends as many new ones.

    attrs: `axis`. The inputs are the window, and the new entries, which are converted to its type.
    """

    name = "slide"
    keeps_type = True
    homogeneous = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2, "axis")
        window, fresh = inputs
        axis = axis_of(node, window)
        others = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in inputs}
        fits = len(others) == 1 and fresh[axis] <= window[axis]
        require(fits, f"cannot slide {fresh} into {window} along axis {axis}")
        return [window]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        (window, fresh), axis = inputs, node.attrs["axis"] + 1
        kept = window[*[slice(None)] * axis, fresh.shape[axis] :]
        return [np.concatenate([kept, fresh], axis)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, [inputs[0], converted(layer, layer.inputs[1], inputs[1])])

    def lower(self, layer: Layer) -> Call:
        window, fresh = layer.inputs
        if (window.dtype, window.exponent) != (fresh.dtype, fresh.exponent):
            require_quantized(layer)
        outer, _, _ = lines(window.shape, layer.node.attrs["axis"])
        advance = fresh.size // outer * window.itemsize
        return Call("slide", [outer], overlaps={0: 0}, advance=advance)

    def moves_channels(self, node: Node, rank: int) -> bool:
        return bool(node.attrs["axis"] == rank - 1)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for rank in range(1, 6):
            shape, axis = random_shape(rng, rank), between(rng, 0, rank - 1)
            window = random_type(rng, shape)
            newest = (*shape[:axis], between(rng, 1, shape[axis]), *shape[axis + 1 :])
            fresh = random_type(rng, newest) if rank % 2 else replace(window, shape=newest)
            yield self.case(rng, [window, fresh], window.dtype, window.exponent, axis=axis)
        window = TensorType((3, 4), "int16", -4)
        for dtype, exponent in [("uint8", -4), ("int8", -4), ("int16", -5)]:
            fresh = TensorType((3, 2), dtype, exponent)
            yield self.case(rng, [window, fresh], "int16", -4, axis=1)


OPERATORS = [Slide()]
