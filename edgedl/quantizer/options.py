"""What a user may ask of the quantizer."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

from numpy.typing import ArrayLike

from edgedl.core.numerics import ROUNDINGS, Rounding
from edgedl.errors import require

BITS = (8, 16)
_BEYOND_8_BITS = 40  # dB
PerInput = ArrayLike | Mapping[str, ArrayLike] | None


@dataclass(frozen=True)
class Options:
    bits: int = 8
    io_bits: int | None = None  # None leaves inputs and outputs to the quantizer
    min_sqnr: float | None = None  # in dB, of the worst output and column
    # Bits for a layer's weights and output, or for an input, by name or glob pattern.
    layers: Mapping[str, int] = field(default_factory=dict)
    # The source model was fed (raw - mean) / std: one number each, or one for each channel.
    mean: PerInput = None
    std: PerInput = None
    rounding: Rounding = "half_up"
    plain_io: bool = False  # no input or output gets a scale and an offset
    keep_outliers: bool = False  # calibration samples that lie far from all others stay in
    force: bool = False  # a model that is not sound is a warning, not an error

    @property
    def is_precise(self) -> bool:
        """Whether the model aims well beyond what 8 bits can give."""
        return self.bits == 16 or (self.min_sqnr or 0) > _BEYOND_8_BITS

    def __post_init__(self) -> None:
        require(isinstance(self.layers, Mapping), "layers must map names to bits")
        widths = {"bits": self.bits, **{f"the bits of '{k}'": v for k, v in self.layers.items()}}
        if self.io_bits is not None:
            widths["io_bits"] = self.io_bits
        for name, bits in widths.items():
            require(bits in BITS, f"{name} must be 8 or 16, not {bits!r}")
        target = self.min_sqnr
        is_number = target is None or (isinstance(target, Real) and math.isfinite(target))
        require(is_number, f"min_sqnr must be a number of dB, not {target!r}")
        require(self.rounding in ROUNDINGS, f"rounding must be one of {', '.join(ROUNDINGS)}")
