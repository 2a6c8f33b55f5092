"""Whole numbers that are computed at run time, such as token ids, and what they look up.

They are int32 and never rounded. In a float graph an operand may be a real value that holds whole
numbers: the quantizer converts it.
"""

from collections.abc import Callable, Iterator

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.limits import MAX_RANK
from edgedl.core.numerics import Array, saturate
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect
from edgedl.ops.base import Call, Operator
from edgedl.ops.layout import broadcast, lines, strides_of, walk
from edgedl.ops.sampling import MOVABLE_DTYPES, between, random_shape, random_type


def _whole(x: Array) -> Array:
    numbers = np.rint(np.nan_to_num(x.astype(np.float64))) if x.dtype.kind == "f" else x
    return saturate(numbers, "int32").astype(np.int64)


def _require_int32(*kinds: TensorType) -> None:
    require(all((k.dtype, k.exponent) == ("int32", 0) for k in kinds), "whole numbers are int32")


class Take(Operator):
    """Picks entries along one axis by computed indices, as an embedding does.

    attrs: `axis`, which the indices' shape replaces. A negative index counts from the end, and one
    outside the axis saturates.
    """

    name = "take"
    keeps_type = True
    moves = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2, "axis")
        table, indices = inputs
        axis = axis_of(node, table)
        require(len(table) + len(indices) - 1 <= MAX_RANK, f"it gives over {MAX_RANK} axes")
        return [(*table[:axis], *indices, *table[axis + 1 :])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        tables, axis = inputs[0], node.attrs["axis"]
        size = tables.shape[axis + 1]
        pairs = zip(tables, _whole(inputs[1]).clip(-size, size - 1), strict=True)
        return [np.stack([table.take(indices, axis) for table, indices in pairs])]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def lower(self, layer: Layer) -> Call:
        _require_int32(layer.inputs[1])
        return Call("take", lines(layer.input.shape, layer.node.attrs["axis"]))

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return inputs[0]

    def input_dtype(self, node: Node, index: int) -> str | None:
        return "int32" if index else None

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index, dtype in enumerate(rng.permutation(MOVABLE_DTYPES).tolist()):
            before, after = ((between(rng, 2, 3),) * (index >> bit & 1) for bit in (0, 1))
            table = random_type(rng, (*before, between(rng, 20, 40), *after), dtype)
            indices = TensorType((2, between(rng, 20, 30)), "int32")
            yield self.case(rng, [table, indices], dtype, table.exponent, axis=len(before))


def _floored(a: Array, b: Array) -> Array:
    return np.where(b == 0, 0, a // np.where(b == 0, 1, b))


# In the order of the kernel's enum.
OPERATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "less": np.less,
    "equal": np.equal,
    "div": lambda a, b: _floored(abs(a), abs(b)) * np.sign(a) * np.sign(b),
    "floor_div": _floored,
}


class Integer(Operator):
    """Exact arithmetic and comparisons on two int32 values, with broadcasting.

    attrs: `operation`, one of `OPERATIONS`. Results saturate, a comparison gives 0 or 1, `div`
    rounds towards zero, and division by 0 gives 0.
    """

    name = "integer"
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2, "operation")
        known = node.attrs.get("operation") in list(OPERATIONS)
        require(known, f"'operation' must be one of {', '.join(OPERATIONS)}")
        return [broadcast(*inputs)]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        results = OPERATIONS[node.attrs["operation"]](*map(_whole, inputs))
        return [saturate(results.astype(np.int64), "int32")]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def lower(self, layer: Layer) -> Call:
        _require_int32(*layer.inputs, layer.output)
        steps = walk(layer.output.shape, *(strides_of(kind.shape) for kind in layer.inputs))
        return Call("integer", [list(OPERATIONS).index(layer.node.attrs["operation"]), *steps])

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return node.attrs["operation"] in ("less", "equal")

    def input_dtype(self, node: Node, index: int) -> str:
        return "int32"

    def output_dtype(self, node: Node, index: int) -> str:
        return "int32"

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index, operation in enumerate(OPERATIONS):
            shape = (*random_shape(rng, index % 2 + 2)[1:], between(rng, 9, 14))
            shapes = [(shape, shape), (shape, (*shape[:-1], 1)), ((1, *shape[1:]), shape)]
            kinds = [TensorType(sizes, "int32") for sizes in shapes[index % 3]]
            yield self.case(rng, kinds, "int32", 0, operation=operation)


OPERATORS = [Take(), Integer()]
