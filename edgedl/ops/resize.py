"""Linear interpolation of images. The nearest-neighbour kind is a gather for each axis."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, Array, quantize_values, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import expect, is_finite
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.exactly import nearest
from edgedl.ops.sampling import between, random_type
from edgedl.ops.scaling import require_quantized

_AXES = {"rows": 1, "columns": 2}
# By the element's bytes: the fraction bits of a coordinate. 8-bit sums stay within int32.
_WEIGHT_BITS = {1: 11, 2: 20}
_HELD = 256  # values in the scratch, unless two columns are more


def _split(coordinates: list[float]) -> tuple[Array, Array]:
    """Each one's whole part and fraction."""
    whole, fraction = np.divmod(np.array(coordinates, np.float64), 1)
    return whole.astype(np.int32), fraction


def _packed_taps(layer: Layer, name: str) -> Array:
    """A `Tap` of resize.cpp for each coordinate."""
    bits = _WEIGHT_BITS[layer.input.itemsize]
    index, fraction = _split(layer.node.attrs[name])
    weight = quantize_values(fraction, "int32", -bits)
    return np.stack([index + (weight >> bits), weight % (1 << bits)], 1)


def _blend(x: Array, axis: int, whole: Array, weight: Array, one: int) -> Array:
    x = np.moveaxis(x, axis + 1, -1)
    following = np.minimum(whole + 1, x.shape[-1] - 1)
    return np.moveaxis(x[..., whole] * (one - weight) + x[..., following] * weight, -1, axis + 1)


class Resize(Operator):
    """Bilinear interpolation of [N, H, W, C] at given coordinates.

    attrs: `rows` and `columns`: for each of the output's, its coordinate in the input. Coordinates
    are rounded to 11 fraction bits (20 for int16), and the exact blend is rounded once.
    """

    name = "resize"
    keeps_type = True
    homogeneous = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, *_AXES)
        (shape,) = inputs
        require(len(shape) == 4, f"resize takes [N, H, W, C], not {shape}")
        for name, axis in _AXES.items():
            places, last = node.attrs.get(name), shape[axis] - 1
            require(
                isinstance(places, list | tuple)
                and places
                and all(is_finite(place) and 0 <= place <= last for place in places),
                f"'{name}' must list coordinates from 0 to {last}",
            )
        return [(shape[0], len(node.attrs["rows"]), len(node.attrs["columns"]), shape[3])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        (x,) = inputs
        for name, axis in _AXES.items():
            x = _blend(x, axis, *_split(node.attrs[name]), 1)
        return [x.astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        x, bits = inputs[0].astype(np.int64), _WEIGHT_BITS[layer.input.itemsize]
        for name, axis in _AXES.items():
            places = [nearest(Fraction(at) * 2**bits, "half_up") for at in layer.node.attrs[name]]
            x = _blend(x, axis, *np.divmod(places, 1 << bits), 1 << bits)
        return [clamp_stored(layer, shift_round(x, 2 * bits, layer.rounding))]

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        width, channels = layer.input.shape[2:]
        held = max(min(_HELD // channels, width), 2) * channels
        taps = [_packed_taps(layer, name) for name in _AXES]
        return Call("resize", constants=taps, scratch_bytes=4 * held)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for dtype in QUANTIZED_DTYPES:
            shape = (between(rng, 1, 2), between(rng, 1, 3), 3, 5)
            x, sizes = random_type(rng, shape, dtype), {n: shape[a] for n, a in _AXES.items()}
            halves = {n: [i / 2 for i in range(2 * size - 1)] for n, size in sizes.items()}
            anywhere = {n: rng.uniform(0, size - 1, 3).tolist() for n, size in sizes.items()}
            kinds = (anywhere, halves)  # halves make ties
            pairs = (
                product(kinds, ROUNDINGS) if x.itemsize == 2 else zip(kinds, ROUNDINGS, strict=True)
            )
            for attrs, rounding in pairs:
                layer = self.case(rng, [x], dtype, x.exponent, None, **attrs)
                yield replace(layer, rounding=rounding)
        x = random_type(rng, (1, 2, 5, _HELD // 3))  # more columns than the scratch holds
        yield self.case(
            rng, [x], x.dtype, x.exponent, None, rows=[0.3], columns=[1.5, 2.5, 3.5, 0.5]
        )


OPERATORS = [Resize()]
