"""What a device answers with."""

from dataclasses import dataclass
from typing import NamedTuple

from edgedl.core.targets import Isa, Target


@dataclass(frozen=True)
class Greeting:
    runtime_id: int
    chip: str
    target: Target
    is_board: bool
    counter: str  # what costs are in: "instructions", "cycles" or "nanoseconds"
    counts_per_second: int  # 0 where the counter is no chip's clock
    free_bytes: int
    embedded_crc: int | None

    @property
    def isa(self) -> Isa:
        return self.target.isa


class Digest(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    exponent: int
    crc: int | None  # zlib's CRC-32 of the elements; None without storage


class Reply(NamedTuple):
    values: list[int | float]
    text: str


class Inference(NamedTuple):
    cost: int
    layer_costs: list[int]
    digests: list[list[int]]  # for each layer, the CRC-32 of each output
