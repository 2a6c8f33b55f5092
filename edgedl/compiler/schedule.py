"""Lowers a graph to kernel calls, and finds how long each value has to live."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from edgedl.compiler.kernels import best_call
from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.planner import Buffer, aligned
from edgedl.compiler.state import Lowered, StatePlan
from edgedl.core.graph import Graph, Layer
from edgedl.core.targets import Target
from edgedl.errors import InputError
from edgedl.ops import operator_of
from edgedl.ops.base import Call


@dataclass(frozen=True)
class Step:
    """One layer of the runtime."""

    layer: Layer
    call: Call
    scratch: int | None  # its buffer's index


def _lower(graph: Graph, target: Target, calls: Mapping[str, Call]) -> Lowered:
    lowered: Lowered = []
    linked: frozenset[str] = frozenset()
    for node in graph.nodes:
        layer = graph.layer(node)
        hints = Hints(target, graph.statistics.get(node.inputs[0]), linked)
        try:
            call = calls.get(node.name) or best_call(layer, hints)
        except InputError as error:
            raise InputError(f"layer '{node.name}' ({node.op}): {error}") from error
        lowered.append((layer, call))
        linked |= {call.kernel} if call else set()
    return lowered


def frame_input(graph: Graph) -> str | None:
    """The one input that stays outside the arena."""
    kept = {item.value for item in graph.outputs} | {state.output for state in graph.states}
    for value in (port.value for port in graph.inputs if port.value not in kept):
        if {operator_of(node).reads_in_place for node in graph.consumers(value)} == {True}:
            return value
    return None


class Schedule:
    """Inputs are written at step 0, and outputs are read after the last. States last for good."""

    def __init__(
        self, graph: Graph, target: Target, calls: Mapping[str, Call] | None = None
    ) -> None:
        self.steps: list[Step] = []
        self.buffers: list[Buffer] = []
        self.buffer_of: dict[str, int] = {}  # a reshape shares its input's buffer
        self.constants = dict(graph.constants)
        self.frame = frame_input(graph)
        for value in (port.value for port in graph.inputs if port.value != self.frame):
            self.buffer_of[value] = self._allot(value, graph.types[value].nbytes)
        self.states = StatePlan(graph, _lower(graph, target, calls or {}))
        for value in (state.input for state in graph.states):
            size = graph.types[value].nbytes + self.states.motion(value).slack
            self.buffer_of[value] = self._allot(value, size)
        for layer, call in self.states.lowered:
            self._add(layer, call)
        for value in (*(port.value for port in graph.outputs), *(s.input for s in graph.states)):
            self._keep_until_now(value)
            self._keep_until_now(self.states.set_aside.get(value, value))
        for index, step in enumerate(self.steps):
            self._allow_overlaps(index, step)

    def _allot(self, name: str, size: int) -> int:
        self.buffers.append(Buffer(name, size, len(self.steps), len(self.steps)))
        return len(self.buffers) - 1

    def _keep_until_now(self, value: str) -> None:
        if (index := self.buffer_of.get(value)) is not None:
            self.buffers[index] = replace(self.buffers[index], last=len(self.steps))

    def _add(self, layer: Layer, call: Call | None) -> None:
        node = layer.node
        if call is None:
            if node.inputs[0] in self.constants:
                self.constants[node.outputs[0]] = self.constants[node.inputs[0]]
            else:
                self.buffer_of[node.outputs[0]] = self.buffer_of[node.inputs[0]]
            return
        for value in node.inputs:
            self._keep_until_now(value)
        for value, kind in zip(node.outputs, layer.outputs, strict=True):
            old = self.states.updates.get(value)
            self.buffer_of[value] = self.buffer_of[old] if old else self._allot(value, kind.nbytes)
        size = call.scratch_bytes
        scratch = self._allot(f"scratch of {node.name}", size) if size else None
        self.steps.append(Step(layer, call, scratch))

    def _allow_overlaps(self, now: int, step: Step) -> None:
        """A buffer may be overwritten if it dies here, and its uses here agree on a lead."""
        if step.layer.node.outputs[0] in self.states.updates:
            return
        read = [self.buffer_of.get(value) for value in step.layer.node.inputs]
        written = self.buffers[self.buffer_of[step.layer.node.outputs[0]]]
        for buffer in dict.fromkeys(read):
            if buffer is None or self.buffers[buffer].last != now:
                continue
            uses = [position for position, other in enumerate(read) if other == buffer]
            lead, *others = {step.call.overlaps.get(use) for use in uses}
            if lead is not None and not others:
                written.overlaps[buffer] = aligned(lead)
