"""Finds where a YOLO network ends, and what its numbers there mean."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np

from edgedl.core.frames import Size
from edgedl.core.graph import Graph, Port
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.ops import operator_of
from edgedl.ops.reference import trace_real
from edgedl.passes.builder import Builder
from edgedl.passes.editor import apply_rules, drop_unused, editable_copy
from edgedl.passes.simplify import simplify

_STRIDES = (8, 16, 32, 64)
_USUAL_SIDES = (4, 4 * 16)  # the channels of a map of boxes
_ANCHORS_OF_V5 = 3  # for each cell
_MOST_NORMALISED = 4  # a larger coordinate is in pixels
_TAKES = (
    "--detect yolo takes a detector from Ultralytics' export, with one output [1, 4 + classes, "
    "boxes], or raw heads, with a map of boxes and one of scores for each stride"
)
# By form: a box's four numbers times this are its corners.
FORMS = {
    "distances": np.diag([-1.0, -1, 1, 1]),  # from the middle of its cell, in cells
    "centres": np.kron([[1, 1], [-0.5, 0.5]], np.eye(2)),
    "corners": np.eye(4),
}


@dataclass(frozen=True)
class Heads:
    """The graph's outputs are boxes and scores in turn, with their numbers on the last axis.

    Distances come with logits, and may each be a distribution over whole cells. The other forms
    come with probabilities.
    """

    graph: Graph
    form: str
    unit: tuple[float, float] = (1, 1)  # of the other forms, in pixels

    @property
    def levels(self) -> list[tuple[Port, Port]]:
        return list(zip(self.graph.outputs[::2], self.graph.outputs[1::2], strict=True))

    @property
    def classes(self) -> int:
        return self.graph.outputs[1].shape[-1]

    def to_corners(self, boxes: Port, size: Size) -> tuple[Array, Array]:
        """Rows of four numbers, times the first and plus the second, are corners in pixels."""
        if self.form != "distances":
            return FORMS[self.form] * np.tile(self.unit, 2), np.zeros((1, 4))
        _, height, width, _ = boxes.shape
        ratios = np.divide(size, (width, height))
        usual = np.exp2(np.ceil(np.log2(ratios)))
        # A last cell may be cut short, even if the ratio is whole: 240 pixels make 8 cells of 32.
        is_usual = (ratios % 1 > 0) | (np.ceil(size / usual) == (width, height))
        stride = np.tile(np.where(is_usual, usual, ratios), 2)
        middles = np.indices((height, width))[::-1].reshape(2, -1).T + 0.5
        return FORMS[self.form] * stride, np.tile(middles, 2) * stride


def find_heads(network: Graph, size: Size) -> Heads:
    """The last convolutions if they explain the output, since decoding needs more than 8 bits."""
    require(not network.states, f"{_TAKES}, and this model has state")
    if all(len(port.shape) == 4 for port in network.outputs):
        if heads := next(_raw_heads(network), None):
            return heads
    elif len(network.outputs) == 1 and len(network.outputs[0].shape) == 3:
        values = _probe(network)
        table = _as_rows(network.outputs[0], values[network.outputs[0].value])
        for heads in _raw_heads(network):
            if _explains(heads, values, table, size):
                return heads
        return _decoded(network, table, size)
    raise InputError(f"{_TAKES}. This model gives { {p.name: p.shape for p in network.outputs} }")


def ending_in(graph: Graph, values: list[str]) -> Graph:
    """The part of a graph that computes these boxes and scores."""
    graph, kinds, marked = editable_copy(graph), ("box", "score"), {"kind": "head"}
    graph.outputs = [
        Port(f"{kinds[index % 2]}{index // 2}", value, graph.types[value].shape, stage=marked)
        for index, value in enumerate(values)
    ]
    apply_rules(graph, ())
    drop_unused(graph)
    return graph


def _raw_heads(network: Graph) -> Iterator[Heads]:
    """Each way to read the last convolutions, the likeliest first."""
    maps = _last_maps(network)
    shapes = {value: network.types[value].shape for value in maps}
    names = {port.value: port.name.lower() for port in network.outputs}

    def boxes_first(value: str) -> tuple[object, ...]:
        _, height, width, channels = shapes[value]
        return -height, -width, "box" not in names.get(value, ""), channels not in _USUAL_SIDES

    maps.sort(key=boxes_first)
    levels = [list(level) for _, level in groupby(maps, lambda value: shapes[value][1:3])]
    counts = {len(level) for level in levels}
    require(counts != {3}, f"{_TAKES}. This model has a third head: poses, masks or angles")
    if counts != {2}:
        return
    for step in (1, -1):
        pairs = [level[::step] for level in levels]
        channels = {(shapes[boxes][-1], shapes[scores][-1]) for boxes, scores in pairs}
        if len(channels) == 1 and channels.pop()[0] % 4 == 0:
            yield Heads(ending_in(network, [v for pair in pairs for v in pair]), "distances")


def _last_maps(graph: Graph) -> list[str]:
    """The results of the last trained convolutions, as the outputs read them."""

    def behind(value: str) -> Iterator[str]:
        node = graph.producer(value)
        if node is None or value in seen:
            return
        seen.add(value)
        if node.op == "conv" and not follows_softmax(node.inputs[0]):
            yield value
        else:
            for name in node.inputs:
                yield from behind(name)

    def follows_softmax(value: str) -> bool:
        """Ultralytics takes a distribution's mean with a convolution."""
        node = graph.producer(value)
        if node and operator_of(node).moves:
            return follows_softmax(node.inputs[0])
        return node is not None and node.op == "softmax"

    seen: set[str] = set()
    return [found for port in graph.outputs for found in behind(port.value)]


