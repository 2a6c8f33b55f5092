"""Reads ONNX models."""

from collections.abc import Mapping
from contextlib import suppress

from numpy.typing import ArrayLike
from onnx.checker import ValidationError
from onnx.shape_inference import InferenceError, infer_shapes

from edgedl.core.graph import Graph, Shape
from edgedl.files.disk import PathLike
from edgedl.importers.onnx.file import ModelFile
from edgedl.importers.onnx.inputs import declared, true_inputs
from edgedl.importers.onnx.ultralytics import end_before_selection
from edgedl.importers.onnx.walk import convert
from edgedl.importers.state_ports import Declared
from edgedl.ops.custom import CustomOperator


def read(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: Mapping[str, CustomOperator] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    all_boxes: bool = False,
) -> Graph:
    """The float graph, not yet simplified. `custom` holds operators by op_type."""
    file = ModelFile(path)
    if all_boxes:
        end_before_selection(file.model.graph)
    return convert(file, input_shapes or {}, custom or {}, constants or {})


def declared_ports(path: PathLike) -> tuple[list[Declared], list[Declared]]:
    model = ModelFile(path).model
    with suppress(InferenceError, ValidationError, ValueError):  # outputs may lack their shapes
        model = infer_shapes(model)
    graph = model.graph
    return list(map(declared, true_inputs(graph))), list(map(declared, graph.output))
