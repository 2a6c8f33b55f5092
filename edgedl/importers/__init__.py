"""Reads trained networks into graphs."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from edgedl.core.graph import Graph, Shape
from edgedl.errors import InputError
from edgedl.files.disk import PathLike
from edgedl.ops.custom import CustomOperator
from edgedl.passes.simplify import simplify


def import_float(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: Mapping[str, CustomOperator] | None = None,
) -> Graph:
    """The simplified float graph of a model file. `custom` holds operators by ONNX op_type."""
    # A format's reader is imported on use, since each brings a large library.
    suffix = Path(path).suffix.lower()
    if suffix == ".onnx":
        return simplify(import_module(f"{__name__}.onnx").read(path, input_shapes, custom))
    if suffix == ".tflite":
        return simplify(import_module(f"{__name__}.tflite").read(path, input_shapes))
    raise InputError(f"{path} is not a float model: its name must end in .onnx or .tflite")
