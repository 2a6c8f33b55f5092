"""Finds the tables that channel scales are carried through, by a row for each size of channel."""

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.ops import operator_of
from edgedl.ops.functions import evaluate
from edgedl.ops.table import Table
from edgedl.passes.operands import bounds_of
from edgedl.quantizer.ranges import Range

_MANY_ELEMENTS = 2048  # fewer can simply have 16 bits, which takes less flash than rows do
_MANY_PLACES = 16
_FAR = 100.0
_FLAT = 1e-3  # in units of the input


def is_rectifier(graph: Graph, node: Node) -> bool:
    """Whether it is a large SiLU, HardSwish or the like: flat far below 0, and a line far above."""
    if not _is_plain_table(node) or not _is_large(graph, node):
        return False
    far = evaluate(node.attrs["steps"], _FAR * np.array([-2, -1, 1, 2]))
    return bool(far[2] > 0 and np.allclose(far[[1, 3]], [far[0], 2 * far[2]], 1e-3, 1e-6))


def gated(graph: Graph, node: Node) -> tuple[str, str] | None:
    """The operands of a product whose second is broadcast, as in squeeze-and-excitation."""
    if not operator_of(node).multilinear or bounds_of(node):
        return None
    gate, x = sorted(node.inputs, key=lambda name: graph.types[name].size)
    shape = graph.types[node.outputs[0]].shape
    return (x, gate) if graph.types[gate].shape != graph.types[x].shape == shape else None


def has_own_gate(graph: Graph, node: Node) -> bool:
    """Whether a large product's gate is a table that serves it alone, and so can rescale it."""
    if not (operands := gated(graph, node)) or not _is_large(graph, node):
        return False
    x, gate = operands
    table = graph.producer(gate)
    is_table = table is not None and _is_plain_table(table)
    is_private = len(graph.consumers(gate)) == 1 and not graph.is_output(gate)
    return is_table and is_private and graph.types[gate].shape[-1] == graph.types[x].shape[-1]


def makes_feature_map(graph: Graph, node: Node) -> bool:
    kind = graph.types[node.outputs[0]]
    is_layer = operator_of(node).weighted or is_rectifier(graph, node) or gated(graph, node)
    return bool(is_layer) and kind.size >= _MANY_PLACES * kind.shape[-1]


def without_flat_ends(graph: Graph, ranges: dict[str, Range]) -> dict[str, Range]:
    """What only a rectifier reads may saturate where that gives a constant anyway."""
    result, ends = dict(ranges), {*graph.sources, *graph.results}
    for node in graph.nodes:
        value = node.inputs[0]
        if is_rectifier(graph, node) and len(graph.consumers(value)) == 1 and value not in ends:
            result[value] = ranges[value].above(_flat_below(node))
    return result


def _is_plain_table(node: Node) -> bool:
    return isinstance(operator_of(node), Table) and "rows" not in node.params


def _is_large(graph: Graph, node: Node) -> bool:
    return graph.types[node.outputs[0]].size >= _MANY_ELEMENTS


def _flat_below(node: Node) -> float:
    points = np.append(np.linspace(-_FAR, 0, 401), _FAR)
    curve = evaluate(node.attrs["steps"], points)
    has_moved = np.abs(curve - curve[0]) > _FLAT * curve[-1] / _FAR
    return float(points[max(has_moved.argmax() - 1, 0)])
