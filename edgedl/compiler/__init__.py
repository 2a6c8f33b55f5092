"""Compiles a quantized graph to the image that a device runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from edgedl.compiler.fitting import Fitting
from edgedl.compiler.image import ImageWriter, crc_of
from edgedl.compiler.planner import Buffer
from edgedl.compiler.regions import Layout
from edgedl.compiler.schedule import Step
from edgedl.core.graph import Graph, TensorType
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.targets import Target
from edgedl.errors import InputError
from edgedl.ops.base import Call


@dataclass(frozen=True)
class Image:
    data: bytes
    target: Target
    steps: list[Step]
    buffers: list[Buffer]
    layout: Layout
    states: list[TensorType]
    frame_bytes: int  # of an input that the caller keeps outside the arena
    least_arena_bytes: int  # if it does not fit the target: what the smallest plan would take

    @property
    def arena_bytes(self) -> int:
        return self.layout.arena_bytes

    @property
    def psram_bytes(self) -> int:
        return self.layout.psram_bytes

    @property
    def crc(self) -> int:
        return crc_of(self.data)


def compile_graph(
    graph: Graph, target: Target, calls: Mapping[str, Call] | None = None, skew: int = 0
) -> Image:
    """For `verify`, `calls` settles the kernel of some layers, by their names, and each input
    starts `skew` elements after an aligned byte.

    The image may not fit the target: `room.shortage` tells.
    """
    (schedule, layout), least = Fitting(graph, target, calls or {}, skew).best()
    if (needed := layout.arena_bytes + layout.psram_bytes) > MAX_MODEL_BYTES:
        raise InputError(
            f"the model needs {needed:,} bytes of RAM, and the limit is {MAX_MODEL_BYTES:,}"
        )
    frame_bytes = graph.types[schedule.frame].nbytes if schedule.frame else 0
    data = ImageWriter(graph, schedule, layout).write(frame_bytes)
    states = [graph.types[state.input] for state in graph.states]
    return Image(data, target, schedule.steps, schedule.buffers, layout, states, frame_bytes, least)
