"""The verifier app as Debian's GCC builds it for RV32 and Xtensa, run in QEMU.

with qemu.served("xtensa") as url, edgedl.connect(url) as device: ...
"""

import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from edgedl.core.targets import CHIPS
from edgedl.devices.toolchain import Toolchain, generated
from edgedl.devices.xtensa.macros import assembler_macros
from edgedl.devices.xtensa.toolchain import borrowed_headers
from edgedl.support.sources import FIRMWARE


class Machine(NamedTuple):
    gcc: str
    flags: str
    sources: str
    qemu: str


MACHINES = {
    "rv32": Machine(
        "riscv64-unknown-elf-gcc",
        "--specs=picolibc.specs -march=rv32imc -mabi=ilp32",
        "rv32.cpp",
        "qemu-system-riscv32 -M virt -cpu rv32,a=false,f=false,d=false -bios none"
        " -icount shift=0,sleep=off",
    ),
    "xtensa": Machine(
        "xtensa-lx106-elf-gcc",
        "--specs=/usr/lib/xtensa-lx106-elf/picolibc.specs -mlongcalls -mtext-section-literals",
        "xtensa.cpp ../lx106/arithmetic.cpp",
        # Within a block of instructions, QEMU can read a MAC16 register as it was before an ldinc.
        "qemu-system-xtensa -M sim -cpu de212 -m 64 -icount shift=5,sleep=off -singlestep",
    ),
}
# The GCC has no register windows, so here the kernels' routines keep a12 to a15 on the stack.
_WITHOUT_WINDOWS = """
.purgem entry
.purgem retw
.macro kept operation
  .irp number, 12, 13, 14, 15
    \\operation a\\number, sp, .Lframe - 64 + 4 * \\number
  .endr
.endm
.macro entry stack, bytes
  .set .Lframe, \\bytes
  addi sp, sp, -.Lframe
  kept s32i
.endm
.macro retw
  kept l32i
  addi sp, sp, .Lframe
  ret
.endm
"""


def missing(isa):
    """Why this machine cannot be used here, or None."""
    programs = (MACHINES[isa].gcc, MACHINES[isa].qemu.split()[0])
    absent = [program for program in programs if not shutil.which(program)]
    absent += [] if borrowed_headers() else ["libstdc++-arm-none-eabi-dev"]
    return f"needs {' and '.join(absent)}" if absent else None


def gcc_toolchain(isa):
    gcc = [MACHINES[isa].gcc, *MACHINES[isa].flags.split()]
    return Toolchain(
        subprocess.check_output([gcc[0], "--version"], text=True),
        compiler=[*gcc, *borrowed_headers(), "-DEDGEDL_NO_STDIO", "-Wall", "-Wextra"],
        linker=[*gcc, "-nostartfiles", "-Wl,--gc-sections"],
    )


def build(isa, firmware=FIRMWARE, plugins=(), extra_sources=(), toolchain=None):
    """The path of the ELF file."""
    port = firmware / "ports" / "qemu"
    sources = [port / name for name in ("port.cpp", *MACHINES[isa].sources.split())]
    toolchain, features = toolchain or gcc_toolchain(isa), ()
    if isa == "xtensa":  # QEMU's core has all that the ESP32's assembly uses
        macros = generated("macros.inc", (assembler_macros() + _WITHOUT_WINDOWS).encode())
        folders = [generated("sdkconfig.h", b"#define CONFIG_IDF_TARGET_ESP32 1\n").parent]
        flags, features = ["-include", str(macros)], CHIPS["esp32"].features
        toolchain = replace(toolchain, assembler_flags=flags, header_folders=folders)
    return toolchain.build_bare_metal(
        firmware, [*sources, *extra_sources], port / f"{isa}.ld", plugins, features
    )


@contextmanager
def served(isa, program=None):
    """A socket:// URL on loopback. Like a board that resets, each connection gets a new machine."""
    options = "-semihosting -display none -monitor none -serial none -kernel"
    command = [*MACHINES[isa].qemu.split(), *options.split(), program or build(isa)]
    machines, closing = [], threading.Event()

    def accept(server):
        while True:
            with server.accept()[0] as wire:
                if closing.is_set():
                    return
                machines.append(subprocess.Popen(command, stdin=wire, stdout=wire))

    with socket.create_server(("127.0.0.1", 0)) as server:
        thread = threading.Thread(target=accept, args=[server])
        thread.start()
        try:
            yield f"socket://127.0.0.1:{server.getsockname()[1]}"
        finally:
            closing.set()
            socket.create_connection(server.getsockname()).close()
            thread.join()
            for machine in machines:
                machine.kill()
                machine.wait()
