"""Reaches a given SQNR by widening as few layers as it takes, the noisiest first."""

from bisect import bisect_left
from functools import cache, reduce
from operator import or_

from edgedl.errors import InputError
from edgedl.ops.reference import Batches
from edgedl.quantizer.fitting import Fit, fit
from edgedl.quantizer.samples import count
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.widths import widenable
from edgedl.support.progress import Progress, track


def widen_until(
    target: float,
    study: Study,
    wide: Widths,
    narrow: Widths,
    batches: Batches,
    sensitivity: Sensitivity,
    progress: Progress | None,
) -> tuple[Fit, list[str]]:
    """The model that reaches the target, and the names of the layers that it took."""
    parts: dict[Widths, str] = {}
    for name, part in widenable(study).items():
        parts.setdefault(part - wide - narrow, name)
    parts.pop(Widths(), None)
    measured = track(list(parts), "ranking layers", progress)
    noise = {part: sensitivity.noise(part.values, part.weights) for part in measured}
    ranked = sorted(noise, key=lambda part: -noise[part])
    # Weights are fitted to the samples, so the target also has to hold on some that they never saw.
    held_out = count(batches) // 4

    @cache
    def attempt(layers: int) -> Fit:
        return fit(study, reduce(or_, ranked[:layers], wide), batches, held_out, progress)

    def score(layers: int) -> float:
        return min(attempt(layers).sqnr(), attempt(layers).sqnr(-held_out))

    enough = 0 if score(0) >= target else bisect_left(range(len(ranked)), target, key=score)
    if score(enough) < target:
        limited = " that the options leave free" if narrow != Widths() else ""
        raise InputError(
            f"{target:g} dB is out of reach: with 16 bits in every layer{limited}, the model has "
            f"{score(enough):.1f} dB"
        )
    return attempt(enough), [parts[part] for part in ranked[:enough]]
