"""Shortens bulk data, for firmware/app/unpacker.hpp.

After the byte A7, 0 stands for A7 itself, and 1 to 63 for that many zeros. A higher byte and the
next one repeat some of the last 4,096 bytes that were sent: the suite's small images are much
alike. Their first 4 bits are the length, or 4 if a third byte gives it. The rest is the distance.
"""

import re

_ESCAPE = b"\xa7"
_HISTORY_BYTES = 4096
_SHORTEST_COPY, _LONGEST_COPY = 5, 255
_LENGTH_FOLLOWS = 4
_ZEROS = re.compile(b"(\0{3,63})")


class Packer:
    def __init__(self) -> None:
        self._history = b""

    def forget(self) -> None:
        """For when the device may not have taken all that it was sent."""
        self._history = b""

    def pack(self, data: bytes) -> bytes:
        at = literal = len(self._history)
        known, parts = self._history + data, []
        # Weights and samples have few repeats, and searching them would take long.
        while at < len(known) and len(data) <= _HISTORY_BYTES:
            distance, length = _longest_copy(known, at)
            if length and len(code := _copy(distance, length)) < len(
                _plain(known[at : at + length])
            ):
                parts += [_plain(known[literal:at]), code]
                literal = at + length
            at += max(length, 1)
        self._history = known[-_HISTORY_BYTES:]
        return b"".join([*parts, _plain(known[literal:])])


def _copy(distance: int, length: int) -> bytes:
    first, rest = (length, b"") if length < 16 else (_LENGTH_FOLLOWS, bytes([length]))
    return _ESCAPE + (first << 12 | distance % _HISTORY_BYTES).to_bytes(2, "big") + rest


def _longest_copy(known: bytes, at: int) -> tuple[int, int]:
    """Its distance and length, or zeros. It may run on into the bytes that it makes."""
    distance, found, length = 0, 0, _SHORTEST_COPY
    earliest, longest = max(at - _HISTORY_BYTES, 0), min(_LONGEST_COPY, len(known) - at)
    while length <= longest:
        start = known.rfind(known[at : at + length], earliest, at + length - 1)
        if start < 0:
            break
        while length < longest and known[start + length] == known[at + length]:
            length += 1
        distance, found, length = at - start, length, length + 1
    return distance, found


def _plain(data: bytes) -> bytes:
    parts = _ZEROS.split(data)
    return b"".join(
        _ESCAPE + bytes([len(part)]) if index % 2 else part.replace(_ESCAPE, _ESCAPE + b"\0")
        for index, part in enumerate(parts)
    )
