"""Names the layers that cost most for their work, and the change to the model that would help.

A change to a layer with weights is only advised if the compiler's cost model says that it pays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from edgedl.compiler.kernels import instructions
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph, Layer, TensorType
from edgedl.core.targets import DEFAULT_CHIP, Target
from edgedl.ops import operator_of
from edgedl.ops.table import Table
from edgedl.stages.joining import split

_MOST_NAMED = 3
_LEAST_SHARE = 0.02  # of an inference, that a layer has to waste to be named
_LEAST_RATIO = 1.5  # of its cost for its work to the usual one
_LEAST_SAVING = 0.15
_SHALLOW = 64  # multiplies for an output, below which moving data weighs much
_BLOCK = 16  # channels that fill the blocks of every kernel
_IN_8_BITS = "give it and its input 8 bits, with quantize --layer NAME=8"

Change = tuple[str, Layer, Hints]


class _Help(NamedTuple):
    change: str
    saving: float = 0  # the share of each multiply's cost
    cost_ratio: float | None = None  # of the whole layer, after the change to before it


def advise(
    graph: Graph, layers: Sequence[Layer], costs: Sequence[float], target: Target
) -> list[dict[str, Any]]:
    """The worst first. The usual cost is what the cheaper half of the model's work stays within."""
    target = DEFAULT_CHIP if target.isa == "host" else target
    work = np.array([_work(layer) for layer in layers])
    each = np.divide(costs, work)
    order = np.argsort(each)
    usual = each[order][work[order].cumsum() >= work.sum() / 2].min(initial=np.inf)
    least, found = _LEAST_SHARE * sum(costs), []
    stage, _ = split(graph)  # the sensor and the training fix its layers
    fixed = {node.name for node in stage.nodes} if stage else set()
    for layer, cost, rate in zip(layers, costs, each, strict=True):
        if cost <= least or layer.node.name in fixed:
            continue
        change, saving, cost_ratio = _best_change(graph, layer, target)
        waste = max(cost * (1 - usual / rate) * (rate >= _LEAST_RATIO * usual), cost * saving)
        unit = "multiply" if operator_of(layer.node).multiplies(layer) else "element"
        entry = {"name": layer.node.name, "each": float(rate), "unit": unit}
        entry |= {"usual": float(usual), "change": change, "cost_ratio": cost_ratio}
        found.append((waste, entry))
    found.sort(key=lambda pair: -pair[0])
    return [entry for waste, entry in found[:_MOST_NAMED] if waste > least]


def _work(layer: Layer) -> int:
    largest = max(kind.size for kind in layer.inputs + layer.outputs)
    return operator_of(layer.node).multiplies(layer) or largest


def _best_change(graph: Graph, layer: Layer, target: Target) -> _Help:
    if not operator_of(layer.node).weighted:
        return _Help(_for_other_layers(layer))
    hints = Hints(target, graph.statistics.get(layer.node.inputs[0]))
    is_first = layer.node.inputs[0] not in {name for n in graph.nodes for name in n.outputs}
    later = graph.nodes[[node.name for node in graph.nodes].index(layer.node.name) + 1 :]
    is_inner = any(operator_of(node).weighted for node in later)  # or the task fixes its outputs
    now, found = instructions(layer, hints), []
    for change, changed, new_hints in _changes(layer, hints, is_first, is_inner):
        then = instructions(changed, new_hints) / now
        found.append(_Help(change, 1 - then * _work(layer) / _work(changed), then))
    best = max(found, key=lambda found: found.saving, default=None)
    if best and best.saving >= _LEAST_SAVING:
        return best
    weights = layer.node.params["weights"]
    if layer.output.size == len(weights):
        return _Help("each weight serves one multiply, so only fewer inputs or outputs help")
    if (depth := weights[0].size) < _SHALLOW:
        return _Help(
            f"an output has only {depth} multiplies, so fewer pixels help most: stride sooner"
        )
    return _Help("no other shape is cheaper for its work, so only fewer pixels or channels help")


