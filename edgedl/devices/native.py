"""`native`: the app that is compiled into the extension."""

from collections.abc import Sequence

from edgedl._runtime import NativeApp
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.targets import DEFAULT_CHIP, Target, chip_named
from edgedl.devices.link import Transport
from edgedl.devices.local import LocalDevice
from edgedl.host.plugins import Plugin


class NativeTransport(Transport):
    """It greets as a chip, so it runs what `export` ships."""

    def __init__(
        self,
        plugins: Sequence[Plugin] = (),
        heap_bytes: int = 2 * MAX_MODEL_BYTES,
        chip: Target = DEFAULT_CHIP,
    ) -> None:
        self._app = NativeApp(chip.name, heap_bytes, [plugin.address for plugin in plugins])
        self._output = b""

    def send(self, data: bytes) -> None:
        self._output += self._app.exchange(data)

    def receive(self) -> bytes:
        output, self._output = self._output, b""
        return output

    def close(self) -> None:
        del self._app


class NativeDevice(LocalDevice):
    def __init__(self, plugins: Sequence[Plugin] = (), *, target: str | None = None) -> None:
        self._chip = chip_named(target)
        super().__init__("native", plugins)

    def _start(self, plugins: Sequence[Plugin]) -> Transport:
        return NativeTransport(plugins, chip=self._chip)
