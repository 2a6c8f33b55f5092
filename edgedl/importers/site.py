"""What a converter sees of one node, whatever the format."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.importers import emit
from edgedl.passes.builder import Builder

Computed = TypeVar("Computed")  # how a format's walk refers to a value of the graph


@dataclass(frozen=True)
class BaseSite(ABC):
    builder: Builder
    name: str  # for the layer that is made

    @abstractmethod
    def shape(self, index: int = 0) -> Shape:
        """An input's."""

    def axis(self, axis: int, rank: int | None = None) -> int:
        """Counted from the front. The rank is the first input's, unless given."""
        rank = len(self.shape()) if rank is None else rank
        require(-rank <= axis < rank, f"the axis {axis} is outside a tensor of {rank} axes")
        return axis % rank

    def add(self, op: str, *inputs: str, **attrs: Any) -> str:
        return self.builder.add(op, self.name, inputs, **attrs)


@dataclass(frozen=True)
class FloatSite(BaseSite, Generic[Computed]):
    """For the formats that become float graphs. An input is computed, a constant or left out."""

    inputs: Sequence[Computed | Array | None]

    @abstractmethod
    def moved(self, index: int = 0) -> str:
        """An input of any element type, for an operator that only moves elements."""

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def operand(self, index: int = 0) -> Computed | Array:
        operand = self.inputs[index] if index < len(self.inputs) else None
        if operand is None:
            raise InputError(f"its input {index} is missing")
        return operand

    def is_constant(self, index: int) -> bool:
        return isinstance(self.operand(index), np.ndarray)

    def is_computed(self, index: int) -> bool:
        return self.has(index) and not self.is_constant(index)

    def real(self, index: int = 0) -> str:
        """An input to compute with."""
        value = self.moved(index)
        is_real = self.builder.graph.types[value].dtype != "int32"
        require(is_real, "it computes with integers, which this operator cannot")
        return value

    def constant(self, index: int, what: str) -> Array:
        operand = self.operand(index)
        if not isinstance(operand, np.ndarray):
            raise InputError(f"its {what} must be constant, not computed from the model's input")
        return operand

    def weights(self, index: int, what: str = "weights") -> Array:
        return finite(self.constant(index, what))

    def optional_weights(self, index: int, what: str) -> Array | None:
        return self.weights(index, what) if self.has(index) else None

    def constant_value(self, array: Array | float) -> str:
        return self.builder.constant(f"{self.name}/constant", finite(array))

    def mask_value(self, array: Array) -> str:
        """A constant that may hold minus infinity, which `simplify` takes only before a softmax."""
        finite(array[array != -np.inf])
        return self.builder.constant(f"{self.name}/constant", array)

    def with_constant(self, op: str, x: str, constant: Array | float) -> str:
        return emit.broadcast(self.builder, op, self.name, x, self.constant_value(constant))


def finite(array: Array | float) -> Array:
    real = np.asarray(array).astype(np.float32, copy=False)
    require(np.isfinite(real).all(), "its weights hold NaN or infinity")
    return real
