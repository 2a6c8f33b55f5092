"""Stretches each channel to fill its type, by scales that the weights around it absorb.

ReLU, pooling and the like commute with a positive scale. So where only such operators lie
between layers with weights, one side can divide a channel by any number and the other multiply.
SiLU and the like do not commute, but their table can have a row for each size of channel.
"""

import math
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array, covering_exponent
from edgedl.ops import operator_of
from edgedl.ops.table import Table, with_units
from edgedl.quantizer.activations import gated, has_own_gate, is_rectifier
from edgedl.quantizer.exponents import GROWTH, LEAST_HEADROOM
from edgedl.quantizer.ranges import Range
from edgedl.quantizer.weighted import along_weights, has_weights

_CLAMPS = ("min", "max")
# Going only part of the way leaves small channels headroom, and evens out the readers' weights.
_STRETCH_POWER = 0.7
_LARGEST_STRETCH = 16
_USUAL_SURPRISE = 0.7
_DEAD = 1e-30
_OCTAVE_SLACK = 0.25  # by which a channel may be stretched further than it would be without rows


def choose_scales(
    graph: Graph, regions: list[list[str]], ranges: dict[str, Range], precise: bool
) -> dict[str, Array]:
    """The source's value is the folded one times these, along the last axis."""
    scales: dict[str, Array] = {}
    for region in regions:
        writers = [node for name in region if (node := graph.producer(name))]
        bounds = [abs(n.attrs[key]) for n in writers for key in _CLAMPS if n.attrs.get(key)]
        # All channels share a clamp, so a stretched one is cut off early. That is a small error
        # beside 8-bit rounding, but would undo 16 bits.
        uniform = (bounds and precise) or any(_moves_channels(graph, node) for node in writers)
        period = 1 if uniform else math.gcd(*(graph.types[name].shape[-1] for name in region))
        seen = [ranges[node.outputs[0]] for node in writers if _absorbs(graph, node)]
        readers = [node for name in region for node in graph.consumers(name)]
        needs_rows = any(_takes_rows(graph, node) for node in writers + readers)
        # Late in a network, a channel may answer to one kind of object, and leap when it sees one.
        surprise = max(each.surprise for each in seen) if needs_rows else 0
        power = _STRETCH_POWER / max(surprise / _USUAL_SURPRISE, 1)
        reach = np.minimum(_reach(seen, period, power), min(bounds, default=np.inf))
        if needs_rows:  # one for each octave
            reach = reach.max() * 2 ** np.ceil(np.log2(reach / reach.max()) - _OCTAVE_SLACK)
        # The end of an int8 range, which is also that of the uint8 range with half the step.
        top = 127 * 2.0 ** covering_exponent(reach.max(), "int8")
        top /= LEAST_HEADROOM if precise else GROWTH if needs_rows else 1
        scales |= {name: np.resize(reach / top, graph.types[name].shape[-1]) for name in region}
    return {name: array.astype(np.float32) for name, array in scales.items()}


def with_gates(graph: Graph, scales: dict[str, Array]) -> dict[str, Array]:
    """Adds the scales by which gates take their products from one region's to another's."""
    gates = {}
    for node in graph.nodes:
        if (operands := gated(graph, node)) and has_own_gate(graph, node):
            x, gate = operands
            if x in scales or node.outputs[0] in scales:
                gates[gate] = np.divide(scales.get(node.outputs[0], 1), scales.get(x, 1))
    return scales | gates


def fold_scales(node: Node, scales: dict[str, Array]) -> Node:
    """The float node that reads and writes folded values."""
    attrs, params = dict(node.attrs), dict(node.params)
    reads, writes = scales.get(node.inputs[0]), scales.get(node.outputs[0])
    is_table = isinstance(operator_of(node), Table) and not operator_of(node).passes_scales(node)
    if is_table and (reads is not None or writes is not None):
        before, after = (1 if side is None else side for side in (reads, writes))
        return with_units(node, before, 0, after, 0)
    if has_weights(node) and reads is not None:
        params["weights"] = params["weights"] * along_weights(node, reads)
        if "fill" in params:
            params["fill"] = params["fill"] / reads
    if has_weights(node) and writes is not None:
        params["weights"] = (params["weights"].T / writes).T
        params["bias"] = params["bias"] / writes
    if writes is not None:
        # The clamp is exact for the channel that was stretched the least. For the others it lies
        # lower than the source's, but no lower than the values that they were seen to reach.
        attrs |= {key: attrs[key] / float(writes.max()) for key in _CLAMPS if key in attrs}
    return replace(node, attrs=attrs, params=params)


def find_regions(graph: Graph) -> list[list[str]]:
    """Sets of values that have to share their scales, and may have any."""
    ends = [*graph.constants, *(port.value for port in graph.inputs + graph.outputs)]
    computed = [name for node in graph.nodes for name in node.outputs]
    region = {name: [name] for name in [*ends, *graph.sources, *computed]}
    pinned, links = set(ends), [[state.input, state.output] for state in graph.states]
    for node in graph.nodes:
        linked = node.outputs + (node.inputs[1:] if has_weights(node) else node.inputs)
        if operator_of(node).passes_scales(node):
            links.append(linked)
        elif operands := gated(graph, node):
            pinned.add(operands[1])
            links += [] if has_own_gate(graph, node) else [[operands[0], *node.outputs]]
        elif not is_rectifier(graph, node):
            pinned.update(linked)
    for linked in links:
        for name in linked[1:]:
            if region[name] is not region[linked[0]]:
                joined = region[name] + region[linked[0]]
                region.update(dict.fromkeys(joined, joined))
    regions = [values for name, values in region.items() if name == values[0]]
    free = {node.outputs[0] for node in graph.nodes if _absorbs(graph, node)}
    return [values for values in regions if pinned.isdisjoint(values) and free & {*values}]


def _absorbs(graph: Graph, node: Node) -> bool:
    """Whether its input and its output may have different scales."""
    return has_weights(node) or _takes_rows(graph, node)


def _takes_rows(graph: Graph, node: Node) -> bool:
    return is_rectifier(graph, node) or has_own_gate(graph, node)


def _moves_channels(graph: Graph, node: Node) -> bool:
    return operator_of(node).moves_channels(node, len(graph.types[node.inputs[0]].shape))


def _reach(seen: list[Range], period: int, most_power: float) -> Array:
    """For each channel, the magnitude that its type should just hold."""

    def by_channel(arrays: list[Array]) -> Array:
        return np.concatenate(arrays).reshape(-1, period).max(0)

    reach = by_channel([each.beyond_peaks(0.5) for each in seen])
    widest = reach.max()
    if widest < _DEAD:
        return np.ones(period)
    # A channel that only a sample or two woke has yet to show how far it goes.
    power = most_power * by_channel([np.mean(each.peaks > 0, axis=0) for each in seen])
    return np.maximum(reach**power * widest ** (1 - power), widest / _LARGEST_STRETCH)
