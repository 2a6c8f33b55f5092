"""Windows, mel scales and cosines, in floating point."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.numerics import Array

# Each is symmetric. Without its last weight, one that is longer by one is periodic.
WINDOWS: dict[str, Callable[[int], Array]] = {
    "hann": np.hanning,
    "hanning": np.hanning,
    "hamming": np.hamming,
    "blackman": np.blackman,
    "povey": lambda length: np.hanning(length) ** 0.85,
    "rectangular": np.ones,
    "boxcar": np.ones,
}
_SLANEY_STEP = np.log(6.4) / 27  # of a mel above 1 kHz, which is 15 mels


def htk_mel(hertz: ArrayLike) -> Array:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def mel_spaced(low: float, high: float, count: int, is_htk: bool) -> Array:
    """Frequencies in hertz. Slaney's scale is linear up to 1 kHz."""
    if is_htk:
        return np.geomspace(low + 700, high + 700, count) - 700
    first, last = (
        f * 0.015 if f < 1000 else 15 + np.log(f / 1000) / _SLANEY_STEP for f in (low, high)
    )
    mels = np.linspace(first, last, count)
    return np.where(mels < 15, mels / 0.015, 1000 * np.exp((mels - 15) * _SLANEY_STEP))


def triangles(bins: Array, corners: Array) -> Array:
    """[bands, bins]: each band rises from one corner to the next, and falls to the third."""
    peaks = np.eye(len(corners))[1:-1]
    return np.array([np.interp(bins, corners, peak) for peak in peaks])


def cosines(bands: int, terms: int, orthonormal: bool = True) -> Array:
    """The DCT-II, as [bands, terms]. Unless it is orthonormal, term 0 is scaled like the others."""
    matrix = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(terms)))
    matrix[:, 0] /= np.sqrt(1 + orthonormal)
    return matrix * np.sqrt(2 / bands)


def lifter(strength: float, terms: Array) -> Array:
    return 1 + strength / 2 * np.sin(np.pi * terms / (strength or 1))
