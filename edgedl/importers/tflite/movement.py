"""Converters for the operations that move elements, or that work out shapes."""

import math
from collections.abc import Callable

import numpy as np
import tflite

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit, integers, logic
from edgedl.importers.assignment import assign
from edgedl.importers.tflite.parser import as_ints
from edgedl.importers.tflite.site import Operand, Site
from edgedl.passes.builder import check_shape


def cast(site: Site) -> Operand:
    operand = site.operand()
    if not isinstance(operand, str):
        return operand.astype(site.result.dtype)
    dtype = site.result.dtype
    if dtype == "bool":
        return logic.is_nonzero(site, operand)
    require(dtype.startswith(("float", "int", "uint")), f"a cast to {dtype} is not supported")
    return (integers.to_real if site.result.is_real else integers.from_real)(site, operand)


def shape_of(site: Site) -> Array:
    return np.array(site.shape())


def fill(site: Site) -> Array:
    shape = tuple(site.ints(0, "shape"))
    check_shape(shape or (1,))
    return np.broadcast_to(site.constant(1, "value"), shape)


def floor_div(site: Site) -> Operand:
    if site.is_constant(0) and site.is_constant(1):
        return _of_constants(np.floor_divide, site)
    if integers.any_computed(site):
        return integers.arithmetic("floor_div", site)
    quotient = emit.broadcast(site.builder, "div", site.name, site.real(0), site.real(1))
    return site.add("table", quotient, steps=[["floor"]])


def floor_mod(site: Site) -> Operand:
    if site.is_constant(0) and site.is_constant(1):
        return _of_constants(np.mod, site)
    return integers.remainder("floor_div", site)


def _of_constants(compute: Callable[[Array, Array], Array], site: Site) -> Array:
    a, b = site.constant(0, "input"), site.constant(1, "input")
    check_shape(np.broadcast_shapes(a.shape, b.shape, (1,)))
    return np.asarray(compute(a, b))


def reduce_prod(site: Site) -> Array:
    axes, keep = tuple(site.ints(1, "axes")), site.options("Reducer").KeepDims()
    return np.asarray(site.constant(0, "input").prod(axes, keepdims=keep))


def reshape(site: Site) -> str:
    stated = as_ints(site.options("Reshape").NewShapeAsNumpy())
    sizes = site.ints(1, "shape") if site.has(1) and len(site.shape(1)) == 1 else stated
    free = math.prod(site.shape()) // -math.prod(sizes)
    return site.reshaped(site.moved(), [free if size == -1 else size for size in sizes])


def squeeze(site: Site) -> str:
    shape = site.shape()
    axes = [site.axis(axis) for axis in as_ints(site.options("Squeeze").SqueezeDimsAsNumpy())]
    axes = axes or [axis for axis, size in enumerate(shape) if size == 1]
    return site.reshaped(site.moved(), [size for at, size in enumerate(shape) if at not in axes])


def _expanded(site: Site, index: int, axis: int) -> str:
    shape = site.shape(index)
    return site.reshaped(site.moved(index), (*shape[:axis], 1, *shape[axis:]))


def expand_dims(site: Site) -> str:
    (axis,) = site.ints(1, "axis")
    return _expanded(site, 0, site.axis(axis, len(site.shape()) + 1))


def transpose(site: Site) -> str:
    perm = [site.axis(axis) for axis in site.ints(1, "order")]
    return emit.transpose(site.builder, site.name, site.moved(), perm)


def concatenation(site: Site) -> str:
    options = site.options("Concatenation")
    filled = [index for index in range(len(site.inputs)) if all(site.shape(index))]
    axis = site.axis(options.Axis())
    if integers.any_computed(site):
        return integers.join(site, [integers.operand(site, index) for index in filled], axis)
    return site.activated(site.add("concat", *map(site.real, filled), axis=axis), options)


def pack(site: Site) -> str:
    axis = site.axis(site.options("Pack").Axis(), len(site.shape()) + 1)
    parts = [_expanded(site, index, axis) for index in range(len(site.inputs))]
    if integers.any_computed(site):
        return integers.join(site, parts, axis)
    return site.add("concat", *parts, axis=axis)


