"""Settles the shape and type of each of a model's inputs."""

from collections.abc import Mapping

from onnx import GraphProto, NodeProto, ValueInfoProto

from edgedl.builder import Builder
from edgedl.errors import InputError
from edgedl.graph import Shape
from edgedl.importers.onnx.site import FLOAT_TYPES, INTEGER_TYPES, Value
from edgedl.ops.base import require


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
            problems.append(f"the input '{info.name}': {error}")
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
    require(element in INTEGER_TYPES, "it is not a tensor of real numbers or integers")
    return "int32"


def _shape(info: ValueInfoProto, given: Shape | None) -> Shape:
    """A free first axis is the batch. It may be left out of a given shape."""
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        require(given, f"it has no shape: give one with --input-shape {info.name}=1,...")
        return tuple(given or ())
    dims = tensor.shape.dim
    require(not any(dim.HasField("dim_value") and not dim.dim_value for dim in dims), "it is empty")
    sizes = [dim.dim_value if dim.dim_value > 0 else None for dim in dims]
    stated = ",".join(
        str(size or dim.dim_param or "?") for size, dim in zip(sizes, dims, strict=True)
    )
    if given is None:
        example = ",".join(str(size or ("SIZE" if axis else 1)) for axis, size in enumerate(sizes))
        require(
            all(sizes[1:]),
            f"its shape ({stated}) has free axes: give --input-shape {info.name}={example}",
        )
        return tuple(size or 1 for size in sizes)
    shape = (1, *given) if len(given) == len(sizes) - 1 else tuple(given)
    fits = len(shape) == len(sizes) and all(
        size in (None, wanted) for size, wanted in zip(sizes[1:], shape[1:], strict=True)
    )
    require(fits, f"--input-shape gives {tuple(given)}, but the model has ({stated})")
    return shape
