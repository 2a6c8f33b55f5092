"""Builds a graph node by node, with shapes inferred and checked on the way."""

from collections.abc import Container, Sequence
from itertools import count
from typing import Any

import numpy as np

from edgedl.core.graph import Graph, Node, Port, Shape, TensorType
from edgedl.core.limits import MAX_ELEMENTS, MAX_NODES, MAX_RANK
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.ops import operator_of


def check_shape(shape: Shape) -> None:
    require(1 <= len(shape) <= MAX_RANK, f"the shape {shape} must have 1 to {MAX_RANK} axes")
    require(all(type(size) is int and size > 0 for size in shape), f"the shape {shape} is empty")
    size = TensorType(shape).size
    require(size <= MAX_ELEMENTS, f"the shape {shape} has over {MAX_ELEMENTS:,} elements")


def unused_name(wanted: str, taken: Container[str]) -> str:
    numbered = (f"{wanted}_{number}" if number else wanted for number in count())
    return next(name for name in numbered if name not in taken)


class Builder:
    """Methods take the name that is wanted, and return the unique one that the value got."""

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = graph or Graph()
        self._node_names = {node.name for node in self.graph.nodes}

    def shape(self, value: str) -> Shape:
        return self.graph.types[value].shape

    def value(self, name: str, shape: Sequence[int], dtype: str = "float32") -> str:
        sizes = tuple(int(size) for size in shape)
        check_shape(sizes)
        name = unused_name(name, self.graph.types)
        self.graph.types[name] = TensorType(sizes, dtype)
        return name

    def input(self, name: str, shape: Sequence[int], dtype: str = "float32") -> str:
        value = self.value(name, shape, dtype)
        self.graph.inputs.append(Port(name, value, self.shape(value)))
        return value

    def output(self, name: str, value: str) -> None:
        self.graph.outputs.append(Port(name, value, self.shape(value)))

    def constant(self, name: str, array: Array, dtype: str = "float32") -> str:
        array = np.atleast_1d(array).astype(dtype)
        value = self.value(name, array.shape, dtype)
        self.graph.constants[value] = array
        return value

    def add(
        self,
        op: str,
        name: str,
        inputs: Sequence[str],
        params: dict[str, Array] | None = None,
        **attrs: Any,
    ) -> str:
        """Appends a node with one output, which is named after it."""
        return self.append(Node(op, name, list(inputs), [], attrs, params or {}))[0]

    def append(self, node: Node) -> list[str]:
        """Appends a node whose `outputs` are yet to be made."""
        require(len(self.graph.nodes) < MAX_NODES, f"the model has over {MAX_NODES:,} nodes")
        operator = operator_of(node)
        shapes = operator.shapes(node, [self.shape(value) for value in node.inputs])
        node.name = unused_name(node.name, self._node_names)
        kept = self.graph.types[node.inputs[0]].dtype if operator.keeps_type else "float32"
        node.outputs = [
            self.value(node.name, shape, operator.output_dtype(node, index) or kept)
            for index, shape in enumerate(shapes)
        ]
        self._node_names.add(node.name)
        self.graph.nodes.append(node)
        return node.outputs
