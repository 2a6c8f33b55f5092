"""Operators that bring values to another type and exponent."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.limits import MAX_EXPONENT
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    Array,
    integer_range,
    quantize_values,
    shift_round,
)
from edgedl.errors import require
from edgedl.ops import exactly
from edgedl.ops.attributes import axis_of, clamps_keep_sign, clamps_of, expect
from edgedl.ops.base import Call, Operator, clamp_real, clamp_stored, stored_bounds
from edgedl.ops.layout import in_place, lines
from edgedl.ops.sampling import (
    LONG_ROW,
    between,
    covering,
    pick,
    random_clamps,
    random_output,
    random_shape,
    random_type,
    reach,
)
from edgedl.ops.scaling import require_quantized


def converted(layer: Layer, kind: TensorType, x: Array) -> Array:
    """An input's stored values as the output's."""
    shift = layer.output.exponent - kind.exponent
    if layer.output.dtype == "float32":
        with np.errstate(over="ignore"):
            low, high = (
                exactly.stored(end, layer.output, layer.rounding) for end in clamps_of(layer.node)
            )
            scaled = np.ldexp(x.astype(np.float32), -shift)
        return np.where(scaled < low, low, np.where(scaled > high, high, scaled))
    if kind.dtype == "float32":
        real = np.nan_to_num(np.ldexp(x.astype(np.float64), -shift))
        is_up = layer.rounding == "half_up"  # a float32 plus a half never rounds over an integer
        return clamp_stored(layer, np.floor(real + 0.5) if is_up else np.rint(real))
    return clamp_stored(layer, shift_round(x, shift, layer.rounding))


class Convert(Operator):
    """Changes type and exponent, float32 included, and clamps: this is Relu and Clip too.

    attrs: `min`, `max`. On the way to an integer, NaN becomes 0 before it is clamped.
    """

    name = "convert"
    clamps = True
    homogeneous = True
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "min", "max")
        return [inputs[0]]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [clamp_real(node, inputs[0])]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return [converted(layer, layer.input, inputs[0])]

    def lower(self, layer: Layer) -> Call | None:
        dtype = layer.output.dtype
        saturates_alike = dtype in QUANTIZED_DTYPES and stored_bounds(layer) == integer_range(dtype)
        if layer.input == layer.output and (saturates_alike or not layer.node.attrs):
            return None
        if layer.output.dtype == "float32":
            bounds = quantize_values(clamps_of(layer.node), "float32", layer.output.exponent)
            return Call("convert_wide", bounds.view(np.int32).tolist())
        if {layer.input.dtype, layer.output.dtype} <= {*QUANTIZED_DTYPES}:
            return Call("convert", stored_bounds(layer), overlaps=in_place(layer))
        return Call("convert_wide", stored_bounds(layer))

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return clamps_keep_sign(node, inputs[0])

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for dtype in QUANTIZED_DTYPES:
            x = random_type(rng, random_shape(rng), dtype)
            real = TensorType(x.shape)
            yield self.case(rng, [x], *random_output(rng, reach(x)), **random_clamps(rng, reach(x)))
            yield self.case(rng, [x], "float32", 0, **random_clamps(rng, reach(x)))
            yield self.case(rng, [real], dtype, x.exponent, **random_clamps(rng, reach(x)))
            for other in QUANTIZED_DTYPES[1:]:
                yield self.case(
                    rng, [replace(x, shape=(13,))], other, covering(reach(x) + 1, other)
                )
        yield self.case(rng, [replace(x, shape=(LONG_ROW,))], "int8", x.exponent + 7)
        yield self.case(rng, [TensorType((LONG_ROW,))], "int32", 0)
        for shift in (1, between(rng, -40, -14), between(rng, 14, 40)):
            yield self.case(rng, [x], pick(rng, QUANTIZED_DTYPES), x.exponent + shift)
        total = TensorType(x.shape, "int32", -15)
        yield self.case(rng, [total], "int16", between(rng, -12, 1), **random_clamps(rng, 12))
        yield self.case(rng, [x], "int32", x.exponent - 17)
        for exponent in (-MAX_EXPONENT, MAX_EXPONENT):  # where tiny and huge floats differ
            yield self.case(rng, [TensorType((99,))], "int16", exponent)
        yield self.case(rng, [real], "float32", 0, min=0.0, max=6.0)
        yield self.case(rng, [replace(real, dtype="int32")], pick(rng, ["float32", "int16"]), 0)


class Concat(Operator):
    """Joins its inputs along an axis, converting each to the output's type and exponent.

    attrs: `axis`. Inputs that are not quantized must have the output's type already.
    """

    name = "concat"
    homogeneous = True
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, max(len(inputs), 1), "axis")
        axis = axis_of(node, inputs[0])
        others = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in inputs}
        require(len(others) == 1, f"cannot join the shapes {inputs} along axis {axis}")
        return [(*inputs[0][:axis], sum(shape[axis] for shape in inputs), *inputs[0][axis + 1 :])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [np.concatenate(inputs, node.attrs["axis"] + 1, dtype=np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        parts = [converted(layer, *part) for part in zip(layer.inputs, inputs, strict=True)]
        return [np.concatenate(parts, layer.node.attrs["axis"] + 1)]

    def lower(self, layer: Layer) -> Call:
        if len({(kind.dtype, kind.exponent) for kind in layer.inputs + layer.outputs}) > 1:
            require_quantized(layer)
        outer, _, _ = lines(layer.output.shape, layer.node.attrs["axis"])
        return Call("concat", [outer])

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return all(inputs)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for rank in range(1, 6):
            shape, axis = random_shape(rng, rank), between(rng, 0, rank - 1)
            parts = [
                random_type(rng, (*shape[:axis], between(rng, 1, 4), *shape[axis + 1 :]))
                for _ in range(between(rng, 1, 3))
            ]
            like = pick(rng, parts)
            yield self.case(rng, parts, like.dtype, like.exponent, axis=axis)
        parts = [TensorType((3, 2), dtype, -4) for dtype in QUANTIZED_DTYPES]
        yield self.case(rng, parts, "int8", -4, axis=1)
        yield self.case(rng, [TensorType((2, n), "int32") for n in (2, 13)], "int32", 0, axis=1)


OPERATORS = [Convert(), Concat()]
