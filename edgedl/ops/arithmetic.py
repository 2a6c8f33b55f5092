"""Elementwise operators on two inputs of one rank, which broadcast.

All take the attributes `min` and `max`. Each gives the true result of its stored inputs, rounded
once and saturated, whatever the three exponents are.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import product
from typing import ClassVar

import numpy as np

from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, shift_round
from edgedl.ops import exactly
from edgedl.ops.attributes import clamps_keep_sign, expect
from edgedl.ops.base import Call, Operator, clamp_real, clamp_stored, stored_bounds
from edgedl.ops.layout import broadcast, in_place, strides_of, walk
from edgedl.ops.sampling import (
    LONG_ROW,
    between,
    covering,
    pick,
    random_clamps,
    random_shape,
    random_type,
    reach,
)
from edgedl.ops.scaling import divide_shift_round, magnitude, output_shift, require_quantized

# In the order of the `binary` kernel's enum.
_OPERATIONS = ("add", "sub", "min", "max", "mul", "div", "prelu")
# The 32-bit kernels keep a value and its rounding offset each within this many bits.
_NARROW_BITS = 30
_WIDEST_GAP = 44  # between two exponents, at which the reference's results still fit int64


def _exponents(layer: Layer) -> list[int]:
    """For the references: those of a, b and the output."""
    return [kind.exponent for kind in layer.inputs + layer.outputs]


class Binary(Operator):
    clamps = True
    broadcasts = True
    any_axis_order = True
    has_own_kernel: ClassVar[bool] = False  # a typed one, which `narrow_params` names

    @abstractmethod
    def function(self, a: Array, b: Array) -> Array:
        """On real values."""

    @abstractmethod
    def rounded(self, layer: Layer, a: Array, b: Array) -> Array:
        """On stored values as int64: the result before it is saturated."""

    @abstractmethod
    def wide_params(self, layer: Layer) -> tuple[int, int, int]:
        """The `binary` kernel's `lift_a`, `lift_b` and `shift`."""

    def narrow_params(self, layer: Layer) -> tuple[str, int, int, int] | None:
        """If 32 bits are enough: a typed kernel, and its `factor_a`, `factor_b` and `shift`."""
        return None

    def result_reach(self, a: int, b: int) -> int:
        """For cases: the power of two that results reach, given those of the inputs."""
        return max(a, b)

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2, "min", "max")
        return [broadcast(*inputs)]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            return [clamp_real(node, self.function(*inputs))]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        a, b = (x.astype(np.int64) for x in inputs)
        return [clamp_stored(layer, self.rounded(layer, a, b))]

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        wide = ("binary", _OPERATIONS.index(self.name), *self.wide_params(layer))
        kernel, *params = self.narrow_params(layer) or wide
        steps = walk(layer.output.shape, *(strides_of(kind.shape) for kind in layer.inputs))
        return Call(kernel, [*params, *stored_bounds(layer), *steps], overlaps=in_place(layer))

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        # A typed kernel has a loop for each type of its inputs, and each width of its output.
        widths = [pick(rng, QUANTIZED_DTYPES[:2]), "int16"]
        types = list(product(QUANTIZED_DTYPES, QUANTIZED_DTYPES, widths))
        for index, dtypes in enumerate(types if self.has_own_kernel else types[1::7]):
            shapes: list[Shape] = [(13,)] * 2 if index else [(2, 3, 1, 2, 2), (2, 1, 3, 2, 2)]
            if index % 6 == 1:
                shape = random_shape(rng)
                shapes = [tuple(pick(rng, [1, size, size]) for size in shape) for _ in range(2)]
            moved = (self._case(rng, shapes, dtypes, (0, 0, move)) for move in range(9))
            yield next(
                case for case in moved if self.narrow_params(case) or not self.has_own_kernel
            )
        long_shapes = [(2, LONG_ROW), (2, 1), (1, LONG_ROW), (1, LONG_ROW), (2, LONG_ROW)]
        first = _OPERATIONS.index(self.name) % 4
        yield self._case(rng, long_shapes[first : first + 2], ["int8"] * 3, (0, 0, 0))
        yield self._case(rng, [(3, 5), (3, 1)], ["int8"] * 3, (0, 0, 0))
        for moves in [(16, 0, 0), (0, between(rng, 32, 45), 0), (0, -between(rng, 32, 45), -3)]:
            yield self._case(rng, [(29,)] * 2, ["int16"] * 3, moves)

    def _case(
        self, rng: np.random.Generator, shapes: Sequence[Shape], dtypes: Sequence[str], moves: Shape
    ) -> Layer:
        """`moves` take the exponents of a, b and the output from their natural places."""
        a, b = map(random_type, [rng] * 2, shapes, dtypes)
        power = self.result_reach(reach(a), reach(b))
        exponent = covering(power + between(rng, -2, 1), dtypes[2]) + moves[2]
        inputs = [replace(x, exponent=x.exponent + by) for x, by in ((a, moves[0]), (b, moves[1]))]
        return self.case(rng, inputs, dtypes[2], exponent, **random_clamps(rng, power))


