"""Reads TensorFlow Lite models, quantized or not, as float graphs."""

from collections.abc import Mapping

import numpy as np

from edgedl.core.graph import Graph, Shape
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.files.container import reading
from edgedl.files.disk import PathLike, read_bytes
from edgedl.importers.tflite.parser import TfliteFile
from edgedl.importers.tflite.walk import convert

__all__ = ["read"]


def read(path: PathLike, input_shapes: Mapping[str, Shape] | None = None) -> Graph:
    """The float graph, not yet simplified. A quantized file's ranges are its statistics."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    with reading(path), np.errstate(all="ignore"):  # what is not finite is refused on use
        return convert(TfliteFile(content), input_shapes or {})
