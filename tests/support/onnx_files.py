"""Writes small ONNX files."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def write_onnx(path, nodes, inputs, outputs, **weights):
    """`inputs` maps names to example arrays, and `outputs` lists the names of float results."""
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in inputs.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in weights.items()],
    )
    domains = {node.domain for node in nodes} - {""}
    opsets = [helper.make_opsetid("", 17), *(helper.make_opsetid(name, 1) for name in domains)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return path


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def two_way_model(path, names=("image", "level", "map", "score")):
    """Two inputs and two outputs, some channels-first. Returns the path and 40 samples."""
    image, level, feature_map, score = names
    nodes = [
        helper.make_node("Conv", [image, "w"], ["c"], pads=[1, 1, 1, 1]),
        helper.make_node("Relu", ["c"], [feature_map]),
        helper.make_node("GlobalAveragePool", [feature_map], ["p"]),
        helper.make_node("Flatten", ["p"], ["f"]),
        helper.make_node("Add", ["f", level], [score]),
    ]
    data = {image: normal(0, 40, 3, 6, 5), level: normal(1, 40, 4)}
    examples = {name: batch[:1] for name, batch in data.items()}
    return write_onnx(path, nodes, examples, [feature_map, score], w=normal(2, 4, 3, 3, 3)), data
