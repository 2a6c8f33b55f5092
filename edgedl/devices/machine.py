"""A processor with a chip's flash and RAM, which serves firmware/ports/emu/port.cpp."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Protocol, Self

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from edgedl.compiler.planner import aligned
from edgedl.core.targets import Target
from edgedl.devices.link import Transport
from edgedl.errors import DeviceError
from edgedl.support.text import printable

_FLASH, _RAM = 0x42000000, 0x3FC80000  # the stack comes first in RAM
_APP_RAM = 80 << 10  # beside what a model can count on
_FLASH_BYTES = _OUTSIDE_BYTES = 16 << 20  # the second follows the RAM, and stands in for PSRAM
_GAP = 256  # between the code and the image, so that a read before the image is in neither
_SLICE = 20_000_000  # instructions between chances for Python to see Ctrl-C
_RUNAWAY = 5_000_000_000  # instructions in one command: half a minute on an ESP32-C3
_PAGE = 4096
_PAINT = b"\xc5"


class _Service(IntEnum):
    READ, WRITE, COUNTER, ERASE_FLASH, WRITE_FLASH, PANIC, WATCH, OUTSIDE = range(8)


def _memories(chip: Target) -> tuple[range, range]:
    ram_bytes = -(-chip.ram_bytes // _PAGE) * _PAGE
    return range(_FLASH, _FLASH + _FLASH_BYTES), range(_RAM, _RAM + ram_bytes + _APP_RAM)


def linker_script(chip: Target) -> str:
    flash, ram = _memories(chip)
    return (
        f"MEMORY {{ CODE (rx) : ORIGIN = {flash.start}, LENGTH = {len(flash)}\n"
        f"RAM (rw) : ORIGIN = {ram.start}, LENGTH = {len(ram)} }}\n"
    )


@dataclass(frozen=True)
class Program:
    path: Path
    entry: int
    segments: dict[int, bytes]
    flash: range
    code: range  # with its constants
    ram: range  # with the memory outside it
    heap: range

    @classmethod
    def read(cls, path: Path, chip: Target) -> Self:
        flash, ram = _memories(chip)
        with path.open("rb") as file:
            elf = ELFFile(file)
            parts = list(elf.iter_segments("PT_LOAD"))
            segments = {part["p_vaddr"]: part.data() for part in parts if part["p_filesz"]}
        ends = [part["p_vaddr"] + part["p_memsz"] for part in parts]
        code = range(_FLASH, max(ends))
        heap = range(max(end for end in ends if end < _FLASH), ram.stop)
        whole = range(ram.start, ram.stop + _OUTSIDE_BYTES)
        return cls(path, elf["e_entry"], segments, flash, code, whole, heap)

    def function_at(self, address: int) -> str:
        with self.path.open("rb") as file:
            table = ELFFile(file).get_section_by_name(".symtab")
            if isinstance(table, SymbolTableSection):
                # Parsing each of many thousand labels in full would take seconds.
                for index, (start, size) in enumerate(struct.iter_unpack("<4xII4x", table.data())):
                    if start <= address < start + size:
                        return str(table.get_symbol(index).name)
        return "the code"


class Fault(Exception):
    """Its arguments are the cause, and the address of the instruction."""


class Processor(Protocol):
    """It starts out with the program loaded."""

    @property
    def instructions(self) -> int: ...
    @property
    def stalls(self) -> int: ...
    @property
    def address(self) -> int: ...
    @property
    def stack_pointer(self) -> int: ...
    def read(self, address: int, count: int) -> bytes: ...
    def write(self, address: int, data: bytes) -> None: ...

    def run(self, limit: int) -> bool:
        """True if it stopped in host_call, before about that many instructions."""

    def host_call(self) -> Sequence[int]:
        """The four arguments, and the caller's address."""

    def answer(self, result: int) -> None:
        """Ends the host_call."""

    def forbid(self, ranges: Sequence[range]) -> None:
        """Makes an access to these a fault, if it can."""


