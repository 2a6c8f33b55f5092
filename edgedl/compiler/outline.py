"""The work that an image does, in order: whole layers, and layers that are cut into parts.

A cut is along a value's first axis that is longer than 1: the rows of a picture. So a part's
elements are neighbours, and it is read and written where the whole value lies.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from math import gcd, prod

from edgedl.compiler.planner import ALIGNMENT
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.ops import operator_of
from edgedl.ops.base import Part


@dataclass(frozen=True)
class Piece:
    """A value's elements from `start` on."""

    value: str
    start: int = 0


@dataclass(frozen=True)
class Task:
    layer: Layer
    source: Node  # the node that it is a part of, or its own
    is_second: bool = False  # the second core may do it during the task before


def cut_axis(kind: TensorType) -> int:
    return next((axis for axis, size in enumerate(kind.shape) if size > 1), 0)


def even_spans(kind: TensorType, parts: int) -> list[range]:
    """At most this many, each of which starts at an aligned byte, as an output must."""
    rows = kind.shape[cut_axis(kind)]
    unit = ALIGNMENT // gcd(kind.nbytes // rows, ALIGNMENT)
    length = -(-rows // (parts * unit)) * unit
    return [range(start, min(start + length, rows)) for start in range(0, rows, length)]


def parts_for(layers: Sequence[Layer], span: range) -> list[tuple[range, Part]]:
    """What it takes to compute `span` of the last layer: rows of each layer, from the last back.

    The list ends before the first layer that cannot be cut, or that no later one reads.
    """
    axis = cut_axis(layers[-1].output)
    needs, parts = {layers[-1].node.outputs[0]: span}, []
    for layer in reversed(layers):
        rows = needs.get(layer.node.outputs[0])
        if not rows or not (part := operator_of(layer.node).part(layer, axis, rows)):
            break
        reads = zip(layer.inputs, part.reads, strict=True)
        if any(len(read) < kind.shape[axis] and cut_axis(kind) != axis for kind, read in reads):
            break
        parts.append((rows, part))
        for value, read in zip(layer.node.inputs, part.reads, strict=True):
            known = needs.get(value, read)
            needs[value] = range(min(known.start, read.start), max(known.stop, read.stop))
    return parts


@dataclass(frozen=True)
class Cut:
    """A run of tasks, which is done once for each span of the last one's rows."""

    run: range
    spans: list[range]
    at_once: bool = False  # one task in two spans, one for each core


@dataclass
class Outline:
    tasks: list[Task]
    types: dict[str, TensorType]
    # Of the values that cuts have made: which of the graph's elements each holds,
    origins: dict[str, Piece] = field(default_factory=dict)
    # and where those lie that have no room of their own.
    places: dict[str, Piece] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph) -> Outline:
        return cls([Task(graph.layer(node), node) for node in graph.nodes], dict(graph.types))

    def origin(self, value: str) -> Piece:
        return self.origins.get(value, Piece(value))

    def cut(self, cuts: Iterable[Cut]) -> Outline:
        result, done = Outline([], dict(self.types), dict(self.origins), dict(self.places)), 0
        for cut in cuts:
            run = self.tasks[cut.run.start : cut.run.stop]
            tasks = [task for span in cut.spans for task in result._patch(run, span)]
            if cut.at_once:
                tasks[1] = replace(tasks[1], is_second=True)
            result.tasks += self.tasks[done : cut.run.start] + tasks
            done = cut.run.stop
        result.tasks += self.tasks[done:]
        return result

    def _patch(self, run: Sequence[Task], span: range) -> list[Task]:
        """The last task writes into its whole output. The others' parts get room of their own."""
        axis, tasks = cut_axis(run[-1].layer.output), list[Task]()
        parts = reversed(parts_for([task.layer for task in run], span))
        held: dict[str, tuple[str, int]] = {}  # by value: its part, and that one's first row
        for task, (rows, part) in zip(run, parts, strict=True):
            inputs = []
            for value, read in zip(task.layer.node.inputs, part.reads, strict=True):
                source, first = held.get(value, (value, 0))
                kind, start = self._rows(source, axis, range(read.start - first, read.stop - first))
                is_all = kind == self.types[source]
                inputs.append(source if is_all else self._new(kind, Piece(source, start), True))
            (value,) = task.layer.node.outputs
            kind, start = self._rows(value, axis, rows)
            output = self._new(kind, Piece(value, start), in_place=task is run[-1])
            held[value] = output, rows.start
            node = replace(part.node, inputs=inputs, outputs=[output])
            layer = Layer(node, [self.types[name] for name in inputs], [kind], task.layer.rounding)
            tasks.append(Task(layer, task.source))
        return tasks

    def _rows(self, value: str, axis: int, rows: range) -> tuple[TensorType, int]:
        """Their type, and the number of their first element."""
        kind = self.types[value]
        shape = (*kind.shape[:axis], len(rows), *kind.shape[axis + 1 :])
        return replace(kind, shape=shape), rows.start * prod(shape[axis + 1 :])

    def _new(self, kind: TensorType, piece: Piece, in_place: bool) -> str:
        origin = self.origin(piece.value)
        names = (f"{origin.value}#{number}" for number in count(len(self.origins)))
        name = next(name for name in names if name not in self.types)
        self.types[name], self.origins[name] = kind, Piece(origin.value, origin.start + piece.start)
        if in_place:
            self.places[name] = piece
        return name
