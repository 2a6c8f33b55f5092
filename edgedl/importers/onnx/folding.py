"""Computes nodes whose inputs are constant, such as the arithmetic on shapes that exporters add."""

import math
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers.onnx.file import ModelFile
from edgedl.importers.onnx.site import Operand, Site, Value

# Their work is in proportion to their inputs and outputs, whose sizes are limited.
FOLDED = {
    *("Abs", "Add", "And", "Cast", "CastLike", "Ceil", "Clip", "Concat", "ConstantOfShape", "Cos"),
    *("CumSum", "Div", "Equal", "Erf", "Exp", "Expand", "Flatten", "Floor"),
    *("Gather", "Greater", "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Log", "Max"),
    *("Min", "Mod", "Mul", "Neg", "Not", "Or", "Pad", "Pow", "Range", "Reciprocal", "ReduceL2"),
    *("ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "Relu", "Reshape"),
    *("Round", "ScatterND", "Sigmoid", "Sign", "Sin", "Slice", "Softmax", "Split", "Sqrt"),
    *("Squeeze", "Sub", "Sum", "Tanh", "Tile", "Transpose", "Trilu", "Unsqueeze", "Where", "Xor"),
}
_MAX_SHAPE_DATA = 1024  # larger constants are weights, which no shape depends on


def _constant(site: Site) -> Array:
    ((key, value),) = site.attrs.items()
    require(key.startswith(("value_float", "value_int")) or key == "value", f"it holds a {key}")
    return np.asarray(value, np.float32 if key.startswith("value_float") else None)


def _shape(site: Site) -> Array:
    return np.array(site.shape()[site.attrs.get("start") : site.attrs.get("end")], np.int64)


def _is_nan(site: Site) -> Array:
    """No stored value can be. PyTorch asks, after the softmax of attention with a mask."""
    operand = site.operand(0)
    return (
        np.broadcast_to(False, operand.shape) if isinstance(operand, Value) else np.isnan(operand)
    )


# These are constant whatever their inputs hold.
ALWAYS_CONSTANT = {
    "Constant": _constant,
    "IsNaN": _is_nan,
    "Shape": _shape,
    "Size": lambda site: np.array(math.prod(site.shape()), np.int64),
}


def fold(file: ModelFile, node: NodeProto, inputs: Sequence[Operand | None]) -> list[Array]:
    from onnx.reference import ReferenceEvaluator  # slow to import, and many models do without

    for shape, element in output_types(file, node, inputs):
        require(shape is not None, "the size of its result cannot be told")
        file.reserve(shape or (), helper.tensor_dtype_to_np_dtype(element).itemsize)
    feeds = {name: array for name, array in zip(node.input, inputs, strict=True) if name}
    sources, outputs = ([ValueInfoProto(name=n) for n in names] for names in (feeds, node.output))
    graph = helper.make_graph([node], "constant", sources, outputs)
    results = ReferenceEvaluator(graph, opsets={node.domain: file.opset}).run(None, feeds)
    return [np.asarray(result) for result in results]


def output_types(
    file: ModelFile, node: NodeProto, inputs: Sequence[Operand | None]
) -> list[tuple[Shape | None, int]]:
    """Each output's shape, if it is fixed, and element type, by ONNX's own rules."""
    types, data = {}, {}
    for name, operand in zip(node.input, inputs, strict=True):
        if isinstance(operand, Value):
            types[name] = helper.make_tensor_type_proto(TensorProto.FLOAT, operand.shape)
        elif operand is not None:
            element = helper.np_dtype_to_tensor_dtype(operand.dtype)
            types[name] = helper.make_tensor_type_proto(element, operand.shape)
            if operand.size <= _MAX_SHAPE_DATA:
                data[name] = numpy_helper.from_array(operand, name)
    schema = onnx.defs.get_schema(node.op_type, file.opset)
    opsets = [helper.make_opsetid("", file.opset)]
    inferred = onnx.shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
    tensors = [inferred.get(name, onnx.TypeProto()).tensor_type for name in node.output]
    return [(fixed_shape(tensor), tensor.elem_type) for tensor in tensors]


def fixed_shape(tensor: onnx.TypeProto.Tensor) -> Shape | None:
    dims = tensor.shape.dim
    fixed = tensor.HasField("shape") and all(dim.HasField("dim_value") for dim in dims)
    return tuple(dim.dim_value for dim in dims) if fixed else None
