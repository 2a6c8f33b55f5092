"""The two kinds of front end, and the layers that each becomes."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgedl.core.graph import Node
from edgedl.core.numerics import Array, covering_exponent, quantize_values
from edgedl.ops.bands import GAIN_BITS, bank
from edgedl.ops.functions import OCTAVES
from edgedl.ops.log_mel import WINDOW_BITS
from edgedl.ops.micro_frontend import (
    FFT_SIZE,
    LEVELS_EXPONENT,
    WEIGHT_BITS,
    hann_window,
    level_tables,
)
from edgedl.stages.joining import StageBuilder
from edgedl.stages.sound.filters import htk_mel, triangles


@dataclass(frozen=True)
class Framing:
    rate: int
    length: int
    hop: int
    # How far frames may reach before a clip, and after it.
    lead: int = 0
    trail: int = 0

    def frames_in(self, samples: int) -> int:
        return max((samples + self.lead + self.trail - self.length) // self.hop + 1, 0)

    def clip_for(self, frames: int) -> int:
        """The roundest number of samples that gives so many frames."""
        least = max((frames - 1) * self.hop + self.length - self.lead - self.trail, 1)
        sizes = (-(-least // grain) * grain for grain in (self.rate // 2, self.hop, 1))
        return next(size for size in sizes if size < least + self.hop)


class FrontEnd(ABC):
    framing: Framing
    bands_first: bool = False  # as its library has them, which settles a square input

    @property
    @abstractmethod
    def width(self) -> int:
        """Features in a frame."""

    @abstractmethod
    def levels(
        self, stage: StageBuilder, samples: str, frames: int, lead: int, goes_on: bool
    ) -> str:
        """[frames, bands], from `lead` before the samples. `goes_on` keeps what it adapts to."""

    def features(self, stage: StageBuilder, levels: str) -> str:
        """[frames, width], from the levels of all the frames that a network sees at once."""
        return levels

    def whole_clip_setting(self, in_window: bool) -> str | None:
        """One that a stream cannot have, given whether it keeps a window of levels."""
        return None


@dataclass(frozen=True)
class Micro(FrontEnd):
    """TFLite Micro's, with noise reduction and gain control."""

    framing: Framing
    bands: int = 40

    @property
    def width(self) -> int:
        return self.bands

    def levels(
        self, stage: StageBuilder, samples: str, frames: int, lead: int, goes_on: bool
    ) -> str:
        # The original has its mels in float32, which decides how a few of the gains round.
        bins = htk_mel(np.fft.rfftfreq(FFT_SIZE, 1 / self.framing.rate).astype(np.float32))
        low, high = htk_mel(np.array([125, 7500], np.float32))
        corners = low + (high - low) / (self.bands + 1) * np.arange(self.bands + 2, dtype="f4")
        gains = triangles(bins, corners)
        params = bank(np.floor(gains * 2**WEIGHT_BITS + 0.5))
        params["window"] = hann_window(self.framing.length)
        attrs = {"frames": frames, "hop": self.framing.hop}
        bands = stage.fixed("micro_bands", "sound/bands", [samples], "int32", 0, params, **attrs)
        noise = [stage.state("sound/noise", np.zeros(self.bands, np.int32), 0)] if goes_on else []
        node = Node("micro_levels", "sound/levels", [bands, *noise], [], {}, level_tables())
        levels, *next_noise = stage.append(node)
        for old, new in zip(noise, next_noise, strict=True):
            stage.carry(old, new)
        return stage.typed(levels, "int16", LEVELS_EXPONENT)


