"""The simulator in cython/xtensa, as a machine's processor."""

from collections.abc import Sequence

from edgedl._xtensa import Cpu
from edgedl.devices.machine import Fault, Program

_SEGMENT = 0xC0000000  # a windowed return address has other bits here


class Xtensa:
    def __init__(self, program: Program, core: str) -> None:
        self._cpu = Cpu(core, program.flash, len(program.code), program.ram)
        self._cpu.pc = program.entry
        for address, data in program.segments.items():
            self.write(address, data)

    @property
    def instructions(self) -> int:
        return self._cpu.instructions

    @property
    def stalls(self) -> int:
        return self._cpu.stalls

    @property
    def address(self) -> int:
        return self._cpu.pc

    @property
    def stack_pointer(self) -> int:
        return self._cpu.register(1)

    def read(self, address: int, count: int) -> bytes:
        return self._cpu.read(address, count)

    def write(self, address: int, data: bytes) -> None:
        self._cpu.write(address, data)

    def run(self, limit: int) -> bool:
        try:
            return self._cpu.run(limit)
        except RuntimeError as error:
            raise Fault(str(error), self.address) from None

    def host_call(self) -> Sequence[int]:
        caller = self.address & _SEGMENT | self._cpu.register(0) & ~_SEGMENT
        return [*map(self._cpu.register, range(2, 6)), caller]

    def answer(self, result: int) -> None:
        self._cpu.set_register(2, result & 0xFFFFFFFF)
        self._cpu.set_register(3, result >> 32)

    def forbid(self, ranges: Sequence[range]) -> None:
        self._cpu.forbid(ranges)