class Machine(Transport):
    """Unless the `heap_is_open`, as plugins need it, a run may use only its arena of the heap."""

    def __init__(self, program: Program, processor: Processor, heap_is_open: bool) -> None:
        self.stack_bytes = 0
        self.stalls: list[int] = []  # of each measured run
        self._program, self._cpu, self._heap_is_open = program, processor, heap_is_open
        self._input = self._output = b""
        self._in_host_call = False
        self._outside_bytes = 0
        self._painted_top: int | None = None
        self._stall_readings: list[int] = []
        self._image_at = self._image_end = aligned(program.code.stop) + _GAP

    def send(self, data: bytes) -> None:
        """Runs until the app has taken the bytes, and waits for more."""
        self._input += data
        self._painted_top = None
        limit = self._cpu.instructions + _RUNAWAY
        try:
            while not self._in_host_call or self._serve():
                self._in_host_call = self._cpu.run(_SLICE)
                if self._cpu.instructions > limit:
                    raise Fault(f"no end after {_RUNAWAY:,} instructions", self._cpu.address)
        except Fault as fault:
            cause, address = fault.args
            place = f"{self._program.function_at(address)} at {address:#010x}"
            raise DeviceError(
                f"the firmware on emu faulted: {cause}, in {place} of {self._program.path}"
            ) from None

    def receive(self) -> bytes:
        output, self._output = self._output, b""
        return output

    def close(self) -> None:
        del self._cpu

    def _serve(self) -> bool:
        """Does what the app asks. False if it must wait for input."""
        cpu, result = self._cpu, 0
        service, address, count, offset, caller = cpu.host_call()
        match service:
            case _Service.READ:
                if not self._input:
                    return False
                taken, self._input = self._input[:count], self._input[count:]
                cpu.write(address, taken)
                result = len(taken)
            case _Service.WRITE:
                self._output += cpu.read(address, count)
            case _Service.COUNTER:
                self._measure_stack()
                self._stall_readings.append(cpu.stalls)
                result = cpu.instructions
            case _Service.ERASE_FLASH:
                if self._image_at + count <= self._program.flash.stop:
                    cpu.write(self._image_at, b"\xff" * count)
                    result, self._image_end = self._image_at, aligned(self._image_at + count)
            case _Service.WRITE_FLASH:
                cpu.write(self._image_at + offset, cpu.read(address, count))
            case _Service.OUTSIDE:
                self._outside_bytes = count * (count <= _OUTSIDE_BYTES)
                result = self._program.heap.stop if self._outside_bytes else 0
            case _Service.WATCH if address:
                self._begin_run(range(address, address + count))
            case _Service.WATCH:
                self._end_run()
            case _:
                raise Fault(printable(cpu.read(address, count).decode(errors="replace")), caller)
        cpu.answer(result)
        return True

    def _begin_run(self, arena: range) -> None:
        program, heap = self._program, self._program.heap
        forbidden = [
            range(program.code.stop, self._image_at),
            range(self._image_end, program.flash.stop),
            range(heap.stop + self._outside_bytes, program.ram.stop),
        ]
        if not self._heap_is_open:
            forbidden += [range(heap.start, arena.start), range(arena.stop, heap.stop)]
        self._cpu.forbid(forbidden)
        self._stall_readings = []

    def _end_run(self) -> None:
        """Like the app's stopwatch, this leaves out what a reading costs."""
        self._cpu.forbid([])
        before, start, *_, end = self._stall_readings
        self.stalls.append(max(end - start - (start - before), 0))

    def _measure_stack(self) -> None:
        """The app reads the counter around a run: paint the free stack, then see what is left."""
        top = self._cpu.stack_pointer
        if self._painted_top is None:
            self.stack_bytes = 0
        else:
            stack = self._cpu.read(_RAM, self._painted_top - _RAM)
            self.stack_bytes = max(self.stack_bytes, len(stack.lstrip(_PAINT)))
        self._cpu.write(_RAM, _PAINT * (top - _RAM))
        self._painted_top = top
