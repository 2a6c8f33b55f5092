"""Reads .npy and .npz. Unlike `numpy.load`, it allocates only what the file really holds."""

import io
import math
import zipfile
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.lib import format as npy

from edgedl.core.numerics import Array
from edgedl.errors import InputError
from edgedl.files.data.dataset import MAX_DATA_BYTES

# Read on demand, so that an array that nobody asks for cannot be in the way.
NamedArrays = dict[str, Callable[[], Array]]


def parse_npy(content: bytes) -> Array:
    if not content.startswith(npy.MAGIC_PREFIX):
        raise InputError("it is not a NumPy array: numpy.save writes one")
    stream = io.BytesIO(content)
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            "it holds pickled Python objects, which are never loaded: save an array of numbers"
        )
    count, held = math.prod(shape), len(content) - stream.tell()
    if count * dtype.itemsize != held:
        raise InputError(
            f"its header promises {dtype} of the shape {shape}, which is "
            f"{count * dtype.itemsize:,} bytes, but {held:,} follow"
        )
    flat = np.frombuffer(content, dtype, count, stream.tell())
    return flat.reshape(shape, order="F" if is_fortran else "C").astype(
        dtype.newbyteorder("="), order="C"
    )


def parse_npz(content: bytes) -> NamedArrays:
    if not content.startswith(b"PK"):
        raise InputError("it is not a NumPy archive: numpy.savez writes one")
    archive = zipfile.ZipFile(io.BytesIO(content))

    def unpack(member: zipfile.ZipInfo) -> Array:
        if member.file_size > MAX_DATA_BYTES:
            raise InputError(
                f"{member.filename} unpacks to {member.file_size:,} bytes, "
                f"and the limit is {MAX_DATA_BYTES:,}"
            )
        with archive.open(member) as stream:
            return parse_npy(stream.read(member.file_size))

    return {m.filename.removesuffix(".npy"): partial(unpack, m) for m in archive.infolist()}
