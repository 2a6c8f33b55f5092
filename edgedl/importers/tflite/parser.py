"""Reads a subgraph of a .tflite file into plain records, with constants dequantized."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags
from tflite.utils import BUILTIN_OPCODE2NAME

from edgedl.core.graph import Shape
from edgedl.core.limits import MAX_ELEMENTS, MAX_NODES, MAX_RANK
from edgedl.core.numerics import Array, integer_range
from edgedl.errors import require

_TYPE_NAMES = {
    code: name.lower() for name, code in vars(tflite.TensorType).items() if name.isupper()
}
_READABLE = (
    *("float16", "float32", "float64"),
    *("bool", "int4", "int8", "uint8", "int16", "int32", "int64"),
)
_MAX_OPERANDS = 1024
_MAX_NAME = 200
_NO_FIELDS = (b"\x04\x00\x04\x00\x04\x00\x00\x00", 4)  # a table, after its vtable
_BUILTIN_CODE_OFFSET = 10  # in the vtable of an OperatorCode
OMITTED = -1  # in place of a tensor's index


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: Shape
    free_axes: tuple[int, ...]
    dtype: str
    range: tuple[float, float] | None  # the real values that a quantized activation can hold

    @property
    def is_real(self) -> bool:
        return self.range is not None or self.dtype.startswith("float")


@dataclass(frozen=True)
class Operation:
    kind: str
    inputs: list[int]
    outputs: list[int]
    table: Any

    def options(self, name: str) -> Any:
        """The options table of that name. Without one, each field has its default."""
        options, table = getattr(tflite, name)(), self.table.BuiltinOptions()
        is_given = table and self.table.BuiltinOptionsType() == getattr(tflite.BuiltinOptions, name)
        options.Init(*((table.Bytes, table.Pos) if is_given else _NO_FIELDS))
        return options


class TfliteFile:
    def __init__(self, content: bytes, subgraph: int = 0) -> None:
        require(content[4:8] == b"TFL3", "it is not a TensorFlow Lite model, which is marked TFL3")
        self._content = content
        self._model = tflite.Model.GetRootAs(content)
        require(0 <= subgraph < self._model.SubgraphsLength(), "it holds no graph")
        self._graph = graph = self._model.Subgraphs(subgraph)
        count = graph.OperatorsLength()
        require(count <= MAX_NODES, f"the model has over {MAX_NODES:,} nodes")
        self.inputs, self.outputs = self._operands(graph)
        self.operations = [self._operation(graph.Operators(index)) for index in range(count)]

    def subgraph(self, index: int) -> "TfliteFile":
        return TfliteFile(self._content, index)

    def is_variable(self, index: int) -> bool:
        """Whether it is an operation's own memory."""
        return bool(self._graph.Tensors(index).IsVariable())

    def tensor(self, index: int) -> Tensor:
        table = self._graph.Tensors(index)
        shape = tuple(as_ints(table.ShapeAsNumpy(), MAX_RANK))
        signature = as_ints(table.ShapeSignatureAsNumpy(), MAX_RANK)
        free_axes = tuple(axis for axis, size in enumerate(signature) if size < 0)
        dtype, (scales, zeros) = _TYPE_NAMES.get(table.Type(), "unknown"), _quantization(table)
        reals = None
        if len(scales) == 1 and dtype in ("uint8", "int8", "int16"):
            low, high = ((np.array(integer_range(dtype)) - zeros[0]) * scales[0]).tolist()
            require(-1e38 < low < high < 1e38, f"tensor {index} has the scale {scales[0]}")
            reals = low, high
        return Tensor(_text(table.Name()) or f"tensor_{index}", shape, free_axes, dtype, reals)

    def constant(self, index: int) -> Array | None:
        """The tensor's values if the file has them: integers, or else float32."""
        table, tensor = self._graph.Tensors(index), self.tensor(index)
        raw = self._buffer(table.Buffer())
        if not raw.size:
            return np.zeros(tensor.shape, np.int32) if tensor.shape == (0,) else None
        require(not table.Sparsity(), f"'{tensor.name}' is sparse: convert without sparsity")
        require(tensor.dtype in _READABLE, f"'{tensor.name}' holds {tensor.dtype}")
        size = math.prod(tensor.shape)
        if tensor.dtype == "int4":  # two to a byte, the low half first
            signed = raw.view(np.int8)
            values = np.stack([signed << 4 >> 4, signed >> 4], 1).ravel()
        else:
            values = raw.view(np.dtype(tensor.dtype).newbyteorder("<"))
        fits = min(tensor.shape, default=1) > 0 and size <= min(values.size, MAX_ELEMENTS)
        require(fits, f"'{tensor.name}' has {values.size:,} elements for the shape {tensor.shape}")
        return _real(table, values[:size].reshape(tensor.shape))

    def _buffer(self, index: int) -> Array:
        require(index < max(self._model.BuffersLength(), 1), f"there is no buffer {index}")
        buffer = self._model.Buffers(index) if self._model.BuffersLength() else None
        if buffer and buffer.Offset() > 1:  # after the FlatBuffer
            return np.frombuffer(self._content, np.uint8, buffer.Size(), buffer.Offset())
        return buffer.DataAsNumpy() if buffer and buffer.DataLength() else np.empty(0, np.uint8)

    def _operands(self, table: Any) -> tuple[list[int], list[int]]:
        inputs, outputs = as_ints(table.InputsAsNumpy()), as_ints(table.OutputsAsNumpy())
        count = self._graph.TensorsLength()
        exist = all(OMITTED <= index < count for index in inputs) and all(
            0 <= index < count for index in outputs
        )
        require(exist, "it is damaged: it refers to a tensor that does not exist")
        return inputs, outputs

    def _operation(self, table: Any) -> Operation:
        require(table.OpcodeIndex() < self._model.OperatorCodesLength(), "an operator is damaged")
        code = self._model.OperatorCodes(table.OpcodeIndex())
        number = _builtin_code(code)
        kind = BUILTIN_OPCODE2NAME.get(number, f"operator {number}")
        if kind == "CUSTOM":
            kind = f"custom operator {_text(code.CustomCode())}"
        return Operation(kind, *self._operands(table), table)


