"""The `.edl` container: a safetensors file with one JSON record as its metadata."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.numerics import Array
from edgedl.errors import Error, InputError
from edgedl.files.disk import PathLike, read_bytes, write_bytes

FORMAT_VERSION = 2
_METADATA_KEY = "edgedl"  # just one: safetensors writes several in no fixed order
_LENGTH_BYTES = 8


@dataclass(frozen=True)
class Container:
    kind: str  # "model", "tensor" or "vectors"
    version: int
    record: dict[str, Any]
    arrays: dict[str, Array]


def save(path: PathLike, kind: str, record: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    metadata = json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **record})
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    write_bytes(path, safetensors.numpy.save(contiguous, {_METADATA_KEY: metadata}))


def is_container(content: bytes) -> bool:
    """Whether it starts as one does: with a length far below 2^56, then JSON."""
    return content[_LENGTH_BYTES - 1 : _LENGTH_BYTES + 1] == b"\0{"


def load(path: PathLike, kind: str | None = None) -> Container:
    """Reads a container of the given kind, or of any."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    if not is_container(content):
        raise InputError(f"{path} is not an .edl file: edgedl quantize makes one")
    with reading(path):
        arrays = safetensors.numpy.load(content)
        length = int.from_bytes(content[:_LENGTH_BYTES], "little")
        metadata = json.loads(content[_LENGTH_BYTES:][:length]).get("__metadata__", {})
        if _METADATA_KEY not in metadata:
            raise InputError("it is a safetensors file, but edgedl did not write it")
        record = json.loads(metadata[_METADATA_KEY])
        version, found = record.pop("format_version"), record.pop("kind")
        if version > FORMAT_VERSION:
            raise InputError(
                f"it has the newer format {version}, and this edgedl reads up to format "
                f"{FORMAT_VERSION}: upgrade edgedl"
            )
    if kind not in (None, found):
        raise InputError(f"{path} is a {found} file, but a {kind} file is needed")
    return Container(found, version, record, arrays)


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turns whatever a malformed file trips over into one error that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Error:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is damaged or cut short ({cause})") from error
