"""A quantized file's ranges, which stand in for calibration and may imply an activation."""

import math
from collections.abc import Sequence

from edgedl.core.graph import Graph, Node, Statistics
from edgedl.ops import operator_of

Range = tuple[float, float]

# The converter drops a clamp that a tensor's range does as well. These are TFLite's clamps.
ACTIVATIONS = {
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_0_TO_1": (0.0, 1.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}
_STEP = 1 / 255  # of a range: how far its ends move so that zero is a whole number


def implied_activation(stored: Range, may_be_negative: bool) -> str:
    """The clamp that a result with this range may have had."""
    slack = (stored[1] - stored[0]) * _STEP
    for name, (low, high) in ACTIVATIONS.items():
        if abs(stored[0] - low) <= (slack if low else 0) and abs(stored[1] - high) <= slack:
            return name
    return "RELU" if stored[0] == 0 and may_be_negative else "NONE"


def bounds(activation: str, stored: Range | None = None) -> dict[str, float]:
    """The `min` and `max` of an activation. It costs nothing to saturate where the file does."""
    low, high = ACTIVATIONS[activation]
    high = min(high, stored[1]) if stored else high
    return {"min": low, "max": high} if math.isfinite(high) else {"min": low}


def note_range(graph: Graph, value: str, low: float, high: float) -> None:
    """The file says nothing of magnitudes or zeros, so those are typical figures."""
    typical = Statistics(low, high, max(-low, high) / 8, 0.5 if low == 0 else 0.0)
    graph.statistics.setdefault(value, typical)


def note_ranges(graph: Graph, nodes: Sequence[Node], stored: Range) -> None:
    """For the nodes that one operation became, whose result has this range."""
    for node in nodes:
        (value,), source = node.outputs, graph.statistics.get(node.inputs[0])
        if operator_of(node).keeps_type and source and node.op != "pad":
            graph.statistics.setdefault(value, source)
        low, high = node.attrs.get("min", -math.inf), node.attrs.get("max", math.inf)
        note_range(graph, value, max(stored[0], low), min(stored[1], high))


def spread_ranges_back(graph: Graph) -> None:
    """A float input that is only moved before it is quantized has the range that it gets then."""
    for node in reversed(graph.nodes):
        known = graph.statistics.get(node.outputs[0])
        if known and operator_of(node).keeps_type:
            graph.statistics.setdefault(node.inputs[0], known)
