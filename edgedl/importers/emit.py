"""Lowerings that every model format shares. Images and sequences are channels-last here.

Each function appends nodes and returns the resulting value. The node that does the arithmetic is
called `name`. Reshapes and transposes are made freely: `simplify` removes those that it can.
Pads are listed as all the starts, then all the ends.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.passes.builder import Builder, check_shape

Ints = Sequence[int]

_MAX_POSITIONS = 1 << 18
_LEAST_NORM = 1e-12


def check_positions(count: int) -> None:
    """Gathers and resizes list where each position along an axis comes from."""
    require(count <= _MAX_POSITIONS, f"it makes an axis of over {_MAX_POSITIONS:,} elements")


def _ints(numbers: Ints | Array) -> list[int]:
    return [int(number) for number in numbers]


def reshape(builder: Builder, name: str, x: str, shape: Ints) -> str:
    if builder.shape(x) == tuple(shape):
        return x
    return builder.add("reshape", f"{name}/reshape", [x], shape=_ints(shape))


def transpose(builder: Builder, name: str, x: str, perm: Ints) -> str:
    return builder.add("transpose", f"{name}/transpose", [x], perm=_ints(perm))


def transpose_matrices(builder: Builder, name: str, x: str) -> str:
    *leading, rows, columns = range(len(builder.shape(x)))
    return transpose(builder, name, x, [*leading, columns, rows])


def channels_last(builder: Builder, name: str, x: str) -> str:
    return transpose(builder, name, x, [0, *range(2, len(builder.shape(x))), 1])


def channels_first(builder: Builder, name: str, x: str) -> str:
    last = len(builder.shape(x)) - 1
    return transpose(builder, name, x, [0, last, *range(1, last)])


def select(builder: Builder, name: str, x: str, ranges: Mapping[int, range]) -> str:
    """Slices out a range of positions along each of the given axes."""
    whole = [range(size) for size in builder.shape(x)]
    kept = [ranges.get(axis, everything) for axis, everything in enumerate(whole)]
    if kept == whole:
        return x
    require(all(kept), "its result is empty")
    starts, shape = [part.start for part in kept], [len(part) for part in kept]
    steps = [part.step if len(part) > 1 else 1 for part in kept]
    return builder.add("slice", name, [x], starts=starts, steps=steps, shape=shape)


def split(builder: Builder, name: str, x: str, axis: int, sizes: Ints) -> list[str]:
    length = builder.shape(x)[axis]
    require(sum(sizes) == length, f"parts of {list(sizes)} do not add up to {length}")
    ends = _ints(np.cumsum(sizes))
    parts = [range(end - size, end) for size, end in zip(sizes, ends, strict=True)]
    return [select(builder, name, x, {axis: part}) for part in parts]


def gather(builder: Builder, name: str, x: str, axis: int, indices: Array) -> str:
    """Picks along one axis, which the indices' shape replaces. A scalar result is shaped (1,)."""
    shape = builder.shape(x)
    size = shape[axis]
    require(np.all((-size <= indices) & (indices < size)), f"an index is outside an axis of {size}")
    result = (*shape[:axis], *indices.shape, *shape[axis + 1 :]) or (1,)
    check_positions(indices.size)
    flat = _ints(indices.astype(np.int64).ravel() % size)
    return reshape(builder, name, builder.add("gather", name, [x], axis=axis, indices=flat), result)


def tile(builder: Builder, name: str, x: str, repeats: Ints) -> str:
    for axis, (size, times) in enumerate(zip(builder.shape(x), repeats, strict=True)):
        if times != 1:
            check_positions(size * int(times))
            x = gather(builder, name, x, axis, np.tile(np.arange(size), times))
    return x


