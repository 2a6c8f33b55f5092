"""Runs the references in closed loop: each step gets the state that the one before it left.

Only the layers that lie on a loop have to go step by step. The others take all steps as one batch.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Graph, Node, State
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.reference import Batches, Compute


@dataclass(frozen=True)
class Stage:
    """States that depend on each other, the nodes between them, and those that can then follow."""

    states: list[State]
    loop: list[Node]
    after: list[Node]


def stages(graph: Graph) -> list[Stage]:
    """In an order in which they can run."""
    delays = [([state.output], [state.input]) for state in graph.states]
    links = [(node.inputs, node.outputs) for node in graph.nodes] + delays
    depends_on = _spread(links, [state.input for state in graph.states])
    feeds = _spread([(b, a) for a, b in links[::-1]], [state.output for state in graph.states])
    by_past: dict[int, Stage] = defaultdict(lambda: Stage([], [], []))
    for state in graph.states:
        by_past[depends_on[state.input]].states.append(state)
    for node in graph.nodes:
        past = depends_on[node.outputs[0]]
        is_on_loop = any(past & feeds[value] for value in node.outputs)
        (by_past[past].loop if is_on_loop else by_past[past].after).append(node)
    return [by_past[past] for past in sorted(by_past)]


def _spread(links: list[tuple[list[str], list[str]]], seeds: list[str]) -> dict[str, int]:
    """For each value, a bit for each of the seeds from which links lead to it."""
    bits, changed = defaultdict[str, int](int), True
    for index, seed in enumerate(seeds):
        bits[seed] |= 1 << index
    while changed:
        changed = False
        for sources, targets in links:
            for source, target in ((a, b) for a in sources for b in targets):
                changed |= bool(bits[source] & ~bits[target])
                bits[target] |= bits[source]
    return bits


def initial_state(graph: Graph) -> dict[str, Array]:
    """By each state's input, as a batch of one."""
    return {state.input: state.initial[None] for state in graph.states}


class ClosedLoop:
    """A stream in NumPy. It computes with the exact references, or else with the float ones."""

    def __init__(self, graph: Graph, exact: bool) -> None:
        self._graph, self._stages, self._state = graph, stages(graph), initial_state(graph)
        self._compute: Compute = (
            (lambda node, arrays: operator_of(node).exact(graph.layer(node), arrays))
            if exact
            else (lambda node, arrays: operator_of(node).real(node, arrays))
        )

    def run(self, inputs: Batches) -> dict[str, Array]:
        """Every value, for steps that go on from the last call's."""
        steps, constants = len(next(iter(inputs.values()))), self._graph.constants
        values = {name: np.broadcast_to(a, (steps, *a.shape)) for name, a in constants.items()}
        values.update(inputs)
        for stage in self._stages:
            if stage.states:
                found = [self._step(stage, values, step) for step in range(steps)]
                values |= {name: np.concatenate([own[name] for own in found]) for name in found[0]}
            self._run(stage.after, values)
        return values

    def with_state(self, inputs: Batches) -> dict[str, Array]:
        """The inputs, and the state that each step starts from: samples that stand alone."""
        values = self.run(inputs) if self._graph.states else inputs
        return {name: values[name] for name in (*inputs, *self._state)}

    def _step(self, stage: Stage, known: Batches, step: int) -> dict[str, Array]:
        read = [name for node in stage.loop for name in node.inputs]
        read += [state.output for state in stage.states]
        values = {name: known[name][step : step + 1] for name in read if name in known}
        values |= {state.input: self._state[state.input] for state in stage.states}
        self._run(stage.loop, values)
        for state in stage.states:
            self._state[state.input] = values[state.output].reshape(1, *state.initial.shape)
        return {name: array for name, array in values.items() if name not in known}

    def _run(self, nodes: Iterable[Node], values: dict[str, Array]) -> None:
        for node in nodes:
            results = self._compute(node, [values[name] for name in node.inputs])
            values.update(zip(node.outputs, results, strict=True))
