"""Runs the references in closed loop: each step gets the state that the one before it left."""

from collections.abc import Callable, Iterator

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.ops.reference import Batches

Trace = Callable[[Graph, Batches], Iterator[tuple[str, Array]]]


def initial_state(graph: Graph) -> dict[str, Array]:
    """By each state's input, as a batch of one."""
    return {state.input: state.initial[None] for state in graph.states}


def steps(
    graph: Graph, inputs: Batches, trace: Trace, start: Batches | None = None
) -> Iterator[dict[str, Array]]:
    """Every value of each step, as a batch of one."""
    state = start or initial_state(graph)
    for step in range(len(inputs[graph.inputs[0].value])):
        given = {port.value: inputs[port.value][step : step + 1] for port in graph.inputs}
        values = {name: array[None] for name, array in graph.constants.items()}
        values.update(trace(graph, {**given, **state}))
        yield values
        state = {s.input: values[s.output].reshape(1, *s.initial.shape) for s in graph.states}


def with_state(graph: Graph, inputs: Batches, trace: Trace) -> dict[str, Array]:
    """The inputs, and the state that each step starts from: samples that stand by themselves."""
    count = len(inputs[graph.inputs[0].value])
    found = {s.input: np.empty((count, *s.initial.shape), s.initial.dtype) for s in graph.states}
    for step, values in enumerate(steps(graph, inputs, trace) if found else ()):
        for name, batch in found.items():
            batch[step] = values[name][0]
    return {**inputs, **found}
