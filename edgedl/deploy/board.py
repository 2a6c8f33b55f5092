"""Finds the board before an upload, and greets it afterwards."""

import contextlib
import time

from edgedl.compiler import Image
from edgedl.core.targets import Target
from edgedl.devices import connect, serial_ports
from edgedl.errors import DeviceError, InputError

_REBOOT_SECONDS = 5


def find_port(device: str | None) -> str:
    if device in ("native", "emu"):
        raise InputError(f"'{device}' needs no flashing: give a board's serial port")
    if device:
        return device
    found = serial_ports.candidates()
    if len(found) == 1:
        return found[0].device
    if not found:
        raise DeviceError(
            "no board was found: plug one in with a cable that carries data, name its port with "
            "--device, or use --build-only"
        )
    listed = "".join(f"\n  {port.device}  {port.description}" for port in found)
    raise DeviceError(f"several ports could be the board, so choose one with --device:{listed}")


def confirm(port: str, chip: Target, image: Image | None) -> None:
    """Raises DeviceError unless the firmware that answers is the one that was built."""
    # A chip's own USB port is away for a moment after a reset.
    deadline = time.monotonic() + _REBOOT_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(DeviceError):
            serial_ports.check_access(port)
            break
        time.sleep(0.25)
    with connect(port) as device:
        found = (device.greeting.chip, device.greeting.embedded_crc)
    built = (chip.name, image.crc if image else None)
    if found != built:
        raise DeviceError(
            f"after the upload, {port} answers as {_describe(*found)}, not as {_describe(*built)}: "
            "reset the board, or flash again"
        )


def _describe(chip: str, crc: int | None) -> str:
    return f"an {chip} with " + ("no model" if crc is None else f"the model {crc:08x}")
