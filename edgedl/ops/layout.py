"""How kernels step through dense tensors. walk.hpp is the other side."""

import math
from collections.abc import Sequence
from dataclasses import replace

from edgedl.core.graph import Layer, Shape
from edgedl.core.limits import MAX_RANK
from edgedl.errors import require
from edgedl.ops.base import Part


def strides_of(shape: Shape) -> list[int]:
    """In elements. An axis of 1 gets 0, which broadcasts it."""
    return [math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape)]


def broadcast(a: Shape, b: Shape) -> Shape:
    require(
        len(a) == len(b) and all(m == n or 1 in (m, n) for m, n in zip(a, b, strict=True)),
        f"the shapes {a} and {b} must have one rank, and broadcast",
    )
    return tuple(map(max, a, b))


def walk(shape: Sequence[int], a: Sequence[int], b: Sequence[int] | None = None) -> list[int]:
    """The `Walk` over `shape` with the strides of one or two operands, in the fewest axes."""
    axes: list[tuple[int, int, int]] = []
    for size, step_a, step_b in zip(shape, a, b or [0] * len(a), strict=True):
        if axes and axes[-1][1:] == (size * step_a, size * step_b):
            size *= axes.pop()[0]
        if size > 1:
            axes.append((size, step_a, step_b))
    axes = axes or [(1, 1, 0)]
    return [len(axes), *(n for axis in axes for n in axis), *[0, 0, 0] * (MAX_RANK - len(axes))]


def lines(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The `Lines` along an axis: the elements before it, its length, and the elements after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def window_part(layer: Layer, axis: int, span: range, taps: Sequence[int]) -> Part | None:
    """`Operator.part` along the height or width, for a window. Other inputs are like the output."""
    attrs, size, which = layer.node.attrs, layer.input.shape[axis], axis - 1
    stride, dilation = (attrs.get(name, (1, 1))[which] for name in ("strides", "dilations"))
    pads, reach = list(attrs.get("pads", [0] * 4)), (taps[which] - 1) * dilation + 1
    before, after = pads[which::2]
    if max(before, after) >= reach:
        return None  # a part might read nothing but padding
    start, stop = span.start * stride - before, (span.stop - 1) * stride - before + reach
    pads[which::2] = max(-start, 0), min(max(stop - size, 0), after)
    reads = [range(max(start, 0), min(stop, size)), *[span] * (len(layer.inputs) - 1)]
    return Part(replace(layer.node, attrs=attrs | {"pads": pads}), reads)


def in_place(layer: Layer) -> dict[int, int]:
    """The `overlaps` of a kernel that goes through its elements in order."""
    return {
        index: max(0, layer.output.nbytes - kind.nbytes)
        for index, kind in enumerate(layer.inputs)
        if kind.shape == layer.output.shape
    }
