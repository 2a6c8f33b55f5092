"""`emu`: the app built for RV32IMC by zig, and run in unicorn."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from edgedl.devices.link import Transport
from edgedl.devices.local import LocalDevice
from edgedl.devices.toolchain import Toolchain
from edgedl.errors import DeviceError, InputError
from edgedl.host.plugins import Plugin
from edgedl.support.cache import cache_folder
from edgedl.support.extras import require_extra
from edgedl.support.sources import FIRMWARE

_CPU = "-mcpu=generic_rv32+m+c"
_FLAGS = ("-g0", "-fomit-frame-pointer", "-fno-pic", "-fno-stack-protector", "-DEDGEDL_NO_STDIO")
_BARE = ("-target", "riscv32-freestanding-none", _CPU)
# For plugins that call the likes of tanhf. zig takes a minute to build musl, whose locks need "+a".
_WITH_LIBC = ("-target", "riscv32-linux-musl", f"{_CPU}+a", "-static")


def zig_toolchain(link_for: Sequence[str] = _BARE) -> Toolchain:
    require_extra("emu", "the 'emu' device")
    import ziglang

    zig, folder = str(Path(ziglang.__file__).with_name("zig")), str(cache_folder() / "zig")
    return Toolchain(
        version("ziglang"),
        # Only a hosted target has the C++ library's headers.
        compiler=[zig, "c++", "-target", "riscv32-linux-musl", _CPU, *_FLAGS],
        linker=[zig, "cc", *link_for, "-O2", "-Wl,--gc-sections,--entry=entry"],
        environment={"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder},
    )


def _build(firmware: Path, plugins: Sequence[Plugin]) -> Path:
    port = firmware / "ports" / "emu"
    parts = firmware, sorted(port.glob("*.cpp")), port / "memory.ld", plugins
    for link_for in (_BARE, _WITH_LIBC):
        try:
            return zig_toolchain(link_for).build_bare_metal(*parts)
        except DeviceError as error:
            missing = re.findall(r"undefined symbol: (.+)", str(error))
            if not (plugins and missing):
                raise
    raise InputError(f"a plugin uses {', '.join(missing)}, which 'emu' does not have")


class EmuDevice(LocalDevice):
    """With `check_alignment`, which slows it down, a misaligned access is a fault."""

    def __init__(
        self,
        plugins: Sequence[Plugin] = (),
        *,
        firmware: Path = FIRMWARE,
        check_alignment: bool = False,
    ) -> None:
        self._firmware = firmware
        self._check_alignment = check_alignment
        super().__init__("emu", plugins)

    def _start(self, plugins: Sequence[Plugin]) -> Transport:
        program = _build(self._firmware, plugins)
        from edgedl.devices.machine import Machine  # needs the extra

        self._machine = Machine(program, self._check_alignment)
        return self._machine

    @property
    def stack_bytes(self) -> int:
        """How much stack the last inference took."""
        return self._machine.stack_bytes