def expand(builder: Builder, name: str, x: str, shape: Ints) -> str:
    """Broadcasts to the shape."""
    x = with_rank(builder, name, x, len(shape))
    repeats = [new // old for new, old in zip(shape or (1,), builder.shape(x), strict=True)]
    return tile(builder, name, x, repeats)


def with_rank(builder: Builder, name: str, x: str, rank: int) -> str:
    """Puts axes of 1 in front, as broadcasting does."""
    shape = builder.shape(x)
    return reshape(builder, name, x, (1,) * (rank - len(shape)) + shape)


def broadcast(builder: Builder, op: str, name: str, a: str, b: str, **attrs: Any) -> str:
    """An operator of two operands whose ranks may differ."""
    rank = max(len(builder.shape(a)), len(builder.shape(b)))
    return builder.add(op, name, [with_rank(builder, name, x, rank) for x in (a, b)], **attrs)


def unit_length(builder: Builder, name: str, x: str, axis: int, order: float) -> str:
    """Divides by the norm along an axis, of order 1, 2 or infinity. Zeros stay zeros."""
    sizes = builder.add("table", name, [x], steps=[["square" if order == 2 else "abs"]])
    total = builder.add("reduce_sum" if order <= 2 else "reduce_max", name, [sizes], axes=[axis])
    norm = builder.add("table", name, [total], steps=[["sqrt"]]) if order == 2 else total
    return builder.add("div", name, [x, builder.add("convert", name, [norm], min=_LEAST_NORM)])


def dense(builder: Builder, name: str, x: str, weights: Array, bias: Array | None = None) -> str:
    """`weights` is [outputs, inputs]."""
    return builder.add("dense", name, [x], _weights_and_bias(weights, bias))


def _weights_and_bias(weights: Array, bias: Array | None) -> dict[str, Array]:
    bias = np.zeros(len(weights)) if bias is None else bias
    params = {"weights": weights, "bias": bias}
    return {key: np.ascontiguousarray(array, np.float32) for key, array in params.items()}


def matmul(builder: Builder, name: str, a: str, b: str) -> str:
    """NumPy's matmul. A constant matrix on either side becomes a dense layer's weights."""
    left, right = builder.shape(a), builder.shape(b)
    rows, columns = left[-2:-1], right[-1:] if len(right) > 1 else ()
    inner = right[-2:][0]
    require(left[-1] == inner, f"the shapes {left} and {right} cannot be multiplied")
    shape = (*np.broadcast_shapes(left[:-2], right[:-2]), *rows, *columns) or (1,)
    constants = builder.graph.constants
    if b in constants and math.prod(right[:-2]) == 1:
        product = dense(builder, name, a, constants[b].reshape(inner, -1).T)
    elif a in constants and math.prod(left[:-2]) == 1 and columns:
        weights = constants[a].reshape(-1, inner)
        product = dense(builder, name, transpose_matrices(builder, name, b), weights)
        product = transpose_matrices(builder, name, product)
    else:
        b = b if columns else reshape(builder, name, b, (inner, 1))
        product = broadcast(builder, "matmul", name, a, b)
    return reshape(builder, name, product, shape)


def same_pads(
    sizes: Ints, kernel: Ints, strides: Ints, dilations: Ints, extra_first: bool = False
) -> list[int]:
    """The pads that give ceil(size / stride) outputs. An odd one goes last, unless asked."""
    totals = [
        max(0, (-(-size // stride) - 1) * stride + (taps - 1) * dilation + 1 - size)
        for size, taps, stride, dilation in zip(sizes, kernel, strides, dilations, strict=True)
    ]
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    return _ints(more + less if extra_first else less + more)


def _as_image(builder: Builder, name: str, x: str) -> str:
    """A sequence is an image of one row."""
    shape = builder.shape(x)
    require(len(shape) in (3, 4), f"only 1-D and 2-D are supported, and this is {len(shape) - 2}-D")
    return x if len(shape) == 4 else reshape(builder, name, x, (shape[0], 1, *shape[1:]))


def _as_rank_of(builder: Builder, name: str, image: str, x: str) -> str:
    batch, _, *rest = builder.shape(image)
    return image if len(builder.shape(x)) == 4 else reshape(builder, name, image, (batch, *rest))


def _pair(numbers: Ints, for_rows: int = 1) -> list[int]:
    return _ints([for_rows, *numbers][-2:])


def _window(strides: Ints, dilations: Ints, pads: Ints) -> dict[str, Any]:
    starts, ends = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    pads = _pair(starts, 0) + _pair(ends, 0)
    return {"strides": _pair(strides), "dilations": _pair(dilations), "pads": pads}


def conv(
    builder: Builder,
    name: str,
    x: str,
    weights: Array,
    bias: Array | None,
    *,
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    groups: int = 1,
) -> str:
    """1-D or 2-D. `weights` is [outputs, *kernel, inputs / groups]."""
    image = _as_image(builder, name, x)
    params = _weights_and_bias(weights if weights.ndim == 4 else weights[:, None], bias)
    window = _window(strides, dilations, pads)
    y = builder.add("conv", name, [image], params, groups=int(groups), **window)
    return _as_rank_of(builder, name, y, x)


def pool(
    builder: Builder,
    op: str,
    name: str,
    x: str,
    *,
    kernel: Ints,
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    **attrs: Any,
) -> str:
    """1-D or 2-D."""
    image, window = _as_image(builder, name, x), _window(strides, dilations, pads)
    y = builder.add(op, name, [image], kernel=_pair(kernel), **window, **attrs)
    return _as_rank_of(builder, name, y, x)


def conv_transpose(
    builder: Builder,
    name: str,
    x: str,
    weights: Array,
    bias: Array | None,
    *,
    strides: Ints,
    dilations: Ints,
    starts: Ints,
    sizes: Ints,
    groups: int = 1,
) -> str:
    """1-D or 2-D: `sizes` outputs from `starts` on, where input i and tap k add to i * stride + k.

    `weights` is [outputs, *kernel, inputs / groups]. One convolution computes each phase of the
    stride as channels of its own, which are then interleaved, so no inserted zero is multiplied.
    """
    image = _as_image(builder, name, x)
    batch, *lengths, _ = builder.shape(image)
    strides, starts, sizes = _pair(strides), _pair(starts, 0), _pair(sizes)
    weights = weights if weights.ndim == 4 else weights[:, None]
    phased = _phase_weights(weights, strides, _pair(dilations), groups)
    if bias is not None:
        bias = np.repeat(bias.reshape(groups, 1, -1), math.prod(strides), axis=1).ravel()

    before, after, kept = [], [], {}
    for axis, (stride, start, size) in enumerate(zip(strides, starts, sizes, strict=True)):
        reach = phased.shape[1 + axis] - 1
        first, last = min(start // stride, reach), (start + size - 1) // stride
        before.append(reach - first)
        after.append(max(0, last + 1 - lengths[axis]))
        kept[1 + axis] = range(start - first * stride, start - first * stride + size)
    params, pads = _weights_and_bias(phased, bias), before + after
    y = builder.add("conv", name, [image], params, groups=groups, **_window([1], [1], pads))

    _, height, width, _ = builder.shape(y)
    y = reshape(builder, name, y, (batch, height, width, groups, *strides, len(weights) // groups))
    y = transpose(builder, name, y, (0, 1, 4, 2, 5, 3, 6))
    y = reshape(builder, name, y, (batch, height * strides[0], width * strides[1], len(weights)))
    return _as_rank_of(builder, name, select(builder, f"{name}/crop", y, kept), x)


def _phase_weights(weights: Array, strides: Ints, dilations: Ints, groups: int) -> Array:
    """A transposed convolution's taps, sorted into filters by [group, row, column, output]."""
    outputs, height, width, inputs = weights.shape
    require(outputs % groups == 0, f"{outputs} outputs do not make {groups} groups")
    spans = (height - 1) * dilations[0] + 1, (width - 1) * dilations[1] + 1
    rows, columns = (-(-span // stride) for span, stride in zip(spans, strides, strict=True))
    shape = (outputs, rows * strides[0], columns * strides[1], inputs)
    check_shape(shape)
    spread = np.zeros(shape, np.float32)
    spread[:, : spans[0] : dilations[0], : spans[1] : dilations[1]] = weights
    phased = spread.reshape(groups, -1, rows, strides[0], columns, strides[1], inputs)
    phased = phased.transpose(0, 3, 5, 1, 2, 4, 6).reshape(-1, rows, columns, inputs)
    return phased[:, ::-1, ::-1]


def resize_nearest(builder: Builder, name: str, x: str, sources: Mapping[int, Array]) -> str:
    """`sources` gives, by axis, the input position of each output position."""
    # The last axis goes first: the others then copy long runs.
    for axis in sorted(sources, reverse=True):
        if not np.array_equal(sources[axis], np.arange(builder.shape(x)[axis])):
            x = gather(builder, name, x, axis, sources[axis])
    return x


def resize_linear(builder: Builder, name: str, x: str, sources: Sequence[Array]) -> str:
    """1-D or 2-D. `sources` gives, for each spatial axis, the coordinate of each output."""
    image = _as_image(builder, name, x)
    rows, columns = (
        np.clip(coordinates, 0, size - 1).astype(float).tolist()
        for coordinates, size in zip(
            [np.zeros(1), *sources][-2:], builder.shape(image)[1:3], strict=True
        )
    )
    y = builder.add("resize", name, [image], rows=rows, columns=columns)
    return _as_rank_of(builder, name, y, x)


def depth_to_space(
    builder: Builder, name: str, x: str, block: int, depth_first: bool = False
) -> str:
    """The channels hold [row, column, depth], or with `depth_first` [depth, row, column]."""
    batch, height, width, channels = builder.shape(x)
    require(block > 0 and channels % block**2 == 0, f"blocks of {block} do not fit the channels")
    depth = channels // block**2
    parts = (depth, block, block) if depth_first else (block, block, depth)
    y = reshape(builder, name, x, (batch, height, width, *parts))
    y = transpose(builder, name, y, (0, 1, 4, 2, 5, 3) if depth_first else (0, 1, 3, 2, 4, 5))
    return reshape(builder, name, y, (batch, height * block, width * block, depth))


def space_to_depth(
    builder: Builder, name: str, x: str, block: int, depth_first: bool = False
) -> str:
    """The inverse of `depth_to_space`."""
    batch, height, width, depth = builder.shape(x)
    fits = block > 0 and height % block == width % block == 0
    require(fits, f"blocks of {block} do not fit a picture of {height} x {width}")
    height, width = height // block, width // block
    y = reshape(builder, name, x, (batch, height, block, width, block, depth))
    y = transpose(builder, name, y, (0, 1, 3, 5, 2, 4) if depth_first else (0, 1, 3, 2, 4, 5))
    return reshape(builder, name, y, (batch, height, width, depth * block**2))
