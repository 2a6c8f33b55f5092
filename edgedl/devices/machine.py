"""An RV32 processor with the ESP32-C3's memory, which serves firmware/ports/emu/port.cpp."""

import ctypes
import struct
from enum import IntEnum
from pathlib import Path

import unicorn
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection
from unicorn import riscv_const as riscv
from unicorn.unicorn_py3.unicorn import Uc, uclib

from edgedl._runtime import CpuHooks
from edgedl.compiler.planner import aligned
from edgedl.devices.link import Transport
from edgedl.errors import DeviceError
from edgedl.support.text import printable

_FLASH, _FLASH_BYTES = 0x42000000, 4 << 20
_RAM, _RAM_BYTES = 0x3FC80000, 320 << 10  # the stack comes first
_SLICE = 20_000_000  # instructions between chances for Python to see Ctrl-C
_RUNAWAY = 5_000_000_000  # instructions in one command: half a minute on an ESP32-C3
_PAINT = b"\xc5"
_ARGUMENTS = [getattr(riscv, f"UC_RISCV_REG_{name}") for name in ("A0", "A1", "A2", "A3", "RA")]


class _Service(IntEnum):
    READ, WRITE, COUNTER, ERASE_FLASH, WRITE_FLASH, PANIC = range(6)


class Machine(Transport):
    def __init__(self, program: Path, check_alignment: bool = False) -> None:
        self.stack_bytes = 0
        self._program = program
        self._input = self._output = b""
        self._painted_top: int | None = None
        self._bad_address: int | None = None

        self._cpu = cpu = Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        cpu.mem_map(_FLASH, _FLASH_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_map(_RAM, _RAM_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        code_end = _FLASH
        with program.open("rb") as file:
            elf = ELFFile(file)
            self._resume_at = elf["e_entry"]
            for segment in elf.iter_segments("PT_LOAD"):
                cpu.mem_write(segment["p_vaddr"], segment.data())
                code_end = max(code_end, segment["p_vaddr"] + segment["p_filesz"])
        self._gate = _FLASH  # host_call comes first
        self._image_at = aligned(code_end)

        code = bytes(cpu.mem_read(_FLASH, code_end - _FLASH))
        stop = ctypes.cast(uclib.uc_emu_stop, ctypes.c_void_p).value or 0
        self._hooks = CpuHooks(code, _FLASH, self._gate, stop)
        on_block, on_access, context = self._hooks.addresses()
        self._add_native_hook(unicorn.UC_HOOK_BLOCK, on_block, context)
        if check_alignment:
            accesses = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
            self._add_native_hook(accesses, on_access, context)
        cpu.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._note_bad_address)

    def _add_native_hook(self, kind: int, function: int, context: int) -> None:
        # unicorn's Python interface takes only Python functions. 1 to 0 stands for all addresses.
        pointers = ctypes.c_void_p(function), ctypes.c_void_p(context)
        everywhere = ctypes.c_uint64(1), ctypes.c_uint64(0)
        uclib.uc_hook_add(
            self._cpu._uch, ctypes.byref(ctypes.c_size_t()), kind, *pointers, *everywhere
        )

    def _note_bad_address(self, _cpu: object, _access: int, address: int, *_: object) -> bool:
        self._bad_address = address
        return False

    def send(self, data: bytes) -> None:
        """Runs until the app has taken the bytes, and waits for more."""
        self._input += data
        self._painted_top = None
        limit = self._hooks.instructions + _RUNAWAY
        while self._resume_at != self._gate or self._serve():
            self._run_slice()
            if self._hooks.instructions > limit:
                raise self._fault(f"no end after {_RUNAWAY:,} instructions")

    def receive(self) -> bytes:
        output, self._output = self._output, b""
        return output

    def close(self) -> None:
        del self._cpu

    def _run_slice(self) -> None:
        self._hooks.pause_after(_SLICE)
        try:
            self._cpu.emu_start(self._resume_at, 0)
        except unicorn.UcError as error:
            raise self._fault(self._explain(error)) from None
        finally:
            self._resume_at = self._hooks.block
        if self._hooks.misaligned:
            raise self._fault(f"misaligned access to {self._hooks.misaligned:#010x}")

    def _serve(self) -> bool:
        """Does what the app asks at the gate. False if it must wait for input."""
        cpu, result = self._cpu, 0
        service, address, count, offset, caller = cpu.reg_read_batch(_ARGUMENTS)
        match service:
            case _Service.READ:
                if not self._input:
                    return False
                taken, self._input = self._input[:count], self._input[count:]
                cpu.mem_write(address, taken)
                result = len(taken)
            case _Service.WRITE:
                self._output += cpu.mem_read(address, count)
            case _Service.COUNTER:
                self._measure_stack()
                result = self._hooks.instructions
            case _Service.ERASE_FLASH:
                if self._image_at + count <= _FLASH + _FLASH_BYTES:
                    cpu.mem_write(self._image_at, b"\xff" * count)
                    result = self._image_at
            case _Service.WRITE_FLASH:
                cpu.mem_write(self._image_at + offset, bytes(cpu.mem_read(address, count)))
            case _:
                reason = cpu.mem_read(address, count).decode(errors="replace")
                raise self._fault(printable(reason), caller)
        cpu.reg_write_batch([(_ARGUMENTS[0], result & 0xFFFFFFFF), (_ARGUMENTS[1], result >> 32)])
        self._resume_at = caller
        return True

    def _measure_stack(self) -> None:
        """The app reads the counter around a run: paint the free stack, then see what is left."""
        top = self._cpu.reg_read(riscv.UC_RISCV_REG_SP)
        if self._painted_top is None:
            self.stack_bytes = 0
        else:
            stack = self._cpu.mem_read(_RAM, self._painted_top - _RAM)
            self.stack_bytes = max(self.stack_bytes, len(stack.lstrip(_PAINT)))
        self._cpu.mem_write(_RAM, _PAINT * (top - _RAM))
        self._painted_top = top

    def _explain(self, error: unicorn.UcError) -> str:
        if self._bad_address is None:
            return "a trap or an illegal instruction"
        if self._cpu.reg_read(riscv.UC_RISCV_REG_SP) < _RAM:
            return "the stack overflowed"
        return f"{str(error).split(' (')[0].lower()} at {self._bad_address:#010x}"

    def _fault(self, cause: str, address: int | None = None) -> DeviceError:
        address = address or self._hooks.block
        return DeviceError(
            f"the firmware on emu faulted: {cause}, "
            f"in {_function_at(self._program, address)} at {address:#010x} of {self._program}"
        )


def _function_at(program: Path, address: int) -> str:
    with program.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        if isinstance(table, SymbolTableSection):
            # Parsing each of many thousand labels in full would take seconds.
            for index, (start, size) in enumerate(struct.iter_unpack("<4xII4x", table.data())):
                if start <= address < start + size:
                    return str(table.get_symbol(index).name)
    return "the code"
