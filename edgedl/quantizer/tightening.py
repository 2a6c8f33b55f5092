"""Trades saturation against rounding in 8-bit values, by the error at the outputs.

A value's own error cannot tell which matters: early layers often suffer most from rounding and
shrug off a few saturated peaks, while it is the other way round before a pooling layer.
"""

import numpy as np

from edgedl.quantizer.exponents import padding_of
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.study import Study, Widths
from edgedl.support.progress import Progress, track

# Shares of the error that rounding all values makes.
_NEGLIGIBLE_SHARE, _LARGE_SHARE = 0.002, 0.06
_LOOSEST = 2.0
_TIGHTER_SCALES, _TIGHTER_EXPONENTS = (0.75, 0.56, 0.42), (0.5, 0.25)
_MOST_SEARCHED = 4
# Calibration set the ranges, so it saturates less than unseen data will. Ranges are tried at this
# share of their true size.
_CAUTION = 0.85


def tune_ranges(
    study: Study, wide: Widths, quick: Sensitivity, thorough: Sensitivity, progress: Progress | None
) -> Study:
    """`thorough` has samples enough to meet the rare peaks, and `quick` only needs a few."""
    narrow = [root for root in study.groups if root not in wide.values]
    regions = [tuple(name for name in region if name in narrow) for region in study.regions]
    lone = [
        (root,)
        for root in narrow
        if root not in study.scales
        and root not in study.covered
        and not padding_of(study.folded, study.groups[root]).any()
    ]
    units = [unit for unit in regions + lone if unit][: quick.MOST_MEASURED]
    total = quick.lasting_noise(narrow)
    if not total:
        return study
    shares = {unit: quick.noise(unit) / total for unit in track(units, "measuring", progress)}
    # Where rounding costs nothing, headroom is free.
    factors = {
        unit: float(np.clip(np.sqrt(_NEGLIGIBLE_SHARE / max(share, 1e-9)), 1, _LOOSEST))
        for unit, share in shares.items()
    }
    noisy = sorted((unit for unit in units if shares[unit] > _LARGE_SHARE), key=shares.__getitem__)
    for unit in track(noisy[-_MOST_SEARCHED:], "tightening ranges", progress):
        choices = _TIGHTER_EXPONENTS if unit in lone else _TIGHTER_SCALES
        factors[unit] = _best_factor(thorough, unit, choices)
    return study.rescaled(
        [factors.get(unit, 1) for unit in regions],
        {unit[0]: round(np.log2(factors[unit])) for unit in lone if unit in noisy},
    )


def _best_factor(
    sensitivity: Sensitivity, values: tuple[str, ...], choices: tuple[float, ...]
) -> float:
    best, least = 1.0, sensitivity.noise(values, reach=_CAUTION)
    for factor in choices:
        noise = sensitivity.noise(values, step=factor, reach=_CAUTION)
        if noise >= least:
            break
        best, least = factor, noise
    return best
