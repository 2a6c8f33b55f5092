"""Places buffers in one arena. It knows sizes, lifetimes and overlap rules, and no networks.

Finding the smallest arena is NP-hard. So the planner places the buffers one by one, each where the
arena grows least, tries that in a few orders, and keeps the best result.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from edgedl.core.numerics import Array

ALIGNMENT = 16


@dataclass(frozen=True)
class Buffer:
    name: str
    size: int
    first: int  # the step that writes it
    last: int  # the last step that reads it
    # By buffer index: it may overlap that one, if it starts exactly this many bytes before it.
    # Such a lead is a multiple of the alignment.
    overlaps: dict[int, int] = field(default_factory=dict)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def plan(buffers: Sequence[Buffer]) -> list[int]:
    """An offset for each buffer."""
    if not buffers:
        return []
    layouts = (
        _Layout(buffers, order, eager) for order in _orders(buffers) for eager in (True, False)
    )
    best = min(layouts, key=lambda layout: layout.high - layout.low)
    offsets: list[int] = (best.offsets - best.low).tolist()
    assert not clashes(buffers, offsets), "the memory plan is unsound"
    return offsets


def crowding(buffers: Mapping[int, Buffer]) -> Array:
    """For each step, about the least that any plan of these buffers needs. Keys are indices."""
    live = _live_bytes(buffers.values())
    for buffer in (buffer for buffer in buffers.values() if buffer.overlaps):
        savings = [
            (min(buffer.size - lead, buffers[other].size), buffers[other].last)
            for other, lead in buffer.overlaps.items()
            if other in buffers
        ]
        shared, until = max(savings, default=(0, 0))
        live[buffer.first : until + 1] -= max(shared, 0)
    return live


def _live_bytes(buffers: Collection[Buffer]) -> Array:
    live = np.zeros(max(buffer.last for buffer in buffers) + 1, np.int64)
    for buffer in buffers:
        live[buffer.first : buffer.last + 1] += buffer.size
    return live


def clashes(buffers: Sequence[Buffer], offsets: Sequence[int]) -> list[tuple[int, int]]:
    """The pairs of buffers that hold the same byte at the same step, with no rule to allow it."""
    first, last, starts, ends = np.array(
        [(b.first, b.last, at, at + b.size) for b, at in zip(buffers, offsets, strict=True)]
    ).T

    def may_lead(one: int, other: int) -> bool:
        return buffers[one].overlaps.get(other) == offsets[other] - offsets[one]

    return [
        (one, other)
        for one in range(len(buffers))
        for other in np.flatnonzero(
            (first <= last[one])
            & (first[one] <= last)
            & (starts < ends[one])
            & (starts[one] < ends)
        ).tolist()
        if one < other and not may_lead(one, other) and not may_lead(other, one)
    ]


def _orders(buffers: Sequence[Buffer]) -> Iterator[list[int]]:
    """The largest first, those of the most crowded step first, and in the order of use."""
    indices, live = range(len(buffers)), _live_bytes(buffers)
    by_size = sorted(indices, key=lambda i: -buffers[i].size)
    yield by_size
    yield sorted(by_size, key=lambda i: -live[buffers[i].first : buffers[i].last + 1].max())
    yield sorted(by_size, key=lambda i: buffers[i].first)


class _Layout:
    """It grows at both ends, since a buffer that overlaps another starts before it."""

    def __init__(self, buffers: Sequence[Buffer], order: list[int], eager: bool) -> None:
        """An `eager` layout overlaps buffers even where it has room not to."""
        self._first, self._last, self._sizes = np.array(
            [(buffer.first, buffer.last, aligned(buffer.size)) for buffer in buffers], np.int64
        ).T
        self._placed = np.zeros(len(buffers), bool)
        # For each buffer, the distance from each partner at which it may overlap that one.
        self._partners: list[dict[int, int]] = [{} for _ in buffers]
        for index, buffer in enumerate(buffers):
            for other, lead in buffer.overlaps.items():
                self._partners[index][other], self._partners[other][index] = -lead, lead
        self.offsets = np.zeros(len(buffers), np.int64)
        self.low = self.high = 0
        for index in order:
            self._place(index, eager)

    def _place(self, index: int, eager: bool) -> None:
        together = (self._first <= self._last[index]) & (self._first[index] <= self._last)
        others = np.flatnonzero(self._placed & together)
        size = int(self._sizes[index])
        apart, overlapping = self._places_apart(size, others), self._overlapping(index, others)
        offset = min(
            overlapping + apart if eager else apart + overlapping,
            key=lambda at: max(self.high, at + size) - min(self.low, at),
        )
        self.offsets[index], self._placed[index] = offset, True
        self.low, self.high = min(self.low, offset), max(self.high, offset + size)

    def _places_apart(self, size: int, others: Array) -> list[int]:
        """In the lowest gap that is large enough, or below all the others."""
        if not len(others):
            return [self.low]
        others = others[np.argsort(self.offsets[others])]
        starts = self.offsets[others]
        gaps = np.maximum.accumulate(np.append(self.low, starts + self._sizes[others]))
        roomy = np.append(starts - gaps[:-1] >= size, True)
        return [int(gaps[roomy.argmax()]), int(starts[0]) - size]

    def _overlapping(self, index: int, others: Array) -> list[int]:
        """Where it overlaps a partner as the rule demands, and nothing else."""
        starts, partners = self.offsets[others], self._partners[index]
        ends = starts + self._sizes[others]
        places = {
            other: int(self.offsets[other]) + distance
            for other, distance in partners.items()
            if self._placed[other]
        }

        def is_free(at: int) -> bool:
            met = others[(starts < at + self._sizes[index]) & (at < ends)]
            return all(places.get(other) == at for other in met.tolist())

        return list(filter(is_free, places.values()))
