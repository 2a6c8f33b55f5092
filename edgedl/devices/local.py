"""What `native` and `emu` share: they run in this process, so they can restart with plugins."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from edgedl.devices.device import Device
from edgedl.devices.link import Transport
from edgedl.host.plugins import Plugin


class LocalDevice(Device, ABC):
    def __init__(self, name: str, plugins: Sequence[Plugin]) -> None:
        self._sources = {plugin.source for plugin in plugins}
        super().__init__(name, self._start(plugins))

    @abstractmethod
    def _start(self, plugins: Sequence[Plugin]) -> Transport: ...

    def use_plugins(self, plugins: Sequence[Plugin]) -> None:
        if {plugin.source for plugin in plugins} <= self._sources:
            return
        transport = self._start(plugins)
        self.close()
        self._sources = {plugin.source for plugin in plugins}
        self._open(transport)
