"""Finds samples that lie so far from all others that they would set every range."""

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.ops.reference import Batches
from edgedl.quantizer.samples import count

_GAP = 8  # times as far out as the furthest sample that stays: it would cost them three bits
_LARGEST_SHARE = 0.1  # more than this are a kind of data, not accidents
_FEWEST_SAMPLES = 8
_FEW_EVENTS = 3
_SHORTEST_SIDE = 8  # of a picture


def find_outliers(graph: Graph, batches: Batches) -> dict[int, str]:
    """By the sample's number, what is wrong with it."""
    found: dict[int, str] = {}
    for port in graph.inputs if count(batches) >= _FEWEST_SAMPLES else ():
        if graph.types[port.value].dtype != "float32":
            continue
        batch = batches[port.value]
        for axis in _feature_axes(batch):
            others = tuple(other for other in range(1, batch.ndim) if other != axis)
            low, high = batch.min(others).astype(np.float32), batch.max(others).astype(np.float32)
            for sample, (value, first, last) in _far_samples(low, high).items():
                found[sample] = (
                    f"'{port.name}' has {value:.6g} where the others span {first:.6g}..{last:.6g}"
                )
    return dict(sorted(found.items()))


def _feature_axes(batch: Array) -> list[int]:
    """Only among its own kind does a value stand out. A picture's rows are all of one kind."""
    axes = [axis for axis in range(1, batch.ndim) if batch.shape[axis] > 1]
    short = [axis for axis in axes if batch.shape[axis] < _SHORTEST_SIDE]
    may_be_picture = len(axes) - len(short) > 1 and 0 <= batch.min() <= batch.max() <= 255
    is_picture = may_be_picture and np.array_equal(batch, batch.astype(np.uint8))
    return (short if is_picture else axes) or [1]


def _far_samples(low: Array, high: Array) -> dict[int, tuple[float, float, float]]:
    """From the extremes [samples, features]: each one's furthest value, and the others' range."""
    most = max(int(_LARGEST_SHARE * len(low)), 1)
    centre = np.median((low + high) / 2, axis=0)
    distances = np.maximum(centre - low, high - centre)
    usual = np.sort(distances, axis=0)[-most - 1]
    # What mostly rests, such as a flag or a rain gauge, is measured by its own usual events, if it
    # has several, and by the liveliest feature.
    least = max(usual.max(), 1)
    for feature in np.flatnonzero(np.median(distances, axis=0) == 0):
        events = np.unique(distances[:, feature])
        usual[feature] = max(least, np.median(events) if len(events) > _FEW_EVENTS else 0)
    scores = distances / usual
    order = np.argsort(-scores.max(1), kind="stable")
    ranked = scores.max(1)[order[: most + 1]]
    gaps = np.flatnonzero(ranked[:-1] > _GAP * ranked[1:].clip(min=1))
    far, rest = np.split(order, [gaps[-1] + 1 if len(gaps) else 0])
    result = {}
    for sample in far.tolist():
        f = scores[sample].argmax()
        value = max(low[sample, f], high[sample, f], key=lambda x: abs(x - centre[f]))
        result[sample] = float(value), float(low[rest, f].min()), float(high[rest, f].max())
    return result
