"""Names the layers that add the most error, and what to try on each."""

import math

from edgedl.reports.evaluation.results import Advice, LayerResult, show_db
from edgedl.support import shell

_WORST = 3
_NOTABLE_SATURATION = 0.001


def advise(layers: list[LayerResult]) -> list[Advice]:
    lossy = [layer for layer in layers if layer.own_sqnr_db < math.inf]
    worst = sorted(lossy, key=lambda layer: layer.own_sqnr_db)[:_WORST]
    return [Advice(layer.name, _problem(layer), _remedy(layer)) for layer in worst]


def _problem(layer: LayerResult) -> str:
    problem = f"{show_db(layer.own_sqnr_db)} by itself"
    if layer.saturated > _NOTABLE_SATURATION:
        problem += f", and {layer.saturated:.1%} of its values saturate"
    return problem


def _remedy(layer: LayerResult) -> str:
    if layer.saturated > _NOTABLE_SATURATION:
        return "calibrate with more samples like these, and check that they are scaled alike"
    if layer.dtype != "int16" or layer.weights == "int8":
        return f"quantize with --layer {shell.join([f'{layer.name}=16'])}"
    return "it has 16 bits already: look for outliers in the calibration data"
