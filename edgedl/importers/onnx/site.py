"""What a converter sees of one ONNX node."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.onnx.grid import Grid
from edgedl.importers.site import FloatSite

FLOAT_TYPES = {TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE}
INTEGER_TYPES = {
    getattr(TensorProto, f"{sign}INT{bits}") for sign in ("", "U") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class Value:
    """A value that is computed at run time, with its shape in ONNX: a scalar's is empty."""

    name: str
    shape: Shape
    grid: Grid | None = None  # of a quantized tensor, whose real numbers the value holds


Operand = Value | Array


@dataclass(frozen=True)
class Site(FloatSite[Value]):
    opset: int
    attrs: dict[str, Any]
    outputs: int
    read: Container[int] = ()  # the outputs that anything reads

    def shape(self, index: int = 0) -> Shape:
        return self.operand(index).shape

    def moved(self, index: int = 0) -> str:
        operand = self.operand(index)
        if not isinstance(operand, Value):
            return self.constant_value(operand)
        grid = operand.grid
        return grid.stored(self.builder, self.name, operand.name) if grid else operand.name

    def value(self, result: "Result") -> Value:
        if isinstance(result, np.ndarray):
            return Value(self.constant_value(result), result.shape)
        return Value(result, self.builder.shape(result)) if isinstance(result, str) else result

    def setting(self, key: str, index: int) -> list[Any] | None:
        """Numbers that older opsets give as an attribute, and newer ones as an input."""
        if key in self.attrs:
            return list(np.ravel(self.attrs[key]).tolist())
        return list(self.constant(index, key).ravel().tolist()) if self.has(index) else None

    def axes(self, axes: Sequence[int], rank: int | None = None) -> list[int]:
        resolved = [self.axis(axis, rank) for axis in axes]
        require(len(set(resolved)) == len(resolved), f"the axes {list(axes)} repeat")
        return resolved

    def result(self, value: str, shape: Sequence[int]) -> Value:
        """The value reshaped, to a scalar too."""
        return Value(emit.reshape(self.builder, self.name, value, shape or (1,)), tuple(shape))


# A plain name stands for a value whose ONNX shape is the one that it has in the graph.
Result = Operand | str
Converter = Callable[[Site], Result | list[Result]]
