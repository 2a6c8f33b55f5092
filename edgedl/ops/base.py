"""What every operator provides: shapes, two references, a kernel call and test cases."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import ROUNDINGS, Array, Rounding, quantize_values
from edgedl.ops import exactly
from edgedl.ops.attributes import clamps_of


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
    # Output 0 may also start this many bytes after input 0, which spares the kernel a copy.
    advance: int = 0
    cost: float = 0  # an estimate of its instructions, which the compiler fills in


class Part(NamedTuple):
    """How to compute some of an output's entries along one axis."""

    node: Node
    reads: list[range]  # for each input: its entries along the same axis


class Operator(ABC):
    """The references take and return arrays with a batch axis before each value's shape.

    Constants come broadcast along it, and attributes count axes without it.
    """

    name: ClassVar[str]

    # Traits, which tell the passes and the quantizer what they may do with it.
    # Its outputs have its first input's type and exponent.
    keeps_type: ClassVar[bool] = False
    # It copies elements without looking at them, so it takes every element type.
    moves: ClassVar[bool] = False
    # Each output element is one of the input's, so a clamp may come before it or after it.
    picks: ClassVar[bool] = False
    # Each output element is a mean of the input's.
    averages: ClassVar[bool] = False
    # It combines two operands element by element, and stretches their axes of 1.
    broadcasts: ClassVar[bool] = False
    # It has `weights` and a `bias` for each output channel, and takes a residual.
    weighted: ClassVar[bool] = False
    # It turns scores into a decision, so accuracy is judged on its input.
    decides: ClassVar[bool] = False
    # It chooses entries by their values. Close ones may swap, so accuracy is judged before it.
    selects: ClassVar[bool] = False
    # Inputs that are multiplied by a positive number give outputs multiplied by the same.
    homogeneous: ClassVar[bool] = False
    # Multiplying any one input by a number multiplies the output by the same.
    multilinear: ClassVar[bool] = False
    # It works in any order of axes, once `axis`, `axes` and `per_axis` are put in that order.
    any_axis_order: ClassVar[bool] = False
    # Attributes with an entry for each axis, and the entry that leaves an axis of 1 alone.
    per_axis: ClassVar[Mapping[str, int]] = {}
    # It takes the optional attributes `min` and `max`, real bounds such as a fused ReLU's.
    clamps: ClassVar[bool] = False
    # The input and the output, by index, that hold a running sum and may be int32.
    carries: ClassVar[tuple[int, int] | None] = None
    # It reads a model's input where the caller has it, so that it takes no room in the arena.
    reads_in_place: ClassVar[bool] = False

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
    def lower(self, layer: Layer) -> Call | None:
        """The portable kernel's call, or None if the output is the input's very bytes."""

    @abstractmethod
    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        """Small quantized layers that reach each of its kernels and edges, drawn from `rng`."""

    def quantize(self, layer: Layer) -> Node:
        """The float node with the integer `params` that the layer's types call for."""
        return layer.node

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        """Whether the outputs cannot be negative, given the same of each input."""
        return (self.keeps_type and all(inputs)) or node.attrs.get("min", -1) >= 0

    def bound(self, node: Node, first: float) -> float:
        """A magnitude that no output passes, given that of the first input. Either may be inf."""
        attrs = node.attrs
        if "min" in attrs and "max" in attrs:
            return float(max(abs(attrs["min"]), abs(attrs["max"])) or 1)
        passes_on = (self.keeps_type or self.averages) and not attrs.get("value")
        return first if passes_on else np.inf

    def passes_scales(self, node: Node) -> bool:
        """Whether a positive scale on each channel may be moved through the node."""
        attrs = node.attrs
        keeps_zero = attrs.get("min", 0) <= 0 <= attrs.get("max", 0) and not attrs.get("value")
        return keeps_zero and (self.weighted or self.homogeneous)

    def moves_channels(self, node: Node, rank: int) -> bool:
        """Whether an element may end up at another index of the last axis."""
        return False

    def input_dtype(self, node: Node, index: int) -> str | None:
        """The element type that an input must have, or None for any quantized one."""
        return None

    def output_dtype(self, node: Node, index: int) -> str | None:
        """The element type that an output must have, or None for the quantizer to choose."""
        return None

    def part(self, layer: Layer, axis: int, span: range) -> Part | None:
        """How to compute just `span` of the output's `axis`. None, for any span, if it cannot."""
        attrs, shape = layer.node.attrs, layer.output.shape
        if not self.any_axis_order or len(layer.outputs) > 1 or axis == len(shape) - 1:
            return None
        works_along = axis in (attrs.get("axis"), *attrs.get("axes", ()))
        if works_along or any(attrs[name][axis] != plain for name, plain in self.per_axis.items()):
            return None
        shapes = [kind.shape for kind in layer.inputs]
        if any(len(own) != len(shape) or own[axis] not in (1, shape[axis]) for own in shapes):
            return None
        return Part(layer.node, [span if own[axis] > 1 else range(1) for own in shapes])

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


def clamp_real(node: Node, values: Array) -> Array:
    low, high = node.attrs.get("min", -np.inf), node.attrs.get("max", np.inf)
    return np.clip(values, low, high).astype(np.float32, copy=False)


def stored_bounds(layer: Layer) -> tuple[int, int]:
    """The lowest and highest output: the type's range, narrowed by `min` and `max`."""
    bounds = clamps_of(layer.node)
    low, high = quantize_values(bounds, layer.output.dtype, layer.output.exponent, layer.rounding)
    return int(low), int(high)


def clamp_stored(layer: Layer, values: Array) -> Array:
    """For references. Packers have `stored_bounds`, which shares no arithmetic with it."""
    low, high = (exactly.stored(end, layer.output, layer.rounding) for end in clamps_of(layer.node))
    return np.clip(values, low, high).astype(layer.output.dtype)
