"""What a converter sees of one ESP-DL operation."""

from dataclasses import dataclass, field, replace
from typing import Any

from edgedl.core.graph import Shape, TensorType
from edgedl.core.numerics import DTYPES, QUANTIZED_DTYPES, Array, dequantize_values
from edgedl.errors import InputError, require
from edgedl.importers.espdl.families import Family
from edgedl.importers.espdl.parser import Constant, EspdlFile, Operation
from edgedl.importers.site import BaseSite


@dataclass(frozen=True)
class Site(BaseSite):
    """A layer that a converter adds gets the type that the file declares for the result."""

    file: EspdlFile
    family: Family
    operation: Operation
    values: dict[str, str]  # the graph's value for each of the file's tensors so far
    own_types: dict[str, tuple[str, int]] = field(default_factory=dict)  # exceptions to that

    @property
    def attrs(self) -> dict[str, Any]:
        return self.operation.attrs

    @property
    def declared(self) -> TensorType:
        return self.file.declared[self.operation.outputs[0]]

    def has(self, index: int) -> bool:
        return any(self.operation.inputs[index : index + 1])

    def is_constant(self, index: int) -> bool:
        return self.operation.inputs[index] in self.file.constants

    def constant(self, index: int, what: str) -> Constant:
        require(self.has(index) and self.is_constant(index), f"its {what} must be constant")
        return self.file.constants[self.operation.inputs[index]]

    def reals(self, index: int, what: str) -> Array:
        constant = self.constant(index, what)
        return dequantize_values(constant.values, constant.exponent)

    def setting(self, key: str, index: int) -> list[Any] | None:
        """Numbers that are an attribute or a constant input."""
        if key in self.attrs:
            return list(self.attrs[key])
        return self.constant(index, key).values.ravel().tolist() if self.has(index) else None

    def moved(self, index: int = 0) -> str:
        """An input of any element type, for an operation that only moves elements."""
        require(self.has(index), f"its input {index} is missing")
        name = self.operation.inputs[index]
        if self.is_constant(index):
            return self.store(self.file.constants[name].values, self.file.constants[name].exponent)
        if name not in self.values:
            raise InputError(f"nothing before it computes its input '{name}'")
        return self.values[name]

    def integer(self, index: int = 0) -> str:
        """An input to compute with."""
        value = self.moved(index)
        require_integer(self.type(value))
        return value

    def store(self, values: Array, exponent: int) -> str:
        require(values.dtype.name in DTYPES, f"it has a constant of {values.dtype}")
        value = self.builder.constant(f"{self.name}/constant", values, values.dtype.name)
        self.builder.graph.types[value] = replace(self.type(value), exponent=exponent)
        return value

    def type(self, value: str) -> TensorType:
        return self.builder.graph.types[value]

    def shape(self, index: int = 0) -> Shape:
        if self.is_constant(index):
            return self.constant(index, "input").values.shape
        return self.builder.shape(self.moved(index))

    def typed(self, value: str, dtype: str, exponent: int) -> str:
        self.own_types[value] = dtype, exponent
        return value


def require_integer(kind: TensorType) -> None:
    require(
        kind.dtype in QUANTIZED_DTYPES,
        f"it computes in {kind.dtype}, and edgedl in integers: quantize the ONNX model instead",
    )
