"""Reaches a given SQNR by widening as few layers as it takes, the noisiest first."""

from bisect import bisect_left
from functools import cache, reduce
from operator import or_

from edgedl.errors import InputError
from edgedl.numerics import sqnr
from edgedl.quantizer.fitting import Fit, fit
from edgedl.quantizer.progress import Progress, track
from edgedl.quantizer.samples import count
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.widths import widenable
from edgedl.reference import Batches


def worst_sqnr(result: Fit, first_sample: int = 0) -> float:
    """Of the outputs that are real values, or else of the indices."""
    indices = {name for name in result.actual if result.graph.types[name].dtype == "int32"}
    return min(
        sqnr(result.expected[name][first_sample:], result.actual[name][first_sample:])
        for name in result.actual.keys() - indices or indices
    )


def widen_until(
    target: float,
    study: Study,
    wide: Widths,
    narrow: Widths,
    batches: Batches,
    sensitivity: Sensitivity,
    progress: Progress | None,
) -> Fit:
    parts = list(dict.fromkeys(part - wide - narrow for part in widenable(study).values()))
    noise = {
        part: sensitivity.noise(part.values, part.weights)
        for part in track([part for part in parts if part != Widths()], "ranking layers", progress)
    }
    ranked = sorted(noise, key=lambda part: -noise[part])
    # Weights are fitted to the samples, so the target also has to hold on some that they never saw.
    held_out = count(batches) // 4

    def attempt(layers: int) -> Fit:
        return fit(study, reduce(or_, ranked[:layers], wide), batches, held_out, progress)

    @cache
    def score(layers: int) -> float:
        result = attempt(layers)
        return min(worst_sqnr(result), worst_sqnr(result, -held_out))

    if score(0) >= target:
        return attempt(0)
    if score(len(ranked)) < target:
        limited = " that the options leave free" if narrow != Widths() else ""
        raise InputError(
            f"{target:g} dB is out of reach: with 16 bits in every layer{limited}, the model has "
            f"{score(len(ranked)):.1f} dB"
        )
    return attempt(bisect_left(range(len(ranked)), target, lo=1, key=score))
