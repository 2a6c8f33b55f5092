"""Stand-ins for what lies between the host and the verifier app."""

import random

from edgedl.devices.link import Transport
from edgedl.devices.native import NativeTransport

BOOT_LOG = (
    b"ESP-ROM:esp32c3-api1-20210207\r\nrst:0x1 (POWERON),boot:0xc (SPI_FAST_FLASH_BOOT)\r\n"
    b"\x1b[0;32mI (30) boot: ESP-IDF v5.5 2nd stage bootloader\x1b[0m\r\n"
)


class Wire(Transport):
    """Leads to the native app, and has a clock of its own, so that waiting takes no time."""

    def __init__(self, app=None):
        self.app = app or NativeTransport()
        self.sent = []
        self.clock = 0.0

    def send(self, data):
        self.sent.append(data)
        self.app.send(data)

    def receive(self):
        return self.app.receive()

    def now(self):
        self.clock += 0.005
        return self.clock

    def close(self):
        pass


class FaultyWire(Wire):
    """Spoils the share `rate` of the writes in each direction, and receives in pieces."""

    def __init__(self, seed, rate):
        super().__init__()
        self.random, self.rate = random.Random(seed), rate
        self.arrived = BOOT_LOG
        self.earlier = {"in": [b""], "out": [b""]}

    def spoil(self, data, direction):
        if not data or self.random.random() >= self.rate:
            self.earlier[direction] = [*self.earlier[direction][-20:], data]
            return data
        at = self.random.randrange(len(data))
        head, byte, tail = data[:at], data[at], data[at + 1 :]
        return self.random.choice(
            [
                b"",
                head,
                head + tail,
                head + bytes([byte, byte]) + tail,
                head + bytes([byte ^ 1 << self.random.randrange(8)]) + tail,
                head + BOOT_LOG + data[at:],
                BOOT_LOG + data,
                data + data,
                data + self.random.choice(self.earlier[direction]),
            ]
        )

    def send(self, data):
        super().send(self.spoil(data, "out")[:256])  # the receive buffer drops the rest
        self.arrived += self.spoil(self.app.receive(), "in")

    def receive(self):
        size = self.random.randrange(1, 300)
        piece, self.arrived = self.arrived[:size], self.arrived[size:]
        return piece
