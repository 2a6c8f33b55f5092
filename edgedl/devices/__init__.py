"""The devices that run the verifier app: this PC, an emulator, and whatever is on a serial port."""

from collections.abc import Sequence
from os import fspath

from edgedl.devices.device import Device
from edgedl.devices.emu import EmuDevice
from edgedl.devices.link import OutOfMemory
from edgedl.devices.native import NativeDevice
from edgedl.devices.serial_ports import SerialTransport
from edgedl.files.disk import PathLike
from edgedl.host.plugins import load_plugins

__all__ = ["Device", "OutOfMemory", "connect"]


def connect(
    name: PathLike = "native",
    plugins: Sequence[PathLike] = (),
    *,
    target: str | None = None,
    ram: int | None = None,
) -> Device:
    """Opens `native`, `emu`, a serial port or a pyserial URL. Use it in a `with` statement.

    `target` is the chip that `native` or `emu` stands in for. A board is what it is. `ram` gives
    `emu` room for an arena of that many bytes, if the chip has less.
    """
    name = fspath(name)
    if name == "native":
        return NativeDevice(load_plugins(plugins), target=target)
    if name == "emu":
        return EmuDevice(load_plugins(plugins), target=target, ram=ram or 0)
    return Device(name, SerialTransport(name))
