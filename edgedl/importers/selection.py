"""Converters that pick entries by their values, or by computed indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgedl.importers import emit, integers
from edgedl.importers.site import FloatSite


def top_k(site: FloatSite[Any], count: int, axis: int, lowest: bool = False) -> list[str]:
    """The values and their indices."""
    x = site.real()
    indices = site.add("top_k", x, axis=axis, count=count, lowest=int(lowest))
    return [take_along(site, x, indices, axis), indices]


def take_along(site: FloatSite[Any], x: str, indices: str, axis: int) -> str:
    """As NumPy's `take_along_axis`, for indices that are not negative."""
    shape, wanted = site.builder.shape(x), site.builder.shape(indices)
    if math.prod(shape) > shape[axis]:
        others = list(np.indices(wanted, sparse=True))
        others[axis] = np.zeros([1] * len(wanted), int)
        firsts = integers.constant(site, np.ravel_multi_index(others, shape))
        step = integers.constant(site, math.prod(shape[axis + 1 :]))
        indices = integers.apply(site, "add", integers.apply(site, "mul", indices, step), firsts)
    return site.add("take", _reshaped(site, x, [math.prod(shape)]), indices, axis=0)


def take_at(site: FloatSite[Any], x: str, places: str) -> str:
    """As GatherND: each row of `places` has an index for each of the first axes."""
    shape, (*rows, count) = site.builder.shape(x), site.builder.shape(places)
    flat = integers.constant(site, 0)
    for axis, index in enumerate(
        emit.split(site.builder, site.name, places, len(rows), [1] * count)
    ):
        flat = integers.apply(site, "mul", flat, integers.constant(site, shape[axis]))
        flat = integers.apply(site, "add", flat, from_front(site, index, shape[axis]))
    table = _reshaped(site, x, [math.prod(shape[:count]), *shape[count:]])
    return site.add("take", table, _reshaped(site, flat, rows or [1]), axis=0)


def from_front(site: FloatSite[Any], indices: str, size: int) -> str:
    """A negative index counts from the end."""
    is_negative = integers.apply(site, "less", indices, integers.constant(site, 0))
    lift = integers.apply(site, "mul", is_negative, integers.constant(site, size))
    return integers.apply(site, "add", indices, lift)


def _reshaped(site: FloatSite[Any], x: str, shape: Sequence[int]) -> str:
    return emit.reshape(site.builder, site.name, x, shape)
