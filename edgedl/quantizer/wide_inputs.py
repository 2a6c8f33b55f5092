"""Leaves an input in float32 where it spans more than 16 bits can hold, as a power spectrum does.

That only helps on the way to a root or a logarithm, which integer code takes from a float's bits.
"""

from collections.abc import Container, Iterator

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.passes.editor import editable_copy
from edgedl.passes.powers import compresses, read_as_floats, sums_of
from edgedl.quantizer.headroom import USUAL_HEADROOM
from edgedl.quantizer.samples import Split
from edgedl.quantizer.sensitivity import Sensitivity

_HARMFUL_NOISE = 3e-4  # error over signal at the outputs: 35 dB


def take_wide_inputs(graph: Graph, split: Split, plain: Container[str]) -> Graph:
    """The inputs in `plain` stay as they are."""
    trials, readers = Sensitivity(graph, graph.types, split.for_quick_trials(graph)), set[str]()
    for port in graph.inputs:
        if port.value in plain or graph.types[port.value].dtype != "float32":
            continue
        for value, ends in _parts(graph, port.value, np.array(split.extremes(port.value))):
            found = {node.name for node in graph.consumers(value) if _is_compressed(graph, node)}
            if found and ends.min() >= 0 and _noise(trials, value, ends.max()) > _HARMFUL_NOISE:
                readers |= found
    if readers:
        read_as_floats(graph := editable_copy(graph), readers)
    return graph


def _noise(trials: Sensitivity, value: str, highest: float) -> float:
    step = USUAL_HEADROOM * (highest or 1) / 2**15
    return trials.noise_of({value: lambda x: np.rint(x / step) * step})


def _parts(graph: Graph, value: str, ends: Array) -> Iterator[tuple[str, Array]]:
    """The value and all that is only moved out of it, with the extremes of each element."""
    yield value, ends
    for node in filter(_only_moves, graph.consumers(value)):
        yield from _parts(graph, node.outputs[0], operator_of(node).real(node, [ends])[0])


def _only_moves(node: Node) -> bool:
    return operator_of(node).moves and operator_of(node).picks and len(node.inputs) == 1


def _is_compressed(graph: Graph, node: Node, is_first: bool = True) -> bool:
    """Whether it takes a root or a logarithm, or adds up what goes into one."""
    if sums_of(graph, node) or (_only_moves(node) and not is_first):
        return any(_is_compressed(graph, n, False) for n in graph.consumers(node.outputs[0]))
    return compresses(node)
