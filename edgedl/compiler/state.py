"""Keeps each state in one buffer for good, and updates it there.

A step writes the next value over the last one if nothing still needs that. A window instead slides
through a longer buffer, and its history is copied back only when it reaches the end.
"""

from dataclasses import dataclass

from edgedl.core.graph import Graph, Layer, Node, State, TensorType
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.ops.slide import Slide

Lowered = list[tuple[Layer, Call | None]]

_LONGEST_STRIDE, _LONGEST_PERIOD = 0xFFFF, 256  # what a TensorRecord holds
_FREE_SLACK = 512  # bytes. Beyond them, a window's buffer is at most half as long again.


@dataclass(frozen=True)
class Motion:
    """At step n, a value lies ((n - lag) % period) * stride bytes into its buffer."""

    stride: int = 0
    period: int = 1
    lag: int = 0

    @property
    def slack(self) -> int:
        return (self.period - 1) * self.stride


def longest_period(graph: Graph) -> int:
    """Within this many steps, every window has been copied back to the start of its buffer."""
    layers = [graph.layer(node) for node in graph.nodes if isinstance(operator_of(node), Slide)]
    return max((_period(layer.output.nbytes, _stride(layer)) for layer in layers), default=1)


def _stride(layer: Layer) -> int:
    call = operator_of(layer.node).lower(layer)
    assert call
    return call.advance


def _period(size: int, stride: int) -> int:
    steps = max(size // 2, min(size, _FREE_SLACK)) // stride + 1
    return min(1 << steps.bit_length() - 1, _LONGEST_PERIOD)


class StatePlan:
    """`lowered` is the given list, and then copies of the states that no layer updates in place."""

    def __init__(self, graph: Graph, lowered: Lowered) -> None:
        self.lowered = list(lowered)
        self.updates: dict[str, str] = {}  # by a value: the state's input whose buffer it takes
        self.set_aside: dict[str, str] = {}  # copies of values that a state's update overwrites
        self.originals: dict[str, str] = {}  # by each of its copies: the graph's value
        self._motions: dict[str, Motion] = {}
        self._origins: dict[str, str] = {}
        self._writers: dict[str, int] = {}
        self._readers: dict[str, list[int]] = {}
        for index, (layer, call) in enumerate(lowered):
            inputs, outputs = layer.node.inputs, layer.node.outputs
            if call is None:
                self._origins[outputs[0]] = self._origin(inputs[0])
                continue
            self._writers.update(dict.fromkeys(outputs, index))
            for value in inputs:
                self._readers.setdefault(self._origin(value), []).append(index)
        self._shown = {self._origin(port.value) for port in graph.outputs}
        self._carried = {self._origin(state.output) for state in graph.states}
        self._append_copies(graph, [state for state in graph.states if not self._take(state)])

    def motion(self, value: str) -> Motion:
        return self._motions.get(self._origin(value), Motion())

    def _origin(self, value: str) -> str:
        """The value whose very bytes this one is."""
        return self._origins.get(value, value)

    def _take(self, state: State) -> bool:
        """Whether the layer that computes the next value can write it in place, as it then will."""
        old, new = state.input, self._origin(state.output)
        if new not in self._writers or new in self.updates or old in self._shown | self._carried:
            return False
        now, readers = self._writers[new], self._readers.get(old, [])
        layer, call = self.lowered[now]
        assert call
        uses = [i for i, value in enumerate(layer.node.inputs) if self._origin(value) == old]
        may_overlap = new == layer.node.outputs[0] and all(call.overlaps.get(i) == 0 for i in uses)
        if max(readers, default=now) > now or (uses and not may_overlap):
            return False
        self.updates[new] = old
        # Firmware may hold on to an output's address, so that has to stay where it is.
        if call.advance and uses == [0] and new not in self._shown:
            self._slide(old, new, call.advance, layer.output.nbytes)
        return True

    def _slide(self, old: str, new: str, stride: int, size: int) -> None:
        if stride > _LONGEST_STRIDE or stride == size:
            return
        period = _period(size, stride)
        self._motions |= {old: Motion(stride, period, lag=1), new: Motion(stride, period)}

    def _append_copies(self, graph: Graph, states: list[State]) -> None:
        """What is still needed of their last values is set aside first."""
        overwritten = {state.input for state in states}
        for value in (*(port.value for port in graph.outputs), *(s.output for s in states)):
            if self._origin(value) in overwritten and value not in self.set_aside:
                self.set_aside[value] = self._copy(value, f"{value}/aside", graph.types[value])
        for state in states:
            source = self.set_aside.get(state.output, state.output)
            copy = self._copy(source, f"{state.input}/next", graph.types[state.output])
            self.updates[copy] = state.input

    def _copy(self, source: str, name: str, kind: TensorType) -> str:
        layer = Layer(Node("concat", name, [source], [name], {"axis": 0}), [kind], [kind])
        self.lowered.append((layer, operator_of(layer.node).lower(layer)))
        self.originals[name] = self.originals.get(source, source)
        return name
