"""`emu`: the app built for RV32IMC by zig, and run in unicorn."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from edgedl.cache import cache_folder
from edgedl.devices.link import Transport
from edgedl.devices.local import LocalDevice
from edgedl.devices.toolchain import Toolchain
from edgedl.extras import require_extra
from edgedl.plugins import Plugin
from edgedl.sources import FIRMWARE

_CPU = "-mcpu=generic_rv32+m+c"
_FLAGS = ("-g0", "-fomit-frame-pointer", "-fno-pic", "-fno-stack-protector", "-DEDGEDL_NO_STDIO")


def zig_toolchain() -> Toolchain:
    require_extra("emu", "the 'emu' device")
    import ziglang

    zig, folder = str(Path(ziglang.__file__).with_name("zig")), str(cache_folder() / "zig")
    return Toolchain(
        version("ziglang"),
        # Only a hosted target has the C++ library's headers. None of Linux is linked.
        compiler=[zig, "c++", "-target", "riscv32-linux-musl", _CPU, *_FLAGS],
        linker=[
            zig,
            "cc",
            "-target",
            "riscv32-freestanding-none",
            _CPU,
            "-O2",
            "-Wl,--gc-sections",
        ],
        environment={"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder},
    )


class EmuDevice(LocalDevice):
    """With `check_alignment`, which slows it down, a misaligned access is a fault."""

    def __init__(
        self,
        plugins: Sequence[Plugin] = (),
        *,
        firmware: Path = FIRMWARE,
        extra_sources: Sequence[Path] = (),
        check_alignment: bool = False,
    ) -> None:
        self._firmware, self._extra_sources = firmware, extra_sources
        self._check_alignment = check_alignment
        super().__init__("emu", plugins)

    def _start(self, plugins: Sequence[Plugin]) -> Transport:
        port = self._firmware / "ports" / "emu"
        sources = [*sorted(port.glob("*.cpp")), *self._extra_sources]
        program = zig_toolchain().build_bare_metal(
            self._firmware, sources, port / "memory.ld", plugins
        )
        from edgedl.devices.machine import Machine  # needs the extra

        self._machine = Machine(program, self._check_alignment)
        return self._machine

    @property
    def stack_bytes(self) -> int:
        """How much stack the last inference took."""
        return self._machine.stack_bytes
