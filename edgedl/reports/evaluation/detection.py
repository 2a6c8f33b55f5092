"""Mean average precision, as COCO defines it, of a detector and of its float model."""

from collections.abc import Sequence

import numpy as np

from edgedl.core.batches import normalised, to_chip
from edgedl.core.frames import canvas_size
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.files.data import Dataset
from edgedl.files.data.yolo_folders import read_objects
from edgedl.model import Model
from edgedl.ops.reference import trace_real
from edgedl.quantizer import samples
from edgedl.reports.boxes import Boxes, boxes_in, photo_in
from edgedl.reports.evaluation.results import Evaluation, Precision
from edgedl.stages.detection import seen_port
from edgedl.support.progress import Progress, track

_OVERLAPS = np.linspace(0.5, 0.95, 10)  # intersection over union, from which a box is right
_RECALLS = np.linspace(0, 1, 101)


def float_boxes(
    reference: Graph, inputs: Sequence[Array], progress: Progress | None
) -> list[Boxes]:
    pairs = zip(reference.inputs, inputs, strict=True)
    batches = to_chip(reference, {port.name: x.reshape(-1, *port.shape) for port, x in pairs})
    names, found = {port.value: port.name for port in reference.outputs}, []
    parts = samples.chunks(samples.count(batches), samples.largest_size(reference))
    for part in track(parts, "finding the float model's boxes", progress):
        given = normalised(reference.inputs, samples.select(reference, batches, part))
        values = trace_real(reference, given)
        found += boxes_in({names[value]: batch for value, batch in values if value in names})
    return found


def score_boxes(
    result: Evaluation, graph: Graph, data: Dataset, expected: list[Boxes] | None
) -> None:
    """`expected` has the float model's boxes."""
    result.classifies = True
    found = boxes_in(Model(graph).run(data.inputs))
    if expected and (total := sum(len(boxes.scores) for boxes in expected)):
        hits = sum(
            _hits(own, theirs)[:, 0].sum() for own, theirs in zip(found, expected, strict=True)
        )
        result.agreement = float(hits / total)
    objects = read_objects(data.files)
    if objects is None or not any(map(len, objects)):
        return
    heads = (graph.outputs[0].stage or {})["heads"]
    port, classes, truth, sizes = seen_port(graph), graph.types[heads[1]].shape[-1], [], []
    for file, rows in zip(data.files, objects, strict=True):
        photo, kind = photo_in(file), int(rows[:, 0].max(initial=0))
        require(
            kind < classes, f"{file} is labelled with class {kind}, but the model has {classes}"
        )
        sizes.append(photo.size if photo else None)
        corners = rows[:, 1:] * np.tile(sizes[-1] or canvas_size(port), 2)
        truth.append(Boxes(corners, np.ones(len(rows)), rows[:, 0].astype(int)))

    def scored(boxes: list[Boxes]) -> dict[int, Array]:
        pairs = zip(boxes, sizes, strict=True)
        return average_precisions(
            [b.on_photo(port, size) if size else b for b, size in pairs], truth
        )

    def means(precisions: Sequence[Array]) -> tuple[float, float]:
        return float(np.mean(precisions, 0)[0]), float(np.mean(precisions))

    by_class, counts = scored(found), np.bincount(np.concatenate([t.classes for t in truth]))
    result.map50, result.map = means(list(by_class.values()))
    result.precisions = [
        Precision(
            graph.classes[kind] if graph.classes else str(kind), int(counts[kind]), *means([own])
        )
        for kind, own in by_class.items()
    ]
    if expected:
        result.reference_map50, result.reference_map = means(list(scored(expected).values()))


def average_precisions(found: Sequence[Boxes], truth: Sequence[Boxes]) -> dict[int, Array]:
    """For each class that occurs, at each overlap from 0.5 to 0.95."""
    order = np.argsort(-np.concatenate([boxes.scores for boxes in found]), kind="stable")
    hits = np.concatenate([_hits(*pair) for pair in zip(found, truth, strict=True)])[order]
    classes = np.concatenate([boxes.classes for boxes in found])[order]
    kinds, counts = np.unique(
        np.concatenate([boxes.classes for boxes in truth]), return_counts=True
    )
    return {
        int(kind): np.array([_average_precision(own, count) for own in hits[classes == kind].T])
        for kind, count in zip(kinds, counts, strict=True)
    }


def _average_precision(hits: Array, objects: int) -> float:
    """The mean, over levels of recall, of the best precision at that recall or above."""
    right = hits.cumsum()
    best = np.maximum.accumulate((right / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(right / objects, _RECALLS)].mean())


def _hits(found: Boxes, truth: Boxes) -> Array:
    """For each box and each overlap: whether it is the first to find an object."""
    own, theirs = found.corners[:, None].astype(np.float64), truth.corners[None]
    sides = np.minimum(own[..., 2:], theirs[..., 2:]) - np.maximum(own[..., :2], theirs[..., :2])
    common = sides.clip(0).prod(-1) * (found.classes[:, None] == truth.classes)
    areas = sum((boxes[..., 2:] - boxes[..., :2]).prod(-1) for boxes in (own, theirs))
    overlaps = np.divide(common, areas - common, out=np.zeros_like(common), where=common > 0)
    hits = np.zeros((len(overlaps), len(_OVERLAPS)), bool)
    free = np.ones((len(_OVERLAPS), len(truth.classes)), bool)
    for box in np.flatnonzero(overlaps.any(1)):
        offered = overlaps[box] * free
        hits[box] = offered.max(1) >= _OVERLAPS
        free[hits[box], offered.argmax(1)[hits[box]]] = False
    return hits
