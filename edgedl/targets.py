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
    has_simd: bool = False


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("esp32", "xtensa"),
        Chip("esp32s3", "xtensa", has_simd=True),
        Chip("esp32c3", "rv32"),
        Chip("esp32c6", "rv32"),
        Chip("esp32p4", "rv32", has_simd=True),
    )
}
DEFAULT_CHIP = CHIPS["esp32c3"]


def chip_named(name: str | None) -> Chip:
    if name is not None and name not in CHIPS:
        raise InputError(f"unknown target '{name}': choose from {', '.join(CHIPS)}")
    return CHIPS[name] if name else DEFAULT_CHIP
