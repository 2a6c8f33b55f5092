"""Resize: the source coordinate of every output position is worked out here, once."""

import math
from collections.abc import Callable

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.importers import emit
from edgedl.importers.onnx.site import Converter, Site

_TIE = 1e-6  # a coordinate this close to a half is one, but for float32's rounding
_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda position: np.ceil(position - 0.5 - _TIE),
    "round_prefer_ceil": lambda position: np.floor(position + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _resize(site: Site) -> str:
    mode, shape = site.attrs.get("mode", "nearest"), site.shape()
    require(mode in ("nearest", "linear"), f"its mode is '{mode}': use nearest or linear")
    targets = _targets(site)
    emit.check_positions(max(size for size, _ in targets.values()))
    shrinks = any(scale < 1 for _, scale in targets.values())
    smoothed = mode == "linear" and shrinks and site.attrs.get("antialias")
    require(not smoothed, "antialiasing is not supported")
    sources = {
        axis: np.clip(_coordinates(site, axis, size, scale), 0, shape[axis] - 1)
        for axis, (size, scale) in targets.items()
        if scale != 1 or site.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    }
    if mode == "linear":
        moved = {a: s for a, s in sources.items() if not np.array_equal(s, np.arange(shape[a]))}
        return _linear(site, moved)
    indices = {
        axis: _nearest(site, targets[axis][1])(source.astype(float)).astype(int)
        for axis, source in sources.items()
    }
    return emit.resize_nearest(site.builder, site.name, site.moved(), indices)


def _nearest(site: Site, scale: float) -> Callable[[Array], Array]:
    if site.opset >= 11:
        return _NEAREST[site.attrs.get("nearest_mode", "round_prefer_floor")]
    return np.ceil if scale < 1 else np.floor  # as onnxruntime does, where the standard is silent


def _axes(site: Site) -> list[int]:
    return site.axes(site.attrs.get("axes", range(len(site.shape()))))


def _targets(site: Site) -> dict[int, tuple[int, float]]:
    """The new size and the scale, by axis."""
    old = [site.shape()[axis] for axis in _axes(site)]
    sizes, policy = site.setting("sizes", 3), site.attrs.get("keep_aspect_ratio_policy", "stretch")
    if sizes:
        scales = [new / size for new, size in zip(sizes, old, strict=True)]
        if policy != "stretch":
            scales = [{"not_larger": min, "not_smaller": max}[policy](scales)] * len(old)
            sizes = [math.floor(size * scales[0] + 0.5) for size in old]
    else:
        scales = site.setting("scales", 2 if site.opset >= 11 else 1) or []
        sizes = [int(np.float32(scale) * size) for scale, size in zip(scales, old, strict=True)]
    return dict(zip(_axes(site), zip(sizes, scales, strict=True), strict=True))


def _coordinates(site: Site, axis: int, size: int, scale: float) -> Array:
    """In float32 and in the order of the standard's formulas, so that ties fall as in runtimes."""
    old, position = site.shape()[axis], np.arange(size, dtype=np.float32)
    default = "half_pixel" if site.opset >= 11 else "asymmetric"
    match mode := site.attrs.get("coordinate_transformation_mode", default):
        case "half_pixel":
            return (position + 0.5) / scale - 0.5
        case "pytorch_half_pixel":
            return (position + 0.5) / scale - 0.5 if size > 1 else position
        case "half_pixel_symmetric":
            return old / 2 * (1 - size / (scale * old)) + (position + 0.5) / scale - 0.5
        case "tf_half_pixel_for_nn":
            return (position + 0.5) / scale
        case "asymmetric":
            return position / scale
        case "align_corners":
            return position * (old - 1) / max(size - 1, 1)
        case "tf_crop_and_resize":
            start, end = site.weights(1, "region").reshape(2, -1)[:, _axes(site).index(axis)]
            require(0 <= min(start, end) <= max(start, end) <= 1, "its region leaves the picture")
            if size == 1:
                return position + (start + end) * (old - 1) / 2
            return start * (old - 1) + position * (end - start) * (old - 1) / (size - 1)
    raise InputError(f"the coordinate mode '{mode}' is not supported")


def _linear(site: Site, sources: dict[int, Array]) -> str:
    builder, name, x, shape = site.builder, site.name, site.real(), site.shape()

    def resized(image: str, axes: range) -> str:
        coordinates = [sources.get(axis, np.arange(shape[axis])) for axis in axes]
        return emit.resize_linear(builder, name, image, coordinates)

    first, last = range(2, len(shape)), range(1, len(shape) - 1)  # spatial axes, by channels' place
    if sources and len(shape) in (3, 4) and sources.keys() <= set(first):
        return emit.channels_first(
            builder, name, resized(emit.channels_last(builder, name, x), first)
        )
    if sources and len(shape) in (3, 4) and sources.keys() <= set(last):
        return resized(x, last)
    for axis, source in sources.items():  # any other axes go one at a time
        before, after = builder.shape(x)[:axis], builder.shape(x)[axis + 1 :]
        x = site.result(x, (math.prod(before), shape[axis], math.prod(after))).name
        x = site.result(resized(x, range(axis, axis + 1)), (*before, len(source), *after)).name
    return x


CONVERTERS: dict[str, Converter] = {"Resize": _resize, "Upsample": _resize}
