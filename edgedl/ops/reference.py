"""Runs a graph in plain NumPy. Every expected value comes from here, never from the runtime."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of

Batches = Mapping[str, Array]  # by value name, shaped (samples, *the value's shape)
Compute = Callable[[Node, list[Array]], list[Array]]


def trace_real(graph: Graph, inputs: Batches) -> Iterator[tuple[str, Array]]:
    """Each value of a float graph as it is computed, inputs first."""
    return trace(graph, inputs, lambda node, arrays: operator_of(node).real(node, arrays))


def trace_exact(graph: Graph, inputs: Batches) -> Iterator[tuple[str, Array]]:
    """Each stored value of a quantized graph as it is computed, inputs first."""
    return trace(
        graph, inputs, lambda node, arrays: operator_of(node).exact(graph.layer(node), arrays)
    )


def trace(graph: Graph, inputs: Batches, compute: Compute) -> Iterator[tuple[str, Array]]:
    """Holds on to a value only until its last reader has run."""
    samples = len(next(iter(inputs.values())))
    last_reader = {name: node for node in graph.nodes for name in node.inputs}
    live = {name: np.broadcast_to(a, (samples, *a.shape)) for name, a in graph.constants.items()}
    live.update(inputs)
    yield from inputs.items()
    for node in graph.nodes:
        results = compute(node, [live[name] for name in node.inputs])
        for name in set(node.inputs):
            if last_reader[name] is node:
                del live[name]
        for name, result in zip(node.outputs, results, strict=True):
            live[name] = result
            yield name, result
