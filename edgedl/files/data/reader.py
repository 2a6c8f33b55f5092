"""Picks the parser for a file."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edgedl.core.batches import as_samples
from edgedl.core.frames import camera_of
from edgedl.core.graph import Port
from edgedl.core.numerics import Array, dequantize_values
from edgedl.core.sound import microphone_of
from edgedl.errors import InputError
from edgedl.files import container
from edgedl.files.data.csv_columns import Stated
from edgedl.files.data.csv_samples import csv_array, csv_samples
from edgedl.files.data.dataset import MAX_DATA_BYTES, Dataset, checked
from edgedl.files.data.images import IMAGE_SUFFIXES, parse_image
from edgedl.files.data.numpy_files import NamedArrays, parse_npy, parse_npz
from edgedl.files.data.raw import parse_raw
from edgedl.files.data.sounds import SOUND_SUFFIXES, parse_sound
from edgedl.files.disk import PathLike, read_bytes

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
LABEL_KEYS = ("y", "labels", "label")
_RAW_SUFFIXES = (".bin", ".raw")
_ARRAY_SUFFIXES = (".npy", ".npz", ".edl", *TEXT_SUFFIXES, *_RAW_SUFFIXES)


def _raw_samples(content: bytes, path: Path, port: Port) -> Array:
    if camera := camera_of(port):
        size = math.prod(port.shape)
        if not content or len(content) % size:
            raise InputError(f"it has {len(content):,} bytes, and a frame of {camera} has {size:,}")
        return np.frombuffer(content, np.uint8).reshape(-1, *port.shape)
    return parse_raw(content, path, math.prod(port.shape)).reshape(-1, *port.shape)


# By suffix, the kinds of file that hold nothing but one input's samples. A new kind goes here.
_PARSERS: dict[str, Callable[[bytes, Path, Port], Array]] = {
    ".npy": lambda content, path, port: parse_npy(content),
    **dict.fromkeys(_RAW_SUFFIXES, _raw_samples),
    **dict.fromkeys(IMAGE_SUFFIXES, parse_image),
    **dict.fromkeys(SOUND_SUFFIXES, parse_sound),
}
SUFFIXES = tuple(dict.fromkeys([*_ARRAY_SUFFIXES, *_PARSERS]))


def data_suffixes(ports: Sequence[Port]) -> set[str]:
    """Of a folder's files that are samples. Beside recordings, tables and pictures are notes."""
    hears = any(microphone_of(port) for port in ports)
    return set(SUFFIXES) - ({*TEXT_SUFFIXES, *IMAGE_SUFFIXES} if hears else {*SOUND_SUFFIXES})


def read_array(path: PathLike) -> Array:
    """The real values in a file, without a model to give them a shape."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".edl":
        return _read_tensor(path)
    content = _read(path, _ARRAY_SUFFIXES)
    with container.reading(path):
        if suffix in TEXT_SUFFIXES:
            return csv_array(content)
        if suffix in _RAW_SUFFIXES:
            return parse_raw(content, path)
        if suffix == ".npy":
            array = parse_npy(content)
        else:
            arrays = parse_npz(content)
            array = arrays[_main_key(arrays)]()
        if array.dtype.kind not in "biuf":
            raise InputError(f"it holds {array.dtype}, not real numbers")
        return array


def read_file(path: Path, ports: Sequence[Port], stated: Stated) -> Dataset:
    """Its labels may still be the names of classes."""
    suffix, port = path.suffix.lower(), ports[0]
    content = _read(path, SUFFIXES)
    tensor = _read_tensor(path) if suffix == ".edl" else None
    with container.reading(path):
        if stated and suffix not in TEXT_SUFFIXES:
            raise InputError("--columns and --label are for CSV files")
        if suffix == ".npz":
            return _pick_named(parse_npz(content), ports)
        if len(ports) > 1:
            raise InputError(
                f"the model has the inputs {[port.name for port in ports]}: give an .npz file "
                "with an array named after each, or a folder with a file named after each"
            )
        if suffix in TEXT_SUFFIXES:
            return csv_samples(content, port, stated)
        array = _PARSERS[suffix](content, path, port) if tensor is None else tensor
        return Dataset({port.name: as_samples(port, array)})


def _read(path: Path, suffixes: Sequence[str]) -> bytes:
    content = read_bytes(path, MAX_DATA_BYTES)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} is of no known kind: data files end in {', '.join(suffixes)}")
    return content


def _read_tensor(path: Path) -> Array:
    tensor = container.load(path, "tensor")
    with container.reading(path):
        (stored,) = tensor.arrays.values()
        return dequantize_values(stored, tensor.record["exponent"])


def _main_key(arrays: NamedArrays) -> str:
    others = [key for key in arrays if key.lower() not in LABEL_KEYS] or list(arrays)
    found = [key for key in others if key.lower() == "x"] or others
    if len(found) != 1:
        raise InputError(f"it holds the arrays {list(arrays)}: name the data x, and any labels y")
    return found[0]


def _pick_named(arrays: NamedArrays, ports: Sequence[Port]) -> Dataset:
    keys = [port.name for port in ports]
    if not set(keys) <= set(arrays):
        if len(ports) > 1:
            raise InputError(f"the model has the inputs {keys}, but the data has {list(arrays)}")
        keys = [_main_key(arrays)]
    inputs = {p.name: as_samples(p, arrays[key]()) for p, key in zip(ports, keys, strict=True)}
    label_keys = [key for key in arrays if key.lower() in LABEL_KEYS and key not in keys]
    return checked(inputs, arrays[label_keys[0]]() if label_keys else None, {})
