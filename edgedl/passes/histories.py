"""Regroups a float graph's state by what its layers read.

Exporters pack unlike things into one tensor, such as an LSTM's h and c, and rebuild a history with
joins and slices at every step. This follows each element that a layer reads back to the layer that
computed it, some steps ago. Each operand then gets a state of its own: the computed value itself,
or a window that slides over it. What fits neither keeps the state that it came with.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from edgedl.core.graph import Graph, Node, Shape, State
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder, unused_name

_NEVER = -1  # the age of an element that only goes round among the states


def regroup_states(graph: Graph) -> Graph:
    """The argument is used up. The nodes that are no longer needed stay, for `simplify` to drop."""
    return _Regrouping(graph).run() if graph.states else graph


@dataclass(frozen=True)
class _History:
    """An operand as rows of a window, into which a part of `source` slides at every step."""

    source: str
    picks: Array  # the part: flat indices into the source
    axis: int
    length: int  # of the window
    rows: list[int]  # counted back from the window's last, which is 0
    is_past: bool  # it is read before this step's part slides in
    name: str

    @property
    def shape(self) -> Shape:
        return (*self.picks.shape[: self.axis], self.length, *self.picks.shape[self.axis + 1 :])

    @property
    def is_last_value(self) -> bool:
        return self.shape == self.picks.shape

    @property
    def key(self) -> object:
        """Operands with one key share a window."""
        layout = None if self.is_last_value else (self.picks.shape, self.axis)
        return self.source, self.picks.tobytes(), layout, self.is_past


class _Elements:
    """Numbers each element that a layer computes, and follows it through the nodes that move it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._count = graph, 0
        self.numbers: dict[str, Array] = {}
        self.movers: dict[str, Node] = {}
        # A history that does not start from zeros would need its past made up.
        self.states = [state for state in graph.states if not state.initial.any()]
        for state in self.states:
            self._of(state.input)
        self._carried = self._count  # lower numbers are elements of states
        for node in graph.nodes:
            if (moved := self._moved(node)) is not None:
                self.numbers[node.outputs[0]], self.movers[node.outputs[0]] = moved, node
        incoming = [self._of(state.output).ravel() for state in self.states]
        self._origins = np.concatenate([*incoming, np.arange(self._carried, self._count)])
        self._ages = (np.arange(self._count) < self._carried).astype(np.int64)
        for _ in range(self._carried.bit_length()):  # each round doubles the steps looked back
            self._ages, self._origins = (
                self._ages + self._ages[self._origins],
                self._origins[self._origins],
            )
        self._ages[self._origins < self._carried] = _NEVER

    def holds_state(self, value: str) -> bool:
        return value in self.numbers and self.numbers[value].min() < self._carried

    def history(self, value: str, earlier: set[str]) -> _History | None:
        """`earlier` has the values that are computed before this one."""
        numbers = self.numbers[value]
        ages, origins = self._ages[numbers], self._origins[numbers]
        if ages.min() == _NEVER:
            return None
        if ages.min() == ages.max():
            ages, origins = ages[None], origins[None]
        varying = [axis for axis in range(ages.ndim) if np.diff(ages, axis=axis).any()] or [0]
        if len(varying) > 1:
            return None
        (axis,) = varying
        by_row = np.moveaxis(ages, axis, 0).reshape(ages.shape[axis], -1)[:, 0]
        order = -1 if by_row[0] < by_row[-1] else 1  # some keep their newest first
        by_row, origins = by_row[::order], origins if order > 0 else np.flip(origins, axis)
        newest, count = int(by_row[-1]), int(np.sum(by_row == by_row[-1]))
        # Counted back from the window's end.
        within = np.arange(len(by_row))[::-1] % count
        back = (by_row - min(newest, 1)) * count + within
        part = origins.take(range(len(by_row) - count, len(by_row)), axis)
        if (np.diff(back) >= 0).any() or (origins != part.take(count - 1 - within, axis)).any():
            return None
        if not (found := self._source(part, None if newest else earlier)):
            return None
        length, ends = int(back[0]) + 1, np.cumsum([s.initial.size for s in self.states])
        name = self.states[int(np.searchsorted(ends, numbers.min(), "right"))].name
        return _History(*found, axis, length, back[::order].tolist(), newest > 0, name)

    def _source(self, part: Array, among: set[str] | None) -> tuple[str, Array] | None:
        """The smallest value that has all these elements, and where it has them."""
        for value in sorted(self.numbers, key=lambda v: (self.numbers[v].size, v in self.movers)):
            numbers = self.numbers[value].ravel()
            usable = (among is None or value in among) and not self.holds_state(value)
            if usable and part.flat[0] in numbers and np.isin(part, numbers).all():
                order = np.argsort(numbers)
                return value, order[np.searchsorted(numbers, part, sorter=order)]
        return None

    def _of(self, value: str) -> Array:
        if value not in self.numbers:
            kind = self._graph.types[value]
            self.numbers[value] = self._count + np.arange(kind.size).reshape(kind.shape)
            self._count += kind.size
        return self.numbers[value]

    def _moved(self, node: Node) -> Array | None:
        operator, graph = operator_of(node), self._graph
        if operator.moves and operator.picks:
            return operator.real(node, [self._of(node.inputs[0])[None]])[0][0]
        if node.op == "concat":
            return np.concatenate([self._of(value) for value in node.inputs], node.attrs["axis"])
        if node.op == "add" and not node.attrs:  # exporters add zero, to keep an input in use
            for kept, other in (node.inputs, node.inputs[::-1]):
                if self._is_zero(other) and graph.types[kept] == graph.types[node.outputs[0]]:
                    return self._of(kept)
        return None

    def _is_zero(self, value: str) -> bool:
        while value in self.movers and len(self.movers[value].inputs) == 1:
            value = self.movers[value].inputs[0]
        return value in self._graph.constants and not self._graph.constants[value].any()


