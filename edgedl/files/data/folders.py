"""Joins the files of a folder into one set of samples."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import AccuracyWarning, InputError
from edgedl.files import container
from edgedl.files.data.csv_columns import Stated
from edgedl.files.data.csv_table import holds_a_table
from edgedl.files.data.dataset import (
    MAX_DATA_BYTES,
    Dataset,
    checked,
    class_indices,
    natural_order,
)
from edgedl.files.data.images import IMAGE_SUFFIXES
from edgedl.files.data.reader import LABEL_KEYS, data_suffixes, read_array, read_file
from edgedl.files.data.sounds import NEEDS_FRONT_END, SOUND_SUFFIXES
from edgedl.files.data.yolo_folders import pictures_folder
from edgedl.files.disk import PathLike, read_bytes, trying_to
from edgedl.support.text import listed

_CLUTTER = ("._", ".ds_store", "__macosx", "thumbs.db", "desktop.ini")  # that systems leave behind
_NOTE_STEMS = ("readme", "label", "labels", "classes")
_MOST_NAMED = 50  # skipped files, in a warning


def read_data(
    path: PathLike,
    ports: Sequence[Port],
    stated: Stated | None = None,
    known: Sequence[str] | None = None,
) -> Dataset:
    """The samples in a file or a folder, for a model with these inputs and `known` classes."""
    stated, classes = stated or Stated(), None
    with trying_to("read", path) as source:
        if source.is_dir():
            data, classes = _read_folder(pictures_folder(source), ports, stated)
        else:
            data = read_file(source, ports, stated)
    data = replace(data, files=data.files or [source] * len(data))
    if data.labels is None:
        return data
    labels, classes = class_indices(data.labels, classes, known)
    return replace(data, labels=labels, classes=classes)


def _read_folder(
    folder: Path, ports: Sequence[Port], stated: Stated
) -> tuple[Dataset, list[str] | None]:
    """The samples, and the classes if subfolders name them."""
    skipped, kinds = list[Path](), data_suffixes(ports)
    files, subfolders = _list_folder(folder, kinds, skipped)
    classes = {file: sub.name for sub in subfolders for file in _files_below(sub, kinds, skipped)}
    if classes:  # beside them, a text file lists the samples, and is not one
        skipped += [file for file in files if file.suffix.lower() == ".txt"]
        files = [file for file in files if file.suffix.lower() != ".txt"]
    unheard = {file.suffix.lower() for file in skipped} & {*SOUND_SUFFIXES} - kinds
    if unheard and not (files or classes):
        raise InputError(f"{folder} holds recordings, but {NEEDS_FRONT_END}")
    if skipped:
        names = listed([file.relative_to(folder).as_posix() for file in skipped], _MOST_NAMED)
        message = f"skipped in {folder}, as notes, hidden or of no known kind: {names}"
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    if files and subfolders:
        raise InputError(
            f"{folder} holds both data ({files[0].name}) and folders ({subfolders[0].name}): "
            "keep all files in one folder, or each in its class's"
        )
    if not files and not classes:
        raise InputError(f"{folder} holds no data files or pictures")
    stems = {file.name.partition(".")[0]: file for file in files}
    if len(stems) == len(files) > 1:
        keys = ["x"] if len(ports) == 1 and "x" in stems else [port.name for port in ports]
        if set(keys) <= set(stems) <= {*keys, *LABEL_KEYS}:
            return _read_named(folder, stems, dict(zip(keys, ports, strict=True)), stated), None
    sources = files or list(classes)
    parts = _read_each(folder, sources, ports, stated)
    counts = [len(part) for part in parts]
    joined = Dataset(
        inputs={p.name: np.concatenate([part.inputs[p.name] for part in parts]) for p in ports},
        labels=np.repeat([*classes.values()], counts) if classes else _own_labels(files, parts),
        columns=next((part.columns for part in parts if part.columns), {}),
        files=[file for file, count in zip(sources, counts, strict=True) for _ in range(count)],
    )
    return joined, [sub.name for sub in subfolders] if classes else None


def _own_labels(files: list[Path], parts: list[Dataset]) -> Array | None:
    labelled = [part.labels for part in parts if part.labels is not None]
    if labelled and len(labelled) < len(parts):
        bare = next(file for file, part in zip(files, parts, strict=True) if part.labels is None)
        raise InputError(f"{bare} has no labels, but other files in its folder have")
    return np.concatenate(labelled) if labelled else None


def _read_named(
    folder: Path, files: dict[str, Path], ports: dict[str, Port], stated: Stated
) -> Dataset:
    """A file for each input, and perhaps one of labels."""
    parts = [read_file(files[key], [port], stated) for key, port in ports.items()]
    targets = next((read_array(file) for key, file in files.items() if key not in ports), None)
    inputs = {name: array for part in parts for name, array in part.inputs.items()}
    columns = {name: names for part in parts for name, names in part.columns.items()}
    with container.reading(folder):
        return checked(inputs, targets, columns)


def _read_each(
    folder: Path, files: list[Path], ports: Sequence[Port], stated: Stated
) -> list[Dataset]:
    parts, total = [], 0
    for file in files:
        parts.append(part := read_file(file, ports, stated))
        ports = part.naming(ports)  # so that every file's columns follow the first header
        total += sum(array.nbytes for array in part.inputs.values())
        if total > MAX_DATA_BYTES:
            raise InputError(f"the samples in {folder} take over {MAX_DATA_BYTES:,} bytes")
    return parts


def _list_folder(
    folder: Path, kinds: set[str], skipped: list[Path]
) -> tuple[list[Path], list[Path]]:
    """Its data files and its subfolders, in natural order. The rest join `skipped`."""
    with trying_to("read", folder):
        entries = [e for e in folder.iterdir() if not e.name.lower().startswith(_CLUTTER)]
    entries.sort(key=lambda entry: (natural_order(entry.stem), entry.name))
    pictures = {entry.stem for entry in entries if entry.suffix.lower() in IMAGE_SUFFIXES}
    files, subfolders = list[Path](), list[Path]()
    for entry in entries:
        if entry.name.startswith((".", "__")):
            skipped.append(entry)
        elif entry.is_dir():
            subfolders.append(entry)
        else:
            is_data = entry.suffix.lower() in kinds and not _is_note(entry, pictures)
            (files if is_data else skipped).append(entry)
    return files, subfolders


def _is_note(file: Path, pictures: set[str]) -> bool:
    """A text file may be a note, or say what is in the picture of the same name."""
    if file.suffix.lower() != ".txt":
        return False
    is_named_so = file.stem.lower() in _NOTE_STEMS or file.stem in pictures
    return is_named_so or not holds_a_table(read_bytes(file, MAX_DATA_BYTES))


def _files_below(folder: Path, kinds: set[str], skipped: list[Path]) -> list[Path]:
    files, subfolders = _list_folder(folder, kinds, skipped)
    for sub in subfolders:
        if sub.is_symlink():  # it could lead back up
            skipped.append(sub)
        else:
            files += _files_below(sub, kinds, skipped)
    return files
