"""Requests that run exactly once, over a wire that loses, damages and repeats bytes."""

import secrets
import time
from abc import ABC, abstractmethod

from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.devices import diagnosis
from edgedl.devices.framing import Decoder, Frame, encode
from edgedl.devices.packing import Packer
from edgedl.devices.protocol import MAX_PAYLOAD, Answer, Command, Reader, malformed
from edgedl.errors import DeviceError, InputError
from edgedl.support.text import printable

# In seconds. A busy device shows a sign of life every 0.1 s, and a frame takes 0.022 s on a UART.
_RETRY_AFTER_SILENCE = 0.25
_RETRY_AFTER_DAMAGE = 0.05
_LONGEST_SILENCE = 8.0
_LONGEST_COMMAND = 600.0


class OutOfMemory(InputError):
    """The device has no room for a tensor or a model."""


class Transport(ABC):
    @abstractmethod
    def send(self, data: bytes) -> None: ...

    @abstractmethod
    def receive(self) -> bytes:
        """Whatever has arrived, after a short wait at most."""

    @abstractmethod
    def close(self) -> None: ...

    def now(self) -> float:
        return time.monotonic()


class Link:
    def __init__(self, name: str, transport: Transport) -> None:
        self.bytes_moved = 0
        self._name = name
        self._transport: Transport | None = transport
        self._decoder = Decoder()
        self._packer = Packer()
        self._sequence = 0

    def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            transport.close()

    def greet(self) -> Reader:
        """Opens a session. Its random token tells the greeting from an earlier host's."""
        token = secrets.token_bytes(4)
        return Reader(self._exchange(Command.HELLO, token).payload.removeprefix(token))

    def request(self, command: Command, fields: bytes = b"", data: bytes = b"") -> Reader:
        """Runs a command. The device stores `data` as it comes, so it may be of any length."""
        try:
            data, room = self._packer.pack(data), max(MAX_PAYLOAD - len(fields), 0)
            reply = self._message(command, fields + data[:room])
            for start in range(room, len(data), MAX_PAYLOAD):
                self._message(Command.DATA, data[start : start + MAX_PAYLOAD])
        except BaseException:  # a refusal, or Ctrl-C
            self._packer.forget()
            raise
        return Reader(reply)

    def _message(self, command: Command, payload: bytes) -> bytes:
        if len(payload) > MAX_PAYLOAD:
            whole, size = bytes([command]) + payload, MAX_PAYLOAD - 1
            for start in range(0, len(whole), size):
                self._exchange(Command.PART, bytes([start == 0]) + whole[start : start + size])
            command, payload = Command.JOINED, b""
        answer = self._exchange(command, payload)
        reply = bytearray(answer.payload)
        while answer.kind == Answer.MORE:
            if len(answer.payload) != MAX_PAYLOAD or len(reply) > 2 * MAX_MODEL_BYTES:
                raise malformed()
            answer = self._exchange(Command.NEXT, b"")
            reply += answer.payload
        return bytes(reply)

    def _exchange(self, command: Command, payload: bytes) -> Frame:
        if self._transport is None:
            raise DeviceError(f"the connection to {self._name} is closed")
        self._sequence = (self._sequence + 1) % 256
        try:
            answer = self._await_answer(self._transport, Frame(self._sequence, command, payload))
        except DeviceError as error:
            self.close()
            raise diagnosis.panic(self._name, self._decoder.noise) or error from None
        self._decoder.forget_noise()
        if answer.kind == Answer.REFUSED:
            cause = printable(answer.payload.decode(errors="replace"))
            raise (OutOfMemory if "out of memory" in cause else InputError)(cause)
        return answer

    def _await_answer(self, transport: Transport, request: Frame) -> Frame:
        greeting, echoes = request.kind == Command.HELLO, False
        retry_at = self._send(transport, request)
        started = heard = transport.now()
        while True:
            data = transport.receive()
            self.bytes_moved += len(data)
            now = transport.now()
            for frame in self._decoder.feed(data):
                if frame is None:
                    retry_at = min(retry_at, now + _RETRY_AFTER_DAMAGE)
                elif frame.kind < Answer.DONE:
                    echoes = True
                elif frame.sequence != request.sequence or (
                    greeting and not frame.payload.startswith(request.payload)
                ):
                    continue
                elif frame.kind == Answer.BUSY:
                    heard, retry_at = now, now + _RETRY_AFTER_SILENCE
                elif frame.kind == Answer.NO_SESSION:
                    raise diagnosis.restart(self._name, self._decoder.noise)
                else:
                    return frame
            if now - heard > _LONGEST_SILENCE:
                if greeting:
                    raise diagnosis.no_greeting(self._name, self._decoder.noise, echoes)
                raise diagnosis.no_answer(self._name, self._decoder.noise, _LONGEST_SILENCE)
            if now - started > _LONGEST_COMMAND:
                raise DeviceError(
                    f"{self._name} has run one command for {_LONGEST_COMMAND:g} s: "
                    "reset it, and look for an endless loop in a plugin"
                )
            if now >= retry_at:
                retry_at = self._send(transport, request)

    def _send(self, transport: Transport, request: Frame) -> float:
        """Returns when to send it again."""
        wire = encode(request)
        self.bytes_moved += len(wire)
        transport.send(wire)
        return transport.now() + _RETRY_AFTER_SILENCE