def unpack(site: Site) -> list[str]:
    axis, shape = site.axis(site.options("Unpack").Axis()), site.shape()
    parts = emit.split(
        site.builder, site.name, site.moved(), axis, [1] * len(site.operation.outputs)
    )
    return [site.reshaped(part, shape[:axis] + shape[axis + 1 :]) for part in parts]


def split(site: Site) -> list[str]:
    shape, count = site.shape(1), len(site.operation.outputs)
    axis = site.axis(site.ints(0, "axis")[0], len(shape))
    return emit.split(site.builder, site.name, site.moved(1), axis, [shape[axis] // count] * count)


def split_v(site: Site) -> list[str]:
    axis, sizes = site.axis(site.ints(2, "axis")[0]), site.ints(1, "sizes")
    rest = site.shape()[axis] - sum(size for size in sizes if size != -1)
    sizes = [rest if size == -1 else size for size in sizes]
    return emit.split(site.builder, site.name, site.moved(), axis, sizes)


def plain_slice(site: Site) -> str:
    parts = zip(site.shape(), site.ints(1, "start"), site.ints(2, "size"), strict=True)
    kept = [range(start, whole if size == -1 else start + size) for whole, start, size in parts]
    return emit.select(site.builder, site.name, site.moved(), dict(enumerate(kept)))


def strided_slice(site: Site) -> str:
    """Python's indexing, with one bit in each mask for each entry of the index."""
    options, shape = site.options("StridedSlice"), site.shape()
    starts, ends, steps = (site.ints(at, "bounds") for at in (1, 2, 3))
    unspecified = len(shape) - len(starts) + options.NewAxisMask().bit_count()
    kept: list[range] = []
    result: list[int] = []
    for entry, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        bit = 1 << entry
        if options.EllipsisMask() & bit:
            skipped = shape[len(kept) :][: unspecified + 1]
            kept += map(range, skipped)
            result += skipped
        elif options.NewAxisMask() & bit:
            result.append(1)
        elif options.ShrinkAxisMask() & bit:
            position = range(shape[len(kept)])[0 if options.BeginMask() & bit else start]
            kept.append(range(position, position + 1))
        else:
            first = None if options.BeginMask() & bit else start
            last = None if options.EndMask() & bit else end + start * options.Offset()
            kept.append(range(shape[len(kept)])[first:last:step])
            result.append(len(kept[-1]))
    y = emit.select(site.builder, site.name, site.moved(), dict(enumerate(kept)))
    return site.reshaped(y, [*result, *shape[len(kept) :]])


def reverse(site: Site) -> str:
    axes = [site.axis(axis) for axis in site.ints(1, "axes")]
    backwards = {axis: range(site.shape()[axis])[::-1] for axis in axes}
    return emit.select(site.builder, site.name, site.moved(), backwards)


def gather(site: Site) -> str:
    options = site.options("Gather")
    require(not options.BatchDims(), "batch_dims is not supported")
    return _look_up(site, 0, 1, site.axis(options.Axis()))


def gather_nd(site: Site) -> str:
    require(site.shape(1)[-1] == 1, "only indices into the first axis are supported")
    return site.reshaped(_look_up(site, 0, 1, 0), (*site.shape(1)[:-1], *site.shape()[1:]))


def embedding_lookup(site: Site) -> str:
    return _look_up(site, 1, 0, 0)


def _look_up(site: Site, table: int, index: int, axis: int) -> str:
    if site.is_computed(index):
        return integers.take(site, table, site.moved(index), axis)
    indices = site.constant(index, "indices")
    return emit.gather(site.builder, site.name, site.moved(table), axis, indices)


def update_slice(site: Site) -> str:
    """A start that would leave the tensor is moved back inside."""
    shape = site.shape()
    parts = zip(site.ints(2, "start"), site.shape(1), shape, strict=True)
    block = [np.arange(size) + np.clip(start, 0, whole - size) for start, size, whole in parts]
    places = np.ravel_multi_index(np.ix_(*block), shape)
    return assign(site.builder, site.name, site.real(), np.asarray(places), site.real(1))


def scatter_nd(site: Site) -> str:
    indices, shape = site.constant(0, "indices"), tuple(site.ints(2, "shape"))
    check_shape(shape)
    count = indices.shape[-1]
    rows = np.ravel(np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), shape[:count]))
    require(len(np.unique(rows)) == len(rows), "it updates one place several times")
    row, zeros = math.prod(shape[count:]), site.constant_value(np.zeros(shape))
    places = rows[:, None] * row + np.arange(row)
    return assign(site.builder, site.name, zeros, places, site.real(1))


