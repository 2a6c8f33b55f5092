"""Operators that only move or pick elements."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit, integers, selection
from edgedl.importers.assignment import assign
from edgedl.importers.onnx.site import Converter, Result, Site, Value


def _identity(site: Site) -> Value:
    return Value(site.moved(), site.shape())


def _dropout(site: Site) -> Value:
    training = site.has(2) and site.constant(2, "training mode").any()
    require(not training, "it is in training mode: export for inference")
    return _identity(site)


def _reshape(site: Site) -> Value:
    old, wanted = site.shape(), site.setting("shape", 1) or []
    copy_zeros = not site.attrs.get("allowzero")
    shape = [old[axis] if size == 0 and copy_zeros else size for axis, size in enumerate(wanted)]
    if shape.count(-1) == 1 and all(shape):
        shape[shape.index(-1)] = math.prod(old) // -math.prod(shape)
    require(math.prod(shape) == math.prod(old), f"the shape {old} cannot become {tuple(wanted)}")
    return site.result(site.moved(), shape)


def _flatten(site: Site) -> Value:
    shape, axis = site.shape(), site.attrs.get("axis", 1)
    axis = axis if axis == len(shape) else site.axis(axis)
    return site.result(site.moved(), (math.prod(shape[:axis]), math.prod(shape[axis:])))


def _squeeze(site: Site) -> Value:
    shape = site.shape()
    axes = site.axes(site.setting("axes", 1) or [a for a, size in enumerate(shape) if size == 1])
    require(all(shape[axis] == 1 for axis in axes), f"the axes {axes} of {shape} are not all 1")
    return site.result(site.moved(), [size for axis, size in enumerate(shape) if axis not in axes])


def _unsqueeze(site: Site) -> Value:
    shape, axes = list(site.shape()), site.setting("axes", 1) or []
    for axis in sorted(site.axes(axes, len(shape) + len(axes))):
        shape.insert(axis, 1)
    return site.result(site.moved(), shape)


def _transpose(site: Site) -> Result:
    perm = site.axes(site.attrs.get("perm", range(len(site.shape()))[::-1]))
    return emit.transpose(site.builder, site.name, site.moved(), perm) if perm else _identity(site)


def _concat(site: Site) -> str:
    filled = [index for index in range(len(site.inputs)) if all(site.shape(index))]
    axis = site.axis(site.attrs["axis"])
    if integers.any_computed(site):
        return integers.join(site, [integers.operand(site, index) for index in filled], axis)
    parts = [site.real(index) for index in filled]
    return site.add("concat", *parts, axis=axis) if len(parts) > 1 else parts[0]


def _split(site: Site) -> list[Result]:
    axis = site.axis(site.attrs.get("axis", 0))
    length = site.shape()[axis]
    each = -(-length // site.outputs)
    even = [each] * (site.outputs - 1) + [length - each * (site.outputs - 1)]
    return [
        *emit.split(site.builder, site.name, site.moved(), axis, site.setting("split", 1) or even)
    ]


def _slice(site: Site) -> str:
    starts, ends = site.setting("starts", 1) or [], site.setting("ends", 2) or []
    axes = site.axes(site.setting("axes", 3) or range(len(starts)))
    steps = site.setting("steps", 4) or [1] * len(starts)
    ranges = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = site.shape()[axis]
        # Unlike Python, ONNX takes a start before the front as the front when stepping back too.
        ranges[axis] = range(size)[max(start, -size) : end : step]
    return emit.select(site.builder, site.name, site.moved(), ranges)


def _gather(site: Site) -> Value:
    axis = site.axis(site.attrs.get("axis", 0))
    if site.is_constant(1):
        indices = site.constant(1, "indices")
        require(indices.dtype.kind == "i", "its indices are not integers")
        y = emit.gather(site.builder, site.name, site.moved(), axis, indices)
    else:
        y = integers.take(site, 0, site.moved(1), axis)
    return site.result(y, (*site.shape()[:axis], *site.shape(1), *site.shape()[axis + 1 :]))


def _gather_nd(site: Site) -> Value:
    """One gather, along the indexed axes made into one."""
    if site.is_computed(1) and not site.attrs.get("batch_dims"):
        *rows, count = site.shape(1)
        if count == 1:
            y = integers.take(site, 0, site.moved(1), 0)
        else:
            y = selection.take_at(site, site.moved(), site.moved(1))
        return site.result(y, (*rows, *site.shape()[count:]))
    indices, shape = site.constant(1, "indices"), site.shape()
    batches = site.attrs.get("batch_dims", 0)
    count = batches + indices.shape[-1]
    positions = np.indices(indices.shape[:-1], sparse=True)[:batches]
    flat = _flat_indices((*positions, *np.moveaxis(indices, -1, 0)), shape[:count])
    x = site.result(site.moved(), (math.prod(shape[:count]), *shape[count:])).name
    y = emit.gather(site.builder, site.name, x, 0, flat)
    return site.result(y, (*indices.shape[:-1], *shape[count:]))


def _scatter_nd(site: Site) -> str:
    indices, shape = site.constant(1, "indices"), site.shape()
    count = indices.shape[-1]
    rows = _flat_indices(np.moveaxis(indices, -1, 0), shape[:count])
    row = math.prod(shape[count:])
    require(rows.size * row == math.prod(site.shape(2)), "its updates do not fit its indices")
    return _scatter(site, rows[..., None] * row + np.arange(row))


def _scatter_elements(site: Site) -> str:
    indices = site.constant(1, "indices")
    coordinates: list[Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[site.axis(site.attrs.get("axis", 0))] = indices
    return _scatter(site, _flat_indices(coordinates, site.shape()))


def _scatter(site: Site, places: Array) -> str:
    reduction = site.attrs.get("reduction", "none")
    require(reduction in ("none", "add", "mul", "min", "max"), f"its reduction is '{reduction}'")
    op = None if reduction == "none" else reduction
    return assign(site.builder, site.name, site.real(), places, site.real(2), op)


def _flat_indices(coordinates: Iterable[Array], shape: Shape) -> Array:
    pairs = list(zip(coordinates, shape, strict=True))
    require(all(along.dtype.kind == "i" for along, _ in pairs), "its indices are not integers")
    inside = all(np.all((-size <= along) & (along < size)) for along, size in pairs)
    require(inside, f"an index is outside {shape}")
    return np.asarray(np.ravel_multi_index([along % size for along, size in pairs], shape))


def _pad(site: Site) -> str:
    shape, mode = site.shape(), site.attrs.get("mode", "constant")
    pads, axes = (
        site.setting("pads", 1) or [],
        site.axes(site.setting("axes", 3) or range(len(shape))),
    )
    (value,) = site.setting("value", 2) or [0]
    require(math.isfinite(value), "it pads with NaN or infinity")
    before, after, kept = [0] * len(shape), [0] * len(shape), {}
    for axis, first, last in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        before[axis], after[axis] = max(first, 0), max(last, 0)
        kept[axis] = range(max(-first, 0), shape[axis] + min(last, 0))  # negative pads crop
    x = emit.select(site.builder, site.name, site.moved(), kept)
    sizes = list(zip(site.builder.shape(x), before, after, strict=True))
    if mode == "wrap" or (mode == "reflect" and any(max(ends) >= size for size, *ends in sizes)):
        emit.check_positions(max(map(sum, sizes)))
        sources = [np.pad(np.arange(size), ends, mode) for size, *ends in sizes]
        return emit.resize_nearest(site.builder, site.name, x, dict(enumerate(sources)))
    if not any(before + after):
        return x
    return site.add("pad", x, before=before, after=after, mode=mode, value=float(value))


def _expand(site: Site) -> Value:
    shape = np.broadcast_shapes(site.shape(), tuple(site.setting("shape", 1) or ()))
    return site.result(emit.expand(site.builder, site.name, site.moved(), shape), shape)


def _tile(site: Site) -> str:
    return emit.tile(site.builder, site.name, site.moved(), site.setting("repeats", 1) or [])


def _blocks(rearrange: Callable[..., str], site: Site) -> str:
    require(len(site.shape()) == 4, f"its input {site.shape()} is not a picture")
    depth_first = {"DCR": False, "CRD": True}[site.attrs.get("mode", "DCR")]
    x = emit.channels_last(site.builder, site.name, site.moved())
    y = rearrange(site.builder, site.name, x, site.attrs["blocksize"], depth_first)
    return emit.channels_first(site.builder, site.name, y)


CONVERTERS: dict[str, Converter] = {
    "Identity": _identity,
    "Dropout": _dropout,
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Concat": _concat,
    "Split": _split,
    "Slice": _slice,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "ScatterND": _scatter_nd,
    "ScatterElements": _scatter_elements,
    "Pad": _pad,
    "Expand": _expand,
    "Tile": _tile,
    "DepthToSpace": partial(_blocks, emit.depth_to_space),
    "SpaceToDepth": partial(_blocks, emit.space_to_depth),
}
