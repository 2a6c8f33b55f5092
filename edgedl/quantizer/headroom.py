"""Finds values that can go much further than calibration showed.

A sigmoid may fire though it never did, and a - b is only small while a and b move together.
"""

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.ops import operator_of
from edgedl.ops.base import clamp_real
from edgedl.ops.conversion import Concat
from edgedl.ops.table import Table
from edgedl.passes.powers import logarithms
from edgedl.quantizer.activations import makes_feature_map
from edgedl.quantizer.ranges import Range
from edgedl.quantizer.weighted import along_weights, has_weights

# All are multiples of what was seen.
USUAL_HEADROOM = 4  # of a 16-bit value among 8-bit ones
_MOST_OWN = 1024
_MOST_OF_A_POWER = 128  # such as an anomaly score, whose usual values have to stay apart
_MOST_INHERITED = 32


def reaches(
    graph: Graph, ranges: dict[str, Range], wide: bool, precise: bool = False
) -> dict[str, float]:
    """The magnitudes that such values should hold.

    Unless they are `wide`, layers with weights are spared: 8 bits have none to give away there.
    A `precise` model has few, so only its first ones allow for two inputs that part ways.
    """
    reach: dict[str, float] = {}
    rise = dict.fromkeys(logarithms(graph), 0.0)  # how far above what was seen they can go
    learnt: set[str] = set()  # what weights have made
    for node in graph.nodes:
        operator, output = operator_of(node), node.outputs[0]
        if has_weights(node) or not learnt.isdisjoint(node.inputs):
            learnt.update(node.outputs)
        seen, bound = ranges[output].magnitude, operator.bound(node, np.inf)
        inherited = [name for name in node.inputs if name in reach]
        growth = max((reach[n] / (ranges[n].magnitude or 1) for n in inherited), default=0)
        if output in rise:
            rise[output] = max(2 * np.log2(max(growth, 1)), *(rise.get(n, 0) for n in node.inputs))
        elif bound < np.inf and not operator.clamps:
            reach[output] = bound
        elif rise.get(node.inputs[0]):
            highest = ranges[node.inputs[0]].high + rise[node.inputs[0]]
            own = float(np.abs(operator.real(node, [highest])[0]).max())
            if (furthest := min(own, _MOST_OF_A_POWER * seen)) > USUAL_HEADROOM * seen:
                reach[output] = furthest
        elif inherited and (operator.picks or isinstance(operator, Concat)):
            reach[output] = max(seen, *(reach[name] for name in inherited))
        elif _is_well_seen(graph, node):
            continue
        elif wide or graph.is_output(output) or not has_weights(node):
            is_spared = precise and has_weights(node) and node.inputs[0] in learnt
            own = 0 if is_spared else _own_reach(node, ranges, reach, precise)
            own = min(own, _MOST_OWN * seen)
            passed_on = 0 if isinstance(operator, Table) else min(growth, _MOST_INHERITED) * seen
            if (furthest := min(max(own, passed_on), bound)) > USUAL_HEADROOM * seen:
                reach[output] = furthest
    return reach


def _is_well_seen(graph: Graph, node: Node) -> bool:
    """An inner layer that slides over many places has met its inputs in most combinations."""
    is_inner = graph.producer(node.inputs[0]) is not None and not graph.is_output(node.outputs[0])
    return is_inner and makes_feature_map(graph, node)


def _own_reach(
    node: Node, ranges: dict[str, Range], reach: dict[str, float], precise: bool
) -> float:
    """How far the node goes if its inputs keep to their ranges, but no longer move together."""
    operator, first = operator_of(node), ranges[node.inputs[0]]
    if has_weights(node):
        swings = node.params["weights"] * along_weights(node, first.high - first.low) / 2
        # Two terms can peak at once, but many do not.
        squares = np.square(swings).reshape(len(swings), -1)
        lengths = np.sqrt(2 * (np.sort(squares)[:, -2:] if precise else squares).sum(1))
        return float(np.abs(clamp_real(node, np.array([-1, 1]) * lengths.max())).max())
    if operator.broadcasts and operator.homogeneous:
        a, b = ((ranges[name].low.min(), ranges[name].high.max()) for name in node.inputs)
        points = list(np.meshgrid(a, b))
    elif isinstance(operator, Table) and node.inputs[0] in reach:
        furthest = reach[node.inputs[0]]
        points = [np.array([furthest, -furthest if first.low.min() < 0 else furthest])[:, None]]
    else:
        return 0
    results = np.abs(operator.real(node, points)[0])
    return float(results.max(where=np.isfinite(results), initial=0))
