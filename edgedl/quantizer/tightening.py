"""Trades saturation against rounding for each set of folded scales, by the error at the outputs.

A value's own error cannot tell which matters: early layers often suffer most from rounding and
shrug off a few saturated peaks, while it is the other way round before a pooling layer.
"""

import numpy as np

from edgedl.quantizer.progress import Progress, track
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.study import Study, Widths

_NEGLIGIBLE_SHARE = 0.002  # of the error that rounding all values makes
_LARGE_SHARE = 0.06
_LOOSEST = 2.0
_TIGHTER = (0.75, 0.56, 0.42)
_MOST_SEARCHED = 5
# Calibration set the ranges, so it saturates less than unseen data will. Ranges are tried at this
# share of their true size.
_CAUTION = 0.85


def tune_scales(
    study: Study, wide: Widths, quick: Sensitivity, thorough: Sensitivity, progress: Progress | None
) -> Study:
    """`thorough` has samples enough to meet the rare peaks, and `quick` only needs a few."""
    narrow = study.groups.keys() - wide.values
    roots = [frozenset(narrow.intersection(region)) for region in study.regions]
    measured = [index for index, values in enumerate(roots) if values][: quick.MOST_MEASURED]
    total = quick.noise(narrow) if measured else 0
    if not total:
        return study
    shares = {i: quick.noise(roots[i]) / total for i in track(measured, "measuring", progress)}
    factors = np.ones(len(roots))
    for index, share in shares.items():
        factors[index] = np.clip(np.sqrt(_NEGLIGIBLE_SHARE / max(share, 1e-9)), 1, _LOOSEST)
    noisiest = sorted(shares, key=lambda index: -shares[index])[:_MOST_SEARCHED]
    for index in track(noisiest, "tightening ranges", progress):
        if shares[index] > _LARGE_SHARE:
            factors[index] = _best_factor(thorough, roots[index])
    return study.rescaled(factors)


def _best_factor(sensitivity: Sensitivity, values: frozenset[str]) -> float:
    best, least = 1.0, sensitivity.noise(values, reach=_CAUTION)
    for factor in _TIGHTER:
        noise = sensitivity.noise(values, step=factor, reach=_CAUTION)
        if noise >= least:
            break
        best, least = factor, noise
    return best
