"""What the compiler and the export know of each machine."""

from dataclasses import dataclass, replace
from typing import Literal

from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.errors import InputError, require

Isa = Literal["rv32", "xtensa", "host"]
_KB, _MB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Board:
    """What users state of their board, beyond its chip. None leaves the chip's own figure."""

    ram: int | None = None
    flash: int | None = None
    psram: bool = False
    cores: int = 1  # that the model may use


@dataclass(frozen=True)
class Target:
    name: str
    isa: Isa
    features: frozenset[str] = frozenset()  # each brings the rows of kernels.def that name it
    ram_bytes: int = MAX_MODEL_BYTES  # the largest internal block that a small program can have
    psram_bytes: int = 0  # the most that the chip can address
    flash_bytes: int = 4 * _MB  # of the smallest usual board
    mapped_flash_bytes: int = 16 * _MB  # the most of it that holds constants
    cores: int = 1
    board: Board = Board()

    def on(self, board: Board) -> "Target":
        able = ", ".join(name for name, chip in CHIPS.items() if chip.psram_bytes)
        require(self.psram_bytes or not board.psram, f"the {self.name} has no PSRAM; {able} do")
        able = ", ".join(name for name, chip in CHIPS.items() if chip.cores > 1)
        require(board.cores <= self.cores, f"the {self.name} has one core; {able} have two")
        ram, flash = board.ram or self.ram_bytes, board.flash or self.flash_bytes
        return replace(self, ram_bytes=ram, flash_bytes=flash, board=board)


# Each ram_bytes is the largest unbroken range in ESP-IDF 5.5's linker script or heap table, less
# what the SDK takes of that range, and 3% that the heap may lose to rounding:
#   esp32    113,840 above the ROM's data. Its other range is larger only without Bluetooth.
#   esp32s3  399,120, less 80 KB    esp32c3  321,296 (static), less 72 KB
#   esp32c6  509,456, less 80 KB    esp32p4  393,216 (before revision 3)
CHIPS = {
    chip.name: chip
    for chip in (
        Target(
            "esp32",
            "xtensa",
            frozenset({"mac16"}),
            ram_bytes=104 * _KB,
            psram_bytes=4 * _MB,
            mapped_flash_bytes=4 * _MB,
            cores=2,
        ),
        Target("esp32s3", "xtensa", frozenset({"pie"}), 300 * _KB, psram_bytes=32 * _MB, cores=2),
        Target("esp32c3", "rv32", ram_bytes=240 * _KB, mapped_flash_bytes=8 * _MB),
        Target("esp32c6", "rv32", ram_bytes=400 * _KB),
        Target("esp32p4", "rv32", ram_bytes=368 * _KB, psram_bytes=32 * _MB, cores=2),
    )
}
DEFAULT_CHIP = CHIPS["esp32c3"]
PORTABLE = Target("portable", "host")
# Only its images are bound to their machine. The others run anywhere, at their best at home.
AVX2 = Target("avx2", "host", frozenset({"avx2"}))
TARGETS = CHIPS | {target.name: target for target in (PORTABLE, AVX2)}


def chip_named(name: str | None) -> Target:
    if name is not None and name not in CHIPS:
        raise InputError(f"unknown target '{name}': choose from {', '.join(CHIPS)}")
    return CHIPS[name] if name else DEFAULT_CHIP
