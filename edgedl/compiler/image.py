"""Writes the bytes that firmware/src/image.hpp reads."""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgedl._runtime import KERNELS, RUNTIME_ID
from edgedl.compiler.planner import ALIGNMENT
from edgedl.compiler.regions import Layout
from edgedl.compiler.schedule import Schedule, Step
from edgedl.compiler.state import Motion
from edgedl.core.graph import Graph, State, TensorType
from edgedl.core.limits import MAX_RANK
from edgedl.core.numerics import DTYPES, ROUNDINGS, Array

_MAGIC = b"EDLI"
_VERSION = 1
_PREFIX = struct.Struct("<4sI")  # magic, and the CRC of all that follows
_HEADER = struct.Struct("<16I")
_TENSOR = struct.Struct(f"<IiBBBbHBB{MAX_RANK}i")
_LAYER = struct.Struct("<3I2HI4I")
_IN_ARENA, _IN_PSRAM, _IN_IMAGE, _IN_FRAME = range(4)

Span = tuple[int, int]  # offset and count


def crc_of(image: bytes) -> int:
    return int(_PREFIX.unpack_from(image)[1])


class _Section:
    """Equal pieces are stored once."""

    def __init__(self, alignment: int) -> None:
        self.content, self._alignment = bytearray(), alignment
        self._offsets: dict[bytes, int] = {}

    def add(self, piece: bytes) -> int:
        if piece not in self._offsets:
            self._offsets[piece] = len(self.content)
            self.content += piece + bytes(-len(piece) % self._alignment)
        return self._offsets[piece]


class ImageWriter:
    def __init__(self, graph: Graph, schedule: Schedule, layout: Layout) -> None:
        self._graph, self._schedule, self._layout = graph, schedule, layout
        self._records, self._constants = _Section(4), _Section(ALIGNMENT)
        self._records.content += bytes(_PREFIX.size + _HEADER.size)

    def write(self, frame_bytes: int) -> bytes:
        graph = self._graph
        layers = self._table([self._layer(step) for step in self._schedule.steps])
        inputs = self._words([self._port(port.value) for port in graph.inputs])
        outputs = self._words([self._port(port.value) for port in graph.outputs])
        states = self._words([at for state in graph.states for at in self._state(state)])
        image = self._records.content + bytes(-len(self._records.content) % ALIGNMENT)
        constants, rounding = len(image), ROUNDINGS.index(graph.rounding)
        image += self._constants.content
        sizes = len(image), self._layout.arena_bytes, self._layout.psram_bytes, frame_bytes
        spans = (*layers, *inputs, *outputs, *states)
        fields = (_VERSION, RUNTIME_ID, *sizes, rounding, constants, *spans)
        _HEADER.pack_into(image, _PREFIX.size, *fields)
        _PREFIX.pack_into(image, 0, _MAGIC, zlib.crc32(image[_PREFIX.size :]))
        return bytes(image)

    def _layer(self, step: Step) -> bytes:
        node, call = step.layer.node, step.call
        kinds = step.layer.inputs + step.layer.outputs
        operands = list(map(self._value, node.inputs + node.outputs, kinds))
        for array in map(np.atleast_1d, call.constants):
            operands.append(self._constant(TensorType(array.shape, array.dtype.name), array))
        return _LAYER.pack(
            KERNELS.index(call.kernel),
            *self._words(operands),
            len(node.inputs),
            len(node.outputs),
            step.is_second,
            *self._words(call.params),
            0 if step.scratch is None else self._layout.offsets[step.scratch],
            call.scratch_bytes,
        )

    def _port(self, name: str) -> int:
        return self._value(self._schedule.states.set_aside.get(name, name), self._graph.types[name])

    def _state(self, state: State) -> tuple[int, int]:
        """Where the last step left it, and its initial value without the zeros at its end."""
        kind = self._graph.types[state.input]
        motion = replace(self._schedule.states.motion(state.input), lag=0)
        start = state.initial.ravel()[: np.flatnonzero(state.initial).max(initial=0) + 1]
        initial = self._constant(replace(kind, shape=start.shape), start)
        return self._variable(state.input, kind, motion), initial

    def _value(self, name: str, kind: TensorType) -> int:
        if name in self._schedule.constants:
            return self._constant(kind, self._schedule.constants[name])
        if name == self._schedule.frame:
            return self._tensor(kind, 0, Motion(), _IN_FRAME)
        return self._variable(name, kind, self._schedule.states.motion(name))

    def _variable(self, name: str, kind: TensorType, motion: Motion) -> int:
        buffer, start = self._schedule.places[name]
        place = _IN_PSRAM if buffer in self._layout.in_psram else _IN_ARENA
        return self._tensor(kind, self._layout.offsets[buffer] + start, motion, place)

    def _constant(self, kind: TensorType, array: Array) -> int:
        return self._tensor(kind, self._constants.add(array.tobytes()), Motion(), _IN_IMAGE)

    def _tensor(self, kind: TensorType, offset: int, motion: Motion, place: int) -> int:
        rank, dtype = len(kind.shape), DTYPES.index(kind.dtype)
        shape = (*kind.shape, *[0] * (MAX_RANK - rank))
        layout = (kind.size, dtype, rank, place, kind.exponent)
        record = _TENSOR.pack(offset, *layout, motion.stride, motion.period - 1, motion.lag, *shape)
        return self._records.add(record)

    def _words(self, words: Sequence[int]) -> Span:
        return self._records.add(struct.pack(f"<{len(words)}i", *words)), len(words)

    def _table(self, records: Sequence[bytes]) -> Span:
        return self._records.add(b"".join(records)), len(records)
