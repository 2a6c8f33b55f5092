"""Compiles a quantized graph to the image that a device runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from edgedl.compiler.image import ImageWriter, crc_of
from edgedl.compiler.planner import Buffer, aligned, plan
from edgedl.compiler.schedule import Schedule, Step
from edgedl.core.graph import Graph, TensorType
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.targets import Target
from edgedl.errors import InputError
from edgedl.ops.base import Call


@dataclass(frozen=True)
class Image:
    data: bytes
    target: Target
    arena_bytes: int
    steps: list[Step]
    buffers: list[Buffer]
    offsets: list[int]  # of the buffers in the arena
    states: list[TensorType]
    frame_bytes: int  # of an input that the caller keeps outside it

    @property
    def crc(self) -> int:
        return crc_of(self.data)


def compile_graph(graph: Graph, target: Target, calls: Mapping[str, Call] | None = None) -> Image:
    """`calls` settles the kernel of some layers, by their names."""
    schedule = Schedule(graph, target, calls)
    offsets = plan(schedule.buffers)
    ends = (offset + buffer.size for offset, buffer in zip(offsets, schedule.buffers, strict=True))
    arena_bytes = aligned(max(ends))
    if arena_bytes > MAX_MODEL_BYTES:
        raise InputError(
            f"the model needs {arena_bytes:,} bytes of RAM, and the limit is {MAX_MODEL_BYTES:,}"
        )
    frame_bytes = graph.types[schedule.frame].nbytes if schedule.frame else 0
    data = ImageWriter(graph, schedule, offsets).write(arena_bytes, frame_bytes)
    states = [graph.types[state.input] for state in graph.states]
    return Image(
        data, target, arena_bytes, schedule.steps, schedule.buffers, offsets, states, frame_bytes
    )
