"""Settles the shape and type of each of a model's inputs."""

from collections.abc import Mapping

from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper

from edgedl.core.graph import Shape
from edgedl.errors import InputError, require
from edgedl.importers.input_shapes import check_names, settle_shape, settle_value
from edgedl.importers.onnx.site import FLOAT_TYPES, INTEGER_TYPES, Operand, Value
from edgedl.importers.state_ports import Declared
from edgedl.passes.builder import Builder


def true_inputs(graph: GraphProto) -> list[ValueInfoProto]:
    weights = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in weights]


def declared(info: ValueInfoProto) -> Declared:
    tensor = info.type.tensor_type
    sizes = tuple(dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim)
    shape = sizes if tensor.HasField("shape") else None
    return Declared(str(info.name), shape, tensor.elem_type in FLOAT_TYPES)


def add_inputs(
    builder: Builder,
    graph: GraphProto,
    given: Mapping[str, Shape],
    constants: Mapping[str, ArrayLike],
) -> dict[str, Operand]:
    inputs = true_inputs(graph)
    names = [info.name for info in inputs]
    require(names, "the model has no inputs")
    damaged = len(set(names)) < len(names) or not all(isinstance(n, str) and n for n in names)
    require(not damaged, f"the model's inputs have repeated or damaged names: {names}")
    check_names(names, given, constants)
    # An integer input that is cast or dequantized at once, as images are, is taken as real numbers.
    uncast = {name for node in graph.node if not _casts_to_float(node) for name in node.input}
    values: dict[str, Operand] = {}
    problems: list[str] = []
    for info in inputs:
        try:
            shape = _shape(info, given.get(info.name))
            if info.name in constants:
                element = helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)
                values[info.name] = settle_value(info.name, shape, element, constants[info.name])
                continue
            value = builder.input(info.name, shape or (1,), _dtype(info, info.name in uncast))
            values[info.name] = Value(value, shape)
        except InputError as error:
            problems.append(str(error))
    require(not problems, "\n".join(problems))
    return values


def _casts_to_float(node: NodeProto) -> bool:
    if node.op_type == "Cast":
        return any(a.name == "to" and a.i in FLOAT_TYPES for a in node.attribute)
    return str(node.op_type).startswith(("DequantizeLinear", "QLinear", "QGemm"))


def _dtype(info: ValueInfoProto, read_uncast: bool) -> str:
    element = info.type.tensor_type.elem_type
    if element in (*FLOAT_TYPES, TensorProto.BOOL) or (
        element in INTEGER_TYPES and not read_uncast
    ):
        return "float32"
    require(element in INTEGER_TYPES, f"the input '{info.name}' is not a tensor of numbers")
    return "int32"


def _shape(info: ValueInfoProto, given: Shape | None) -> Shape:
    name, tensor = info.name, info.type.tensor_type
    if not tensor.HasField("shape"):
        require(given, f"the input '{name}' has no shape: give --input-shape {name}=SIZES")
        return tuple(given or ())
    sizes = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or "?"
        for dim in tensor.shape.dim
    ]
    return settle_shape(name, sizes, given)
