"""Shows a graph's states as ordinary ports, to steps that know nothing of state, and hides them."""

from collections.abc import Sequence
from dataclasses import replace

from edgedl.core.graph import Graph, Port, State


def opened(graph: Graph) -> Graph:
    """One step as a pure function: each state is one more input, and one more output.

    Their ports are flat, so that no pass reorders their elements.
    """

    def port(state: State, value: str) -> Port:
        return Port(state.name, value, (graph.types[value].size,))

    return replace(
        graph,
        inputs=[*graph.inputs, *(port(state, state.input) for state in graph.states)],
        outputs=[*graph.outputs, *(port(state, state.output) for state in graph.states)],
        states=[],
    )


def closed(graph: Graph, states: Sequence[State]) -> Graph:
    """Undoes `opened`, on a graph whose values may have other names by now."""
    inputs, outputs = (len(ports) - len(states) for ports in (graph.inputs, graph.outputs))
    pairs = zip(states, graph.inputs[inputs:], graph.outputs[outputs:], strict=True)
    return replace(
        graph,
        inputs=graph.inputs[:inputs],
        outputs=graph.outputs[:outputs],
        states=[replace(state, input=old.value, output=new.value) for state, old, new in pairs],
    )
