"""Operators that choose entries, and those that fetch what was chosen."""

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit, integers, selection
from edgedl.importers.onnx.site import Converter, Result, Site


def _top_k(site: Site) -> list[Result]:
    (count,), axis = site.setting("k", 1) or [0], site.axis(site.attrs.get("axis", -1))
    return [*selection.top_k(site, count, axis, lowest=not site.attrs.get("largest", 1))]


def _gather_elements(site: Site) -> str:
    axis, shape = site.axis(site.attrs.get("axis", 0)), site.shape()
    x = integers.operand(site, 0) if integers.are_constant(site, 0) else site.moved()
    if site.is_computed(1):
        indices = selection.from_front(site, site.moved(1), shape[axis])
        return selection.take_along(site, x, indices, axis)
    given = site.constant(1, "indices")
    require(np.all((-shape[axis] <= given) & (given < shape[axis])), "an index is out of range")
    places: list[Array] = list(np.indices(given.shape, sparse=True))
    places[axis] = given % shape[axis]
    flat = emit.reshape(site.builder, site.name, x, [int(np.prod(shape))])
    picked = emit.gather(
        site.builder, site.name, flat, 0, np.array(np.ravel_multi_index(places, shape))
    )
    return site.result(picked, given.shape).name


def _non_max_suppression(site: Site) -> str:
    (batch, count, _), (_, classes, _) = site.shape(0), site.shape(1)
    require(batch == 1, f"it must have a batch of 1, not {batch}")
    (most,), (iou,) = site.setting("limit", 2) or [0], site.setting("iou_threshold", 3) or [0.0]
    require(most > 0, "its max_output_boxes_per_class lets no box through")
    attrs = {"iou": iou, "per_class": min(most, count)}
    attrs["centres"] = site.attrs.get("center_point_box", 0)
    if (above := site.setting("score_threshold", 4)) and above[0] != -np.inf:
        attrs["above"] = above[0]
    boxes = site.result(site.real(0), (count, 4)).name
    return site.add("nms", boxes, site.result(site.real(1), (classes, count)).name, **attrs)


CONVERTERS: dict[str, Converter] = {
    "TopK": _top_k,
    "GatherElements": _gather_elements,
    "NonMaxSuppression": _non_max_suppression,
}
