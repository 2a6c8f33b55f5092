"""Reads a FlatBuffer's tables by slot number, for a schema that has no generated code."""

from __future__ import annotations

import numpy as np
from flatbuffers.table import Table

from edgedl.core.numerics import Array
from edgedl.errors import require

_REFERENCE_BYTES = 4
# Tables may share their parts, so a small file could otherwise describe an endless one.
_READS_PER_BYTE = 4


class FlatTable:
    """An absent table behaves as one whose fields are all absent."""

    def __init__(self, table: Table | None, allowance: list[int]) -> None:
        self._table = table
        self._allowance = allowance  # bytes that the file's tables may still hand out

    @classmethod
    def root(cls, payload: bytes) -> FlatTable:
        table = Table(payload, Table(payload, 0).Indirect(0))
        return cls(table, [_READS_PER_BYTE * len(payload)])

    def __bool__(self) -> bool:
        return self._table is not None

    def scalar(self, slot: int, dtype: str) -> int | float:
        position = self._position(slot)
        return self._read(position, dtype, 1).item() if position else 0

    def integer(self, slot: int, dtype: str = "int32") -> int:
        return int(self.scalar(slot, dtype))

    def vector(self, slot: int, dtype: str, items_per_entry: int = 1) -> Array:
        start = self._target(slot)
        return self._vector(start, dtype, items_per_entry) if start else np.empty(0, dtype)

    def text(self, slot: int) -> str:
        return _decoded(self.vector(slot, "uint8"))

    def texts(self, slot: int) -> list[str]:
        return [_decoded(self._vector(start, "uint8")) for start in self._targets(slot)]

    def table(self, slot: int) -> FlatTable:
        return self._at(self._target(slot))

    def tables(self, slot: int) -> list[FlatTable]:
        return [self._at(start) for start in self._targets(slot)]

    def _position(self, slot: int) -> int:
        if self._table is None:
            return 0
        offset = self._table.Offset(4 + 2 * slot)
        return offset and self._table.Pos + offset

    def _target(self, slot: int) -> int:
        position = self._position(slot)
        return position and position + int(self._read(position, "uint32", 1)[0])

    def _targets(self, slot: int) -> list[int]:
        distances = self.vector(slot, "uint32")
        places = self._target(slot) + _REFERENCE_BYTES * np.arange(1, len(distances) + 1)
        return (places + distances).tolist()

    def _at(self, position: int) -> FlatTable:
        table = Table(self._payload, position) if position else None
        return FlatTable(table, self._allowance)

    @property
    def _payload(self) -> bytes:
        return self._table.Bytes if self._table else b""

    def _vector(self, start: int, dtype: str, items_per_entry: int = 1) -> Array:
        entries = int(self._read(start, "uint32", 1)[0])
        return self._read(start + _REFERENCE_BYTES, dtype, entries * items_per_entry)

    def _read(self, position: int, dtype: str, count: int) -> Array:
        array = np.frombuffer(self._payload, np.dtype(dtype).newbyteorder("<"), count, position)
        self._allowance[0] -= array.nbytes
        require(self._allowance[0] >= 0, "it is damaged: its parts overlap")
        return array


def _decoded(characters: Array) -> str:
    return characters.tobytes().decode(errors="replace")
