"""What a converter sees of one TFLite operation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tflite

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.site import FloatSite
from edgedl.importers.tflite import ranges
from edgedl.importers.tflite.parser import Operation, Tensor

Operand = str | Array  # a value of the graph, or a constant

_FUSED = {
    code: name for name, code in vars(tflite.ActivationFunctionType).items() if name.isupper()
}


@dataclass(frozen=True)
class Site(FloatSite[str]):
    operation: Operation
    result: Tensor  # the first

    def options(self, name: str) -> Any:
        return self.operation.options(f"{name}Options")

    def shape(self, index: int = 0) -> Shape:
        operand = self.operand(index)
        return self.builder.shape(operand) if isinstance(operand, str) else operand.shape

    def moved(self, index: int = 0) -> str:
        operand = self.operand(index)
        return operand if isinstance(operand, str) else self.constant_value(operand)

    def bias(self, index: int) -> Array | None:
        return self.weights(index, "bias").ravel() if self.has(index) else None

    def ints(self, index: int, what: str) -> list[int]:
        return [int(number) for number in self.constant(index, what).ravel()]

    def reshaped(self, value: str, shape: Sequence[int]) -> str:
        """A scalar is shaped (1,)."""
        return emit.reshape(self.builder, self.name, value, shape or (1,))

    def activated(self, value: str, options: Any = None) -> str:
        """After the fused activation, and after the one that the result's range implies."""
        fused = _FUSED.get(options.FusedActivationFunction(), "unknown") if options else "NONE"
        if fused == "TANH":
            return self.add("table", value, steps=[["tanh"]])
        if fused == "NONE" and self.result.range:
            fused = ranges.implied_activation(self.result.range, self._may_be_negative())
        if fused == "NONE":
            return value
        require(fused in ranges.ACTIVATIONS, f"its activation {fused} is not supported")
        return self.add("convert", value, **ranges.bounds(fused, self.result.range))

    def _may_be_negative(self) -> bool:
        """A needless clamp would hide a pattern, such as a layer norm, from `simplify`."""
        known = self.builder.graph.statistics
        return self.operation.kind == "SUB" or any(
            x not in known or known[x].low < 0 if isinstance(x, str) else x.min() < 0
            for x in self.inputs
            if x is not None
        )
