"""The table of ESP-DL's operations. Images and sequences are channels-last, as in our graph."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.espdl import activations, weighted
from edgedl.importers.espdl.site import Site
from edgedl.passes.builder import check_shape


def _binary(op: str, site: Site) -> str:
    require(len(site.operation.inputs) == 2, "it must have two inputs")
    return emit.broadcast(site.builder, op, site.name, site.integer(0), site.integer(1))


def _pool(op: str, site: Site, **attrs: Any) -> str:
    kernel = site.attrs["kernel_shape"]
    window = weighted.window(site, kernel) | {"ceil_mode": site.attrs.get("ceil_mode", 0)}
    return emit.pool(site.builder, op, site.name, site.integer(), kernel=kernel, **window, **attrs)


def _global_pool(op: str, site: Site) -> str:
    return site.add(op, site.integer(), axes=list(range(1, len(site.shape()) - 1)))


def _reduce(op: str, site: Site) -> str:
    shape, axes = site.shape(), site.setting("axes", 1)
    if not axes and site.attrs.get("noop_with_empty_axes"):
        return site.moved()
    axes = sorted({site.axis(axis) for axis in axes or range(len(shape))})
    y = site.add(op, site.integer(), axes=axes)
    kept = [size for axis, size in enumerate(shape) if axis not in axes] or [1]
    return y if site.attrs.get("keepdims", 1) else emit.reshape(site.builder, site.name, y, kept)


def _layer_norm(site: Site) -> str:
    axis = site.axis(site.attrs.get("axis", -1))
    zeros = np.zeros(site.shape()[axis:], np.float32)
    bias = site.reals(2, "bias") if site.has(2) else 0
    params = {"scale": zeros + site.reals(1, "scale"), "bias": zeros + bias}
    epsilon = site.attrs.get("epsilon", 1e-5)
    return site.add("layer_norm", site.integer(), params=params, axis=axis, epsilon=epsilon)


def _reshaped(site: Site, shape: list[int]) -> str:
    return emit.reshape(site.builder, site.name, site.moved(), shape or [1])


def _reshape(site: Site) -> str:
    old = site.shape()
    sizes = [size or old[axis] for axis, size in enumerate(site.setting("shape", 1) or [])]
    return _reshaped(site, [math.prod(old) // -math.prod(sizes) if n == -1 else n for n in sizes])


def _flatten(site: Site) -> str:
    shape, axis = site.shape(), site.attrs.get("axis", 1)
    return _reshaped(site, [math.prod(shape[:axis]), math.prod(shape[axis:])])


def _squeeze(site: Site) -> str:
    shape, given = site.shape(), site.setting("axes", 1)
    axes = [site.axis(axis) for axis in given or []] or [a for a, n in enumerate(shape) if n == 1]
    return _reshaped(site, [size for axis, size in enumerate(shape) if axis not in axes])


def _unsqueeze(site: Site) -> str:
    shape, axes = list(site.shape()), site.setting("axes", 1) or []
    for axis in sorted([site.axis(axis, len(shape) + len(axes)) for axis in axes]):
        shape.insert(axis, 1)
    return _reshaped(site, shape)


def _transpose(site: Site) -> str:
    perm = site.attrs.get("perm") or range(len(site.shape()))[::-1]
    return emit.transpose(site.builder, site.name, site.moved(), [site.axis(a) for a in perm])


def _slice(site: Site) -> str:
    starts, ends = site.setting("starts", 1) or [], site.setting("ends", 2) or []
    axes = [site.axis(axis) for axis in site.setting("axes", 3) or range(len(starts))]
    steps = site.setting("steps", 4) or [1] * len(starts)
    ranges = {
        axis: range(site.shape()[axis])[start:end:step]
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }
    return emit.select(site.builder, site.name, site.moved(), ranges)


def _split(site: Site) -> list[str]:
    axis = site.axis(site.attrs.get("axis", 0))
    length = site.shape()[axis]
    even = -(-length // len(site.operation.outputs))
    sizes = site.setting("split", 1) or [min(even, length - at) for at in range(0, length, even)]
    return emit.split(site.builder, site.name, site.moved(), axis, sizes)


def _concat(site: Site) -> str:
    parts = [site.integer(index) for index in range(len(site.operation.inputs))]
    return site.add("concat", *parts, axis=site.axis(site.attrs["axis"]))


def _gather(site: Site) -> str:
    axis, indices = site.axis(site.attrs.get("axis", 0)), site.constant(1, "indices").values
    return emit.gather(site.builder, site.name, site.moved(), axis, indices)


def _pad(site: Site) -> str:
    pads, rank = site.setting("pads", 1) or [], len(site.shape())
    require(not site.has(3), "its pads must cover every axis")
    value = site.reals(2, "value").item() if site.has(2) else 0.0
    mode = site.attrs.get("mode", "constant")
    return site.add(
        "pad", site.moved(), before=pads[:rank], after=pads[rank:], mode=mode, value=value
    )


def _resize(site: Site) -> str:
    """Its scales and sizes are channels-first, unlike its input."""
    batch, *old, channels = site.shape()
    if site.has(3):
        new = site.constant(3, "sizes").values.tolist()[2:]
        scales = np.divide(new, old)
    else:
        scales = site.constant(2, "scales").values[2:]
        new = (scales * old).astype(int).tolist()
    check_shape((batch, *new, channels))
    mode = site.attrs.get("mode", "nearest")
    grid = site.attrs.get("coordinate_transformation_mode", "half_pixel")
    axes = list(zip(old, new, scales, strict=True))
    if mode == "nearest":
        is_floor = (grid, site.attrs.get("nearest_mode")) == ("asymmetric", "floor")
        is_whole = grid in ("half_pixel", "pytorch_half_pixel") and not np.any(scales % 1)
        require(is_floor or is_whole, f"ESP-DL has no nearest resize with {grid} coordinates")
        nearest = [(np.arange(size) / scale).astype(int) for _, size, scale in axes]
        return emit.resize_nearest(
            site.builder, site.name, site.moved(), dict(enumerate(nearest, 1))
        )
    known = mode == "linear" and grid in ("align_corners", "half_pixel", "pytorch_half_pixel")
    require(known, f"ESP-DL has no {mode} resize with {grid} coordinates")
    sources = [
        np.linspace(0, was - 1, size)
        if grid == "align_corners"
        else (np.arange(size) + 0.5) / scale - 0.5
        for was, size, scale in axes
    ]
    return emit.resize_linear(site.builder, site.name, site.integer(), sources)


def _insert_zeros(site: Site) -> str:
    """The first half of a ConvTranspose: each new position copies one zero of padding."""
    batch, *old, channels = site.shape()
    strides = np.broadcast_to(site.attrs["stride"], len(old))
    extra = np.broadcast_to(site.attrs.get("output_padding", 0), len(old))
    new = ((np.array(old) - 1) * strides + 1 + extra).tolist()
    check_shape((batch, *new, channels))
    after = [0, *[1] * len(old), 0]
    x = site.add("pad", site.moved(), before=[0] * len(after), after=after)
    sources = {axis: np.full(size, old[axis - 1]) for axis, size in enumerate(new, 1)}
    for axis, stride in enumerate(strides, 1):
        sources[axis][np.arange(old[axis - 1]) * stride] = np.arange(old[axis - 1])
    return emit.resize_nearest(site.builder, site.name, x, sources)


def _blocks(move: Callable[..., str], site: Site) -> str:
    depth_first = site.attrs.get("mode") == "CRD"
    return move(site.builder, site.name, site.moved(), site.attrs["blocksize"], depth_first)


CONVERTERS: dict[str, Callable[[Site], str | list[str]]] = {
    "Conv": weighted.conv,
    "Gemm": weighted.gemm,
    "MatMul": weighted.matmul,
    **{kind: partial(_binary, kind.lower()) for kind in ("Add", "Sub", "Mul", "Div", "Min", "Max")},
    "MaxPool": partial(_pool, "max_pool"),
    "AveragePool": partial(_pool, "average_pool", count_pads=1),  # whatever its attributes say
    "GlobalAveragePool": partial(_global_pool, "reduce_mean"),
    "GlobalMaxPool": partial(_global_pool, "reduce_max"),
    **{
        f"Reduce{k}": partial(_reduce, f"reduce_{k.lower()}") for k in ("Mean", "Sum", "Max", "Min")
    },
    "LayerNormalization": _layer_norm,
    **dict.fromkeys(activations.FUNCTIONS, activations.function),
    "Gelu": activations.gelu,
    "Pow": activations.power,
    "Relu": activations.relu,
    "Clip": activations.clip,
    "PRelu": activations.prelu,
    "LUT": activations.lookup,
    "Softmax": activations.softmax,
    "LogSoftmax": activations.softmax,
    # The result is converted to its declared type. Integers stand in for the floats that they mean.
    **dict.fromkeys(
        ("Identity", "QuantizeLinear", "RequantizeLinear", "DequantizeLinear"), Site.moved
    ),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Transpose": _transpose,
    "Slice": _slice,
    "Split": _split,
    "Concat": _concat,
    "Gather": _gather,
    "Pad": _pad,
    "Resize": _resize,
    "InsertZeros": _insert_zeros,
    "DepthToSpace": partial(_blocks, emit.depth_to_space),
    "SpaceToDepth": partial(_blocks, emit.space_to_depth),
}
