"""Pools over the height and width of [N, H, W, C].

attrs: `kernel` [2], `strides` [2] and `dilations` [2] (default 1), `pads` [top, left, bottom,
right] (default 0), and `ceil_mode`, which adds a last window that overhangs the padding.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, Array
from edgedl.errors import require
from edgedl.ops.attributes import expect, whole, wholes
from edgedl.ops.base import Call, Operator, Part, clamp_stored
from edgedl.ops.layout import window_part
from edgedl.ops.sampling import between, random_output, random_type, reach
from edgedl.ops.scaling import divide_shift_round, output_shift, require_quantized
from edgedl.ops.windows import MAX_TAPS, Way, Windows

_ATTRIBUTES = ("kernel", "strides", "dilations", "pads", "ceil_mode")
_MAX_OVERLAPPED = 1 << 21  # outputs for which a lead is worked out, pixel by pixel


class Slide(NamedTuple):
    """A window's way along one axis."""

    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    size: int
    windows: int

    def starts(self) -> Array:
        return np.arange(self.windows) * self.stride - self.before

    def counts(self, with_pads: bool = False) -> Array:
        """How many of each window's taps lie on the input, or on it and its padding."""
        low, end = (-self.before, self.size + self.after) if with_pads else (0, self.size)
        taps_below = [-((self.starts() - edge) // self.dilation) for edge in (low, end)]
        return np.diff(np.clip(taps_below, 0, self.taps), axis=0)[0]

    def always_meets_input(self) -> bool:
        """A window that starts on the input does, which leaves the first few and the last."""
        first_few = self._replace(windows=min(self.windows, self.before + 1))
        last_start = (self.windows - 1) * self.stride - self.before
        return bool(first_few.counts().all()) and last_start < self.size

    def fold(self, x: Array, axis: int, combine: np.ufunc, start: float) -> Array:
        x = np.moveaxis(x, axis, 0)
        folded = np.full((self.windows, *x.shape[1:]), start, x.dtype)
        for tap in range(self.taps):
            sources = self.starts() + tap * self.dilation
            inside = (sources >= 0) & (sources < self.size)
            folded[inside] = combine(folded[inside], x[sources[inside]])
        return np.moveaxis(folded, 0, axis)


def slides_of(node: Node, shape: Shape) -> tuple[Slide, Slide]:
    require(len(shape) == 4, f"{node.op} takes [N, H, W, C], not {shape}")
    kernel = wholes(node, "kernel", 2, 1, MAX_TAPS)
    strides, dilations = (wholes(node, n, 2, 1, MAX_TAPS, [1, 1]) for n in _ATTRIBUTES[1:3])
    pads = wholes(node, "pads", 4, 0, MAX_TAPS, [0] * 4)
    ceil_mode = whole(node, "ceil_mode", 0, 1, 0)
    require(kernel[0] * kernel[1] <= MAX_TAPS, f"a window has at most {MAX_TAPS:,} elements")

    def along(axis: int) -> Slide:
        size, stride, before, after = shape[axis + 1], strides[axis], pads[axis], pads[axis + 2]
        room = before + size + after - (kernel[axis] - 1) * dilations[axis] - 1
        windows = (room + ceil_mode * (stride - 1)) // stride + 1
        if ceil_mode and (windows - 1) * stride >= before + size:
            windows -= 1  # it would start beyond the input
        require(windows > 0, f"the window {kernel} does not fit the input {shape}")
        return Slide(kernel[axis], stride, dilations[axis], before, after, size, windows)

    return along(0), along(1)


def _pooled_shape(node: Node, shape: Shape) -> Shape:
    down, across = slides_of(node, shape)
    return shape[0], down.windows, across.windows, shape[3]


def _fold_windows(node: Node, x: Array, combine: np.ufunc, start: float) -> Array:
    down, across = slides_of(node, x.shape[1:])
    return across.fold(down.fold(x, 2, combine, start), 3, combine, start)


def sliding_of(node: Node) -> list[tuple[int, int]]:
    """For packers, which may not use `Slide`: taps, strides, dilations, pads before and after."""
    given = {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4} | node.attrs
    pairs = given["kernel"], given["strides"], given["dilations"], given["pads"], given["pads"][2:]
    return [(pair[0], pair[1]) for pair in pairs]


def _way(layer: Layer, axis: int, images: int, pitch: int) -> Way:
    """Along the height (0) or the width, whose elements lie `pitch` apart."""
    taps, stride, dilation, before, after = (pair[axis] for pair in sliding_of(layer.node))
    size, starts = layer.input.shape[1 + axis], np.arange(layer.output.shape[1 + axis]) * stride

    def taps_before(edge: int) -> Array:
        return np.clip((edge + before - starts + dilation - 1) // dilation, 0, taps)

    met = taps_before(size) - taps_before(0)
    counted = taps_before(size + after) if layer.node.attrs.get("count_pads") else met
    first = np.where(met, starts - before + taps_before(0) * dilation, 0)
    first = (np.arange(images)[:, None] * size + first).ravel()
    # Steps beyond the input are never taken, but could overflow.
    steps = min(stride, size) * pitch, min(dilation, size) * pitch
    return Way.of(*steps, first * pitch, np.tile(met, images), np.tile(counted.clip(1), images))


def _windows(layer: Layer) -> Windows:
    require_quantized(layer)
    images, _, width, channels = layer.input.shape
    line = width * channels
    return Windows(channels, line, _way(layer, 0, images, line), _way(layer, 1, 1, channels))


def _passes_pay(layer: Layer, windows: Windows) -> bool:
    """Whether folding down and then across works, and reads less than whole windows do."""
    (rows, columns), (_, stride), *_ = sliding_of(layer.node)
    width, count = layer.input.shape[2], layer.output.shape[2]
    works = stride == 1 and all(run.taps for run in windows.down.runs + windows.across.runs)
    return works and rows * width + columns * count < rows * columns * count


def _call(kernel: str, layer: Layer, windows: Windows, scratch_bytes: int = 0) -> Call:
    _, strides, _, before, _ = sliding_of(layer.node)
    overlaps = {0: _lead(layer, strides, before)} if layer.output.size <= _MAX_OVERLAPPED else {}
    return Call(kernel, windows.params(), scratch_bytes=scratch_bytes, overlaps=overlaps)


def _lead(layer: Layer, strides: Shape, before: Shape) -> int:
    """How far the output has to start before the input, so as to overwrite nothing still needed."""
    images, height, width, channels = layer.input.shape
    tops, lefts = (
        (np.arange(windows) * stride - pad).clip(0)
        for windows, stride, pad in zip(layer.output.shape[1:3], strides, before, strict=True)
    )
    rows = np.arange(images)[:, None] * height + tops
    first_read = (rows[..., None] * width + lefts).ravel()
    still_needed = np.minimum.accumulate(first_read[::-1])[::-1] * layer.input.itemsize
    written = np.arange(1, first_read.size + 1) * layer.output.itemsize
    return int(np.max(written - still_needed)) * channels


def _random_windows(rng: np.random.Generator) -> Iterator[tuple[TensorType, dict[str, Any]]]:
    for dtype in QUANTIZED_DTYPES:
        # The channels go in blocks of 16, 8 and 1.
        x = random_type(rng, (1, between(rng, 2, 5), between(rng, 4, 5), 27), dtype)
        spread = {"dilations": [2, 2], "pads": [1, 1, 0, 0]} if dtype == "uint8" else {}
        yield x, {"kernel": [2, 2], "strides": [2, 2], **spread}
        # Windows that overlap take two passes, and a row is more than a block.
        down, across = (2, 1) if dtype == "int8" else (1, 2)
        attrs = {
            "kernel": [3, 3],
            "strides": [between(rng, 1, 2), 1],
            "dilations": [down, across],
            "pads": [between(rng, 1, 2), across, between(rng, 1, 2), between(rng, 1, 2)],
            "ceil_mode": between(rng, 0, 1),
        }
        yield random_type(rng, (1 + (dtype == "uint8"), 2 * down + 1, 6, 3), dtype), attrs
        # Whole blocks of channels, which neighbouring windows fold together.
        yield random_type(rng, (1, 5, 6, 16), dtype), {"kernel": [3, 4], "pads": [1, 0, 0, 0]}


class Pool(Operator):
    homogeneous = True

    def part(self, layer: Layer, axis: int, span: range) -> Part | None:
        taps = layer.node.attrs["kernel"]
        return window_part(layer, axis, span, taps) if axis in (1, 2) else None


class MaxPool(Pool):
    """The highest value in each window. Padding never counts."""

    name = "max_pool"
    keeps_type = True
    picks = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, *_ATTRIBUTES)
        filled = all(slide.always_meets_input() for slide in slides_of(node, inputs[0]))
        require(filled, "a window holds nothing but padding")
        return [_pooled_shape(node, inputs[0])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        return [_fold_windows(node, inputs[0], np.maximum, inputs[0].min())]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        return self.real(layer.node, inputs)

    def lower(self, layer: Layer) -> Call:
        windows = _windows(layer)
        if _passes_pay(layer, windows):
            lines = 2 if windows.down.stride == windows.down.step else 1
            scratch_bytes = lines * windows.line * layer.input.itemsize
            return _call("max_pool_passes", layer, windows, scratch_bytes)
        return _call("max_pool", layer, windows)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for x, attrs in _random_windows(rng):
            yield self.case(rng, [x], x.dtype, x.exponent, **attrs)


class AveragePool(Pool):
    """The mean of each window: an exact sum, and one rounded division.

    attrs: also `count_pads` (default 0): whether padding counts as zeros. What overhangs the
    padding never counts, and a window in which nothing counts gives 0.
    """

    name = "average_pool"
    averages = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, *_ATTRIBUTES, "count_pads")
        self._counts_pads(node)
        return [_pooled_shape(node, inputs[0])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        sums, counts = self._sums_and_counts(node, inputs[0].astype(np.float64))
        return [(sums / counts).astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        sums, counts = self._sums_and_counts(layer.node, inputs[0].astype(np.int64))
        means = divide_shift_round(sums, counts, output_shift(layer), layer.rounding)
        return [clamp_stored(layer, means)]

    def lower(self, layer: Layer) -> Call:
        windows = _windows(layer)
        kernel = windows.mean_kernel(layer)
        if kernel == "average_pool" and _passes_pay(layer, windows):
            return _call("average_pool_passes", layer, windows, 4 * windows.line)
        return _call(kernel, layer, windows)

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return inputs[0]

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for x, attrs in _random_windows(rng):
            output = random_output(rng, reach(x)) if "pads" in attrs else (x.dtype, x.exponent)
            if x.dtype == "int16":  # so that each way of pooling writes 16 bits too
                output = x.dtype, x.exponent
            yield self.case(rng, [x], *output, count_pads=between(rng, 0, 1), **attrs)
        # Ties, and windows that hold only padding or overhang it.
        x = random_type(rng, (2, 5, 6, 3))
        attrs = {"kernel": [2, 3], "strides": [1, 2], "pads": [3, 3, 1, 1], "ceil_mode": 1}
        for count, rounding in product((0, 1), ROUNDINGS):
            layer = self.case(rng, [x], x.dtype, x.exponent, count_pads=count, **attrs)
            yield replace(layer, rounding=rounding)
        for shift in (1, 62):
            yield self.case(rng, [x], x.dtype, x.exponent + shift, kernel=[2, 2])
        # Sums that outgrow 32 bits when they are lifted.
        for dtype in QUANTIZED_DTYPES:
            x = random_type(rng, (1, 2, 4, 25), dtype)
            yield self.case(rng, [x], "int16", x.exponent - 12, kernel=[2, 3])

    @staticmethod
    def _counts_pads(node: Node) -> bool:
        return bool(whole(node, "count_pads", 0, 1, 0))

    def _sums_and_counts(self, node: Node, x: Array) -> tuple[Array, Array]:
        down, across = (
            slide.counts(self._counts_pads(node)) for slide in slides_of(node, x.shape[1:])
        )
        return _fold_windows(node, x, np.add, 0), np.outer(down, across).clip(1)[..., None]


OPERATORS = [MaxPool(), AveragePool()]
