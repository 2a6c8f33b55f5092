"""Places buffers in one arena. It knows sizes and lifetimes, and nothing of networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

ALIGNMENT = 16


@dataclass(frozen=True)
class Buffer:
    name: str
    size: int
    first: int  # the step that writes it
    last: int  # the last step that reads it
    # By buffer index: it may overlap that one, if it starts at least this many bytes before it.
    overlaps: dict[int, int] = field(default_factory=dict)


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def plan(buffers: Sequence[Buffer]) -> list[int]:
    """An offset for each buffer: the largest go first, each into the lowest gap."""
    offsets: dict[int, int] = {}
    for index, buffer in sorted(enumerate(buffers), key=lambda item: -item[1].size):
        offset = 0
        for other in sorted(offsets, key=offsets.__getitem__):
            together = buffers[other].first <= buffer.last and buffer.first <= buffers[other].last
            if together and offsets[other] < offset + buffer.size:
                offset = max(offset, aligned(offsets[other] + buffers[other].size))
        offsets[index] = offset
    return [offsets[index] for index in range(len(buffers))]