def _changes(layer: Layer, hints: Hints, is_first: bool, is_inner: bool) -> Iterator[Change]:
    node, weights = layer.node, layer.node.params["weights"]
    outputs, inputs, groups = len(weights), layer.input.shape[-1], node.attrs.get("groups", 1)
    if weights.itemsize > 1 or any(kind.itemsize > 1 for kind in layer.inputs + layer.outputs):
        yield _IN_8_BITS, _narrowed(layer), hints
    if layer.input.dtype == "int8" and not is_first:
        unsigned = replace(layer, inputs=[replace(layer.input, dtype="uint8"), *layer.inputs[1:]])
        yield "a ReLU before it would give it zeros to skip", unsigned, Hints(hints.target)
    if any(step > 1 for step in node.attrs.get("dilations", ())):
        yield "do without its dilation", _undilated(layer), hints
    if groups == 1 and outputs % _BLOCK and is_inner:
        more = _filled(outputs)
        yield f"give it {more} output channels", _resized(layer, more, inputs, 1), hints
    if groups == 1 and inputs % _BLOCK and not is_first:
        more = _filled(inputs)
        yield f"give it {more} input channels", _resized(layer, outputs, more, 1), hints
    if groups == inputs > 1 and not is_first and (outputs > inputs or inputs % _BLOCK):
        more = _filled(outputs)
        change = f"give it {more} channels" + ", in and out alike" * (outputs > inputs)
        yield change, _resized(layer, more, more, more), hints


def _for_other_layers(layer: Layer) -> str:
    operator = operator_of(layer.node)
    if isinstance(operator, Table):
        return "a ReLU or ReLU6 in its place would be free, as a part of the layer before"
    if operator.decides and layer.output.shape == layer.input.shape:
        return "leave it out if only the order of the scores matters"
    if operator.moves:
        return "it only moves data: keep channels last, and let a convolution do any padding"
    if "kernel" in layer.node.attrs:
        return "a stride in the convolution before it would spare it, and much of that layer too"
    if layer.input.itemsize > 1:
        return _IN_8_BITS
    return "its cost goes by its elements: move it behind a stride or a pool, or to fewer channels"


def _filled(channels: int) -> int:
    step = _BLOCK if channels >= _BLOCK // 2 else _BLOCK // 2
    return channels + -channels % step


def _narrowed(layer: Layer) -> Layer:
    def narrow(kind: TensorType) -> TensorType:
        return (
            replace(kind, dtype="int8", exponent=kind.exponent + 8) if kind.itemsize > 1 else kind
        )

    params = layer.node.params
    weight_bits, input_bits = 8 * params["weights"].itemsize - 8, 8 * layer.input.itemsize - 8
    params = params | {
        "weights": (params["weights"] >> weight_bits).astype(np.int8),
        "exponents": params["exponents"] + weight_bits,
        "bias": params["bias"] >> weight_bits + input_bits,
    }
    if "fill" in params and input_bits:
        params["fill"] = (params["fill"] >> input_bits).astype(np.int8)
    inputs, outputs = ([narrow(k) for k in side] for side in (layer.inputs, layer.outputs))
    return Layer(replace(layer.node, params=params), inputs, outputs, layer.rounding)


def _undilated(layer: Layer) -> Layer:
    attrs = layer.node.attrs
    pads = (-(-np.array(attrs.get("pads", [0] * 4)) // np.tile(attrs["dilations"], 2))).tolist()
    return _with_node(layer, layer.input, attrs | {"dilations": [1, 1], "pads": pads}, {})


def _resized(layer: Layer, outputs: int, inputs: int, groups: int) -> Layer:
    """Its channels repeat."""
    params, attrs = layer.node.params, layer.node.attrs
    changed = {name: np.resize(params[name], outputs) for name in ("bias", "exponents")}
    weights = params["weights"].take(range(outputs), axis=0, mode="wrap")
    changed["weights"] = weights.take(range(inputs // groups), axis=-1, mode="wrap")
    if "fill" in params:
        changed["fill"] = np.resize(params["fill"], inputs)
    wider = replace(layer.input, shape=(*layer.input.shape[:-1], inputs))
    return _with_node(layer, wider, attrs | ({"groups": groups} if groups > 1 else {}), changed)


def _with_node(layer: Layer, x: TensorType, attrs: dict[str, Any], params: dict[str, Any]) -> Layer:
    """The output and any residual take the shape that follows."""
    node = replace(layer.node, attrs=attrs, params=layer.node.params | params)
    (shape,) = operator_of(node).shapes(replace(node, inputs=node.inputs[:1]), [x.shape])
    *residual, output = (replace(kind, shape=shape) for kind in [*layer.inputs[1:], layer.output])
    return Layer(node, [x, *residual], [output], layer.rounding)
