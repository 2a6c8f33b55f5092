"""Applies local rules to a graph.

A rule looks back from one node, and may rewrite that node to do its producers' work too. So the
order stays valid, a fused layer's output keeps the last name, and what nothing reads is dropped.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from edgedl.core.graph import Graph, Node, Shape
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.base import Operator
from edgedl.passes.builder import Builder

_MAX_CHAIN = 8


class Editor:
    """A graph with an index of who computes and who reads each value."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._builder = Builder(graph)
        self._producers: dict[str, Node] = {}
        self._positions: dict[str, int] = {}
        self._readers = Counter(graph.results)
        for node in reversed(graph.nodes):
            if self._is_read(node):
                self._readers.update(node.inputs)

    def shape(self, value: str) -> Shape:
        return self.graph.types[value].shape

    def producer(self, value: str) -> Node | None:
        return self._producers.get(value)

    def position(self, value: str) -> int:
        """Greater for values that are computed later."""
        return self._positions.get(value, -1)

    def private_producer(self, value: str) -> Node | None:
        """The node that computes a value, if the value is read just once."""
        return self.producer(value) if self._readers[value] == 1 else None

    def private_chain(self, value: str, through: Callable[[Operator], bool]) -> list[Node]:
        """The private producers behind a value, nearest first, up to one that is not `through`."""
        chain: list[Node] = []
        while len(chain) < _MAX_CHAIN and (node := self.private_producer(value)):
            chain.append(node)
            if not through(operator_of(node)):
                break
            value = node.inputs[0]
        return chain

    def constant(self, name: str, array: Array) -> str:
        return self._builder.constant(name, array)

    def reshaped(self, value: str, shape: Shape) -> str:
        """The value in another shape, computed just before the node at hand."""
        if self.shape(value) == shape:
            return value
        result = self.insert("reshape", f"{value}/reshape", [value], {"shape": list(shape)})
        self.copy_statistics(value, result)
        return result

    def insert(
        self,
        op: str,
        name: str,
        inputs: list[str],
        attrs: dict[str, Any],
        params: dict[str, Array] | None = None,
    ) -> str:
        """Adds a node just before the one at hand, which must come to read it."""
        value = self._builder.add(op, name, inputs, params, **attrs)
        self._readers.update(inputs)
        self._index(self.graph.nodes[-1])
        return value

    def rewrite(
        self,
        node: Node,
        op: str,
        inputs: list[str],
        attrs: dict[str, Any],
        params: dict[str, Array] | None = None,
    ) -> None:
        """Makes the node compute its output in another way."""
        self._readers.update(inputs)
        released = list(node.inputs)
        node.op, node.inputs, node.attrs, node.params = op, list(inputs), attrs, params or {}
        while released:
            value = released.pop()
            self._readers[value] -= 1
            producer = self.producer(value)
            if producer and not self._is_read(producer):
                released += producer.inputs

    def bypass(self, node: Node, chain: list[Node]) -> None:
        """Puts a private chain in the place of a node whose work it has taken over."""
        for link in chain:
            self.copy_statistics(node.outputs[0], link.outputs[0])
        self.rewrite(node, chain[0].op, chain[0].inputs, chain[0].attrs, chain[0].params)

    def copy_statistics(self, source: str, target: str) -> None:
        if source in self.graph.statistics:
            self.graph.statistics[target] = self.graph.statistics[source]

    def sweep(self, rules: Sequence["Rule"]) -> None:
        nodes, self.graph.nodes = self.graph.nodes, []
        for node in filter(self._is_read, nodes):
            while any(rule(self, node) for rule in rules):
                pass
            self.graph.nodes.append(node)
            self._index(node)
        self.graph.nodes = list(filter(self._is_read, self.graph.nodes))

    def _index(self, node: Node) -> None:
        for value in node.outputs:
            self._producers[value] = node
            self._positions[value] = len(self.graph.nodes)

    def _is_read(self, node: Node) -> bool:
        return any(self._readers[value] for value in node.outputs)


Rule = Callable[[Editor, Node], bool]  # returns whether it changed the node


def apply_rules(graph: Graph, rules: Sequence[Rule]) -> None:
    """One pass over the nodes in order. It also drops those that no output depends on."""
    Editor(graph).sweep(rules)


def editable_copy(graph: Graph) -> Graph:
    """Arrays and plugins are shared, since nothing changes them in place."""
    nodes = [
        replace(node, inputs=list(node.inputs), attrs=dict(node.attrs), params=dict(node.params))
        for node in graph.nodes
    ]
    return replace(
        graph,
        inputs=list(graph.inputs),
        outputs=list(graph.outputs),
        states=list(graph.states),
        nodes=nodes,
        types=dict(graph.types),
        constants=dict(graph.constants),
        statistics=dict(graph.statistics),
        origins=dict(graph.origins),
    )


def drop_unused(graph: Graph) -> None:
    """Forgets the constants and types of values that rules have left behind."""
    used = {name for node in graph.nodes for name in node.inputs + node.outputs}
    used.update(graph.sources, graph.results)
    graph.constants = {name: array for name, array in graph.constants.items() if name in used}
    graph.types = {name: kind for name, kind in graph.types.items() if name in used}
