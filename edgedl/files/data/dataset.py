"""Samples for a model's inputs, with their labels."""

from __future__ import annotations

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import AccuracyWarning, InputError
from edgedl.support.text import listed

MAX_DATA_BYTES = 1 << 31  # of a file, of an array once unpacked, and of a folder's samples
MAX_CLASSES = 1 << 16


@dataclass(frozen=True)
class Dataset:
    inputs: dict[str, Array]  # by port name, shaped (samples, *port.shape)
    labels: Array | None = None  # each sample's class index
    classes: list[str] | None = None  # by index, where the data names them
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by port name, from a header
    files: list[Path] = field(default_factory=list)  # where each sample is from

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    def head(self, count: int | None) -> Dataset:
        """The first `count` samples, or all for None."""
        inputs = {name: array[:count] for name, array in self.inputs.items()}
        labels = None if self.labels is None else self.labels[:count]
        return replace(self, inputs=inputs, labels=labels, files=self.files[:count])

    def naming(self, ports: Sequence[Port]) -> list[Port]:
        """The ports, with these columns' names where they have none."""
        return [replace(p, columns=p.columns or self.columns.get(p.name)) for p in ports]


def checked(
    inputs: dict[str, Array], targets: Array | None, columns: dict[str, tuple[str, ...]]
) -> Dataset:
    """Its labels may still be the names of classes."""
    counts = {name: len(array) for name, array in inputs.items()}
    if len(set(counts.values())) > 1:
        raise InputError(f"the inputs have different numbers of samples: {counts}")
    labels = None if targets is None else _as_labels(targets, max(counts.values()))
    return Dataset(inputs, labels, columns=columns)


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts 'take2' before 'take10'."""
    parts = re.split(r"(\d{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def class_indices(
    labels: Array, names: list[str] | None = None, known: Sequence[str] | None = None
) -> tuple[Array, list[str] | None]:
    """Indices and class names. `names` are all of the data's classes, and `known` a model's."""
    if labels.dtype.kind != "U":
        return labels, None
    classes = sorted(sorted(set(names or labels.tolist())), key=natural_order)
    are_numbers = all(re.fullmatch(r"\d{1,4}", name) for name in classes)
    own = {_composed(name): number for number, name in [*enumerate(known or ())][::-1]}
    strangers = [name for name in classes if _composed(name) not in own]
    if known and not strangers:
        return np.array([own[_composed(name)] for name in labels.tolist()], np.int64), list(known)
    if are_numbers:
        return labels.astype(np.int64), None
    if len(strangers) < len(classes):
        raise InputError(f"the model has no class {strangers[0]!r}, only {listed(known or ())}")
    _refuse_respellings(classes)
    if classes != sorted(classes):
        warnings.warn(
            f"the classes are numbered in the order {classes}, but Keras and torchvision would "
            f"use {sorted(classes)}: to be sure, name each class by its output's index",
            AccuracyWarning,
            stacklevel=2,
        )
    index = {name: number for number, name in enumerate(classes)}
    return np.array([index[name] for name in labels.tolist()], np.int64), classes


def _composed(name: str) -> str:
    """File systems differ in how they spell an accent."""
    return unicodedata.normalize("NFC", name)


def _refuse_respellings(classes: list[str]) -> None:
    """A second spelling of a class would shift the index of every later one."""
    seen: dict[str, str] = {}
    for name in classes:
        plain = unicodedata.normalize("NFKC", name).rstrip(". ")
        # Letters are classes of their own in either case.
        first = seen.setdefault(plain.casefold() if len(plain) > 1 else plain, name)
        if first != name:
            raise InputError(
                f"the labels {first!a} and {name!a} could be one class or two: "
                "spell them alike, or use class indices"
            )


def _as_labels(targets: Array, samples: int) -> Array | None:
    """Class names or indices, one a sample. None for other targets, such as a regression's."""
    if np.atleast_1d(targets).shape[0] != samples and samples > 1:
        raise InputError(f"there are {samples} samples, but the labels have {targets.shape}")
    rows = targets.reshape(samples, -1)
    if rows.dtype.kind in "US":
        return rows[:, 0].astype(str) if rows.shape[1] == 1 else None
    if rows.dtype.kind not in "biuf" or not are_indices(rows):
        return None
    if rows.shape[1] == 1:
        return rows[:, 0].astype(np.int64)
    is_one_hot = np.all(rows.sum(axis=1) == 1)
    return rows.argmax(axis=1) if is_one_hot else None


def are_indices(values: Array) -> bool:
    values = values.astype(np.float64)
    return bool(np.all((values >= 0) & (values < MAX_CLASSES) & (values == np.floor(values))))
