"""Layer normalisation, in integers."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    Array,
    covering_exponent,
    integer_range,
    quantize_values,
    shift_round,
)
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect, number, parameter
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.layout import in_place
from edgedl.ops.sampling import between, covering, pick, random_output, random_shape, random_type
from edgedl.ops.scaling import magnitude, require_quantized

_MAX_LENGTH = 1 << 16  # so that length^2 * variance stays within int64
_SCORE_BITS = 22  # fraction bits of a normalised value, which is within 2^8


def _length(node: Node, shape: Shape) -> int:
    return math.prod(shape[node.attrs["axis"] :])


def _variance_units(layer: Layer) -> tuple[int, int]:
    """A `lift` such that 4^lift * length^2 * (variance + epsilon) is below 2^61 in stored units,
    and epsilon's share of that."""
    length = _length(layer.node, layer.input.shape)
    epsilon = (
        Fraction(number(layer.node, "epsilon")) * length**2 / Fraction(4) ** layer.input.exponent
    )
    widest = max(map(abs, integer_range(layer.input.dtype)))
    largest = math.ceil((length * widest) ** 2 + epsilon)
    lift = (61 - largest.bit_length()) // 2
    return lift, max(1, round(epsilon * Fraction(4) ** lift))


def _inverse_root(spread: int) -> tuple[int, int]:
    """1 / sqrt(spread) as a factor within 2^29, and a right shift."""
    pairs = (62 - spread.bit_length()) // 2
    return (1 << 59) // math.isqrt(spread << 2 * pairs), 59 - pairs


def _packed_units(layer: Layer, length: int) -> tuple[int, int]:
    """What `_variance_units` gives the reference, worked out apart from it and in integers."""
    top, bottom = number(layer.node, "epsilon").as_integer_ratio()
    top = top * length**2 << max(-2 * layer.input.exponent, 0)
    bottom <<= max(2 * layer.input.exponent, 0)
    largest = (length * magnitude(layer.input)) ** 2 - (-top // bottom)
    lift = (61 - largest.bit_length()) >> 1
    return lift, max(1, round(Fraction(top << max(2 * lift, 0), bottom << max(-2 * lift, 0))))


class LayerNorm(Operator):
    """(x - mean) / sqrt(variance + epsilon) * scale + bias, over the last axes.

    attrs: `axis`, the first of those axes, and `epsilon`.
    params: `scale` and `bias`, shaped like those axes. Quantized, both are int32 at `exponent` [1].
    The mean and variance are exact, and the normalised value has 22 fraction bits.
    """

    name = "layer_norm"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "axis", "epsilon")
        normalised = inputs[0][axis_of(node, inputs[0]) :]
        require(number(node, "epsilon") >= 0, "'epsilon' cannot be negative")
        require(
            math.prod(normalised) <= _MAX_LENGTH,
            f"it normalises over {_MAX_LENGTH:,} values at most",
        )
        for name in ("scale", "bias"):
            require(
                np.isfinite(parameter(node, name, shape=normalised)).all(),
                f"'{name}' is not finite",
            )
        return [inputs[0]]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        (x,) = inputs
        rows = x.reshape(-1, _length(node, x.shape[1:])).astype(np.float64)
        spread = np.sqrt(rows.var(1, keepdims=True) + node.attrs["epsilon"])
        scores = (rows - rows.mean(1, keepdims=True)) / np.where(spread > 0, spread, 1)
        y = scores.reshape(x.shape) * node.params["scale"] + node.params["bias"]
        return [y.astype(np.float32)]

    def quantize(self, layer: Layer) -> Node:
        real = {name: layer.node.params[name] for name in ("scale", "bias")}
        exponent = covering_exponent([np.abs([*real.values()]).max()], "int32")
        stored = {name: quantize_values(array, "int32", exponent) for name, array in real.items()}
        return replace(layer.node, params={**stored, "exponent": exponent})

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        length, rounding = _length(layer.node, layer.input.shape), layer.rounding
        rows = inputs[0].reshape(-1, length).astype(np.int64)
        sums = rows.sum(1, keepdims=True)
        # These are length * (x - mean) and length^2 * variance.
        deviations = length * rows - sums
        variances = length * (rows * rows).sum(1, keepdims=True) - sums * sums
        lift, epsilon = _variance_units(layer)
        spreads = (
            variances << 2 * lift if lift >= 0 else variances >> min(-2 * lift, 63)
        ) + epsilon
        factors, shifts = np.vectorize(_inverse_root, [np.int64] * 2)(spreads.astype(object))
        scores = shift_round(deviations * factors, shifts - lift - _SCORE_BITS, rounding)
        params = layer.node.params
        scale, bias = params["scale"].ravel(), params["bias"].ravel()
        shift = layer.output.exponent - (int(params["exponent"][0]) - _SCORE_BITS)
        y = shift_round(scores * scale + (bias.astype(np.int64) << _SCORE_BITS), shift, rounding)
        return [clamp_stored(layer, y).reshape(inputs[0].shape)]

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        scale, bias = (parameter(layer.node, name, "int32").ravel() for name in ("scale", "bias"))
        exponent = int(parameter(layer.node, "exponent", "int32", (1,))[0])
        require(abs(exponent) < 512, "'exponent' is out of range")
        lift, epsilon = _packed_units(layer, scale.size)
        params = [lift, *divmod(epsilon, 1 << 31), _SCORE_BITS + layer.output.exponent - exponent]
        return Call("layer_norm", params, [scale, bias], overlaps=in_place(layer))

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index, move in enumerate([0, 0, 0, 0, 0, between(rng, -40, -8), between(rng, 8, 30)]):
            x = random_type(rng, random_shape(rng, index % 5 + 1), QUANTIZED_DTYPES[index % 3])
            x = replace(x, exponent=x.exponent + move)
            axis = between(rng, max(0, len(x.shape) - 2), len(x.shape) - 1)
            scale, bias = rng.standard_normal((2, *x.shape[axis:]), np.float32)
            params, epsilon = {"scale": scale, "bias": bias}, pick(rng, [0.0, 1e-12, 1e-5, 0.1])
            yield self.case(rng, [x], *random_output(rng, 3), params, axis=axis, epsilon=epsilon)
        for dtypes in product(QUANTIZED_DTYPES, QUANTIZED_DTYPES[1:]):  # the kernel's quick loops
            x, (scale, bias) = random_type(rng, (2, 7), dtypes[0]), rng.normal(size=(2, 7))
            params = {"scale": scale.astype(np.float32), "bias": bias.astype(np.float32)}
            exponent = covering(2, dtypes[1])
            layer = self.case(rng, [x], dtypes[1], exponent, params, axis=1, epsilon=1e-5)
            yield replace(layer, rounding="half_up")
        params = {"scale": np.ones(1, np.float32), "bias": np.ones(1, np.float32)}  # no variance
        yield self.case(rng, [random_type(rng, (3, 1))], "int8", -4, params, axis=1, epsilon=0.0)


OPERATORS = [LayerNorm()]
