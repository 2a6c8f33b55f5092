"""Puts an integer stage before a network, and takes it off again.

A front stage is a quantized graph with types of its own choosing. Each of its outputs is a copy of
the network's input port that it feeds, but for the value, and comes from the input of that name.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from edgedl.core.batches import Data, by_name, from_chip, to_stored
from edgedl.core.graph import Graph, Node, Port, Shape, State
from edgedl.core.numerics import Array, Rounding, dequantize_values
from edgedl.errors import require
from edgedl.ops import operator_of
from edgedl.ops.steps import ClosedLoop
from edgedl.passes.builder import Builder, unused_name

_ELEMENTS_AT_ONCE = 1 << 20  # of a stage's input, which bounds the reference's memory


class StageBuilder(Builder):
    """Builds a front stage for one input of a network."""

    def __init__(self, fed: Port, rounding: Rounding) -> None:
        super().__init__(Graph(rounding=rounding))
        self.fed = fed

    def start(self, shape: Shape, dtype: str, exponent: int, stage: dict[str, Any]) -> str:
        """The model's new input. `stage` tells the data reader what to make of users' files."""
        value = self.typed(self.value(stage["kind"], shape), dtype, exponent)
        self.graph.inputs.append(Port(self.fed.name, value, shape, stage=stage))
        return value

    def fixed(
        self,
        op: str,
        name: str,
        inputs: Sequence[str],
        dtype: str,
        exponent: int,
        params: dict[str, Array] | None = None,
        **attrs: Any,
    ) -> str:
        """Appends a node, given as a float one, whose output has this type."""
        value = self.typed(self.add(op, name, inputs, params, **attrs), dtype, exponent)
        node = self.graph.nodes[-1]
        self.graph.nodes[-1] = operator_of(node).quantize(self.graph.layer(node))
        return value

    def state(self, name: str, initial: Array, exponent: int) -> str:
        """The value that a step starts from. `carry` says what the next one gets."""
        value = self.typed(self.value(name, initial.shape), initial.dtype.name, exponent)
        self.graph.states.append(State(value, value, value, initial))
        return value

    def carry(self, state: str, value: str) -> str:
        kind, states = self.graph.types[state], self.graph.states
        self.graph.states = [replace(s, output=value) if s.input == state else s for s in states]
        return self.typed(value, kind.dtype, kind.exponent)

    def finish(self, value: str) -> Graph:
        """`value` has the elements of the network's input, in the chip's order."""
        self.graph.outputs.append(replace(self.fed, value=value))
        return self.graph

    def typed(self, value: str, dtype: str, exponent: int) -> str:
        self.graph.types[value] = replace(self.graph.types[value], dtype=dtype, exponent=exponent)
        return value


def joined_inputs(stage: Graph | None, network: Graph) -> list[Port]:
    """The inputs that the two will have together."""
    own = {port.name: port for port in stage.inputs} if stage else {}
    return [
        replace(own[port.name], feeds=port) if port.name in own else port for port in network.inputs
    ]


def pass_through(stage: Graph, network: Graph, data: Data) -> dict[str, Any]:
    """The network's real data, from that of the two together, exactly as the chip computes it."""
    given = by_name(joined_inputs(stage, network), data)
    stored = to_stored(stage, {port.name: given[port.name] for port in stage.inputs})
    stream = ClosedLoop(stage, exact=True)
    samples = len(stored[stage.inputs[0].value])
    step = max(_ELEMENTS_AT_ONCE // sum(batch[0].size for batch in stored.values()), 1)
    parts: dict[str, list[Array]] = {port.value: [] for port in stage.outputs}
    for start in range(0, samples, step):
        values = stream.run({name: batch[start : start + step] for name, batch in stored.items()})
        for value, batches in parts.items():
            batches.append(values[value])
    for port in stage.outputs:
        batch, exponent = np.concatenate(parts[port.value]), stage.types[port.value].exponent
        real = dequantize_values(batch, exponent) if exponent else batch  # bytes stay small
        given[port.name] = from_chip(port, real).reshape(samples, *port.shape)
    return given


def join(stage: Graph, network: Graph) -> Graph:
    """Both are quantized, with the same rounding. The network keeps all of its names."""
    stage = _apart_from(network, stage)
    fed = {port.name: port for port in network.inputs}
    nodes, types = list(stage.nodes), stage.types | network.types
    for port in stage.outputs:
        require(not fed[port.name].scale, f"a stage cannot feed the scaled input '{port.name}'")
        source, target = port.value, fed[port.name].value
        if types[source].shape != types[target].shape:
            shape, source = types[target].shape, unused_name(f"{source}/reshaped", types)
            nodes.append(Node("reshape", source, [port.value], [source], {"shape": list(shape)}))
            types[source] = replace(types[port.value], shape=shape)
        readers = {node.op for node in network.consumers(target)}
        if readers == {"convert"} and not network.is_output(target):  # which takes any type
            types[target] = types[source]
        # Between equal types, this costs nothing.
        nodes.append(Node("convert", unused_name(f"{source}/fed", types), [source], [target]))
    return replace(
        network,
        inputs=joined_inputs(stage, network),
        nodes=nodes + network.nodes,
        types=types,
        constants=stage.constants | network.constants,
        statistics=stage.statistics | network.statistics,
        states=stage.states + network.states,
    )


def split(graph: Graph) -> tuple[Graph | None, Graph]:
    """The front stage, if there is one, and the network alone."""
    outputs = [port.feeds for port in graph.inputs if port.feeds]
    if not outputs:
        return None, graph
    sources = {value: node.inputs for node in graph.nodes for value in node.outputs}
    sources |= {state.input: [state.output] for state in graph.states}
    front, unvisited = set(), [port.value for port in outputs]
    while unvisited:
        if (value := unvisited.pop()) not in front:
            front.add(value)
            unvisited += sources.get(value, [])

    def part(is_front: bool, inputs: list[Port], outputs: list[Port]) -> Graph:
        nodes = [node for node in graph.nodes if (node.outputs[0] in front) == is_front]
        states = [state for state in graph.states if (state.input in front) == is_front]
        return replace(graph, inputs=inputs, outputs=outputs, nodes=nodes, states=states)

    stage = part(True, [port for port in graph.inputs if port.feeds], outputs)
    return stage, part(False, [port.feeds or port for port in graph.inputs], graph.outputs)


def _apart_from(network: Graph, stage: Graph) -> Graph:
    """The stage, with other names for whatever the network has too."""
    theirs = {*network.types, *(item.name for item in network.nodes)}
    theirs |= {state.name for state in network.states}
    taken = theirs | stage.types.keys()

    def new(name: str) -> str:
        return unused_name(name, taken) if name in theirs else name

    def keyed(items: Mapping[str, Any]) -> dict[str, Any]:
        return {new(name): item for name, item in items.items()}

    return replace(
        stage,
        inputs=[replace(port, value=new(port.value)) for port in stage.inputs],
        outputs=[replace(port, value=new(port.value)) for port in stage.outputs],
        nodes=[
            replace(
                n, name=new(n.name), inputs=[*map(new, n.inputs)], outputs=[*map(new, n.outputs)]
            )
            for n in stage.nodes
        ],
        types=keyed(stage.types),
        constants=keyed(stage.constants),
        statistics=keyed(stage.statistics),
        states=[
            replace(s, name=new(s.name), input=new(s.input), output=new(s.output))
            for s in stage.states
        ],
    )