class Aligned(Binary):
    """Both inputs are lifted to a common exponent first."""

    homogeneous = True
    ufunc: ClassVar[np.ufunc]

    def function(self, a: Array, b: Array) -> Array:
        return self.ufunc(a, b)

    def rounded(self, layer: Layer, a: Array, b: Array) -> Array:
        e_a, e_b, e_y = _exponents(layer)
        if abs(e_a - e_b) > _WIDEST_GAP:
            real = self.ufunc(a * Fraction(2) ** e_a, b * Fraction(2) ** e_b)
            return np.vectorize(exactly.stored)(real, layer.output, layer.rounding)
        finer = min(e_a, e_b)
        lifted = self.ufunc(a << e_a - finer, b << e_b - finer)
        return shift_round(lifted, e_y - finer, layer.rounding)

    def wide_params(self, layer: Layer) -> tuple[int, int, int]:
        a, b = (kind.exponent - layer.output.exponent for kind in layer.inputs)
        # Exponents far apart move closer, which changes no result: 17 bits below all else, only an
        # input's sign counts, and 17 bits above all else, anything but 0 saturates.
        fine = max(min(a, b), min(max(a, b), -1) - 17)
        coarse = min(max(a, b), max(fine, 0) + 17)
        gap = coarse - fine
        return (gap, 0, -fine) if a > b else (0, gap, -fine)

    def narrow_factors(self, layer: Layer) -> tuple[int, int, int] | None:
        """What lifts each input, and the shift after that, if even a sum fits 32 bits."""
        *lifts, shift = self.wide_params(layer)
        factor_a, factor_b = (1 << (lift + max(-shift, 0)) for lift in lifts)
        largest = factor_a * magnitude(layer.inputs[0]) + factor_b * magnitude(layer.inputs[1])
        if largest > 1 << _NARROW_BITS or shift > _NARROW_BITS:
            return None
        return factor_a, factor_b, max(shift, 0)


class Sum(Aligned):
    sign_of_b: ClassVar[int]

    def narrow_params(self, layer: Layer) -> tuple[str, int, int, int] | None:
        found = self.narrow_factors(layer)
        return found and ("add", found[0], self.sign_of_b * found[1], found[2])


class Extreme(Aligned):
    sign: ClassVar[int]

    def narrow_params(self, layer: Layer) -> tuple[str, int, int, int] | None:
        found = self.narrow_factors(layer)
        return found and ("extreme", self.sign * found[0], self.sign * found[1], found[2])


class Add(Sum):
    """a + b, with broadcasting."""

    name, ufunc, sign_of_b = "add", np.add, 1
    has_own_kernel = True

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return clamps_keep_sign(node, all(inputs))


class Sub(Sum):
    """a - b, with broadcasting."""

    name, ufunc, sign_of_b = "sub", np.subtract, -1


class Min(Extreme):
    """The lower of a and b, with broadcasting."""

    name, ufunc, sign = "min", np.minimum, -1

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return clamps_keep_sign(node, all(inputs))


class Max(Extreme):
    """The higher of a and b, with broadcasting."""

    name, ufunc, sign = "max", np.maximum, 1
    has_own_kernel = True

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return clamps_keep_sign(node, any(inputs))


def _product_shift(layer: Layer) -> int:
    return output_shift(layer) - layer.inputs[1].exponent


