"""A frame is a sequence number, a kind, a payload and their CRC-32, in COBS, between zeros."""

import zlib
from typing import NamedTuple

from cobs import cobs

_NOISE_BYTES = 16384  # room for a panic's text and the boot log that follows it


class Frame(NamedTuple):
    sequence: int
    kind: int
    payload: bytes


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


def encode(frame: Frame) -> bytes:
    body = bytes([frame.sequence, frame.kind]) + frame.payload
    return b"\0" + bytes(cobs.encode(body + _crc(body))) + b"\0"


def _decode(stuffed: bytes) -> Frame | None:
    try:
        data = cobs.decode(stuffed)
    except cobs.DecodeError:
        return None
    body, crc = data[:-4], data[-4:]
    return Frame(body[0], body[1], body[2:]) if len(body) >= 2 and crc == _crc(body) else None


class Decoder:
    """Picks the intact frames out of a stream, and keeps the rest to explain a failure."""

    def __init__(self) -> None:
        self._pending = self._rejected = b""

    def feed(self, data: bytes) -> list[Frame | None]:
        """The frames that the bytes complete. None stands for a damaged one, or for a log."""
        *pieces, pending = (self._pending + data).split(b"\0")
        self._pending = pending[-_NOISE_BYTES:]
        frames = []
        for piece in filter(None, pieces):
            frames.append(_decode(piece))
            if frames[-1] is None:
                self._rejected = (self._rejected + piece)[-_NOISE_BYTES:]
        return frames

    @property
    def noise(self) -> bytes:
        return self._rejected + self._pending

    def forget_noise(self) -> None:
        self._rejected = b""
