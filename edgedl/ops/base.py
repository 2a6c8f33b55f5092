"""What every operator provides: shapes, two references, a kernel call and test cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from edgedl.errors import InputError
from edgedl.graph import Layer, Node, Shape, Statistics, TensorType
from edgedl.numerics import ROUNDINGS, Array, Rounding, quantize_values
from edgedl.targets import Isa


@dataclass(frozen=True)
class Call:
    """How a kernel computes a layer. Its operands are the inputs, the outputs, then `constants`."""

    kernel: str  # a row of kernels.def
    params: Sequence[int] = ()  # int32 each, in the order of the kernel's `Params`
    constants: Sequence[Array] = ()
    scratch_bytes: int = 0
    # By input index: output 0 may overlap that input, by starting exactly this many bytes
    # (rounded up to 16) before it.
    overlaps: dict[int, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Hints:
    """What may steer the choice of a kernel, but never its result."""

    isa: Isa
    input: Statistics | None = None  # of the first input
    linked: frozenset[str] = frozenset()  # earlier layers' kernels, whose code is there anyway


class Operator(ABC):
    """The references take and return arrays with a batch axis before each value's shape.

    Constants come broadcast along it, and attributes count axes without it.
    """

    name: ClassVar[str]
    # It only moves or picks elements, so its outputs have its first input's type and exponent.
    keeps_type: ClassVar[bool] = False
    # It takes the optional attributes `min` and `max`, real bounds such as a fused ReLU's.
    clamps: ClassVar[bool] = False

    @abstractmethod
    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        """The outputs' shapes. Raises InputError for whatever the operator cannot do."""

    @abstractmethod
    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        """The float32 reference, on a node that is not quantized."""

    @abstractmethod
    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        """The reference on stored values, which every device has to equal."""

    @abstractmethod
    def lower(self, layer: Layer, hints: Hints) -> Call | None:
        """The kernel call, or None if the output is the input's very bytes."""

    @abstractmethod
    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        """Small quantized layers that reach each of its kernels and edges, drawn from `rng`."""

    def quantize(self, layer: Layer) -> Node:
        """The float node with the integer `params` that the layer's types call for."""
        return layer.node

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        """Whether the outputs cannot be negative, given the same of each input."""
        return (self.keeps_type and all(inputs)) or node.attrs.get("min", -1) >= 0

    def input_dtype(self, node: Node, index: int) -> str | None:
        """The element type that an input must have, or None for any quantized one."""
        return None

    def output_dtype(self, node: Node, index: int) -> str | None:
        """The element type that an output must have, or None for the quantizer to choose."""
        return None

    def multiplies(self, layer: Layer) -> int:
        """Multiply-accumulates in one inference, for reports."""
        return 0

    def case(
        self,
        rng: np.random.Generator,
        inputs: Sequence[TensorType],
        dtype: str,
        exponent: int,
        params: dict[str, Array] | None = None,
        **attrs: Any,
    ) -> Layer:
        """A quantized layer for `cases`, from the types and a float node's parts."""
        names = [f"x{index}" for index in range(len(inputs))]
        node = Node(self.name, self.name, names, ["y"], attrs, params or {})
        (shape,) = self.shapes(node, [kind.shape for kind in inputs])
        rounding: Rounding = ROUNDINGS[int(rng.random() < 0.25)]
        layer = Layer(node, list(inputs), [TensorType(shape, dtype, exponent)], rounding)
        return replace(layer, node=self.quantize(layer))


def require(condition: object, problem: str) -> None:
    if not condition:
        raise InputError(problem)


def clamp_real(node: Node, values: Array) -> Array:
    low, high = node.attrs.get("min", -np.inf), node.attrs.get("max", np.inf)
    return np.clip(values, low, high).astype(np.float32, copy=False)


def stored_bounds(layer: Layer) -> tuple[int, int]:
    """The lowest and highest output: the type's range, narrowed by `min` and `max`."""
    bounds = layer.node.attrs.get("min", -np.inf), layer.node.attrs.get("max", np.inf)
    low, high = quantize_values(bounds, layer.output.dtype, layer.output.exponent, layer.rounding)
    return int(low), int(high)


def clamp_stored(layer: Layer, values: Array) -> Array:
    return np.clip(values, *stored_bounds(layer)).astype(layer.output.dtype)
