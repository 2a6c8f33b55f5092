"""Operators that reduce axes to a length of 1. Global pools are among them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import axis_of, expect, whole, wholes
from edgedl.ops.base import Call, Operator, clamp_stored
from edgedl.ops.layout import lines, strides_of, walk
from edgedl.ops.sampling import (
    LONG_ROW,
    between,
    random_output,
    random_shape,
    random_type,
    reach,
    to_even,
)
from edgedl.ops.scaling import divide_shift_round, output_shift, require_quantized
from edgedl.ops.windows import MAX_TAPS, Run, Way, Windows


def _batch_axes(node: Node) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in node.attrs["axes"])


def _windows(layer: Layer, counts_terms: bool) -> Windows | None:
    """The terms as a pool's windows, if they are few enough and lie along at most two axes."""
    sizes = [1]  # of neighbouring axes together: kept and reduced ones by turns
    for size, kept in zip(layer.input.shape, layer.output.shape, strict=True):
        if size > 1 and (kept == 1) == len(sizes) % 2:
            sizes.append(1)
        sizes[-1] *= size
    sizes += [1] * (1 - len(sizes) % 2)
    if len(sizes) > 5 or math.prod(sizes[1::2]) > MAX_TAPS:
        return None
    *_, height, rows, width, columns, channels = 1, 1, 1, 1, *sizes

    def way(windows: int, taps: int, step: int) -> Way:
        return Way(taps * step, step, [Run(windows, 0, taps, taps if counts_terms else 1)])

    line = width * columns * channels
    return Windows(channels, line, way(height, rows, line), way(width, columns, channels))