@dataclass(frozen=True)
class Spectrum:
    """How a frame of int16 samples becomes the levels of bands."""

    window: Array
    size: int
    gains: Array  # [bands, bins]
    power: int = 2
    edges: str = "constant"
    remove_mean: bool = False
    preemphasis: float = 0
    peak: bool = False  # a clip is first scaled to full scale
    # A level is unit * log2(max(sum + offset, floor)).
    unit: float = math.log(2)
    offset: float = 0
    floor: float = 0

    @property
    def lowest(self) -> float:
        return self.unit * math.log2(max(self.offset, self.floor, 2.0**-OCTAVES))

    @property
    def largest(self) -> float:
        """A magnitude that no level passes."""
        swing = 32768 * (1 + self.remove_mean) * (1 + self.preemphasis)
        loudest = (swing * np.abs(self.window).sum()) ** self.power * self.gains.sum(1).max()
        return max(abs(self.unit * math.log2(loudest + self.offset)), abs(self.lowest))


@dataclass(frozen=True)
class Mel(FrontEnd):
    """Log-mel spectra, and the cepstra of those."""

    framing: Framing
    spectra: tuple[Spectrum, ...]  # whose levels are joined
    cepstrum: Array | None = None  # [bands, width]
    depth: float = 0  # how far below the highest level the others may lie, unless it is 0
    from_highest: bool = False  # the highest level is 0
    bands_first: bool = False

    @property
    def width(self) -> int:
        bands = sum(len(spectrum.gains) for spectrum in self.spectra)
        return bands if self.cepstrum is None else self.cepstrum.shape[1]

    @property
    def _largest(self) -> float:
        return max(spectrum.largest for spectrum in self.spectra) * (1 + self.from_highest)

    def whole_clip_setting(self, in_window: bool) -> str | None:
        if self.spectra[0].peak:
            return "peak=false"
        return None if in_window else "top_db=none" if self.depth else "ref=1" * self.from_highest

    def levels(
        self, stage: StageBuilder, samples: str, frames: int, lead: int, goes_on: bool
    ) -> str:
        kind, parts = ("int16", int(covering_exponent(self._largest, "int16"))), []
        for own in self.spectra:
            exponent = math.ceil(math.log2(own.gains.max())) - GAIN_BITS
            params = bank(np.rint(np.ldexp(own.gains, -exponent)))
            params["window"] = quantize_values(own.window, "int32", -WINDOW_BITS)
            attrs: dict[str, Any] = {"frames": frames, "hop": self.framing.hop, "lead": lead}
            attrs |= {"size": own.size, "power": own.power, "scale": exponent}
            attrs |= {"peak": int(own.peak), "remove_mean": int(own.remove_mean)}
            attrs |= {"preemphasis": own.preemphasis, "offset": own.offset, "unit": own.unit}
            attrs |= {"edges": own.edges, "min": own.lowest}
            parts.append(stage.fixed("log_mel", "sound/levels", [samples], *kind, params, **attrs))
        return stage.fixed("concat", "sound/all", parts, *kind, axis=1) if parts[1:] else parts[0]

    def features(self, stage: StageBuilder, levels: str) -> str:
        kind = ("int16", stage.graph.types[levels].exponent)
        if self.depth or self.from_highest:
            highest = stage.fixed("reduce_max", "sound/highest", [levels], *kind, axes=[0, 1])
        if self.from_highest:
            floor = -self.depth or -self._largest
            levels = stage.fixed("sub", "sound/relative", [levels, highest], *kind, None, min=floor)
        elif self.depth:
            depth = _constant(stage, "sound/depth", np.array([[self.depth]]))
            lowest = stage.fixed("sub", "sound/lowest", [highest, depth], *kind)
            levels = stage.fixed("max", "sound/raised", [levels, lowest], *kind)
        if self.cepstrum is None:
            return levels
        exponent = int(covering_exponent(self._largest * abs(self.cepstrum).sum(0).max(), "int16"))
        cosines = _constant(stage, "sound/cosines", self.cepstrum)
        return stage.fixed("matmul", "sound/cepstra", [levels, cosines], "int16", exponent)


def _constant(stage: StageBuilder, name: str, real: Array) -> str:
    exponent = int(covering_exponent(np.abs(real).max(), "int16"))
    stored = quantize_values(real, "int16", exponent)
    return stage.typed(stage.constant(name, stored, "int16"), "int16", exponent)
