"""A network as plain data: what importers make, the quantizer rewrites and the compiler reads."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edgedl.core.numerics import Array, Rounding

Shape = tuple[int, ...]


@dataclass(frozen=True)
class TensorType:
    """One sample of a value, as the chip stores it: images and sequences are channels-last."""

    shape: Shape
    dtype: str = "float32"
    exponent: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def is_integer(self) -> bool:
        """Whether users see its elements as they are: indices and counts, not real numbers."""
        return self.dtype == "int32" and self.exponent == 0


@dataclass
class Node:
    """One use of an operator. Its module in `edgedl.ops` documents `attrs` and `params`."""

    op: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attrs: dict[str, Any] = field(default_factory=dict)  # numbers, strings and lists of them
    params: dict[str, Array] = field(default_factory=dict)  # weights, biases and tables
    plugin: Any = None  # a custom layer's Operator: bound on loading, never saved


@dataclass(frozen=True)
class Layer:
    """A node with all that its arithmetic depends on."""

    node: Node
    inputs: list[TensorType]
    outputs: list[TensorType]
    rounding: Rounding = "half_up"

    @property
    def input(self) -> TensorType:
        return self.inputs[0]

    @property
    def output(self) -> TensorType:
        return self.outputs[0]


@dataclass(frozen=True)
class Port:
    """An input or output as the source model has it, and the value that holds it on the chip."""

    name: str
    value: str
    shape: Shape  # one sample, in the source model's layout
    perm: Shape | None = None  # the chip's axis i is the source's axis perm[i]
    # Folded normalisation: the source model was fed (raw - mean) / std. One number, or one for
    # each entry of the chip's last axis.
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    columns: tuple[str, ...] | None = None  # the names that a calibration table gave its features
    # Where features have unlike units: real = value * scale + offset, with an entry for each index
    # of the chip's axis `feature_axis`. It is computed in float32, outside the model.
    scale: tuple[float, ...] | None = None
    offset: tuple[float, ...] | None = None
    feature_axis: int | None = None
    # The stage that takes this input or gives this output: its `kind`, and that kind's settings.
    stage: dict[str, Any] | None = field(default=None, hash=False)
    feeds: Port | None = None  # the network's own input, which a front stage computes from this
    classes: tuple[str, ...] | None = None  # on the first output: the names of the model's classes


@dataclass(frozen=True)
class State:
    """What a model carries from step to step: `input` holds what `output` was one step before.

    The two values have one element type, exponent and size.
    """

    name: str
    input: str
    output: str
    initial: Array  # the first step's `input`


@dataclass(frozen=True)
class Statistics:
    """What calibration saw of a value, in the real units of this graph."""

    low: float
    high: float
    mean_magnitude: float
    zero_share: float


@dataclass(frozen=True)
class Origin:
    """The imported graph's `value` is the one at hand times `scale`, plus `offset`."""

    value: str
    scale: Array | float = 1
    offset: Array | float = 0


@dataclass
class Graph:
    """Nodes in execution order. It is quantized once its values have integer types."""

    inputs: list[Port] = field(default_factory=list)
    outputs: list[Port] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    types: dict[str, TensorType] = field(default_factory=dict)  # of every value, constants too
    constants: dict[str, Array] = field(default_factory=dict)  # values that no node computes
    rounding: Rounding = "half_up"
    statistics: dict[str, Statistics] = field(default_factory=dict)
    # Folded scales: the source model's value is this graph's times these, along the last axis.
    scales: dict[str, Array] = field(default_factory=dict)
    # Test values that came with the model: stored values by name, with a batch axis of 1.
    examples: dict[str, Array] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)  # users see none of them among the ports
    # The `input_shapes`, `state` and `constants` with which the source file was read, as JSON.
    reading: dict[str, Any] = field(default_factory=dict)
    # Of the values that the quantizer has given other names or units. It is not stored.
    origins: dict[str, Origin] = field(default_factory=dict)

    @classmethod
    def of_layer(cls, layer: Layer) -> Graph:
        """The graph that computes just this layer."""
        node = layer.node
        types = dict(zip(node.inputs + node.outputs, layer.inputs + layer.outputs, strict=True))
        inputs, outputs = (
            [Port(name, name, types[name].shape) for name in dict.fromkeys(names)]
            for names in (node.inputs, node.outputs)
        )
        return cls(inputs, outputs, [node], types, rounding=layer.rounding)

    @property
    def sources(self) -> list[str]:
        """The values that a step starts from: the inputs, and then the state."""
        return [*(port.value for port in self.inputs), *(state.input for state in self.states)]

    @property
    def results(self) -> list[str]:
        """The values that a step leaves: the outputs, and then the next state."""
        return [*(port.value for port in self.outputs), *(state.output for state in self.states)]

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self.outputs[0].classes

    def layer(self, node: Node) -> Layer:
        inputs, outputs = ([self.types[n] for n in names] for names in (node.inputs, node.outputs))
        return Layer(node, inputs, outputs, self.rounding)

    def origin(self, value: str) -> Origin:
        return self.origins.get(value, Origin(value))

    def producer(self, value: str) -> Node | None:
        return next((node for node in self.nodes if value in node.outputs), None)

    def consumers(self, value: str) -> list[Node]:
        return [node for node in self.nodes if value in node.inputs]

    def is_output(self, value: str) -> bool:
        return value in self.results
