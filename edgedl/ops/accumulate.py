"""A running sum, such as an LSTM's c, which has to count far and yet notice small steps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import DTYPES, Array, saturate, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import expect
from edgedl.ops.base import Call, Operator
from edgedl.ops.sampling import between, covering, random_shape, random_type
from edgedl.ops.scaling import require_quantized


class Accumulate(Operator):
    """total * kept + added, where the total and the result may have 32 bits.

    The inputs are `total`, `added`, and `kept`, which is 1 if left out. All have one size, and the
    result has the shape of `added`. Each of the two terms is rounded to the result's exponent.
    """

    name = "accumulate"
    carries = (0, 0)

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2 if len(inputs) < 3 else 3)
        require(len({TensorType(shape).size for shape in inputs}) == 1, "its inputs differ in size")
        return [inputs[1]]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        total, added, *kept = (x.reshape(inputs[1].shape) for x in inputs)
        return [(total * kept[0] if kept else total) + added]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        total, added, *kept = (x.reshape(inputs[1].shape).astype(np.int64) for x in inputs)
        exponents = [kind.exponent for kind in layer.inputs]
        terms = (total * kept[0] if kept else total, exponents[0] + sum(exponents[2:]))
        rounded = [
            saturate(shift_round(term, layer.output.exponent - exponent, layer.rounding), "int32")
            for term, exponent in (terms, (added, exponents[1]))
        ]
        return [saturate(np.sum(rounded, 0, np.int64), layer.output.dtype)]

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer, self.carries)
        is_alike = layer.input.itemsize == layer.output.itemsize
        return Call("accumulate", overlaps={0: 0} if is_alike else {})

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return all(inputs)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index, dtype in enumerate(("int32", "int32", "int32", *DTYPES[:3])):
            shape, power = random_shape(rng), between(rng, 15, 19) if dtype == "int32" else 4
            kept = random_type(rng, shape, DTYPES[index % 3])
            kept = TensorType(shape, kept.dtype, covering(0, kept.dtype))
            total = TensorType(shape, dtype, covering(power, dtype))
            inputs = [total, random_type(rng, shape), kept][: 2 if index == 1 else 3]
            yield self.case(rng, inputs, dtype, total.exponent + (index == 2))
        total, short = TensorType((9,), "int32", -24), TensorType((9,), "int16", -15)
        # The usual types have their own loops. The last case has a long shift.
        for count, exponent in [(1, -23), (2, -23), (2, -5)]:
            layer = self.case(rng, [total, *[short] * count], "int32", exponent)
            yield replace(layer, rounding="half_up")


OPERATORS = [Accumulate()]
