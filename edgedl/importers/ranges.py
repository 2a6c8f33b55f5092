"""A quantized file's ranges: its values saturate there, and they stand in for calibration."""

import math
from collections.abc import Sequence

from edgedl.core.graph import Graph, Node, Statistics
from edgedl.ops import operator_of
from edgedl.ops.conversion import Concat
from edgedl.passes.builder import Builder

Range = tuple[float, float]

_SLACK = 1.01 / 255  # of a range: a sigmoid's ends one step short of 1, which is no clipping
_FEW_STEPS = 16
_MAX_LOOKBACK = 64


def saturate(builder: Builder, name: str, x: str, stored: Range) -> str:
    """Clamps to the range, unless the value cannot leave it.

    Converters drop a ReLU that a range does as well, and training may have learnt to rely on one.
    """
    (low, high), slack = stored, (stored[1] - stored[0]) * _SLACK
    lowest, highest = _known_range(builder.graph, x)
    if low - slack <= lowest and highest <= high + slack:
        return x
    note_range(builder.graph, x, low, high)
    return builder.add("convert", f"{name}/saturated", [x], min=low, max=high)


def on_grid(builder: Builder, name: str, x: str, stored: Range, step: float) -> str:
    """Quantizes as the file says. The rounding stays only where it is coarse enough to matter."""
    x = saturate(builder, name, x, stored)
    if stored[1] - stored[0] < _FEW_STEPS * step:
        coarse = [["affine", 1 / step, 0.0], ["round"], ["affine", step, 0.0]]
        x = builder.add("table", name, [x], steps=coarse)
    note_range(builder.graph, x, *stored)
    return x


def _known_range(graph: Graph, value: str) -> Range:
    """What the operators and clamps behind a value keep it to."""
    pending, ends = [value], list[float]()
    for _ in range(_MAX_LOOKBACK):
        if not pending:
            return min(ends), max(ends)
        value = pending.pop()
        node = next((node for node in reversed(graph.nodes) if value in node.outputs), None)
        if node is None:
            held = graph.statistics.get(value)  # by a state, which saturated when it was assigned
            if not held or any(port.value == value for port in graph.inputs):
                break
            ends += held.low, held.high
            continue
        operator = operator_of(node)
        if operator.clamps:
            ends += node.attrs.get("min", -math.inf), node.attrs.get("max", math.inf)
        elif operator.keeps_type or operator.averages or isinstance(operator, Concat):
            pending += node.inputs[:1] if operator.moves else node.inputs
            pads = node.op == "pad" or node.attrs.get("count_pads")
            ends += [node.attrs.get("value", 0.0)] if pads else []
        else:
            bound = operator.bound(node, math.inf)
            unsigned = operator.never_negative(node, [False] * len(node.inputs))
            ends += 0 if unsigned else -bound, bound
    return -math.inf, math.inf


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
