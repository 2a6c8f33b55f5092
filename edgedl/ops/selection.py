"""Operators that choose the best entries, and give their indices. `take` fetches the entries."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.limits import MAX_ELEMENTS
from edgedl.core.numerics import QUANTIZED_DTYPES, Array
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect, number, whole
from edgedl.ops.base import Call, Operator
from edgedl.ops.layout import lines
from edgedl.ops.sampling import between, pick, random_shape, random_type

_IOU_ONE = 1 << 16
_MOST_BOXES = 1 << 16  # the kernel lists them in 16 bits


class Selection(Operator):
    selects = True

    def output_dtype(self, node: Node, index: int) -> str:
        return "int32"

    def _require_types(self, layer: Layer, quantized: int) -> None:
        """The first inputs are quantized, and all else is int32."""
        dtypes = [kind.dtype for kind in layer.inputs + layer.outputs]
        fits = {*dtypes[:quantized]} <= {*QUANTIZED_DTYPES} and {*dtypes[quantized:]} == {"int32"}
        require(fits, f"{self.name} takes uint8, int8 or int16, and gives int32")


class TopK(Selection):
    """The indices of the highest values along an axis, from the highest down, as int32.

    attrs: `axis`; `count`; `lowest` (default 0): whether the lowest are wanted instead. Of equal
    values, the first comes first.
    """

    name = "top_k"
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "axis", "count", "lowest")
        (shape,), axis = inputs, axis_of(node, inputs[0])
        whole(node, "lowest", 0, 1, 0)
        return [(*shape[:axis], whole(node, "count", 1, shape[axis]), *shape[axis + 1 :])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        x, axis = inputs[0].astype(np.float64), node.attrs["axis"] + 1
        order = np.argsort(x if node.attrs.get("lowest") else -x, axis, kind="stable")
        return [order.take(range(node.attrs["count"]), axis).astype(np.int32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def lower(self, layer: Layer) -> Call:
        self._require_types(layer, 1)
        attrs = layer.node.attrs
        along = lines(layer.input.shape, attrs["axis"])
        return Call("top_k", [*along, attrs["count"], attrs.get("lowest", 0)])

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return True

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index in range(6):
            shape, axis = list(random_shape(rng, index // 2 + 1)), between(rng, 0, index // 2)
            shape[axis] = between(rng, 9, 20)
            x = random_type(rng, tuple(shape), QUANTIZED_DTYPES[index % 3])
            count = (1, shape[axis])[index] if index < 2 else between(rng, 2, 8)
            yield self.case(rng, [x], "int32", 0, axis=axis, count=count, lowest=index % 2)
        yield self.case(rng, [random_type(rng, (2, 5, 3))], "int32", 0, axis=1, count=2, lowest=0)


def _corners(node: Node, boxes: Array) -> tuple[Array, Array]:
    """The lower and the higher ones."""
    first, second = boxes[:, :2].astype(np.float64), boxes[:, 2:].astype(np.float64)
    if node.attrs.get("centres"):
        first, second = first - second / 2, first + second / 2
    return np.minimum(first, second), np.maximum(first, second)


def _survivors(node: Node, boxes: Array, scores: Array, groups: Array) -> Iterator[int]:
    """Of one class, from the best down. On stored boxes, float64 computes all of this exactly."""
    low, high = _corners(node, boxes)
    areas, iou = (high - low).prod(1), math.ceil(node.attrs["iou"] * _IOU_ONE) / _IOU_ONE
    live = np.argsort(-scores, kind="stable")[: np.sum(scores > node.attrs.get("above", -np.inf))]
    for _ in range(node.attrs["per_class"]):
        if not len(live):
            return
        best, live = live[0], live[1:]
        yield best
        sides = np.minimum(high[live], high[best]) - np.maximum(low[live], low[best])
        common = sides.clip(0).prod(1)
        overlaps = common > iou * (areas[live] + areas[best] - common)
        live = live[~overlaps | (groups[live] != groups[best])]


class NonMaxSuppression(Selection):
    """Keeps the best boxes, and drops those that overlap a better one.

    It takes boxes [N, 4], scores [classes, N], and perhaps int32 groups [N]: boxes of different
    groups leave each other alone. It gives int32 rows of 0, the class and the box's index, class by
    class and from the best down. Rows that are left over hold -1.

    attrs: `iou`, rounded up to 16 fraction bits: a box with more intersection over union is
    dropped; `above` (default none), the score to exceed; `per_class`, the most that a class keeps;
    `best` (default none): only this many rows, in the order of their scores; `centres` (default 0):
    whether a box is its centre and its size, and not two opposite corners.
    """

    name = "nms"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        count = 3 if len(inputs) > 2 else 2
        expect(node, inputs, count, "iou", "above", "per_class", "best", "centres")
        boxes, (classes, *_) = inputs[0][0], inputs[1]
        wanted = [(boxes, 4), (classes, boxes), (boxes,)][:count]
        require(inputs == wanted, f"it takes the shapes {wanted}, not {inputs}")
        require(boxes <= _MOST_BOXES, f"it takes at most {_MOST_BOXES:,} boxes, not {boxes:,}")
        require(0 <= number(node, "iou") <= 1, "'iou' must be from 0 to 1")
        number(node, "above", 0)
        whole(node, "centres", 0, 1, 0)
        rows = classes * whole(node, "per_class", 1, boxes)
        return [(whole(node, "best", 1, MAX_ELEMENTS, rows), 3)]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        boxes, scores = inputs[0], inputs[1].astype(np.float64)
        groups = inputs[2] if len(inputs) > 2 else np.zeros(boxes.shape[:2])
        rows = node.attrs.get("best", scores.shape[1] * node.attrs["per_class"])
        results = np.full((len(boxes), rows, 3), -1, np.int32)
        for result, own_boxes, table, own_groups in zip(
            results, boxes, scores, groups, strict=True
        ):
            found = [
                (0, kind, index)
                for kind, row in enumerate(table)
                for index in _survivors(node, own_boxes, row, own_groups)
            ]
            kept = np.array(found, np.int32).reshape(-1, 3)
            if "best" in node.attrs:
                kept = kept[np.argsort(-table[kept[:, 1], kept[:, 2]], kind="stable")[:rows]]
            result[: len(kept)] = kept
        return [results]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        scores = np.ldexp(inputs[1].astype(np.float64), layer.inputs[1].exponent)
        return self.real(layer.node, [inputs[0], scores, *inputs[2:]])

    def lower(self, layer: Layer) -> Call:
        self._require_types(layer, 2)
        attrs = layer.node.attrs
        above = math.ldexp(attrs.get("above", -math.inf), -layer.inputs[1].exponent)
        params = [
            math.ceil(attrs["iou"] * _IOU_ONE),
            math.floor(min(max(above, -1 << 16), 1 << 16)),
        ]
        params += [attrs["per_class"], "best" in attrs, attrs.get("centres", 0)]
        return Call("nms", params, scratch_bytes=2 * layer.input.shape[0])

    def input_dtype(self, node: Node, index: int) -> str | None:
        return "int32" if index == 2 else None

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for index in range(9):
            count, classes = between(rng, 20, 30), between(rng, 2, 3) if index % 3 else 1
            boxes = random_type(rng, (count, 4), QUANTIZED_DTYPES[index % 3])
            scores = random_type(rng, (classes, count), QUANTIZED_DTYPES[index // 3])
            groups = [TensorType((count,), "int32")] * (index in (4, 8))
            attrs: dict[str, Any] = {
                "iou": (0.0, 0.1, 0.25, 1.0)[index % 4],
            }
            attrs["centres"] = int(index < 4)
            attrs["per_class"] = 5 if index in (3, 6, 7) else count
            if index % 4:
                attrs["above"] = pick(rng, [0, 0, -0.5, 30.5]) * 2.0**scores.exponent
            if index % 3 == 2:
                attrs["best"] = between(rng, 4, 12)
            yield self.case(rng, [boxes, scores, *groups], "int32", 0, **attrs)


OPERATORS = [TopK(), NonMaxSuppression()]
