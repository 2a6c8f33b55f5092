"""The back stage that turns a YOLO network's heads into a list of boxes."""

from dataclasses import asdict, dataclass, replace
from numbers import Integral, Real

import numpy as np

from edgedl.core.frames import canvas_size, place
from edgedl.core.graph import Graph, Node, Port
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, covering_exponent, quantize_values
from edgedl.errors import require
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder
from edgedl.passes.detections import chosen, column, count_present, reshaped
from edgedl.passes.editor import editable_copy
from edgedl.stages.camera import picture_input
from edgedl.stages.yolo_heads import Heads, ending_in, find_heads

_MOST_BOXES = 4096
_SUREST_LOGIT = 15  # whose sigmoid is 1 in 16 bits
_BEYOND_THE_EDGE = 2  # boxes are compared before they are cut, and reach this many canvases


@dataclass(frozen=True)
class Limits:
    """Which boxes a detector gives."""

    min_score: float = 0.25
    max_iou: float = 0.7
    max_boxes: int = 100

    def __post_init__(self) -> None:
        for name, share in (("--min-score", self.min_score), ("--max-iou", self.max_iou)):
            is_share = isinstance(share, Real) and 0 <= share <= 1
            require(is_share, f"{name} must be from 0 to 1, not {share!r}")
        is_count = isinstance(self.max_boxes, Integral) and 1 <= self.max_boxes <= _MOST_BOXES
        require(is_count, f"--max-boxes must be from 1 to {_MOST_BOXES}, not {self.max_boxes!r}")


def heads_of(network: Graph) -> Heads:
    return find_heads(network, canvas_size(picture_input(network, "--detect")))


def boxes_port(graph: Graph) -> Port | None:
    """Of a detector, whose outputs are boxes, scores, classes and count."""
    port = graph.outputs[0]
    return port if port.stage and port.stage["kind"] == "yolo" else None


def seen_port(graph: Graph) -> Port:
    """The input in whose pixels a detector's boxes are."""
    return next(port for port in graph.inputs if port.stage and "fit" in port.stage)


def without_detection(graph: Graph) -> Graph:
    port = boxes_port(graph)
    return ending_in(graph, port.stage["heads"]) if port and port.stage else graph


def ending_like(graph: Graph, network: Graph) -> Graph:
    """The float network, with the same detection as the quantized model's."""
    settings = graph.outputs[0].stage or {}
    limits = Limits(**{name: settings.get(name, value) for name, value in asdict(Limits()).items()})
    return with_detection(heads_of(network), limits, seen_port(graph))


def with_detection(heads: Heads, limits: Limits, seen: Port) -> Graph:
    """The graph, float or quantized, ending in boxes. They are in the pixels of `seen`."""
    stage, size = _Stage(heads.graph), canvas_size(seen.feeds or seen)
    canvas, fit = canvas_size(seen), (seen.stage or {}).get("fit", "stretch")
    scale, offset = place(canvas, size, fit).reversed().mapping()
    reach = _BEYOND_THE_EDGE * max(canvas)
    levels = []
    for boxes, scores in heads.levels:
        factors, offsets = heads.to_corners(boxes, size)
        corners = stage.corners(boxes, factors * scale, offsets * scale + offset, reach)
        levels.append((corners, *stage.best_class(scores)))
    corner_parts, score_parts, class_parts = zip(*levels, strict=True)
    corners = stage.real("concat", "corners", corner_parts, reach, axis=0)
    classes = stage.add("concat", "best_classes", class_parts, axis=0)
    stage.formats[classes] = "int32", 0
    if heads.form == "distances":
        logits = stage.real("concat", "logits", score_parts, _SUREST_LOGIT, axis=0)
        best = stage.real("table", "best_scores", [logits], 0.999, steps=[["sigmoid"]])
    else:
        best = stage.real("concat", "best_scores", score_parts, 0.999, axis=0)

    count = stage.shape(best)[0]
    most = min(int(limits.max_boxes), count)
    inputs = [corners, reshaped(stage, "one_class", best, [1, count]), classes]
    above, iou = float(limits.min_score), float(limits.max_iou)
    rows = stage.add("nms", "nms", inputs, iou=iou, above=above, per_class=most)
    kept = column(stage, "kept", rows, 2)
    ends = stage.exact_constant("canvas", np.tile(canvas, (1, 1, 2)))
    whole = chosen(stage, "whole_boxes", corners, kept)
    stage.graph.outputs = []
    stage.output("boxes", stage.real("min", "boxes", [whole, ends], reach, min=0.0))
    stage.output("scores", chosen(stage, "scores", best, kept))
    stage.output("classes", chosen(stage, "classes", classes, kept))
    stage.output("count", count_present(stage, "count", kept))
    settings = {"kind": "yolo", "heads": [port.value for port in heads.graph.outputs]}
    settings |= asdict(Limits(above, iou, most))
    stage.graph.outputs[0] = replace(stage.graph.outputs[0], stage=settings)
    return stage.finish()


