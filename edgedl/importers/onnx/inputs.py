"""Settles the shape and type of each of a model's inputs."""

from collections.abc import Mapping

from onnx import GraphProto, NodeProto, ValueInfoProto

from edgedl.core.graph import Shape
from edgedl.errors import InputError, require
from edgedl.importers.input_shapes import settle_shape
from edgedl.importers.onnx.site import FLOAT_TYPES, INTEGER_TYPES, Value
from edgedl.passes.builder import Builder


def add_inputs(builder: Builder, graph: GraphProto, given: Mapping[str, Shape]) -> dict[str, Value]:
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in weights]
    names = [info.name for info in inputs]
    require(names, "the model has no inputs")
    damaged = len(set(names)) < len(names) or not all(isinstance(n, str) and n for n in names)
    require(not damaged, f"the model's inputs have repeated or damaged names: {names}")
    for name in given:
        require(name in names, f"--input-shape names '{name}', but the inputs are {names}")
    # An integer input that is cast at once, as images often are, is taken as real numbers.
    uncast = {name for node in graph.node if not _casts_to_float(node) for name in node.input}
    values, problems = {}, []
    for info in inputs:
        try:
            dtype, shape = _dtype(info, info.name in uncast), _shape(info, given.get(info.name))
            value = builder.input(info.name, shape or (1,), dtype)
            values[info.name] = Value(value, shape)
        except InputError as error:
            problems.append(str(error))
    require(not problems, "\n".join(problems))
    return values


def _casts_to_float(node: NodeProto) -> bool:
    return node.op_type == "Cast" and any(
        a.name == "to" and a.i in FLOAT_TYPES for a in node.attribute
    )


def _dtype(info: ValueInfoProto, read_uncast: bool) -> str:
    element = info.type.tensor_type.elem_type
    if element in FLOAT_TYPES or (element in INTEGER_TYPES and not read_uncast):
        return "float32"
    require(element in INTEGER_TYPES, f"the input '{info.name}' is not a tensor of numbers")
    return "int32"


def _shape(info: ValueInfoProto, given: Shape | None) -> Shape:
    name, tensor = info.name, info.type.tensor_type
    if not tensor.HasField("shape"):
        require(given, f"the input '{name}' has no shape: give --input-shape {name}=SIZES")
        return tuple(given or ())
    declared = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or "?"
        for dim in tensor.shape.dim
    ]
    return settle_shape(name, declared, given)
