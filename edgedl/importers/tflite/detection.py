"""TFLite_Detection_PostProcess, with which SSD and EfficientDet end, and TOPK_V2."""

from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from edgedl.errors import require
from edgedl.importers import emit, integers, selection
from edgedl.importers.tflite.site import Site
from edgedl.passes.detections import chosen, column, count_present

_PER_CLASS = 100  # if the file does not say


def top_k(site: Site) -> list[str]:
    (count,) = site.ints(1, "k")
    return selection.top_k(site, count, site.axis(-1))


def post_process(site: Site) -> list[str]:
    """Boxes as top, left, bottom and right, classes, scores and a count. Absent rows hold zeros."""
    options = flexbuffers.Loads(site.operation.table.CustomOptionsAsNumpy().tobytes())
    builder, name = site.builder, site.name
    (batch, count, columns), classes = site.shape(1), int(options["num_classes"])
    require(batch == 1, f"it must have a batch of 1, not {batch}")
    require(columns - classes in (0, 1), f"it has {columns} scores for {classes} classes")
    require(options["max_classes_per_detection"] == 1, "a box can only have one class")
    boxes, table = _decoded(site, options), site.reshaped(site.real(1), (count, columns))
    table = emit.select(builder, name, table, {1: range(columns - classes, columns)})
    most = int(options["max_detections"])
    threshold = np.nextafter(np.float32(options["nms_score_threshold"]), np.float32(-np.inf))
    limits = {"iou": options["nms_iou_threshold"], "above": float(threshold), "best": most}
    if options.get("use_regular_nms"):  # each class by itself
        scores = emit.transpose(builder, name, table, (1, 0))
        per_class = min(options.get("detections_per_class", _PER_CLASS), most, count)
        rows = site.add("nms", boxes, scores, per_class=per_class, **limits)
        kinds, kept = (column(builder, name, rows, index) for index in (1, 2))
        first = integers.apply(site, "mul", kinds, integers.constant(site, count))
        places = integers.apply(site, "add", first, kept)
        places = integers.apply(site, "max", places, integers.constant(site, -1))
        kinds = chosen(builder, name, integers.constant(site, np.arange(classes)), kinds)
    else:  # each box with its best class, and all classes against each other
        scores = site.reshaped(site.add("reduce_max", table, axes=[1]), (1, count))
        rows = site.add("nms", boxes, scores, per_class=min(most, count), **limits)
        kept = places = column(builder, name, rows, 2)
        best = site.reshaped(site.add("argmax", table, axis=1), (count,))
        kinds = chosen(builder, name, best, kept)
    scores = site.reshaped(scores, (builder.graph.types[scores].size,))
    return [
        chosen(builder, name, boxes, kept),
        kinds,
        chosen(builder, name, scores, places),
        count_present(builder, name, kept),
    ]


def _decoded(site: Site, options: dict[str, Any]) -> str:
    """A code moves its anchor, in units of its size, and gives the logarithm of its growth."""
    anchors = site.weights(2, "anchors").reshape(-1, 4)
    centres, sizes = anchors[:, :2], anchors[:, 2:]
    scales = np.array([options[f"{axis}_scale"] for axis in "yxhw"])
    codes = site.reshaped(site.real(), site.shape()[1:])
    moves, growths = (
        emit.select(site.builder, site.name, codes, {1: range(a, a + 2)}) for a in (0, 2)
    )
    middles = site.with_constant(
        "add", site.with_constant("mul", moves, sizes / scales[:2]), centres
    )
    factors = site.add("table", site.with_constant("mul", growths, 1 / scales[2:]), steps=[["exp"]])
    halves = site.with_constant("mul", factors, sizes / 2)
    return site.add("concat", *(site.add(op, middles, halves) for op in ("sub", "add")), axis=1)
