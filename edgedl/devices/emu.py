"""`emu`: the app built for a chip's instruction set, and run in a model of its processor."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from edgedl.core.numerics import Array
from edgedl.core.targets import Target, chip_named
from edgedl.devices.link import Transport
from edgedl.devices.local import LocalDevice
from edgedl.devices.replies import Inference
from edgedl.devices.toolchain import Toolchain, generated
from edgedl.devices.xtensa.toolchain import xtensa_toolchain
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
_MOST_RAM = 16 << 20
_UNDEFINED = re.compile(r"undefined (?:symbol: |reference to `)([^'\n]+)")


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


def _toolchains(chip: Target, firmware: Path) -> Iterator[tuple[Toolchain, list[Path]]]:
    """Each with the sources that the port needs for it. A later one has more of a C library."""
    port = firmware / "ports" / "emu"
    if chip.isa == "xtensa":
        toolchain, support = xtensa_toolchain(chip.name, firmware)
        yield toolchain, [port / "port.cpp", port / "xtensa.S", *support]
    else:
        for link_for in (_BARE, _WITH_LIBC):
            yield zig_toolchain(link_for), [port / "port.cpp", port / "rv32.S", port / "libc.cpp"]


def _configuration(chip: Target) -> Path:
    """An sdkconfig.h, which names the chip as ESP-IDF's does."""
    core = {"esp32": "Xtensa LX6", "esp32s3": "Xtensa LX7 with PIE"}.get(chip.name, "RV32IMC")
    text = (
        f'#define CONFIG_IDF_TARGET "{chip.name}"\n'
        f"#define CONFIG_IDF_TARGET_{chip.name.upper()} 1\n"
        f'#define CONFIG_EDGEDL_EMU_CHIP "emulated {core}"\n'
    )
    return generated("sdkconfig.h", text.encode())


def _build(chip: Target, firmware: Path, plugins: Sequence[Plugin], script: str) -> Path:
    memory = generated("memory.ld", script.encode())
    for toolchain, sources in _toolchains(chip, firmware):
        configured = replace(toolchain, header_folders=[_configuration(chip).parent])
        try:
            return configured.build_bare_metal(firmware, sources, memory, plugins, chip.features)
        except DeviceError as error:
            missing = _UNDEFINED.findall(str(error))
            if not (plugins and missing):
                raise
    raise InputError(
        f"a plugin uses {', '.join(dict.fromkeys(missing))}, which 'emu' does not have"
    )


class EmuDevice(LocalDevice):
    """A misaligned access is a fault on Xtensa. On RV32 that takes `check_alignment`, and time."""

    def __init__(
        self,
        plugins: Sequence[Plugin] = (),
        *,
        target: str | None = None,
        ram: int = 0,
        firmware: Path = FIRMWARE,
        check_alignment: bool = False,
    ) -> None:
        chip = chip_named(target)
        self._chip = replace(chip, ram_bytes=max(chip.ram_bytes, min(ram, _MOST_RAM)))
        self._firmware = firmware
        self._check_alignment = check_alignment
        super().__init__("emu", plugins)

    def _start(self, plugins: Sequence[Plugin]) -> Transport:
        require_extra("emu", "the 'emu' device")
        from edgedl.devices import machine, rv32
        from edgedl.devices.xtensa.processor import Xtensa

        chip = self._chip
        path = _build(chip, self._firmware, plugins, machine.linker_script(chip))
        program = machine.Program.read(path, chip)
        if chip.isa == "xtensa":
            processor: machine.Processor = Xtensa(program, chip.name)
        else:
            processor = rv32.Rv32(program, self._check_alignment)
        self._machine = machine.Machine(program, processor, heap_is_open=bool(plugins))
        return self._machine

    def infer(self, inputs: Sequence[Array], digests: bool = False) -> Inference:
        self._machine.stalls = []
        inference = super().infer(inputs, digests)
        self.stalls = list(self._machine.stalls) if self._chip.isa == "xtensa" else None
        return inference

    @property
    def stack_bytes(self) -> int:
        """How much stack the last inference took."""
        return self._machine.stack_bytes
