"""Reads TensorFlow Lite models, quantized or not, as float graphs."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Graph, Shape
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.files.container import reading
from edgedl.files.disk import PathLike, read_bytes
from edgedl.files.suffixes import C_SOURCE
from edgedl.importers.state_ports import Declared
from edgedl.importers.tflite.c_array import model_bytes
from edgedl.importers.tflite.parser import TfliteFile
from edgedl.importers.tflite.walk import convert

__all__ = ["declared_ports", "read"]


def read(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: object = None,  # plugins are for ONNX
    constants: Mapping[str, ArrayLike] | None = None,
    all_boxes: bool = False,  # and so is this
) -> Graph:
    """The float graph, not yet simplified. A quantized file's ranges are its statistics."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    with reading(path), np.errstate(all="ignore"):  # what is not finite is refused on use
        return convert(_parsed(path, content), input_shapes or {}, constants or {})


def declared_ports(path: PathLike) -> tuple[list[Declared], list[Declared]]:
    content = read_bytes(path, MAX_MODEL_BYTES)
    with reading(path):
        file = _parsed(path, content)
        inputs, outputs = (
            [
                Declared(tensor.name, tensor.shape, tensor.is_real)
                for tensor in map(file.tensor, side)
            ]
            for side in (file.inputs, file.outputs)
        )
    return inputs, outputs


def _parsed(path: PathLike, content: bytes) -> TfliteFile:
    return TfliteFile(model_bytes(content) if Path(path).suffix.lower() in C_SOURCE else content)
