"""Serial ports and pyserial URLs: finding them, opening them, and saying why that failed."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import serial
from serial.tools.list_ports import comports

from edgedl.devices.link import Transport
from edgedl.errors import DeviceError

BAUD_RATE = 115200
# Espressif's own USB, then the bridges on its boards: Silicon Labs, WCH and FTDI.
_VENDORS = {0x303A, 0x10C4, 0x1A86, 0x0403}


class Candidate(NamedTuple):
    device: str
    description: str


def candidates() -> list[Candidate]:
    """The ports that probably lead to an ESP32, or without any, all USB serial ports."""
    usb = [port for port in comports() if port.vid is not None]
    likely = [port for port in usb if port.vid in _VENDORS]
    return sorted(Candidate(port.device, port.description) for port in likely or usb)


def check_access(name: str) -> None:
    """Raises DeviceError, with the remedy, unless the port opens."""
    SerialTransport(name).close()


def _cannot_open(name: str, error: Exception) -> DeviceError:
    code = getattr(error, "errno", None)
    # On Windows pyserial gives only a text, and a port that is in use denies access.
    if code == errno.ENOENT or "FileNotFoundError" in str(error):
        found = ", ".join(port.device for port in candidates()) or "none"
        return DeviceError(
            f"there is no such port as '{name}': use native, emu or a board's port, and check that "
            f"its cable carries data (USB serial ports found: {found})"
        )
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return DeviceError(f"{name} is busy: close the serial monitor or program that has it open")
    if code in (errno.EACCES, errno.EPERM):
        remedy = (
            "join its group, usually with 'sudo usermod -aG dialout $USER', and log in again"
            if sys.platform == "linux"
            else "ask for read and write access to it"
        )
        return DeviceError(f"no permission to open {name}: {remedy}")
    if isinstance(error.__context__, ConnectionError):
        return DeviceError(f"nothing is listening at {name}: start the server or emulator first")
    return DeviceError(f"'{name}' cannot be used as a serial port ({error}): check the name")


class SerialTransport(Transport):
    def __init__(self, name: str) -> None:
        self._name = name
        try:
            self._port = serial.serial_for_url(
                name, BAUD_RATE, timeout=0.01, exclusive=True, do_not_open=True
            )
            if not name.lower().startswith("rfc2217:"):  # which refuses the setting
                self._port.write_timeout = 5
            # Left on, RTS and DTR hold some boards in reset or in download mode. Linux and macOS
            # open a port with both on, and RTS without DTR resets the chip: so RTS drops first.
            self._port.rts = False
            self._port.open()
        except (OSError, ValueError) as error:
            raise _cannot_open(name, error) from None
        with suppress(OSError):  # a pseudo-terminal has no such lines
            self._port.dtr = False

    @contextmanager
    def _plugged_in(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException:
            raise DeviceError(f"{self._name} takes no data: reset it and try again") from None
        except OSError:
            raise DeviceError(
                f"{self._name} was unplugged, or another program has opened it: "
                "check the cable, close any serial monitor, and try again"
            ) from None

    def send(self, data: bytes) -> None:
        with self._plugged_in():
            self._port.write(data)

    def receive(self) -> bytes:
        with self._plugged_in():
            return self._port.read(self._port.in_waiting or 1)

    def close(self) -> None:
        self._port.close()
