"""Parses an .espdl file into plain records."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgedl.core.graph import TensorType
from edgedl.core.limits import MAX_EXPONENT, MAX_NODES, MAX_RANK
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.importers.espdl import schema
from edgedl.importers.espdl.flat import FlatTable

_HEADER_BYTES = {b"EDL1": 12, b"EDL2": 16}
_PACK_COUNT_AT = {b"PDL1": 4, b"PDL2": 4, b"PDL3": 56}
_RAW_BLOCK_BYTES = 16
_DTYPES = {1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64"}
_DTYPES |= {9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64"}
# Where old files keep elements that are not raw. Narrow integers are widened to int32.
_TYPED_VECTORS = {
    "float32": schema.Tensor.FLOAT_DATA,
    "int64": schema.Tensor.INT64_DATA,
    "float64": schema.Tensor.DOUBLE_DATA,
}


@dataclass(frozen=True)
class Constant:
    values: Array  # shaped by the file's `dims`, which need not be their order
    exponents: list[int]
    layout: str

    @property
    def exponent(self) -> int:
        require(len(set(self.exponents)) == 1, "only weights may have an exponent per channel")
        return self.exponents[0]


@dataclass(frozen=True)
class Operation:
    kind: str
    name: str
    inputs: list[str]  # an omitted one is ""
    outputs: list[str]
    attrs: dict[str, Any]


@dataclass(frozen=True)
class EspdlFile:
    operations: list[Operation]
    constants: dict[str, Constant]
    # The exporter leaves wrong shapes behind the transposes that it inserts.
    declared: dict[str, TensorType]
    inputs: list[str]
    outputs: list[str]
    test_values: dict[str, Constant]
    target: str


def parse(content: bytes) -> EspdlFile:
    payload, counts_blocks = _unwrap(content)
    model = FlatTable.root(payload)
    graph = model.table(schema.Model.GRAPH)
    require(graph, "it holds no graph: it is damaged, or older than ESP-DL 3.0")
    nodes = graph.tables(schema.Graph.NODES)
    require(len(nodes) <= MAX_NODES, f"the model has over {MAX_NODES:,} nodes")
    inputs, outputs = graph.tables(schema.Graph.INPUTS), graph.tables(schema.Graph.OUTPUTS)
    tests = graph.tables(schema.Graph.TEST_INPUTS) + graph.tables(schema.Graph.TEST_OUTPUTS)
    constants, test_values = (
        {tensor.text(schema.Tensor.NAME): _constant(tensor, counts_blocks) for tensor in tensors}
        for tensors in (graph.tables(schema.Graph.INITIALIZERS), tests)
    )
    metadata = {
        entry.text(schema.Entry.KEY): entry.text(schema.Entry.VALUE)
        for entry in model.tables(schema.Model.METADATA)
    }
    values = inputs + outputs + graph.tables(schema.Graph.VALUES)
    return EspdlFile(
        [_operation(node) for node in nodes],
        constants,
        {value.text(schema.Value.NAME): _declared(value) for value in values},
        [name for value in inputs if (name := value.text(schema.Value.NAME)) not in constants],
        [value.text(schema.Value.NAME) for value in outputs],
        test_values,
        metadata.get("target", ""),
    )


def _word(content: bytes, position: int) -> int:
    return int.from_bytes(content[position : position + 4], "little")


def _unwrap(content: bytes) -> tuple[bytes, bool]:
    """The FlatBuffer, and whether its raw data is counted in blocks."""
    if count_at := _PACK_COUNT_AT.get(content[:4]):
        count = _word(content, count_at)
        require(
            count == 1,
            f"it is a pack of {count:,} models: give one of the .espdl files that went into it",
        )
        content = content[_word(content, count_at + 4) :]
    magic = content[:4]
    require(magic in _HEADER_BYTES, "it is not an .espdl file, which starts with EDL1 or EDL2")
    mode, length = _word(content, 4), _word(content, 8)
    require(mode != 1, "it is encrypted: export the model again without encryption")
    require(mode == 0, f"it is damaged: its header has the unknown mode {mode}")
    payload = content[_HEADER_BYTES[magic] :][:length]
    require(len(payload) == length > 0, f"it is cut short: {len(payload):,} of {length:,} bytes")
    return payload, magic == b"EDL2"


def _exponents(table: FlatTable, slot: int) -> list[int]:
    exponents = table.vector(slot, "int64").tolist() or [0]
    require(max(map(abs, exponents)) <= MAX_EXPONENT, f"an exponent is beyond ±{MAX_EXPONENT}")
    return exponents


def _constant(tensor: FlatTable, counts_blocks: bool) -> Constant:
    name, dims = tensor.text(schema.Tensor.NAME), tensor.vector(schema.Tensor.DIMS, "int64")
    dtype = _DTYPES.get(tensor.integer(schema.Tensor.DATA_TYPE))
    if dtype is None or len(dims) > MAX_RANK or np.any(dims < 0):
        raise InputError(f"the tensor '{name}' has an unknown type or an impossible shape")
    size = math.prod(dims.tolist())
    needed = size * np.dtype(dtype).itemsize
    raw = tensor.vector(schema.Tensor.RAW_DATA, "uint8", _RAW_BLOCK_BYTES if counts_blocks else 1)
    if 0 < raw.size < needed and not counts_blocks:  # the last EDL1 files count blocks too
        raw = tensor.vector(schema.Tensor.RAW_DATA, "uint8", _RAW_BLOCK_BYTES)
    if raw.size >= needed:
        values = raw[:needed].view(np.dtype(dtype).newbyteorder("<"))
    elif dtype in _TYPED_VECTORS:
        values = tensor.vector(_TYPED_VECTORS[dtype], dtype)
    else:
        values = tensor.vector(schema.Tensor.INT32_DATA, "int32")
    require(values.size == size, f"the tensor '{name}' lacks the elements of {dims.tolist()}")
    layout = tensor.text(schema.Tensor.DOC_STRING).removeprefix("layout ==> ")
    exponents = _exponents(tensor, schema.Tensor.EXPONENTS)
    return Constant(values.astype(dtype).reshape(dims), exponents, layout)


def _declared(value: FlatTable) -> TensorType:
    tensor = value.table(schema.Value.TYPE).table(schema.Type.VALUE)
    shape = tuple(
        size.table(schema.Dimension.VALUE).integer(schema.DimensionValue.NUMBER, "int64")
        for size in tensor.table(schema.TensorType.SHAPE).tables(schema.Shape.DIMENSIONS)
    )
    dtype = _DTYPES.get(tensor.integer(schema.TensorType.ELEMENT_TYPE), "unknown")
    return TensorType(shape, dtype, _exponents(value, schema.Value.EXPONENTS)[0])


def _operation(node: FlatTable) -> Operation:
    attrs = {
        attribute.text(schema.Attribute.NAME): _attribute(attribute)
        for attribute in node.tables(schema.Node.ATTRIBUTES)
    }
    kind, name = node.text(schema.Node.OP_TYPE), node.text(schema.Node.NAME)
    inputs, outputs = node.texts(schema.Node.INPUTS), node.texts(schema.Node.OUTPUTS)
    return Operation(kind, name or kind, inputs, outputs, attrs)


def _attribute(attribute: FlatTable) -> Any:
    match attribute.integer(schema.Attribute.TYPE):
        case schema.AttributeType.FLOAT:
            return attribute.scalar(schema.Attribute.FLOAT, "float32")
        case schema.AttributeType.INT:
            return attribute.integer(schema.Attribute.INT, "int64")
        case schema.AttributeType.STRING:
            return attribute.text(schema.Attribute.STRING)
        case schema.AttributeType.INTS:
            return attribute.vector(schema.Attribute.INTS, "int64").tolist()
    return None