class _Stage(Builder):
    """Appends float nodes, and gives them 16 bits at the end if the network is quantized."""

    def __init__(self, network: Graph) -> None:
        super().__init__(editable_copy(network))
        self._network = network
        self.formats: dict[str, tuple[str, int]] = {}

    def real(
        self, op: str, name: str, inputs: list[str] | tuple[str, ...], reach: float, **attrs: object
    ) -> str:
        value = self.add(op, name, inputs, None, **attrs)
        self.formats[value] = "int16", int(covering_exponent(reach, "int16"))
        return value

    def exact_constant(self, name: str, array: Array) -> str:
        value = self.constant(name, array)
        self.formats[value] = "int16", int(covering_exponent(np.abs(array).max() or 1, "int16"))
        return value

    def corners(self, head: Port, factors: Array, offsets: Array, reach: float) -> str:
        name, bins = head.name, head.shape[-1] // 4
        count = self.graph.types[head.value].size // head.shape[-1]
        sides = head.value
        if bins > 1:
            logits = reshaped(self, f"{name}/bins", sides, [4 * count, bins])
            shares = self.real("softmax", f"{name}/shares", [logits], 0.999, axis=1)
            cells = self.exact_constant(f"{name}/cells", np.arange(bins)[:, None])
            sides = self.real("matmul", f"{name}/means", [shares, cells], bins - 0.5)
        inputs = [reshaped(self, f"{name}/sides", sides, [count, 4])]
        inputs.append(self.exact_constant(f"{name}/factors", factors))
        inputs = [self.real("matmul", f"{name}/scaled", inputs, reach)]
        inputs.append(self.exact_constant(f"{name}/offsets", offsets))
        return self.real("add", f"{name}/corners", inputs, reach)

    def best_class(self, head: Port) -> tuple[str, str]:
        """Each box's highest score, and whose it is."""
        name, count = head.name, self.graph.types[head.value].size // head.shape[-1]
        table = reshaped(self, f"{name}/table", head.value, [count, head.shape[-1]])
        best = self.add("reduce_max", f"{name}/best", [table], axes=[1])
        kind = self.add("argmax", f"{name}/class", [table], axis=1)
        return reshaped(self, best, best, [count]), reshaped(self, kind, kind, [count])

    def finish(self) -> Graph:
        graph, own = self.graph, self.graph.nodes[len(self._network.nodes) :]
        if graph.types[self._network.outputs[0].value].dtype in QUANTIZED_DTYPES:
            for name in graph.constants.keys() & self.formats.keys():
                self._retype(name, *self.formats[name])
                graph.constants[name] = quantize_values(graph.constants[name], *self.formats[name])
            own = [self._quantized(node) for node in own]
        # Each node runs as soon as it can, so that no head waits in RAM for the later ones.
        ready = {v: at for at, node in enumerate(self._network.nodes) for v in node.outputs}
        for node in own:
            ready[node.outputs[0]] = max(ready.get(name, 0) for name in node.inputs)
        graph.nodes = sorted(self._network.nodes + own, key=lambda node: ready[node.outputs[0]])
        return graph

    def _quantized(self, node: Node) -> Node:
        operator, (value,) = operator_of(node), node.outputs
        source = self.graph.types[node.inputs[0]]
        kept = (source.dtype, source.exponent) if operator.keeps_type else None
        whole = operator.output_dtype(node, 0) or "int16", 0
        self._retype(value, *(self.formats.get(value) or kept or whole))
        return operator.quantize(self.graph.layer(node))

    def _retype(self, value: str, dtype: str, exponent: int) -> None:
        self.graph.types[value] = replace(self.graph.types[value], dtype=dtype, exponent=exponent)
