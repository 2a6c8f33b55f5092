"""Leaves an input in float32 where it spans more than 16 bits can hold, as a power spectrum does.

That only helps on the way to a root, a logarithm or a ratio. Integer code reads the float's bits.
"""

from collections.abc import Container, Iterator

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor, editable_copy
from edgedl.passes.powers import compresses, curves, read_as_floats, sums_of
from edgedl.passes.tables import steps_of
from edgedl.quantizer.evening import HARMFUL_WIDE_NOISE, WIDE_STEPS
from edgedl.quantizer.samples import Split
from edgedl.quantizer.sensitivity import Sensitivity


def take_wide_inputs(graph: Graph, split: Split, plain: Container[str]) -> Graph:
    """The inputs in `plain` stay as they are."""
    trials = Sensitivity(graph, graph.types, split.for_quick_trials(graph))
    readings: set[tuple[str, str]] = set()
    for port in graph.inputs:
        if port.value in plain or graph.types[port.value].dtype != "float32":
            continue
        for value, ends in _parts(graph, port.value, np.array(split.extremes(port.value))):
            found = {node.name for node in graph.consumers(value) if _is_compressed(graph, node)}
            if found and ends.min() >= 0 and _noise(trials, value, ends.max()) > HARMFUL_WIDE_NOISE:
                readings.update((name, value) for name in found)
    if readings:
        read_as_floats(graph := editable_copy(graph), readings)
    return graph


def _noise(trials: Sensitivity, value: str, highest: float) -> float:
    step = (highest or 1) / WIDE_STEPS
    return trials.noise_of({value: lambda x: np.rint(x / step) * step})


def _parts(graph: Graph, value: str, ends: Array) -> Iterator[tuple[str, Array]]:
    """The value and all that is only moved out of it, with the extremes of each element."""
    yield value, ends
    for node in filter(_only_moves, graph.consumers(value)):
        yield from _parts(graph, node.outputs[0], operator_of(node).real(node, [ends])[0])


def _only_moves(node: Node) -> bool:
    return operator_of(node).moves and operator_of(node).picks and len(node.inputs) == 1


def _is_compressed(graph: Graph, node: Node, is_first: bool = True) -> bool:
    """Whether it takes a root, a logarithm or a ratio, or gathers what goes into one."""
    function = steps_of(Editor(graph), node)
    is_affine = function is not None and not curves(function[1])
    picks = operator_of(node).picks and len(node.inputs) == 1
    if sums_of(graph, node) or is_affine or (picks and not (is_first and _only_moves(node))):
        return any(_is_compressed(graph, n, False) for n in graph.consumers(node.outputs[0]))
    return compresses(node) or node.op == "div"
