"""The logarithm of a sum of powers, which span more than 16 bits can hold."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    Array,
    covering_exponent,
    quantize_values,
    shift_round,
)
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect, parameter, wholes
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.functions import OCTAVES, Steps, evaluate
from edgedl.ops.layout import lines
from edgedl.ops.sampling import between, pick, random_shape, random_type

_TERMS: dict[str, Steps] = {
    "squares": [["square"]],
    "floats": [["clip", 0, None]],
    "logarithms": [["exp2"]],
}
READINGS = tuple(_TERMS)  # in the order of the kernel's enum
MAX_TERMS = 1 << 17  # of 45 bits each, so that their sum stays within int64
_BITS = 24  # after the point, in logarithms and mantissas
_ONE = 1 << _BITS
# Least-squares polynomials on 0..1, from the fifth power down to the first.
_EXP2_MINUS_ONE = (31632, 150539, 936783, 4029089, 11629170)
_LOG2_OF_ONE_PLUS = (759429, -3246566, 6966587, -11892762, 24190728)
_NO_TERM = -(1 << 20)  # below every exponent


def _polynomial(coefficients: tuple[int, ...], fraction: Array) -> Array:
    result = np.zeros_like(fraction)
    for coefficient in coefficients:
        result = (result + coefficient) * fraction >> _BITS
    return result


def _windows(node: Node, x: Array) -> Array:
    """What each result reads: the node's axis comes last but one, and then the window."""
    width = node.params["factors"].shape[1]
    places = np.add.outer(node.attrs["starts"], np.arange(width))
    return np.moveaxis(x, node.attrs["axis"] + 1, -1)[..., places]


def _terms(reads: str, kind: TensorType, x: Array) -> tuple[Array, Array]:
    """Mantissas within 2^30, and their exponents."""
    if reads == "squares":
        return np.square(x.astype(np.int64)), np.full(x.shape, 2 * kind.exponent)
    if reads == "logarithms":
        whole, fraction = np.divmod(x.astype(np.int64) << (_BITS + kind.exponent), _ONE)
        return _ONE + _polynomial(_EXP2_MINUS_ONE, fraction), whole - _BITS
    limits = np.finfo(np.float32)
    fraction, exponent = np.frexp(np.where(x >= limits.tiny, np.minimum(x, limits.max), 0))
    return np.ldexp(fraction, _BITS).astype(np.int64), exponent - _BITS + kind.exponent


def logarithm(total: Array) -> Array:
    """log2 of whole numbers from 1 up, times 2^24."""
    top = np.searchsorted(1 << np.arange(63), total, side="right") - 1
    mantissa = total << (62 - top) >> (62 - _BITS)
    return (top << _BITS) + _polynomial(_LOG2_OF_ONE_PLUS, mantissa - _ONE)


