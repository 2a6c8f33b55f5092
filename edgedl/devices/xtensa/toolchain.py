"""Finds a compiler for an Xtensa chip: Espressif's if PlatformIO has it, or else Debian's."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from edgedl.devices.toolchain import Toolchain, generated
from edgedl.devices.xtensa.macros import assembler_macros
from edgedl.errors import DeviceError

_DEBIAN_GCC = "xtensa-lx106-elf-gcc"
_PICOLIBC = Path("/usr/lib/xtensa-lx106-elf/picolibc.specs")
_ARM_HEADERS = Path("/usr/include/newlib/c++")
_DEBIAN_PACKAGES = "gcc-xtensa-lx106 picolibc-xtensa-lx106-elf libstdc++-arm-none-eabi-dev"
_FLAGS = ("-mlongcalls", "-DEDGEDL_NO_STDIO")


def borrowed_headers() -> list[str]:
    """Debian's small cross compilers have no C++ library, but the headers of Arm's serve them."""
    return [
        f"-isystem{version / folder}"
        for version in sorted(_ARM_HEADERS.glob("*"))[-1:]
        for folder in ("", "arm-none-eabi/thumb/v6-m/nofp")
    ]


def xtensa_toolchain(chip: str, firmware: Path) -> tuple[Toolchain, list[Path]]:
    """The toolchain, and the sources that make up for what its libraries lack."""
    if gcc := _espressif_gcc(chip):
        libraries = ["-Wl,--start-group", "-lstdc++", "-lm", "-lc", "-lgcc", "-Wl,--end-group"]
        espressif = _gcc([gcc], libraries=["-nodefaultlibs", *libraries])
        return espressif, [firmware / "ports" / "emu" / "newlib.c"]
    if toolchain := debian_toolchain():
        return toolchain, sorted(firmware.glob("ports/lx106/*"))
    raise DeviceError(
        f"'emu' needs an Xtensa compiler for the {chip}. For Espressif's, run\n"
        "  pio pkg install --global --tool platformio/toolchain-xtensa-esp-elf\n"
        f"or on Debian and Ubuntu, run\n  sudo apt install {_DEBIAN_PACKAGES}"
    )


def debian_toolchain() -> Toolchain | None:
    headers = borrowed_headers()
    if not (shutil.which(_DEBIAN_GCC) and _PICOLIBC.exists() and headers):
        return None
    macros = generated("instructions.inc", assembler_macros().encode())
    gcc = [_DEBIAN_GCC, f"--specs={_PICOLIBC}", *headers]
    return _gcc(gcc, assembler_flags=["-include", str(macros)])


def _espressif_gcc(chip: str) -> str | None:
    from platformio.project.config import ProjectConfig

    packages = Path(ProjectConfig(os.devnull).get("platformio", "packages_dir"))
    # The package for all chips is newer than those for one, and comes first.
    folders = os.pathsep.join(sorted(map(str, packages.glob("toolchain-xtensa-esp*/bin"))))
    return shutil.which(f"xtensa-{chip}-elf-gcc", path=folders)


def _gcc(
    gcc: Sequence[str], assembler_flags: Sequence[str] = (), libraries: Sequence[str] = ()
) -> Toolchain:
    return Toolchain(
        subprocess.run([gcc[0], "--version"], capture_output=True, text=True).stdout,
        compiler=[*gcc, *_FLAGS],
        linker=[*gcc, "-nostartfiles", "-Wl,--gc-sections"],
        assembler_flags=assembler_flags,
        libraries=libraries,
    )
