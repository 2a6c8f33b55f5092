"""Runs a few lines of Xtensa assembly in the simulator."""

import pytest
from elftools.elf.elffile import ELFFile

from edgedl._xtensa import Cpu
from edgedl.devices.toolchain import generated
from edgedl.devices.xtensa.toolchain import debian_toolchain
from edgedl.support.sources import FIRMWARE

FLASH, RAM = range(0x42000000, 0x42010000), range(0x3FC80000, 0x3FCA0000)
STACK_TOP = RAM.start + 1024
DATA = RAM.start + 0x10000

_SCRIPT = b"ENTRY(_start) SECTIONS { .text %d : { *(.literal) KEEP(*(.text)) } }" % FLASH.start
needs_assembler = pytest.mark.skipif(not debian_toolchain(), reason="needs Debian's Xtensa GCC")


def assemble(text):
    """The code, and the offset of the first instruction. A semicolon ends a line."""
    source = generated("lines.S", f".text; .align 4; .globl _start; _start:\n{text}\n".encode())
    path = debian_toolchain().build(FIRMWARE, [source], [generated("lines.ld", _SCRIPT)])
    with path.open("rb") as file:
        elf = ELFFile(file)
        return elf.get_section_by_name(".text").data(), elf["e_entry"] - FLASH.start


def prepared(code, start=0, core="esp32s3", strict=True):
    """A processor about to run the code, with a stack, and with a2 pointing at DATA."""
    cpu = Cpu(core, FLASH, len(code), RAM, strict)
    cpu.write(FLASH.start, code)
    cpu.pc = FLASH.start + start
    cpu.set_register(1, STACK_TOP)
    cpu.set_register(2, DATA)
    return cpu


def run(text, data=b"", **options):
    """Up to the first simcall, or else to the end of the text."""
    cpu = prepared(*assemble(f"{text}\nsimcall"), **options)
    cpu.write(DATA, data)
    assert cpu.run(100_000)
    return cpu
