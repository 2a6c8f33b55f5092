"""An RV32 processor, by unicorn."""

import ctypes
from collections.abc import Sequence

import unicorn
from unicorn import riscv_const as riscv
from unicorn.unicorn_py3.unicorn import Uc, uclib

from edgedl._runtime import CpuHooks
from edgedl.devices.machine import Fault, Program

_ARGUMENTS = [getattr(riscv, f"UC_RISCV_REG_{name}") for name in ("A0", "A1", "A2", "A3", "RA")]


class Rv32:
    stalls = 0  # it has no model of a pipeline

    def __init__(self, program: Program, check_alignment: bool) -> None:
        flash, self._ram = program.flash, program.ram
        self._gate = flash.start  # host_call comes first
        self._resume_at = self._caller = program.entry
        self._bad_address: int | None = None

        self._cpu = cpu = Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
        cpu.mem_map(flash.start, len(flash), unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
        cpu.mem_map(self._ram.start, len(self._ram), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        for address, data in program.segments.items():
            self.write(address, data)

        code = self.read(flash.start, len(program.code))
        stop = ctypes.cast(uclib.uc_emu_stop, ctypes.c_void_p).value or 0
        self._hooks = CpuHooks(code, flash.start, self._gate, stop)
        on_block, on_access, context = self._hooks.addresses()
        self._add_native_hook(unicorn.UC_HOOK_BLOCK, on_block, context)
        if check_alignment:
            accesses = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
            self._add_native_hook(accesses, on_access, context)
        cpu.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._note_bad_address)

    @property
    def instructions(self) -> int:
        return self._hooks.instructions

    @property
    def address(self) -> int:
        return self._hooks.block

    @property
    def stack_pointer(self) -> int:
        return int(self._cpu.reg_read(riscv.UC_RISCV_REG_SP))

    def read(self, address: int, count: int) -> bytes:
        return bytes(self._cpu.mem_read(address, count))

    def write(self, address: int, data: bytes) -> None:
        self._cpu.mem_write(address, data)

    def run(self, limit: int) -> bool:
        self._hooks.pause_after(limit)
        try:
            self._cpu.emu_start(self._resume_at, 0)
        except unicorn.UcError as error:
            raise Fault(self._explain(error), self.address) from None
        finally:
            self._resume_at = self.address
        if self._hooks.misaligned:
            raise Fault(f"misaligned access to {self._hooks.misaligned:#010x}", self.address)
        return self._resume_at == self._gate

    def host_call(self) -> Sequence[int]:
        values: Sequence[int] = self._cpu.reg_read_batch(_ARGUMENTS)
        self._caller = values[-1]
        return values

    def answer(self, result: int) -> None:
        low, high = _ARGUMENTS[:2]
        self._cpu.reg_write_batch([(low, result & 0xFFFFFFFF), (high, result >> 32)])
        self._resume_at = self._caller

    def forbid(self, ranges: Sequence[range]) -> None:
        """A hook on every access would make unicorn several times slower."""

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

    def _explain(self, error: unicorn.UcError) -> str:
        if self._bad_address is None:
            return "a trap or an illegal instruction"
        if self.stack_pointer < self._ram.start:
            return "the stack overflowed"
        return f"{str(error).split(' (')[0].lower()} at {self._bad_address:#010x}"
