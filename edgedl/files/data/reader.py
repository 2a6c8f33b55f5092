"""Picks the parser for a file, and joins the files of a folder."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgedl.core.batches import as_samples
from edgedl.core.graph import Port
from edgedl.core.numerics import Array, dequantize_values
from edgedl.errors import AccuracyWarning, InputError
from edgedl.files import container
from edgedl.files.data.csv_samples import sheet_array, sheet_samples
from edgedl.files.data.csv_text import parse_sheet
from edgedl.files.data.dataset import (
    MAX_DATA_BYTES,
    Dataset,
    as_labels,
    class_indices,
    natural_order,
)
from edgedl.files.data.images import IMAGE_SUFFIXES, parse_image
from edgedl.files.data.numpy_files import NamedArrays, parse_npy, parse_npz
from edgedl.files.data.raw import parse_raw
from edgedl.files.disk import PathLike, read_bytes, trying_to

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_RAW_SUFFIXES = (".bin", ".raw")
_ARRAY_SUFFIXES = (".npy", ".npz", ".edl", *_TEXT_SUFFIXES, *_RAW_SUFFIXES)
_NOTE_SUFFIXES = ("", ".txt", ".md", ".json", ".db", ".ini")  # never data, inside a folder
_LABEL_KEYS = ("y", "labels", "label")

# The inputs by port name, and class names or indices.
_Samples = tuple[dict[str, Array], Array | None]


def read_array(path: PathLike) -> Array:
    """The real values in a file, without a model to give them a shape."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".edl":
        return _read_tensor(path)
    content = _read(path, _ARRAY_SUFFIXES)
    with container.reading(path):
        if suffix in _TEXT_SUFFIXES:
            return sheet_array(parse_sheet(content))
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


def read_data(path: PathLike, ports: Sequence[Port]) -> Dataset:
    """The samples in a file or a folder, for a model with these inputs."""
    with trying_to("read", path) as source:
        if source.is_dir():
            return _read_folder(source, ports)
        return _dataset(_read_file(source, ports))


def _dataset(samples: _Samples, classes: list[str] | None = None) -> Dataset:
    inputs, labels = samples
    return Dataset(inputs) if labels is None else Dataset(inputs, *class_indices(labels, classes))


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


def _read_file(path: Path, ports: Sequence[Port]) -> _Samples:
    suffix, port = path.suffix.lower(), ports[0]
    content = _read(path, _ARRAY_SUFFIXES + IMAGE_SUFFIXES)
    tensor = _read_tensor(path) if suffix == ".edl" else None
    with container.reading(path):
        if suffix == ".npz":
            return _pick_named(parse_npz(content), ports)
        if len(ports) > 1:
            raise InputError(
                f"the model has the inputs {[port.name for port in ports]}: give an .npz file "
                "with an array named after each, or a folder with a file named after each"
            )
        labels = None
        if suffix in _TEXT_SUFFIXES:
            array, labels = sheet_samples(parse_sheet(content), port)
        elif suffix in _RAW_SUFFIXES:
            array = parse_raw(content, path, math.prod(port.shape)).reshape(-1, *port.shape)
        elif suffix in IMAGE_SUFFIXES:
            array = parse_image(content, port)
        else:
            array = parse_npy(content) if tensor is None else tensor
        return _checked({port.name: as_samples(port, array)}, labels)


def _checked(inputs: dict[str, Array], targets: Array | None) -> _Samples:
    counts = {name: len(array) for name, array in inputs.items()}
    if len(set(counts.values())) > 1:
        raise InputError(f"the inputs have different numbers of samples: {counts}")
    return inputs, None if targets is None else as_labels(targets, max(counts.values()))


def _main_key(arrays: NamedArrays) -> str:
    others = [key for key in arrays if key.lower() not in _LABEL_KEYS] or list(arrays)
    found = [key for key in others if key.lower() == "x"] or others
    if len(found) != 1:
        raise InputError(f"it holds the arrays {list(arrays)}: name the data x, and any labels y")
    return found[0]


