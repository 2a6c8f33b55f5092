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
from edgedl.importers.tflite.parser import Operation, Tensor

Operand = str | Array  # a value of the graph, or a constant

CLAMPS = {
    "RELU": {"min": 0.0},
    "RELU6": {"min": 0.0, "max": 6.0},
    "RELU_0_TO_1": {"min": 0.0, "max": 1.0},
    "RELU_N1_TO_1": {"min": -1.0, "max": 1.0},
}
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

    def activated(self, value: str, options: Any) -> str:
        """After the fused activation."""
        fused = _FUSED.get(options.FusedActivationFunction(), "unknown")
        if fused == "NONE":
            return value
        if fused == "TANH":
            return self.add("table", value, steps=[["tanh"]])
        require(fused in CLAMPS, f"its activation {fused} is not supported")
        return self.add("convert", value, **CLAMPS[fused])
