"""Lays a schedule's buffers out in the arena, and in PSRAM what the arena has no room for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgedl.compiler.planner import Buffer, aligned, crowding, plan
from edgedl.compiler.schedule import Schedule


@dataclass(frozen=True)
class Layout:
    offsets: list[int]  # of each buffer, in its region
    arena_bytes: int
    in_psram: frozenset[int] = frozenset()  # buffers' indices
    psram_bytes: int = 0


def lay_out(schedule: Schedule, in_psram: frozenset[int] = frozenset()) -> Layout:
    buffers = schedule.buffers
    offsets, sizes = [0] * len(buffers), []
    for members in (sorted(set(range(len(buffers))) - in_psram), sorted(in_psram)):
        for index, offset in zip(members, plan(_only(buffers, members)), strict=True):
            offsets[index] = offset
        sizes.append(aligned(max((offsets[i] + buffers[i].size for i in members), default=0)))
    return Layout(offsets, sizes[0], in_psram, sizes[1])


def least_busy(schedule: Schedule, limit: int) -> frozenset[int]:
    """The buffers that find no room in `limit` bytes, if those whose bytes are used most go first.

    Scratch always stays.
    """
    buffers, uses = schedule.buffers, schedule.uses
    scratches = (step.scratch for step in schedule.steps if step.scratch is not None)
    staying = {index: buffers[index] for index in scratches}
    values = set(range(len(buffers))) - set(staying)
    for index in sorted(values, key=lambda i: (-uses[i] / buffers[i].size, buffers[i].size)):
        staying[index] = buffers[index]
        if crowding(staying).max() > limit:
            del staying[index]
    return frozenset(values - set(staying))


def _only(buffers: Sequence[Buffer], members: Sequence[int]) -> list[Buffer]:
    number = {old: new for new, old in enumerate(members)}
    return [
        replace(b, overlaps={number[i]: lead for i, lead in b.overlaps.items() if i in number})
        for b in (buffers[index] for index in members)
    ]