class Mul(Binary):
    """a * b, with broadcasting."""

    name = "mul"
    multilinear = True
    has_own_kernel = True

    def function(self, a: Array, b: Array) -> Array:
        return a * b

    def rounded(self, layer: Layer, a: Array, b: Array) -> Array:
        e_a, e_b, e_y = _exponents(layer)
        return shift_round(a * b, e_y - e_a - e_b, layer.rounding)

    def wide_params(self, layer: Layer) -> tuple[int, int, int]:
        return 0, 0, _product_shift(layer)

    def narrow_params(self, layer: Layer) -> tuple[str, int, int, int] | None:
        shift = _product_shift(layer)
        return ("mul", 0, 0, shift) if 0 <= shift <= _NARROW_BITS else None

    def result_reach(self, a: int, b: int) -> int:
        return a + b - 1

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        yield from super().cases(rng)
        x = random_type(rng, (19,), "int8")
        for dtype in ("int8", "int16"):  # the product is shifted left
            yield self.case(rng, [x, x], dtype, 2 * x.exponent - 1)
        # For the walk that all share: more rows than a piece holds, and four nested loops.
        for shapes in ([(1, 61), (70, 61)], [(2, 1, 2, 1), (2, 3, 2, 2)]):
            yield self._case(rng, shapes, ["int8"] * 3, (0, 0, 0))

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        is_square = node.inputs[0] == node.inputs[1]
        return clamps_keep_sign(node, all(inputs) or is_square)


class Div(Binary):
    """a / b, with broadcasting. Division by 0 saturates towards a's sign, and 0 / 0 is 0."""

    name = "div"

    def function(self, a: Array, b: Array) -> Array:
        return a / b

    def rounded(self, layer: Layer, a: Array, b: Array) -> Array:
        e_a, e_b, e_y = _exponents(layer)
        shift = e_y - (e_a - e_b)
        quotient = divide_shift_round(a * np.sign(b), np.maximum(abs(b), 1), shift, layer.rounding)
        return np.where(b == 0, a << 16, quotient)

    def wide_params(self, layer: Layer) -> tuple[int, int, int]:
        return 0, 0, output_shift(layer) + layer.inputs[1].exponent

    def narrow_params(self, layer: Layer) -> tuple[str, int, int, int] | None:
        *_, shift = self.wide_params(layer)
        factors = 1 << max(-shift, 0), 1 << max(shift, 0)
        largest = max(f * magnitude(x) for f, x in zip(factors, layer.inputs, strict=True))
        return ("divide", *factors, 0) if largest <= 1 << _NARROW_BITS else None

    def result_reach(self, a: int, b: int) -> int:
        return a - b + 3

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        yield from super().cases(rng)
        a, b = (random_type(rng, (13,), dtype) for dtype in ("int16", "int8"))
        yield self.case(rng, [a, b], "int16", a.exponent - b.exponent + 2)  # b is shifted left

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return clamps_keep_sign(node, all(inputs))


class PRelu(Binary):
    """x where it is not negative, else x * slope, with broadcasting."""

    name = "prelu"
    has_own_kernel = True

    def function(self, a: Array, b: Array) -> Array:
        return np.where(a >= 0, a, a * b)

    def rounded(self, layer: Layer, a: Array, b: Array) -> Array:
        e_a, e_b, e_y = _exponents(layer)
        kept = shift_round(a, e_y - e_a, layer.rounding)
        return np.where(a >= 0, kept, shift_round(a * b, e_y - e_a - e_b, layer.rounding))

    def wide_params(self, layer: Layer) -> tuple[int, int, int]:
        return 0, 0, _product_shift(layer)

    def narrow_params(self, layer: Layer) -> tuple[str, int, int, int] | None:
        lift, shift = -layer.inputs[1].exponent, _product_shift(layer)
        fits = lift >= 0 and magnitude(layer.input) << lift <= 1 << _NARROW_BITS
        return ("prelu", 1 << lift, 0, shift) if fits and 0 <= shift <= _NARROW_BITS else None

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return clamps_keep_sign(node, inputs[0])


OPERATORS = [Add(), Sub(), Mul(), Div(), Min(), Max(), PRelu()]
