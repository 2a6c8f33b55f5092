"""Operators that only move elements, of any type."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from edgedl.core.graph import Layer, Node, Shape
from edgedl.core.limits import MAX_ELEMENTS, MAX_RANK
from edgedl.core.numerics import Array, quantize_values
from edgedl.errors import require
from edgedl.ops import exactly
from edgedl.ops.attributes import axis_of, expect, number, wholes
from edgedl.ops.base import Call, Operator, Part
from edgedl.ops.layout import lines, strides_of, walk
from edgedl.ops.sampling import MOVABLE_DTYPES, between, random_shape, random_type


class Movement(Operator):
    keeps_type = True
    moves = True
    picks = True
    homogeneous = True
    # What random attributes may miss: types and attributes for the shape (2, 4, 3).
    edge_cases: ClassVar[Sequence[tuple[str, dict[str, Any]]]] = ()

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for rank, dtype in enumerate(rng.permutation(MOVABLE_DTYPES).tolist(), 1):
            x = random_type(rng, random_shape(rng, rank), dtype)
            yield self.case(rng, [x], dtype, x.exponent, **self.random_attrs(rng, x.shape))
        for dtype, attrs in self.edge_cases:
            x = random_type(rng, (2, 4, 3), dtype)
            yield self.case(rng, [x], dtype, x.exponent, **attrs)

    @abstractmethod
    def random_attrs(self, rng: np.random.Generator, shape: Shape) -> dict[str, Any]: ...


def _strided_copy(layer: Layer, first: int, strides: list[int]) -> Call | None:
    steps = walk(layer.output.shape, strides)
    is_identity = first == 0 and steps == walk([layer.input.size], [1])
    return None if is_identity else Call("strided_copy", [first, *steps])


class Reshape(Movement):
    """Gives the same elements another shape, at no cost.

    attrs: `shape`.
    """

    name = "reshape"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "shape")
        shape = tuple(wholes(node, "shape", None, 1))
        require(len(shape) <= MAX_RANK, f"'shape' must have at most {MAX_RANK} axes")
        require(math.prod(shape) == math.prod(inputs[0]), f"cannot reshape {inputs[0]} to {shape}")
        return [shape]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [inputs[0].reshape(-1, *node.attrs["shape"])]

    def lower(self, layer: Layer) -> None:
        return None

    def random_attrs(self, rng: np.random.Generator, shape: Shape) -> dict[str, Any]:
        return {"shape": list(lines(shape, between(rng, 0, len(shape) - 1)))[::-1]}


class Transpose(Movement):
    """Reorders axes.

    attrs: `perm`: the output's axis i is the input's axis perm[i].
    """

    name = "transpose"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "perm")
        (shape,) = inputs
        perm = wholes(node, "perm", len(shape), 0, len(shape) - 1)
        require(len(set(perm)) == len(perm), f"'perm' {perm} repeats an axis")
        return [tuple(shape[axis] for axis in perm)]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [inputs[0].transpose(0, *(axis + 1 for axis in node.attrs["perm"]))]

    def moves_channels(self, node: Node, rank: int) -> bool:
        return bool(node.attrs["perm"][-1] != rank - 1)

    def lower(self, layer: Layer) -> Call | None:
        strides = strides_of(layer.input.shape)
        return _strided_copy(layer, 0, [strides[axis] for axis in layer.node.attrs["perm"]])

    def random_attrs(self, rng: np.random.Generator, shape: Shape) -> dict[str, Any]:
        return {"perm": rng.permutation(len(shape)).tolist()}


class Slice(Movement):
    """Takes evenly spaced entries along each axis, forwards or backwards.

    attrs: `starts`, `steps` and `shape` (the output's), each with one entry for every axis.
    """

    name = "slice"
    any_axis_order = True
    per_axis: ClassVar = {"starts": 0, "steps": 1, "shape": 1}
    edge_cases = tuple(
        (dtype, {"starts": [1, 3, 1], "steps": [-1, -2, step], "shape": [2, 2, 2]})
        for dtype, step in [("int8", -1), ("int16", -1), ("int32", -1), ("int16", 1)]
    )

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "starts", "steps", "shape")
        rank = len(inputs[0])
        starts, shape = wholes(node, "starts", rank, 0), wholes(node, "shape", rank, 1)
        steps = wholes(node, "steps", rank, -MAX_ELEMENTS)
        require(all(steps), "a slice's step cannot be 0")
        for size, start, step, count in zip(inputs[0], starts, steps, shape, strict=True):
            last = start + (count - 1) * step
            require(start < size and 0 <= last < size, f"the slice leaves the shape {inputs[0]}")
        return [tuple(shape)]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        starts, steps, shape = (node.attrs[name] for name in ("starts", "steps", "shape"))
        to_the_ends = inputs[0][:, *map(slice, starts, [None] * len(starts), steps)]
        return [to_the_ends[:, *map(slice, shape)]]

    def part(self, layer: Layer, axis: int, span: range) -> Part | None:
        attrs, shape = layer.node.attrs, list(layer.output.shape)
        if shape[axis] != layer.input.shape[axis] or attrs["steps"][axis] != 1:
            return None
        shape[axis] = len(span)
        return Part(replace(layer.node, attrs=attrs | {"shape": shape}), [span])

    def moves_channels(self, node: Node, rank: int) -> bool:
        return (node.attrs["starts"][-1], node.attrs["steps"][-1]) != (0, 1)

    def lower(self, layer: Layer) -> Call | None:
        attrs, strides = layer.node.attrs, np.array(strides_of(layer.input.shape), np.int64)
        first = int(strides @ attrs["starts"])
        return _strided_copy(layer, first, (strides * attrs["steps"]).tolist())

    def random_attrs(self, rng: np.random.Generator, shape: Shape) -> dict[str, Any]:
        steps = rng.choice([1, 1, 1, 2, 3, -1, -2], len(shape)).tolist()
        taken = [
            range(size)[::step][between(rng, 0, size // 4 // abs(step)) :]
            for size, step in zip(shape, steps, strict=True)
        ]
        counts = [max(1, len(entries) - between(rng, 0, 1)) for entries in taken]
        return {"starts": [entries[0] for entries in taken], "steps": steps, "shape": counts}


class Gather(Movement):
    """Picks entries along one axis, by constant indices.

    attrs: `axis`, and `indices`, a flat list.
    """

    name = "gather"
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "axis", "indices")
        (shape,) = inputs
        axis = axis_of(node, shape)
        indices = wholes(node, "indices", None, 0, shape[axis] - 1)
        return [(*shape[:axis], len(indices), *shape[axis + 1 :])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [inputs[0].take(node.attrs["indices"], node.attrs["axis"] + 1)]

    def part(self, layer: Layer, axis: int, span: range) -> Part | None:
        if axis != layer.node.attrs["axis"]:
            return super().part(layer, axis, span)
        indices = layer.node.attrs["indices"][span.start : span.stop]
        read = range(min(indices), max(indices) + 1)
        attrs = {"axis": axis, "indices": [index - read.start for index in indices]}
        return Part(replace(layer.node, attrs=attrs), [read])

    def moves_channels(self, node: Node, rank: int) -> bool:
        return bool(node.attrs["axis"] == rank - 1)

    def lower(self, layer: Layer) -> Call:
        indices = np.array(layer.node.attrs["indices"], np.int32)
        return Call("gather", lines(layer.input.shape, layer.node.attrs["axis"]), [indices])

    def random_attrs(self, rng: np.random.Generator, shape: Shape) -> dict[str, Any]:
        axis = between(rng, 0, len(shape) - 1)
        return {"axis": axis, "indices": rng.choice(shape[axis], between(rng, 1, 6)).tolist()}


class Pad(Movement):
    """Adds a border: a constant, a reflection, or copies of the edge.

    attrs: `before` and `after` for every axis; `mode`, "constant" (default), "reflect" or "edge";
    `value` (default 0), the constant, which is rounded and saturated to the input's type.
    """

    name = "pad"
    picks = False
    any_axis_order = True
    per_axis: ClassVar = {"before": 0, "after": 0}
    MODES = ("constant", "reflect", "edge")  # in the order of the kernel's enum
    edge_cases = tuple(
        (dtype, {"before": [1, 7, 0], "after": [1, 2, 0], "mode": mode, "value": 0.7})
        for dtype, mode in [
            *((dtype, "constant") for dtype in ("int8", "int16", "float32")),
            ("uint8", "edge"),
            ("int16", "reflect"),
        ]
    ) + tuple(("int8", {"before": [rows, 0, 0], "after": [0, 0, 0]}) for rows in (0, 2))

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "before", "after", "mode", "value")
        before, after = (wholes(node, side, len(inputs[0]), 0) for side in ("before", "after"))
        require(self._mode(node) in self.MODES, f"'mode' must be one of {', '.join(self.MODES)}")
        number(node, "value", 0)
        return [tuple(map(sum, zip(before, inputs[0], after, strict=True)))]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [self._pad(node, inputs[0], number(node, "value", 0))]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        value = exactly.stored(number(layer.node, "value", 0), layer.output, layer.rounding)
        return [self._pad(layer.node, inputs[0], value)]

    def moves_channels(self, node: Node, rank: int) -> bool:
        return bool(node.attrs["before"][-1] or node.attrs["after"][-1])

    def lower(self, layer: Layer) -> Call:
        kind, real = layer.output, number(layer.node, "value", 0)
        value = quantize_values(real, kind.dtype, kind.exponent, layer.rounding)
        fill = int.from_bytes(value.tobytes().ljust(4, b"\0"), "little", signed=True)
        axes: list[tuple[int, int, int]] = []  # those without a border are joined
        for size, padded, before in zip(
            layer.input.shape, kind.shape, layer.node.attrs["before"], strict=True
        ):
            if size == padded and axes and axes[-1][0] == axes[-1][1]:
                size = padded = size * axes.pop()[0]
            if padded > 1:
                axes.append((size, padded, before))
        block = axes.pop()[0] if axes and axes[-1][0] == axes[-1][1] else 1
        words = [n for axis in axes or [(1, 1, 0)] for n in axis]
        mode = self.MODES.index(self._mode(layer.node))
        return Call(
            "pad", [mode, fill, block, len(words) // 3, *words, *[0] * (3 * MAX_RANK - len(words))]
        )

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return inputs[0] and number(node, "value", 0) >= 0

    def random_attrs(self, rng: np.random.Generator, shape: Shape) -> dict[str, Any]:
        before, after = rng.choice([0, 0, 1, 6 - len(shape)], (2, len(shape))).tolist()
        mode = self.MODES[len(shape) % 3]
        return {"before": before, "after": after, "mode": mode, "value": rng.normal()}

    @staticmethod
    def _mode(node: Node) -> Any:
        return node.attrs.get("mode", "constant")

    def _pad(self, node: Node, x: Array, value: Array | float) -> Array:
        widths = [(0, 0), *zip(node.attrs["before"], node.attrs["after"], strict=True)]
        if self._mode(node) == "constant":
            return np.pad(x, widths, constant_values=value)
        return np.pad(x, widths, self._mode(node))


OPERATORS = [Reshape(), Transpose(), Slice(), Gather(), Pad()]
