"""`native`: the app that is compiled into the extension."""

from collections.abc import Sequence

from edgedl._runtime import NativeApp
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.devices.link import Transport
from edgedl.devices.local import LocalDevice
from edgedl.host.plugins import Plugin


class NativeTransport(Transport):
    """It greets as the default chip, so it runs what `export` ships."""

    def __init__(
        self, plugins: Sequence[Plugin] = (), heap_bytes: int = 2 * MAX_MODEL_BYTES
    ) -> None:
        self._app = NativeApp(DEFAULT_CHIP.name, heap_bytes, [plugin.address for plugin in plugins])
        self._output = b""

    def send(self, data: bytes) -> None:
        self._output += self._app.exchange(data)

    def receive(self) -> bytes:
        output, self._output = self._output, b""
        return output

    def close(self) -> None:
        del self._app


class NativeDevice(LocalDevice):
    def __init__(self, plugins: Sequence[Plugin] = ()) -> None:
        super().__init__("native", plugins)

    def _start(self, plugins: Sequence[Plugin]) -> Transport:
        return NativeTransport(plugins)
