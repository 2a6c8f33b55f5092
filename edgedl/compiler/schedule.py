"""Turns an outline and its kernel calls into steps, and finds how long each value has to live."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from edgedl.compiler.outline import Outline, Piece
from edgedl.compiler.planner import Buffer, aligned
from edgedl.compiler.state import StatePlan
from edgedl.core.graph import Graph, Layer, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.base import Call


@dataclass(frozen=True)
class Step:
    """One layer of the runtime: all of a node of the graph, a part of one, or a state's copy."""

    layer: Layer
    call: Call
    scratch: int | None  # its buffer's index
    source: Node
    results: list[Piece]  # which of the graph's elements each output holds
    is_second: bool  # the second core may do it during the step before

    @property
    def cost(self) -> float:
        """An estimate of its instructions."""
        return self.call.cost

    def result(self, index: int, batch: Array) -> Array:
        """What an output holds, given a batch of the graph's value that it is a piece of."""
        kind, start = self.layer.outputs[index], self.results[index].start
        return batch.reshape(len(batch), -1)[:, start : start + kind.size].reshape(-1, *kind.shape)


class _Access(NamedTuple):
    steps: range  # two, if they run at once
    start: int
    stop: int
    writes: bool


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
        self, graph: Graph, outline: Outline, calls: Sequence[Call | None], skew: int = 0
    ) -> None:
        self.outline = outline
        self.steps: list[Step] = []
        self.step_of_task: dict[int, int] = {}  # a reshape has none
        self.buffers: list[Buffer] = []
        self.uses: list[int] = []  # by buffer: how many of its elements are read and written
        self.places: dict[str, tuple[int, int]] = {}  # by value: a buffer, and a byte in it
        self.constants = dict(graph.constants)
        self.frame = frame_input(graph)
        self.kept = [port.value for port in graph.outputs] + [s.output for s in graph.states]
        self._accesses: list[list[_Access]] = []
        self._now = range(1)

        layers = (task.layer for task in outline.tasks)
        self.states = StatePlan(graph, list(zip(layers, calls, strict=True)))
        for value in (port.value for port in graph.inputs if port.value != self.frame):
            start = skew * graph.types[value].itemsize
            self.places[value] = self._allot(value, start + graph.types[value].nbytes), start
        for value in (state.input for state in graph.states):
            size = graph.types[value].nbytes + self.states.motion(value).slack
            self.places[value] = self._allot(value, size), 0
        self._given = len(self.buffers)
        self._state_buffers = {self.places[state.input][0] for state in graph.states}
        for index, (layer, call) in enumerate(self.states.lowered):
            self._add(index, layer, call)
        self._now = range(len(self.steps), len(self.steps) + 1)
        for value in (*(port.value for port in graph.outputs), *(s.input for s in graph.states)):
            self._keep_until_now(value)
            self._keep_until_now(self.states.set_aside.get(value, value))
        for index, step in enumerate(self.steps):
            self._allow_overlaps(index, step)
        for index in range(self._given, len(self.buffers)):
            self._allow_growth(index)

    def step(self, task: int) -> Step:
        return self.steps[self.step_of_task[task]]

    def may_cut(self, task: int) -> bool:
        """State moves and is updated in place, so the layers that meet it stay whole."""
        node = self.outline.tasks[task].layer.node
        buffers = {self.places[v][0] for v in node.inputs + node.outputs if v in self.places}
        return task in self.step_of_task and not buffers & self._state_buffers

    def alive_before(self, step: int) -> list[Buffer]:
        return [
            buffer
            for index, buffer in enumerate(self.buffers)
            if (buffer.first < step or index < self._given) and step <= buffer.last
        ]

    def _allot(self, name: str, size: int) -> int:
        self.buffers.append(Buffer(name, size, self._now[0], self._now[-1]))
        self.uses.append(0)
        self._accesses.append([])
        return len(self.buffers) - 1

    def _keep_until_now(self, value: str) -> None:
        if value in self.places:
            index, _ = self.places[value]
            self.buffers[index] = replace(self.buffers[index], last=self._now[-1])

    def _locate(self, value: str, size: int) -> None:
        """A value that is new gets `size` bytes, unless it lies within another."""
        if value in self.places or value in self.constants or value == self.frame:
            return
        if (piece := self.outline.places.get(value)) is None:
            old = self.states.updates.get(value)
            self.places[value] = self.places[old] if old else (self._allot(value, size), 0)
            return
        kind = self.outline.types[value]
        self._locate(piece.value, self.outline.types[piece.value].nbytes)
        if piece.value in self.constants:
            self.constants[value] = self.constants[piece.value].ravel()[piece.start :][: kind.size]
        else:
            buffer, start = self.places[piece.value]
            self.places[value] = buffer, start + piece.start * kind.itemsize

    def _add(self, index: int, layer: Layer, call: Call | None) -> None:
        node, tasks, now = layer.node, self.outline.tasks, len(self.steps)
        if call is None:
            if node.inputs[0] in self.constants:
                self.constants[node.outputs[0]] = self.constants[node.inputs[0]]
            else:
                self.places[node.outputs[0]] = self.places[node.inputs[0]]
            return
        is_second, is_first = (i < len(tasks) and tasks[i].is_second for i in (index, index + 1))
        self._now = range(now - is_second, now + 1 + is_first)
        operands = zip(node.inputs + node.outputs, layer.inputs + layer.outputs, strict=True)
        for position, (value, kind) in enumerate(operands):
            self._locate(value, kind.nbytes)
            self._keep_until_now(value)
            if value in self.places:
                (buffer, start), writes = self.places[value], position >= len(node.inputs)
                self._accesses[buffer].append(
                    _Access(self._now, start, start + kind.nbytes, writes)
                )
                self.uses[buffer] += max(
                    kind.size, operator_of(node).multiplies(layer) * (not position)
                )
        size = call.scratch_bytes
        scratch = self._allot(f"scratch of {node.name}", size) if size else None
        if index < len(tasks):
            self.step_of_task[index] = now
            source, results = tasks[index].source, list(map(self.outline.origin, node.outputs))
        else:
            source, results = node, [Piece(self.states.originals[node.outputs[0]])]
        self.steps.append(Step(layer, call, scratch, source, results, is_second))

    def _allow_overlaps(self, now: int, step: Step) -> None:
        """A buffer may be overwritten if it dies here, and its uses here agree on a lead."""
        output = step.layer.node.outputs[0]
        if output in self.states.updates or output in self.outline.places:
            return
        read = [self.places.get(value, (None, 0)) for value in step.layer.node.inputs]
        written = self.buffers[self.places[output][0]]
        for buffer in dict.fromkeys(buffer for buffer, _ in read):
            if buffer is None or self.buffers[buffer].last != now:
                continue
            uses = [(use, start) for use, (other, start) in enumerate(read) if other == buffer]
            lead, *others = {None if start else step.call.overlaps.get(use) for use, start in uses}
            if lead is not None and not others:
                written.overlaps[buffer] = aligned(lead)

    def _allow_growth(self, index: int) -> None:
        """A buffer that is written in parts may grow over the rows that another is done with."""
        grown, writes = self.buffers[index], [a for a in self._accesses[index] if a.writes]
        for other, buffer in enumerate(self.buffers[:index] if len(writes) > 1 else ()):
            accesses = [a for a in self._accesses[other] if a.steps[-1] >= grown.first]
            dies = grown.first <= buffer.last <= writes[-1].steps[-1]
            if not (dies and accesses) or any(access.writes for access in accesses):
                continue
            lead = max(
                write.stop - read.start
                for write in writes
                for read in accesses
                if read.steps[-1] >= write.steps[0]
            )
            if lead < grown.size:
                grown.overlaps[other] = aligned(max(lead, 0))
