"""Softmax and its logarithm, in integers.

attrs: `axis`.
params: `powers`, int32 [4, 16]: exp(-digit * 16^place * 2^e(x)) with 30 fraction bits. An element's
weight is the product of the entries for the hexadecimal digits of its distance below the highest
element, so 256 bytes serve every input type and exponent.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, quantize_values, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect, parameter
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.layout import in_place, lines
from edgedl.ops.sampling import between, covering, random_output, random_shape, random_type
from edgedl.ops.scaling import output_shift, require_quantized

_BITS = 30
_ONE = 1 << _BITS
_LN2 = 744261118  # with 30 fraction bits
_MOST_KEPT = 1024  # weights that softmax keeps: it works out those of a longer line twice
_GUARD_BITS = 12  # log_softmax adds its two terms this far below the output's last bit


def _powers(node: Node) -> Array:
    powers = parameter(node, "powers", "int32", (4, 16))
    in_range = (powers >= 0).all() and (powers <= _ONE).all() and (powers[:, 0] == _ONE).all()
    require(in_range, "'powers' must lie between 0 and 2^30, and each row start with 2^30")
    return powers


class Exponential(Operator):
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "axis")
        axis_of(node, inputs[0])
        if node.params:
            _powers(node)
        return [inputs[0]]

    def quantize(self, layer: Layer) -> Node:
        distances = np.outer(16.0 ** np.arange(4), np.arange(16)) * 2.0**layer.input.exponent
        powers = quantize_values(np.exp(-distances), "int32", -_BITS)
        return replace(layer.node, params={"powers": powers})

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        outer, length, inner = lines(layer.input.shape, layer.node.attrs["axis"])
        in_order = inner == 1 or layer.input.itemsize == layer.output.itemsize
        overlaps = in_place(layer) if in_order else {}
        kept = length if length <= _MOST_KEPT else 1
        scratch_bytes = 4 * kept if self.name == "softmax" else 0
        doubled = _powers(layer.node) << 1  # which the kernels read unsigned
        return Call(self.name, [outer, length, inner], [doubled], scratch_bytes, overlaps)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        power = 0 if self.name == "softmax" else 4
        for index, move in enumerate([0, 0, 0, 0, 0, between(rng, -30, -5), between(rng, 3, 30)]):
            x = random_type(rng, random_shape(rng, index % 5 + 1), QUANTIZED_DTYPES[index % 3])
            x = replace(x, exponent=x.exponent + move)
            axis = between(rng, 0, len(x.shape) - 1)
            yield self.case(rng, [x], *random_output(rng, power), axis=axis)
        quick = product(QUANTIZED_DTYPES, QUANTIZED_DTYPES[1:], [9])  # each of the kernels' loops
        for dtype, output, length in [("uint8", "int16", _MOST_KEPT + 5), *quick]:
            x = TensorType((length, 2), dtype, covering(2, dtype))
            layer = self.case(rng, [x], output, covering(power, output), axis=0)
            yield replace(layer, rounding="half_up")
        x = TensorType((2, 5), "int16", -40)  # finer than any step of the arithmetic
        yield self.case(rng, [x], "int16", covering(power, "int16"), axis=1)


def _below_highest(node: Node, x: Array) -> Array:
    return x.max(node.attrs["axis"] + 1, keepdims=True) - x


def _total(node: Node, weights: Array) -> Array:
    return weights.sum(node.attrs["axis"] + 1, keepdims=True)


def _weights(node: Node, distances: Array) -> Array:
    weights = np.full(distances.shape, _ONE, np.int64)
    for place, powers in enumerate(node.params["powers"]):
        weights = weights * powers[distances >> 4 * place & 15] >> _BITS
    return weights


def _logarithm(total: int) -> int:
    """ln of a number of at least 1, both with 30 fraction bits. Squaring yields a bit of log2."""
    whole_part = total.bit_length() - 1 - _BITS
    mantissa, fraction = total >> whole_part, 0
    for _ in range(_BITS):
        mantissa = mantissa * mantissa >> _BITS
        bit = mantissa >> (_BITS + 1)
        mantissa, fraction = mantissa >> bit, 2 * fraction + bit
    return whole_part * _LN2 + (fraction * _LN2 >> _BITS)


class Softmax(Exponential):
    """exp(x) / sum(exp(x)) along an axis.

    Each weight is multiplied by floor(2^61 / the weights' total), and rounded.
    """

    name = "softmax"
    decides = True

    def bound(self, node: Node, first: float) -> float:
        return 1.0

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        weights = np.exp(-_below_highest(node, inputs[0].astype(np.float64)))
        return [(weights / _total(node, weights)).astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        weights = _weights(layer.node, _below_highest(layer.node, inputs[0].astype(np.int64)))
        shares = weights * ((1 << 61) // _total(layer.node, weights))
        return [
            clamp_stored(layer, shift_round(shares, 61 + layer.output.exponent, layer.rounding))
        ]

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return True


class LogSoftmax(Exponential):
    """x - log(sum(exp(x))) along an axis.

    That is minus the sum of x's distance below the highest element and the logarithm of the
    weights' total.
    """

    name = "log_softmax"

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        distances = _below_highest(node, inputs[0].astype(np.float64))
        return [(-distances - np.log(_total(node, np.exp(-distances)))).astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        distances = _below_highest(layer.node, inputs[0].astype(np.int64))
        totals = _total(layer.node, _weights(layer.node, distances))
        logarithms = np.vectorize(_logarithm, [np.int64])(totals.astype(object))
        fine = shift_round(distances, output_shift(layer) - _GUARD_BITS, layer.rounding)
        fine += shift_round(logarithms, _BITS + layer.output.exponent - _GUARD_BITS, layer.rounding)
        return [clamp_stored(layer, shift_round(-fine, _GUARD_BITS, layer.rounding))]


OPERATORS = [Softmax(), LogSoftmax()]
