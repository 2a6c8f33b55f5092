"""Reads ONNX models."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from edgedl.core.graph import Graph, Shape
from edgedl.files.disk import PathLike
from edgedl.importers.onnx.file import ModelFile
from edgedl.importers.onnx.inputs import declared, true_inputs
from edgedl.importers.onnx.walk import convert
from edgedl.importers.state_ports import Declared
from edgedl.ops.custom import CustomOperator


def read(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: Mapping[str, CustomOperator] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
) -> Graph:
    """The float graph, not yet simplified. `custom` holds operators by op_type."""
    return convert(ModelFile(path), input_shapes or {}, custom or {}, constants or {})


def declared_ports(path: PathLike) -> tuple[list[Declared], list[Declared]]:
    graph = ModelFile(path).model.graph
    return list(map(declared, true_inputs(graph))), list(map(declared, graph.output))
