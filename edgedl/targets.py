"""The chips, and the instruction sets that the compiler packs weights for."""

from dataclasses import dataclass
from typing import Literal, get_args

from edgedl.errors import InputError

# Only an "avx2" image is bound to its machine. The others run anywhere, at their best at home.
Isa = Literal["portable", "rv32", "xtensa", "avx2"]
ISAS: tuple[Isa, ...] = get_args(Isa)


@dataclass(frozen=True)
class Chip:
    name: str
    isa: Isa
    ram_bytes: int  # the most that a model could get, with PSRAM if the chip takes it
    has_simd: bool = False


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("esp32", "xtensa", 4 << 20),
        Chip("esp32s3", "xtensa", 32 << 20, has_simd=True),
        Chip("esp32c3", "rv32", 320 << 10),
        Chip("esp32c6", "rv32", 512 << 10),
        Chip("esp32p4", "rv32", 32 << 20, has_simd=True),
    )
}
DEFAULT_CHIP = CHIPS["esp32c3"]


def chip_named(name: str | None) -> Chip:
    if name is not None and name not in CHIPS:
        raise InputError(f"unknown target '{name}': choose from {', '.join(CHIPS)}")
    return CHIPS[name] if name else DEFAULT_CHIP
