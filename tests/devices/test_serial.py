"""Each way in which a serial device fails is told apart."""

import errno
import os
import socket
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import serial

import edgedl
from edgedl import DeviceError
from edgedl.devices import Device, link, serial_ports
from edgedl.devices.framing import Decoder, encode
from edgedl.devices.native import NativeTransport
from tests.support.wires import BOOT_LOG, Wire

PANIC = b"Guru Meditation Error: Core  0 panic'ed (Load access fault).\r\nMEPC : 0x42001234\x07\r\n"
needs_pty = pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs pseudo-terminals")


class Board:
    """The native app behind a pseudo-terminal. It is deaf to what comes while it boots."""

    def __init__(self):
        self.end, self.user_end = os.openpty()
        self.port = os.ttyname(self.user_end)
        self.unplug_at_next_request = False
        self.thread = threading.Thread(target=self.serve)
        self.thread.start()

    def serve(self):
        app = NativeTransport()
        with os.fdopen(self.end, "r+b", 0) as wire:
            try:
                wire.read(256)
                wire.write(BOOT_LOG)
                while (data := wire.read(256)) and not self.unplug_at_next_request:
                    app.send(data)
                    wire.write(app.receive())
            except OSError:  # the user's end has closed
                pass


@pytest.fixture
def board():
    board = Board()
    yield board
    os.close(board.user_end)
    board.thread.join()


@needs_pty
def test_every_byte_passes_a_terminal_after_a_reset(board):
    with edgedl.connect(board.port) as device:
        device.put("x", np.arange(256, dtype="uint8"))
        assert device.get("x").numpy().tolist() == list(range(256))


@needs_pty
def test_a_busy_port(board):
    with edgedl.connect(board.port), pytest.raises(DeviceError, match="busy: close the serial"):
        edgedl.connect(board.port)
    serial_ports.check_access(board.port)


@needs_pty
def test_unplugged_mid_run(board):
    with edgedl.connect(board.port) as device:
        board.unplug_at_next_request = True
        with pytest.raises(DeviceError, match="unplugged"):
            device.list()


def test_names_that_lead_nowhere(tmp_path):
    (tmp_path / "file").touch()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for name, cause in [
            (tmp_path / "ttyUSB9", "no such port"),
            (tmp_path / "file", "cannot be used as a serial port"),
            (tmp_path, "cannot be used as a serial port"),
            ("carrier-pigeon://home", "cannot be used as a serial port"),
            ("socket://127.0.0.1", "cannot be used as a serial port"),
            (f"socket://127.0.0.1:{unheard.getsockname()[1]}", "nothing is listening"),
        ]:
            with pytest.raises(DeviceError, match=cause):
                edgedl.connect(name)


def test_no_permission(monkeypatch):
    def refuse(port):
        raise serial.SerialException(errno.EACCES, "could not open port")

    monkeypatch.setattr(serial.Serial, "open", refuse)  # root, who may run this, is never refused
    with pytest.raises(DeviceError, match="no permission"):
        edgedl.connect("ttyUSB0")


def test_an_echo_is_other_firmware(monkeypatch):
    monkeypatch.setattr(link, "_LONGEST_SILENCE", 0.1)
    with pytest.raises(DeviceError, match="other firmware"):
        edgedl.connect("loop://")


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        (b"", "is silent"),
        (BOOT_LOG + b"Hello world!\r\n", r"(?s)other firmware: run 'edgedl flash.*Hello world!"),
        (bytes(range(128, 256)), "other firmware"),
        (b"boot:0x5 (DOWNLOAD(USB/UART0/1))\r\nwaiting for download\r\n", "download mode"),
        (BOOT_LOG + PANIC, r"(?s)panicked.*Load access fault.*0x42001234\\x07"),
        (b"E BOD: Brownout detector was triggered\r\n", "power supply"),
    ],
)
def test_a_device_that_never_greets(printed, cause):
    wire = Wire()
    wire.receive = lambda: printed
    with pytest.raises(DeviceError, match=cause):
        Device("board", wire)


@pytest.mark.parametrize(
    ("offset", "cause"), [(4, "protocol version 2.*flash"), (5, "has runtime .*flash")]
)
def test_another_version(offset, cause):
    def altered():
        (frame,) = Decoder().feed(wire.app.receive())
        payload = bytearray(frame.payload)
        payload[offset] ^= 1
        return encode(frame._replace(payload=bytes(payload)))

    wire = Wire()
    wire.receive = altered
    with pytest.raises(DeviceError, match=cause):
        Device("board", wire)


@pytest.mark.parametrize(
    ("printed", "restarts", "cause"),
    [
        (b"", False, "stopped answering"),
        (BOOT_LOG, True, "restarted"),
        (PANIC, False, r"(?s)panicked.*Load access fault"),
        (PANIC + BOOT_LOG, True, r"(?s)panicked.*Load access fault"),
    ],
)
def test_a_device_that_fails_mid_run(printed, restarts, cause):
    wire, log = Wire(), [printed]
    device = Device("board", wire)
    wire.app = NativeTransport()
    wire.receive = lambda: log.pop() if log else wire.app.receive() * restarts
    with pytest.raises(DeviceError, match=cause):
        device.list()


def test_likely_ports_are_preferred(monkeypatch):
    ports = [
        SimpleNamespace(device=name, description="", vid=vendor)
        for name, vendor in [("built-in", None), ("printer", 0x03F0), ("c3", 0x303A)]
    ]
    monkeypatch.setattr(serial_ports, "comports", lambda: ports)
    assert [port.device for port in serial_ports.candidates()] == ["c3"]
    ports.pop()
    assert [port.device for port in serial_ports.candidates()] == ["printer"]