class Reduction(Operator):
    """attrs: `axes`."""

    homogeneous = True
    any_axis_order = True
    kind: ClassVar[int]  # as in reduce.cpp

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "axes")
        axes = wholes(node, "axes", None, 0, len(inputs[0]) - 1)
        require(len(set(axes)) == len(axes), "'axes' repeats an axis")
        return [tuple(1 if axis in axes else size for axis, size in enumerate(inputs[0]))]

    def lower(self, layer: Layer) -> Call:
        require_quantized(layer)
        if windows := _windows(layer, self.averages):
            return Call(self._pool(layer, windows), windows.params())
        shape, kept = layer.input.shape, layer.output.shape
        reduced = [size // left for size, left in zip(shape, kept, strict=True)]
        walks = [*walk(kept, strides_of(shape)), *walk(reduced, strides_of(shape))]
        return Call("reduce", [self.kind, *walks])

    def _pool(self, layer: Layer, windows: Windows) -> str:
        return windows.mean_kernel(layer)

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return inputs[0]

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for dtype in QUANTIZED_DTYPES:
            image = (2, between(rng, 1, 4), between(rng, 2, 4), 27)  # blocks of 16, 8 and 1
            x = random_type(rng, image, dtype)
            if self.averages:  # as a global pool usually is
                yield replace(
                    self.case(rng, [x], dtype, x.exponent, axes=[1, 2]), rounding="half_up"
                )
            else:
                yield self._case(rng, x, [1, 2])
        yield to_even(self._case(rng, random_type(rng, (2, 3, 2, 19)), [0, 2]))
        yield to_even(self._case(rng, random_type(rng, (2, 2, 3, 4)), [1, 3]))
        shifts: dict[Shape, int] = {(LONG_ROW, 2): 0 if self.keeps_type or self.averages else 12}
        if not self.keeps_type:  # sums that are lifted beyond 64 bits, beyond 32, and not at all
            shifts |= {(LONG_ROW, 4): -70, (2, 19): -15, (3, 7): 2}
        for shape, shift in shifts.items():
            x = random_type(rng, shape, "int16")
            yield to_even(self.case(rng, [x], "int16", x.exponent + shift, axes=[0]))
        # Three axes apart make no pool's window. The operators share that kernel's three loops.
        x = random_type(rng, (2, 2, 2, 2, 3), QUANTIZED_DTYPES[self.kind % 3])
        yield self._case(rng, x, [0, 2, 4])
        for rank in (1, 5):
            axes = sorted(rng.choice(rank, between(rng, 1, rank), replace=False).tolist())
            yield self._case(rng, random_type(rng, random_shape(rng, rank)), axes)

    def _case(self, rng: np.random.Generator, x: TensorType, axes: list[int]) -> Layer:
        growth = 3 if self.name == "reduce_sum" else 0
        output = (x.dtype, x.exponent) if self.keeps_type else random_output(rng, reach(x) + growth)
        return self.case(rng, [x], *output, axes=axes)


class ReduceMean(Reduction):
    """The mean over some axes: an exact sum, and one rounded division."""

    averages = True
    name, kind = "reduce_mean", 1

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [inputs[0].mean(_batch_axes(node), np.float64, keepdims=True).astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        sums = inputs[0].sum(_batch_axes(layer.node), np.int64, keepdims=True)
        count = math.prod(layer.input.shape[axis] for axis in layer.node.attrs["axes"])
        means = divide_shift_round(sums, count, output_shift(layer), layer.rounding)
        return [clamp_stored(layer, means)]


class ReduceSum(Reduction):
    """The sum over some axes, exact until it is rounded."""

    name, kind = "reduce_sum", 0

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [inputs[0].sum(_batch_axes(node), np.float64, keepdims=True).astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        sums = inputs[0].sum(_batch_axes(layer.node), np.int64, keepdims=True)
        return [clamp_stored(layer, shift_round(sums, output_shift(layer), layer.rounding))]


class Extreme(Reduction):
    picks = True
    keeps_type = True
    ufunc: ClassVar[np.ufunc]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [self.ufunc.reduce(inputs[0], _batch_axes(node), keepdims=True)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def _pool(self, layer: Layer, windows: Windows) -> str:
        return f"{self.name.removeprefix('reduce_')}_pool"


class ReduceMax(Extreme):
    """The highest value over some axes."""

    name, ufunc, kind = "reduce_max", np.maximum, 3


class ReduceMin(Extreme):
    """The lowest value over some axes."""

    name, ufunc, kind = "reduce_min", np.minimum, 2


class ArgMax(Operator):
    """The index of the highest value along an axis, as int32.

    attrs: `axis`, and `last` (default 0): whether the last of equal values wins, or the first.
    """

    name = "argmax"
    decides = True
    any_axis_order = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "axis", "last")
        axis = axis_of(node, inputs[0])
        whole(node, "last", 0, 1, 0)
        return [(*inputs[0][:axis], 1, *inputs[0][axis + 1 :])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        x, axis = inputs[0], node.attrs["axis"] + 1
        if node.attrs.get("last"):
            indices = x.shape[axis] - 1 - np.flip(x, axis).argmax(axis, keepdims=True)
        else:
            indices = x.argmax(axis, keepdims=True)
        return [indices.astype(np.int32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def lower(self, layer: Layer) -> Call:
        fits = layer.input.dtype in QUANTIZED_DTYPES and layer.output.dtype == "int32"
        require(fits, "argmax takes uint8, int8 or int16, and gives int32")
        attrs = layer.node.attrs
        return Call("argmax", [*lines(layer.input.shape, attrs["axis"]), attrs.get("last", 0)])

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return True

    def output_dtype(self, node: Node, index: int) -> str:
        return "int32"

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for last in (0, 1):  # long lines hold ties
            yield self.case(rng, [random_type(rng, (2, 80, 3))], "int32", 0, axis=1, last=last)
        for rank in (1, 4, 5):
            x = random_type(rng, random_shape(rng, rank))
            yield self.case(rng, [x], "int32", 0, axis=between(rng, 0, rank - 1), last=rank % 2)


OPERATORS = [ReduceMean(), ReduceSum(), ReduceMax(), ReduceMin(), ArgMax()]
