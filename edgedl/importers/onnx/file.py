"""Parses a model's file and decodes its tensors, trusting nothing in it."""

import math
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import TensorProto, numpy_helper

from edgedl.core.limits import MAX_ELEMENTS, MAX_MODEL_BYTES
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.files.disk import PathLike, read_bytes

OLDEST_OPSET = 7  # before it, broadcasting had other rules
STANDARD_DOMAINS = ("", "ai.onnx")


class ModelFile:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        try:
            self.model = onnx.ModelProto.FromString(read_bytes(path, MAX_MODEL_BYTES))
        except (DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{path} is not an ONNX model, or is damaged") from error
        versions = [o.version for o in self.model.opset_import if o.domain in STANDARD_DOMAINS]
        whole = self.model.graph.output and self.model.opset_import
        require(whole, f"{path} is not an ONNX model, or is cut short")
        newest = onnx.defs.onnx_opset_version()
        self.opset = versions[0] if versions else newest
        # scikit-learn's exports declare the oldest opset that has their few standard operators.
        if any(opset.domain == "ai.onnx.ml" for opset in self.model.opset_import):
            self.opset = max(self.opset, OLDEST_OPSET)
        require(
            OLDEST_OPSET <= self.opset <= newest,
            f"{path} uses opset {self.opset}: export it with one from 11 to {newest}",
        )
        self._bytes_left = MAX_MODEL_BYTES

    def reserve(self, shape: tuple[int, ...], itemsize: int) -> None:
        """Counts a constant, read or computed, against the limits before it is allocated."""
        size = math.prod(max(length, 1) for length in shape)
        require(
            min(shape, default=0) >= 0 and size <= MAX_ELEMENTS,
            f"a constant has the shape {shape}, and the limit is {MAX_ELEMENTS:,} elements",
        )
        fits = size * itemsize <= self._bytes_left
        require(fits, f"the model's constants take over {MAX_MODEL_BYTES:,} bytes")
        self._bytes_left -= size * itemsize

    def array(self, tensor: TensorProto) -> Array:
        try:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            require(dtype.kind != "c", "it does not hold real numbers")
            self.reserve(tuple(tensor.dims), dtype.itemsize)
            if tensor.data_location == TensorProto.EXTERNAL:
                content = self._external(tensor, math.prod(tensor.dims) * dtype.itemsize)
                tensor = TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=content)
            return np.asarray(numpy_helper.to_array(tensor))
        except (KeyError, TypeError, ValueError) as error:
            reason = error if isinstance(error, InputError) else f"it is damaged ({error})"
            raise InputError(f"cannot read the tensor '{tensor.name}': {reason}") from error

    def _external(self, tensor: TensorProto, most_bytes: int) -> bytes:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, folder = entries["location"], self.path.parent.resolve()
        try:
            target = (folder / location).resolve()
            inside = target.is_relative_to(folder)
            require(inside, f"its data file '{location}' is outside the model's folder")
            require(target.is_file(), f"its data file '{location}' must be next to the model")
            length = int(entries.get("length", most_bytes))
            require(0 <= length <= most_bytes, f"its length of {length} bytes is wrong")
            with target.open("rb") as stream:
                stream.seek(int(entries.get("offset", 0)))
                content = stream.read(length)
        except (OSError, RuntimeError) as error:  # the latter for a loop of links
            raise InputError(f"its data file '{location}' cannot be read: {error}") from error
        require(len(content) == length, f"its data file '{location}' is cut short")
        return content