def _probe(graph: Graph) -> dict[str, Array]:
    """Every value, for one picture of noise."""
    rng = np.random.default_rng(0)
    noise = {p.value: rng.random((1, *graph.types[p.value].shape), "f4") for p in graph.inputs}
    return dict(trace_real(graph, noise))


def _as_rows(port: Port, stored: Array) -> Array:
    """The output with a row for each box, of which there are more than classes."""
    perm = port.perm or (0, 1, 2)
    table = stored.reshape([port.shape[axis] for axis in perm]).transpose(np.argsort(perm))
    require(len(table) == 1, f"{_TAKES}. Export it with batch=1, not {len(table)}")
    return table[0].T if _boxes_come_last(port) else table[0]


def _boxes_come_last(port: Port) -> bool:
    return port.shape[2] > port.shape[1]


def _explains(heads: Heads, values: dict[str, Array], table: Array, size: Size) -> bool:
    corners, logits = [], []
    for boxes, scores in heads.levels:
        sides = values[boxes.value].astype(np.float64).reshape(-1, 4, boxes.shape[-1] // 4)
        weights = np.exp(sides - sides.max(2, keepdims=True))
        means = weights @ np.arange(sides.shape[2]) / weights.sum(2)
        factors, offsets = heads.to_corners(boxes, size)
        corners.append((means if sides.shape[2] > 1 else sides[..., 0]) @ factors + offsets)
        logits.append(values[scores.value].reshape(-1, heads.classes))
    found, shares = np.concatenate(corners), np.tanh(np.concatenate(logits) / 2) / 2 + 0.5
    if table.shape != (len(shares), 4 + heads.classes):
        table = table.T  # a tiny picture has fewer boxes than classes
    return (
        table.shape == (len(shares), 4 + heads.classes)
        and np.allclose(table[:, 4:], shares, atol=1e-4)
        and any(
            np.allclose(table[:, :4] @ FORMS[form] * unit, found, atol=0.05)
            for form, unit in product(("centres", "corners"), (1, np.tile(size, 2)))
        )
    )


def _decoded(network: Graph, table: Array, size: Size) -> Heads:
    """Keeps the model's own decoding."""
    port, (count, columns) = network.outputs[0], table.shape
    cells = np.cumsum([-(-size[0] // stride) * -(-size[1] // stride) for stride in _STRIDES])
    has_objectness = not _boxes_come_last(port)  # as YOLOv5 has
    is_known = columns > 4 + has_objectness and np.all(np.abs(table[:, 4:] - 0.5) <= 0.5)
    require(
        is_known and (not has_objectness or count in _ANCHORS_OF_V5 * cells),
        f"{_TAKES}. This model's output {port.shape} does not hold boxes and probabilities so",
    )
    builder, perm = Builder(editable_copy(network)), port.perm or (0, 1, 2)
    stored = builder.add("reshape", "stored", [port.value], shape=[port.shape[a] for a in perm])
    order = [perm.index(axis) for axis in ((0, 1, 2) if has_objectness else (0, 2, 1))]
    rows = builder.add("transpose", "rows", [stored], perm=order)

    def part(name: str, start: int, end: int) -> str:
        shape = [1, count, end - start]
        return builder.add("slice", name, [rows], starts=[0, 0, start], steps=[1] * 3, shape=shape)

    scores = part("scores", 4 + has_objectness, columns)
    if has_objectness:
        scores = builder.add("mul", "scores", [scores, part("objectness", 4, 5)])
    graph = simplify(ending_in(builder.graph, [part("boxes", 0, 4), scores]))
    builder = Builder(graph)
    for index, end in enumerate(graph.outputs):  # simplifying may have left a transpose to a port
        value, perm = end.value, end.perm or (0, 1, 2)
        value = builder.add("reshape", end.name, [value], shape=[end.shape[a] for a in perm])
        value = builder.add("transpose", end.name, [value], perm=np.argsort(perm).tolist())
        graph.outputs[index] = replace(end, value=value, perm=None)
    is_normalised = np.abs(table[:, :4]).max() < _MOST_NORMALISED
    are_corners = np.all(table[:, 2:4] >= table[:, :2])  # far down, a centre exceeds a size
    return Heads(graph, "corners" if are_corners else "centres", size if is_normalised else (1, 1))
