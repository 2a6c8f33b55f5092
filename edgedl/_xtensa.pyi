from collections.abc import Iterable
from typing import NamedTuple

class Operand(NamedTuple):
    kind: str
    role: str
    bits: list[int]
    scale: int
    bias: int

class Instruction(NamedTuple):
    mnemonic: str
    core: str
    size: int
    bits: int
    operands: list[Operand]

def instructions() -> list[Instruction]: ...
def decode(word: int) -> tuple[str, list[int]] | None: ...

class Cpu:
    pc: int
    instructions: int
    stalls: int
    def __init__(
        self, core: str, flash: range, code_bytes: int, ram: range, strict: bool = True
    ) -> None: ...
    def run(self, limit: int) -> bool: ...
    def read(self, address: int, count: int) -> bytes: ...
    def write(self, address: int, data: bytes) -> None: ...
    def register(self, index: int) -> int: ...
    def set_register(self, index: int, value: int) -> None: ...
    def forbid(self, ranges: Iterable[range]) -> None: ...
