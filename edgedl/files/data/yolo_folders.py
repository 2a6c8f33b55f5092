"""Data sets in YOLO's format: for each picture, a text file with a line for each object."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.files import container
from edgedl.files.data.dataset import MAX_DATA_BYTES, are_indices
from edgedl.files.disk import read_bytes
from edgedl.support.text import listed

_SLACK = 0.01  # by which rounding may put a coordinate outside the picture


def pictures_folder(folder: Path) -> Path:
    """Where the pictures are, if this folder holds such a data set. Any other is itself."""
    roots = [folder, *_subfolders(folder)] if folder.name != "images" else [folder.parent]
    sets = [root / "images" for root in roots if any((root / "labels").rglob("*.txt"))]
    parts = [part for s in sets if s.is_dir() for part in _labelled_parts(s) or [s]]
    if len(parts) > 1:
        names = listed([part.as_posix() for part in parts])
        raise InputError(f"{folder} holds several parts of a data set, so name one: {names}")
    return parts[0] if parts else folder


def read_objects(pictures: Sequence[Path]) -> list[Array] | None:
    """For each picture, rows of class, left, top, right and bottom, as shares of its sides.

    One without a file shows nothing. The result is None if that goes for all.
    """
    files = [next(filter(Path.is_file, _label_files(picture)), None) for picture in pictures]
    return [_read(file) if file else np.zeros((0, 5)) for file in files] if any(files) else None


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))


def _labelled_parts(images: Path) -> list[Path]:
    return [part for part in _subfolders(images) if (images.parent / "labels" / part.name).is_dir()]


def _label_files(picture: Path) -> list[Path]:
    """Under `labels` as the picture is under `images`, or else beside it."""
    beside = picture.absolute().with_suffix(".txt")
    images = [folder for folder in beside.parents if folder.name == "images"][:1]
    return [*(f.with_name("labels") / beside.relative_to(f) for f in images), beside]


def _read(file: Path) -> Array:
    text, rows = read_bytes(file, MAX_DATA_BYTES).decode("utf-8-sig", "backslashreplace"), []
    with container.reading(file):
        for number, line in enumerate(text.splitlines(), 1):
            try:
                rows += [_object(np.array(line.split(), float))] if line.strip() else []
            except ValueError as error:
                raise InputError(f"line {number}, {line[:60]!r}: {error}") from error
    return np.unique(np.reshape(rows, (-1, 5)), axis=0)  # Ultralytics drops repeats too


def _object(numbers: Array) -> Array:
    kind, shares = numbers[:1], numbers[1:]
    is_outline = len(shares) >= 6 and len(shares) % 2 == 0
    require(len(shares) == 4 or is_outline, "it must be a class, and x, y, width and height")
    require(are_indices(kind), "its class must be a whole number from 0")
    in_range = np.all(np.abs(shares - 0.5) <= 0.5 + _SLACK)
    require(in_range, "its coordinates must be shares of the picture's sides, from 0 to 1")
    points = shares.reshape(-1, 2)
    if not is_outline:
        points = points[0] + np.outer([-0.5, 0.5], points[1])
    return np.concatenate([kind, points.min(0), points.max(0)])