def _builtin_code(code: Any) -> int:
    """Writers fill in either of two fields, and the schema says to take the larger.

    The `tflite` package's `BuiltinCode()` gives the old field wherever the new one is below 127.
    """
    newer = code._tab.GetSlot(_BUILTIN_CODE_OFFSET, 0, Int32Flags)
    return int(max(code.DeprecatedBuiltinCode(), newer))


def as_ints(vector: Array | int, limit: int = _MAX_OPERANDS) -> list[int]:
    """The schema's classes give 0 for an absent vector."""
    if isinstance(vector, int):
        return []
    require(len(vector) <= limit, f"a list of {len(vector):,} sizes or tensors is over {limit}")
    return list(vector.tolist())


def _text(raw: bytes | None) -> str:
    return (raw or b"")[:_MAX_NAME].decode(errors="replace")


def _quantization(table: Any) -> tuple[Array, Array]:
    """Scales and zero points: none, one, or one for each channel."""
    parameters = table.Quantization()
    require(not (parameters and parameters.DetailsType()), "blockwise scales are not supported")
    if not parameters or not parameters.ScaleLength() or not parameters.ScaleAsNumpy().any():
        return np.empty(0), np.empty(0)
    zeros = parameters.ZeroPointAsNumpy() if parameters.ZeroPointLength() else np.zeros(1)
    return parameters.ScaleAsNumpy().astype(np.float64), zeros.astype(np.float64)


def _real(table: Any, values: Array) -> Array:
    scales, zeros = _quantization(table)
    if values.dtype.kind == "f" or not len(scales):
        return values.astype(np.float32) if values.dtype.kind == "f" else values
    along = [1] * values.ndim
    if len(scales) > 1:  # old converters gave a bias the axis of its weights
        along[table.Quantization().QuantizedDimension() if values.ndim > 1 else 0] = len(scales)
        require(np.broadcast_shapes(along, values.shape) == values.shape, "its scales do not fit")
    zeros = np.broadcast_to(zeros, scales.shape)
    return np.asarray((values - zeros.reshape(along)) * scales.reshape(along), np.float32)
