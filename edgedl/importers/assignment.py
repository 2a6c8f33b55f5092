"""Assignment to fixed positions of a value, as slices and joins."""

import math
from itertools import pairwise

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.passes.builder import Builder

_MAX_PIECES = 4  # beyond these, one gather is the smaller


def assign(
    builder: Builder, name: str, x: str, places: Array, updates: str, op: str | None = None
) -> str:
    """`x.flat[places] = updates`, or with `op`, that operator's result of the old and the new."""
    shape, places = builder.shape(x), places.ravel()
    count = math.prod(builder.shape(updates))
    require(len(places) == count, f"it has {count} updates for {len(places)} places")
    require(not op or len(np.unique(places)) == count, "it updates one place several times")
    positions = _as_block(places, shape)
    if positions is None:
        x, positions = emit.reshape(builder, name, x, [math.prod(shape)]), [places]
    updates = emit.reshape(builder, name, updates, [len(along) for along in positions])
    if op:
        old = x
        for axis, along in enumerate(positions):
            old = _pick(builder, name, old, axis, along)
        updates = builder.add(op, name, [old, updates])
    return emit.reshape(builder, name, _place(builder, name, x, positions, updates), shape)


def _as_block(places: Array, shape: emit.Ints) -> list[Array] | None:
    """The positions along each axis, if the places are all their combinations in order."""
    positions = [
        along[np.sort(np.unique(along, return_index=True)[1])]
        for along in np.unravel_index(places, shape)
    ]
    if math.prod(map(len, positions)) != len(places):
        return None
    in_order = np.ravel_multi_index(np.ix_(*positions), shape).ravel()
    return positions if np.array_equal(in_order, places) else None


def _place(
    builder: Builder, name: str, x: str, positions: list[Array], updates: str, axis: int = 0
) -> str:
    """Writes the block, one axis at a time. Along the axes before `axis`, x is cut to it."""
    if axis == len(positions):
        return updates
    size, along = builder.shape(x)[axis], positions[axis]
    inner = _pick(builder, name, x, axis, along)
    inner = _place(builder, name, inner, positions, updates, axis + 1)
    sources = np.arange(size)  # in x, or from size + 1 on in the new part
    sources[along] = size + 1 + np.arange(len(along))
    ends = [0, *np.flatnonzero(np.diff(sources) != 1) + 1, size]
    if len(ends) - 1 > _MAX_PIECES:
        both = builder.add("concat", name, [x, inner], axis=axis)
        return emit.gather(builder, name, both, axis, sources - (sources > size))
    pieces = [
        _pick(builder, name, x if run[0] < size else inner, axis, run % (size + 1))
        for run in (sources[start:end] for start, end in pairwise(ends))
    ]
    return builder.add("concat", name, pieces, axis=axis) if len(pieces) > 1 else pieces[0]


def _pick(builder: Builder, name: str, x: str, axis: int, positions: Array) -> str:
    if x in builder.graph.constants:
        return builder.constant(name, builder.graph.constants[x].take(positions, axis))
    first, steps = int(positions[0]), np.unique(np.diff(positions)).tolist() or [1]
    if len(steps) > 1 or steps == [0]:
        return emit.gather(builder, name, x, axis, positions)
    evenly = range(first, first + len(positions) * steps[0], steps[0])
    return emit.select(builder, name, x, {axis: evenly})
