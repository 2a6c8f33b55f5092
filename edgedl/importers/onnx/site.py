"""What a converter sees of one ONNX node."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.importers import emit
from edgedl.passes.builder import Builder

FLOAT_TYPES = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE}
INTEGER_TYPES = {
    getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class Value:
    """A value that is computed at run time, with its shape in ONNX: a scalar's is empty."""

    name: str
    shape: Shape


Operand = Value | Array


@dataclass(frozen=True)
class Site:
    builder: Builder
    name: str  # for the layer that is made
    opset: int
    attrs: dict[str, Any]
    inputs: Sequence[Operand | None]
    outputs: int

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def operand(self, index: int) -> Operand:
        operand = self.inputs[index] if index < len(self.inputs) else None
        if operand is None:
            raise InputError(f"its input {index} is missing")
        return operand

    def shape(self, index: int = 0) -> Shape:
        return self.operand(index).shape

    def is_constant(self, index: int) -> bool:
        return not isinstance(self.operand(index), Value)

    def moved(self, index: int = 0) -> str:
        """An input of any element type, for an operator that only moves elements."""
        operand = self.operand(index)
        if isinstance(operand, Value):
            return operand.name
        return self.constant_value(operand)

    def real(self, index: int = 0) -> str:
        """An input to compute with."""
        value = self.moved(index)
        is_real = self.builder.graph.types[value].dtype == "float32"
        require(is_real, "it computes with integers, which only custom operators can")
        return value

    def constant(self, index: int, what: str) -> Array:
        operand = self.operand(index)
        if isinstance(operand, Value):
            raise InputError(f"its {what} must be constant, not computed from the model's input")
        return operand

    def weights(self, index: int, what: str = "weights") -> Array:
        return _finite(self.constant(index, what))

    def optional_weights(self, index: int, what: str) -> Array | None:
        return self.weights(index, what) if self.has(index) else None

    def constant_value(self, array: Array) -> str:
        return self.builder.constant(f"{self.name}/constant", _finite(array))

    def mask_value(self, array: Array) -> str:
        """A constant that may hold minus infinity, which `simplify` takes only before a softmax."""
        _finite(array[array != -np.inf])
        return self.builder.constant(f"{self.name}/constant", array)

    def with_constant(self, op: str, x: str, constant: Array | float) -> str:
        operand = self.constant_value(np.asarray(constant))
        return emit.broadcast(self.builder, op, self.name, x, operand)

    def setting(self, key: str, index: int) -> list[Any] | None:
        """Numbers that older opsets give as an attribute, and newer ones as an input."""
        if key in self.attrs:
            return list(np.ravel(self.attrs[key]).tolist())
        return list(self.constant(index, key).ravel().tolist()) if self.has(index) else None

    def axis(self, axis: int, rank: int | None = None) -> int:
        """Counted from the front. The rank is the first input's, unless given."""
        rank = len(self.shape()) if rank is None else rank
        require(-rank <= axis < rank, f"the axis {axis} is outside a tensor of {rank} axes")
        return axis % rank

    def axes(self, axes: Sequence[int], rank: int | None = None) -> list[int]:
        resolved = [self.axis(axis, rank) for axis in axes]
        require(len(set(resolved)) == len(resolved), f"the axes {list(axes)} repeat")
        return resolved

    def add(self, op: str, *inputs: str, **attrs: Any) -> str:
        return self.builder.add(op, self.name, inputs, **attrs)

    def result(self, value: str, shape: Sequence[int]) -> Value:
        """The value reshaped, to a scalar too."""
        return Value(emit.reshape(self.builder, self.name, value, shape or (1,)), tuple(shape))


def _finite(array: Array) -> Array:
    real = np.asarray(array).astype(np.float32, copy=False)
    require(np.isfinite(real).all(), "its weights hold NaN or infinity")
    return real


# A plain name stands for a value whose ONNX shape is the one that it has in the graph.
Result = Value | str
Converter = Callable[[Site], Result | list[Result]]
