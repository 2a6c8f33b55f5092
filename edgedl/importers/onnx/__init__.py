"""Reads ONNX models."""

from collections.abc import Mapping

from edgedl.core.graph import Graph, Shape
from edgedl.files.disk import PathLike
from edgedl.importers.onnx.file import ModelFile
from edgedl.importers.onnx.walk import convert
from edgedl.ops.custom import CustomOperator


def read(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: Mapping[str, CustomOperator] | None = None,
) -> Graph:
    """The float graph, not yet simplified. `custom` holds operators by op_type."""
    return convert(ModelFile(path), input_shapes or {}, custom or {})