def tile(site: Site) -> str:
    return emit.tile(site.builder, site.name, site.moved(), site.ints(1, "repeats"))


def broadcast_to(site: Site) -> str:
    return emit.expand(site.builder, site.name, site.moved(), site.ints(1, "shape"))


def pad(site: Site) -> str:
    pads = site.ints(1, "padding")
    value = float(site.weights(2, "value").item()) if site.has(2) else 0.0
    return site.add("pad", site.moved(), before=pads[::2], after=pads[1::2], value=value)


def mirror_pad(site: Site) -> str:
    pads, shape = site.ints(1, "padding"), site.shape()
    if site.options("MirrorPad").Mode() == tflite.MirrorPadMode.REFLECT:
        return site.add("pad", site.moved(), before=pads[::2], after=pads[1::2], mode="reflect")
    sources = {}
    for axis, (size, *ends) in enumerate(zip(shape, pads[::2], pads[1::2], strict=True)):
        require(max(ends) <= size, "its padding is larger than its input")
        sources[axis] = np.pad(np.arange(size), ends, "symmetric")
    return emit.resize_nearest(site.builder, site.name, site.moved(), sources)


def resize(site: Site) -> str:
    is_linear = site.operation.kind == "RESIZE_BILINEAR"
    options = site.options("ResizeBilinear" if is_linear else "ResizeNearestNeighbor")
    (batch, *old, channels), new = site.shape(), site.ints(1, "size")
    check_shape((batch, *new, channels))
    aligned, centre = options.AlignCorners(), 0.5 * options.HalfPixelCenters()
    sources = []
    for was, size in zip(old, new, strict=True):
        # In float32, which decides the side that a position on a boundary falls to.
        scale = np.float32((was - 1) / (size - 1) if aligned and size > 1 else was / size)
        places = (np.arange(size, dtype=np.float32) + centre) * scale
        nearest = np.minimum(places + 0.5 * aligned, was - 1).astype(int)
        sources.append(places - centre if is_linear else nearest)
    if is_linear:
        return emit.resize_linear(site.builder, site.name, site.real(), sources)
    return emit.resize_nearest(site.builder, site.name, site.moved(), dict(enumerate(sources, 1)))


def blocks(move: Callable[..., str], options: str, site: Site) -> str:
    return move(site.builder, site.name, site.moved(), site.options(options).BlockSize())


def space_to_batch(site: Site) -> str:
    """With `batch_to_space`, this is how TensorFlow may spell a convolution's dilation."""
    block, pads = site.ints(1, "block"), [0, 0, *site.ints(2, "padding"), 0, 0]
    x = site.add("pad", site.moved(), before=pads[::2], after=pads[1::2])
    batch, *sizes, channels = site.builder.shape(x)
    sizes = [size // step for size, step in zip(sizes, block, strict=True)]
    parts = [part for pair in zip(sizes, block, strict=True) for part in pair]
    x = site.reshaped(x, (batch, *parts, channels))
    x = emit.transpose(site.builder, site.name, x, _phases_first(len(block)))
    return site.reshaped(x, (batch * math.prod(block), *sizes, channels))


def batch_to_space(site: Site) -> str:
    (batch, *sizes, channels), block = site.shape(), site.ints(1, "block")
    batch, crops = batch // math.prod(block), site.ints(2, "crops")
    x = site.reshaped(site.moved(), (*block, batch, *sizes, channels))
    x = emit.transpose(site.builder, site.name, x, np.argsort(_phases_first(len(block))).tolist())
    sizes = [size * step for size, step in zip(sizes, block, strict=True)]
    ends = zip(sizes, crops[::2], crops[1::2], strict=True)
    kept = [range(before, size - after) for size, before, after in ends]
    x = site.reshaped(x, (batch, *sizes, channels))
    return emit.select(site.builder, site.name, x, dict(enumerate(kept, 1)))


def _phases_first(rank: int) -> list[int]:
    """From [batch, size, phase, size, phase, channels] to [phases, batch, sizes, channels]."""
    return [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]