def _pick_named(arrays: NamedArrays, ports: Sequence[Port]) -> _Samples:
    keys = [port.name for port in ports]
    if not set(keys) <= set(arrays):
        if len(ports) > 1:
            raise InputError(f"the model has the inputs {keys}, but the data has {list(arrays)}")
        keys = [_main_key(arrays)]
    inputs = {p.name: as_samples(p, arrays[key]()) for p, key in zip(ports, keys, strict=True)}
    label_keys = [key for key in arrays if key.lower() in _LABEL_KEYS and key not in keys]
    return _checked(inputs, arrays[label_keys[0]]() if label_keys else None)


def _read_folder(folder: Path, ports: Sequence[Port]) -> Dataset:
    files, subfolders = _list_folder(folder)
    if files and subfolders:
        raise InputError(
            f"{folder} holds both data ({files[0].name}) and folders ({subfolders[0].name}): "
            "keep all files in one folder, or each in its class's"
        )
    stems = {file.name.partition(".")[0]: file for file in files}
    names = [port.name for port in ports]
    if len(stems) == len(files) > 1:
        keys = ["x"] if len(ports) == 1 and "x" in stems else names
        if set(keys) <= set(stems) <= {*keys, *_LABEL_KEYS}:
            return _dataset(_read_named_files(folder, stems, dict(zip(keys, ports, strict=True))))
    classes = {file: sub.name for sub in subfolders for file in _files_below(sub)}
    if not files and not classes:
        raise InputError(f"{folder} holds no data files or pictures")
    parts = _read_each(folder, files or list(classes), ports)
    inputs = {name: np.concatenate([part[name] for part, _ in parts]) for name in names}
    if classes:
        labels = np.repeat(list(classes.values()), [len(part[names[0]]) for part, _ in parts])
        return _dataset((inputs, labels), [sub.name for sub in subfolders])
    labelled = [labels for _, labels in parts if labels is not None]
    if labelled and len(labelled) < len(parts):
        bare = next(file for file, part in zip(files, parts, strict=True) if part[1] is None)
        raise InputError(f"{bare} has no labels, but other files in its folder have")
    return _dataset((inputs, np.concatenate(labelled) if labelled else None))


def _read_named_files(folder: Path, files: dict[str, Path], ports: dict[str, Port]) -> _Samples:
    """A file for each input, and perhaps one of labels."""
    inputs = {p.name: _read_file(files[key], [p])[0][p.name] for key, p in ports.items()}
    targets = next((read_array(file) for key, file in files.items() if key not in ports), None)
    with container.reading(folder):
        return _checked(inputs, targets)


def _read_each(folder: Path, files: list[Path], ports: Sequence[Port]) -> list[_Samples]:
    parts, total = [], 0
    for file in files:
        parts.append(_read_file(file, ports))
        total += sum(array.nbytes for array in parts[-1][0].values())
        if total > MAX_DATA_BYTES:
            raise InputError(f"the samples in {folder} take over {MAX_DATA_BYTES:,} bytes")
    return parts


def _list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its data files and its subfolders, in natural order and without hidden ones."""
    with trying_to("read", folder):
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__"))]
    entries.sort(key=lambda entry: (natural_order(entry.stem), entry.name))
    files = [e for e in entries if not e.is_dir() and e.suffix.lower() not in _NOTE_SUFFIXES]
    unknown = [f for f in files if f.suffix.lower() not in _ARRAY_SUFFIXES + IMAGE_SUFFIXES]
    if unknown:
        message = f"skipped {len(unknown)} files of no known kind, such as {unknown[0]}"
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    return [file for file in files if file not in unknown], [e for e in entries if e.is_dir()]


def _files_below(folder: Path) -> list[Path]:
    files, subfolders = _list_folder(folder)
    # A link could lead back up.
    return files + [f for sub in subfolders if not sub.is_symlink() for f in _files_below(sub)]