class LogSum(Operator):
    """log2 of weighted sums of squares along an axis, which are never rounded to 16 bits.

    attrs: `axis`; `starts`, where on it each result's window begins; and `reads`, which says what
    the terms are: the inputs' `squares`, `floats` as they are, or 2 to the power of `logarithms`.
    Floats are taken apart by integer code, and count as 0 unless they are positive. With several
    inputs, all of one shape, the sum runs over them too. Results stay within ±64.
    params: `factors` [results, window], none negative. Quantized, they are int16 at `exponents`.
    """

    name = "log_sum"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, max(len(inputs), 1), "axis", "starts", "reads")
        shape, factors = inputs[0], parameter(node, "factors")
        axis = axis_of(node, shape)
        require(len(set(inputs)) == 1, f"its inputs must have one shape, not {inputs}")
        require(node.attrs.get("reads") in READINGS, f"'reads' must be one of {READINGS}")
        usable = factors.ndim == 2 and factors.size and factors.min() >= 0
        require(usable, "'factors' must be a matrix, and none negative")
        require(len(inputs) * factors.shape[1] <= MAX_TERMS, f"it sums {MAX_TERMS:,} terms at most")
        wholes(node, "starts", len(factors), 0, shape[axis] - factors.shape[1])
        return [(*shape[:axis], len(factors), *shape[axis + 1 :])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        terms = evaluate(_TERMS[node.attrs["reads"]], np.array(inputs, np.float64)).sum(0)
        sums = np.einsum("...ow,ow->...o", _windows(node, terms), node.params["factors"])
        return [np.moveaxis(evaluate([["log2"]], sums), -1, node.attrs["axis"] + 1).astype("f4")]

    def quantize(self, layer: Layer) -> Node:
        factors = layer.node.params["factors"]
        exponents = covering_exponent(factors.max(1), "int16")
        stored = quantize_values(factors, "int16", exponents[:, None])
        return replace(layer.node, params={"factors": stored, "exponents": exponents})

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        node = layer.node
        factors = parameter(node, "factors", "int16")
        row_exponents = parameter(node, "exponents", "int32", factors.shape[:1])
        terms = [_terms(node.attrs["reads"], *p) for p in zip(layer.inputs, inputs, strict=True)]
        mantissas, exponents = (
            np.concatenate([_windows(node, array) for array in side], -1)
            for side in zip(*terms, strict=True)
        )
        products = mantissas * np.tile(factors, len(inputs))
        top = np.where(products > 0, exponents, _NO_TERM).max(-1, keepdims=True).astype(np.int64)
        total = (products >> np.clip(top - exponents, 0, 63)).sum(-1)
        octaves = logarithm(total.clip(1)) + (top[..., 0] + row_exponents << _BITS)
        octaves = octaves.clip(-OCTAVES * _ONE, OCTAVES * _ONE)
        y = shift_round(octaves, _BITS + layer.output.exponent, layer.rounding)
        return [np.moveaxis(clamp_stored(layer, y), -1, node.attrs["axis"] + 1)]

    def _checked(self, layer: Layer) -> tuple[Array, Array]:
        reads, factors = layer.node.attrs["reads"], parameter(layer.node, "factors", "int16")
        exponents = parameter(layer.node, "exponents", "int32", factors.shape[:1])
        require(np.abs(exponents.astype(np.int64)).max() < 512, "'exponents' are out of range")
        dtypes = ("float32",) if reads == "floats" else QUANTIZED_DTYPES
        fits = all(x.dtype in dtypes for x in layer.inputs)
        require(fits and layer.output.dtype in QUANTIZED_DTYPES, f"its types do not suit {reads}")
        in_range = reads != "logarithms" or all(-_BITS <= x.exponent <= 0 for x in layer.inputs)
        require(in_range, f"logarithms must have exponents from {-_BITS} to 0")
        return factors, exponents

    def lower(self, layer: Layer) -> Call:
        attrs, (factors, exponents) = layer.node.attrs, self._checked(layer)
        rows = np.stack([attrs["starts"], exponents], 1).astype(np.int32)
        params = [READINGS.index(attrs["reads"]), *lines(layer.input.shape, attrs["axis"])]
        return Call("log_sum", params, [factors, rows])

    def input_dtype(self, node: Node, index: int) -> str | None:
        return "float32" if node.attrs["reads"] == "floats" else None

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index, reads in enumerate(READINGS * 3):
            shape = random_shape(rng, index % 4 + 1)
            dtype = "float32" if reads == "floats" else QUANTIZED_DTYPES[index // 3]
            inputs = [random_type(rng, shape, dtype) for _ in range(index % 2 + 1)]
            axis = between(rng, 0, len(shape) - 1)
            results, width = between(rng, 1, 4), between(rng, 1, shape[axis])
            factors = rng.random((results, width)) * (rng.random((results, width)) < 0.8)
            params = {"factors": np.ldexp(factors, rng.integers(-20, 20, (results, 1)))}
            starts = rng.integers(0, shape[axis] - width, results, endpoint=True).tolist()
            output = pick(rng, [("int16", -9), ("int16", -9), ("int16", -8), ("int8", -2)])
            yield self.case(rng, inputs, *output, params, axis=axis, starts=starts, reads=reads)


OPERATORS = [LogSum()]