class _Regrouping:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._elements = graph, _Elements(graph)
        self._builder = Builder(graph)
        self._order = [*graph.constants, *(port.value for port in graph.inputs)]
        self._order += [state.input for state in graph.states]
        self._order += [value for node in graph.nodes for value in node.outputs]
        self._histories: dict[str, _History] = {}
        self._renamed: dict[str, str] = {}
        self._windows: dict[object, str] = {}
        self._states: list[State] = []
        self._late: list[tuple[str, _History]] = []

    def run(self) -> Graph:
        graph, kept = self._graph, self._find_histories()
        nodes, graph.nodes = graph.nodes, []
        for state in graph.states:
            self._replace(state.input)
        for node in nodes:
            graph.nodes.append(replace(node, inputs=[self._now(value) for value in node.inputs]))
            self._replace(node.outputs[0])
        self._states += [replace(state, output=self._now(state.output)) for state in kept]
        for old, history in self._late:
            self._carry(old, history)
        graph.outputs = [replace(port, value=self._now(port.value)) for port in graph.outputs]
        graph.states = []
        for state in self._states:
            taken = [port.name for port in graph.inputs + graph.outputs]
            taken += [other.name for other in graph.states]
            graph.states.append(replace(state, name=unused_name(state.name, taken)))
        return graph

    def _find_histories(self) -> list[State]:
        """Returns the states that have to stay as they are."""
        graph, elements = self._graph, self._elements
        traced = {state.input: state for state in elements.states}
        kept = [state for state in graph.states if state.input not in traced]
        wanted = [port.value for port in graph.outputs] + [state.output for state in kept]
        wanted += [v for n in graph.nodes if n.outputs[0] not in elements.movers for v in n.inputs]
        seen: set[str] = set()
        while wanted:
            if (value := wanted.pop()) in seen:
                continue
            seen.add(value)
            if history := self._history(value):
                self._histories[value] = history
                wanted.append(history.source)
            elif value in traced:
                kept.append(traced[value])
                wanted.append(traced[value].output)
            elif value in elements.movers:  # even a part without state needs what it is cut from
                wanted += elements.movers[value].inputs
        return kept

    def _history(self, value: str) -> _History | None:
        if not self._elements.holds_state(value):
            return None
        return self._elements.history(value, set(self._order[: self._order.index(value)]))

    def _now(self, value: str) -> str:
        return self._renamed.get(value, value)

    def _replace(self, value: str) -> None:
        if (history := self._histories.get(value)) is None:
            return
        key = history.key
        length = max(other.length for other in self._histories.values() if other.key == key)
        history = replace(history, length=length)
        if key not in self._windows:
            old = self._builder.value(history.name, history.shape, self._graph.types[value].dtype)
            self._copy_statistics(old, value, history.source)
            if history.is_past:
                self._late.append((old, history))
            self._windows[key] = old if history.is_past else self._carry(old, history)
        result, rows = self._windows[key], [length - 1 - back for back in history.rows]
        if rows != list(range(length)):
            result = self._add("gather", result, axis=history.axis, indices=rows)
        self._renamed[value] = self._reshaped(result, self._builder.shape(value))

    def _carry(self, old: str, history: _History) -> str:
        """Adds the state, and returns its next value."""
        new = self._picked(history.source, history.picks)
        if not history.is_last_value:
            new = self._add("slide", old, new, axis=history.axis)
        initial = np.zeros(history.shape, self._graph.types[old].dtype)
        self._states.append(State(history.name, old, new, initial))
        return new

    def _picked(self, source: str, picks: Array) -> str:
        """As a slice and a transpose where those serve, since later passes see through them."""
        shape = self._builder.shape(source)
        indices = np.unravel_index(picks.ravel(), shape)
        box = [slice(int(along.min()), int(along.max()) + 1) for along in indices]
        numbers = np.arange(math.prod(shape)).reshape(shape)[*box]
        # The axis whose index changes last is the outermost.
        runs = [int(np.argmax(np.diff(along, append=-1) != 0)) for along in indices]
        perm = sorted(range(len(shape)), key=lambda axis: -runs[axis])
        if not np.array_equal(numbers.transpose(perm).ravel(), picks.ravel()):
            flat = self._reshaped(source, (math.prod(shape),))
            value = self._add("gather", flat, axis=0, indices=picks.ravel().tolist())
            return self._reshaped(value, picks.shape)
        if numbers.shape != shape:
            starts, steps = [part.start for part in box], [1] * len(box)
            source = self._add("slice", source, starts=starts, steps=steps, shape=[*numbers.shape])
        return self._reshaped(self._add("transpose", source, perm=perm), picks.shape)

    def _reshaped(self, value: str, shape: Shape) -> str:
        is_alike = self._builder.shape(value) == shape
        return value if is_alike else self._add("reshape", value, shape=list(shape))

    def _add(self, op: str, *inputs: str, **attrs: object) -> str:
        value = self._builder.add(op, f"{inputs[0]}/{op}", inputs, None, **attrs)
        self._copy_statistics(value, inputs[0])
        return value

    def _copy_statistics(self, target: str, *sources: str) -> None:
        for source in filter(self._graph.statistics.__contains__, sources):
            self._graph.statistics.setdefault(target, self._graph.statistics[source])
