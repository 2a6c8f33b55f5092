"""Compiles a quantized graph to the image that a device runs."""

from dataclasses import dataclass

from edgedl.compiler.image import ImageWriter, crc_of
from edgedl.compiler.planner import Buffer, aligned, plan
from edgedl.compiler.schedule import Schedule, Step
from edgedl.errors import InputError
from edgedl.graph import Graph
from edgedl.limits import MAX_MODEL_BYTES
from edgedl.targets import Isa


@dataclass(frozen=True)
class Image:
    data: bytes
    isa: Isa
    arena_bytes: int
    steps: list[Step]
    buffers: list[Buffer]
    offsets: list[int]  # of the buffers in the arena

    @property
    def crc(self) -> int:
        return crc_of(self.data)


def compile_graph(graph: Graph, isa: Isa) -> Image:
    schedule = Schedule(graph, isa)
    offsets = plan(schedule.buffers)
    ends = (offset + buffer.size for offset, buffer in zip(offsets, schedule.buffers, strict=True))
    arena_bytes = aligned(max(ends))
    if arena_bytes > MAX_MODEL_BYTES:
        raise InputError(
            f"the model needs {arena_bytes:,} bytes of RAM, and the limit is {MAX_MODEL_BYTES:,}"
        )
    data = ImageWriter(graph, schedule, offsets).write(arena_bytes)
    return Image(data, isa, arena_bytes, schedule.steps, schedule.buffers, offsets)
