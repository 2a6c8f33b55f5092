"""Settles the names of a model's classes."""

import os
from collections.abc import Sequence
from contextlib import suppress

from edgedl.core.graph import Graph
from edgedl.errors import InputError, require
from edgedl.files.disk import PathLike
from edgedl.files.labels import checked_labels, read_labels
from edgedl.stages.yolo_heads import Heads
from edgedl.support.text import listed


def class_names(
    given: PathLike | Sequence[str] | None, noted: object, network: Heads | Graph
) -> tuple[str, ...] | None:
    """The user's, or else those that the model's file has `noted`, if they fit."""
    if given is None:
        with suppress(InputError):
            return _fitting(checked_labels(noted), network)
        return None
    names = read_labels(given) if isinstance(given, str | os.PathLike) else checked_labels(given)
    return _fitting(names, network)


def _fitting(names: tuple[str, ...], network: Heads | Graph) -> tuple[str, ...]:
    if isinstance(network, Heads):
        fits, found = len(names) == network.classes, f"has {network.classes}"
    else:
        shapes = [port.shape for port in network.outputs]
        counts = {size for shape in shapes for size in shape if size > 1} or {1, 2}
        gives_indices = any(network.types[port.value].is_integer for port in network.outputs)
        fits, found = gives_indices or len(names) in counts, f"gives {', '.join(map(str, shapes))}"
    require(
        fits, f"the labels name {len(names)} classes ({listed(names, 4)}), but the model {found}"
    )
    return names
