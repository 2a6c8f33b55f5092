"""The numbers and fields of docs/internals/protocol.md, as in firmware/app/protocol.hpp."""

import struct
from collections.abc import Mapping, Sequence
from enum import IntEnum
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from edgedl.errors import DeviceError, InputError

VERSION = 3
MAX_PAYLOAD = 247

_Choice = TypeVar("_Choice")


class Command(IntEnum):
    HELLO, PART, JOINED, NEXT, DATA, RESET = range(1, 7)
    PUT, GET, DIGEST, LIST, DROP, OPERATORS, CALL, SWEEP, ALIVE = range(7, 16)
    UPLOAD, LOAD, INPUT, RUN, STEP, OUTPUT = range(16, 22)


class Answer(IntEnum):
    DONE, MORE, REFUSED, BUSY, NO_SESSION = range(0x80, 0x85)


class Kind(IntEnum):
    INTEGER, REAL, TEXT, INTEGERS, REALS = range(5)


def count(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + count(value >> 7)


def integer(value: int) -> bytes:
    if not isinstance(value, Integral) or not -(2**31) <= value < 2**31:
        raise InputError(f"{value!r} is not a 32-bit integer")
    return count(2 * int(value) if value >= 0 else -2 * int(value) - 1)


def text(value: str) -> bytes:
    if not isinstance(value, str) or "\0" in value:
        raise InputError(f"{value!r} is not a string without NUL characters")
    return value.encode(errors="replace") + b"\0"


def names(values: Sequence[str]) -> bytes:
    values = [values] if isinstance(values, str) else values
    return count(len(values)) + b"".join(map(text, values))


def parameters(values: Mapping[str, object]) -> bytes:
    """The bag of an operator's parameters. None leaves one out."""
    return b"".join(text(key) + _value(key, v) for key, v in values.items() if v is not None)


def _value(name: str, value: object) -> bytes:
    if isinstance(value, np.dtype | type):
        value = np.dtype(value).name
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str):
        return bytes([Kind.TEXT]) + text(value)
    items: list[Any] = list(value) if isinstance(value, Sequence) else [value]
    if all(isinstance(item, Integral) for item in items):
        one, many, data = Kind.INTEGER, Kind.INTEGERS, b"".join(map(integer, items))
    elif all(isinstance(item, Real) for item in items):
        try:
            one, many, data = Kind.REAL, Kind.REALS, struct.pack(f"<{len(items)}f", *items)
        except (OverflowError, struct.error):
            raise InputError(f"'{name}' is too large for a float32") from None
    else:
        raise InputError(f"'{name}' is not an int, a float, a string or a flat list of numbers")
    return (
        bytes([many]) + count(len(items)) if isinstance(value, Sequence) else bytes([one])
    ) + data


class Reader:
    """Takes the fields of a reply from its front."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def __bool__(self) -> bool:
        return self._at < len(self._data)

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._data) - self._at:
            raise malformed()
        self._at += size
        return self._data[self._at - size : self._at]

    def byte(self) -> int:
        return self.take(1)[0]

    def choice(self, choices: Sequence[_Choice]) -> _Choice:
        index = self.byte()
        if index >= len(choices):
            raise malformed()
        return choices[index]

    def word(self) -> int:
        return int.from_bytes(self.take(4), "little")

    def real(self) -> float:
        return float(struct.unpack("<f", self.take(4))[0])

    def count(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self.byte()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise malformed()

    def integer(self) -> int:
        folded = self.count()
        return folded >> 1 ^ -(folded & 1)

    def text(self) -> str:
        """Up to the next NUL, or to the end."""
        end = self._data.find(0, self._at)
        size = (len(self._data) if end < 0 else end + 1) - self._at
        return self.take(size).removesuffix(b"\0").decode(errors="replace")

    def shape(self) -> tuple[int, ...]:
        return tuple(self.count() for _ in range(self.count()))


def malformed() -> DeviceError:
    return DeviceError("the device sent a malformed reply: run 'edgedl flash' again")
