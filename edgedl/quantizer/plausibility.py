"""Warnings about data and results that are probably not what the user meant."""

import warnings

import numpy as np

from edgedl.core.graph import Graph, Port
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, integer_range
from edgedl.errors import AccuracyWarning
from edgedl.ops.reference import Batches
from edgedl.quantizer.classes import class_count, predicted_classes

ENOUGH_SAMPLES = 16
POOR_SQNR = 15.0
_FAR_BEYOND = 0.75  # of the calibrated span
_FAR_BELOW = 32  # times smaller than the calibrated magnitude


def warn(message: str) -> None:
    warnings.warn(message, AccuracyWarning, stacklevel=3)


def warn_if_few(samples: int) -> None:
    if samples < ENOUGH_SAMPLES:
        warn(
            f"too few calibration samples ({samples}): unseen data will leave their ranges and "
            "saturate. Give 100 or more, from all the conditions that the chip will meet"
        )


def warn_if_poor(decibels: float) -> None:
    if decibels < POOR_SQNR:
        warn(
            f"the quantized model has an SQNR of only {decibels:.1f} dB on the calibration data, "
            f"under {POOR_SQNR:g} dB: try --min-sqnr 30 or --bits 16, and see where the accuracy "
            "goes with `edgedl eval --reference`"
        )


def warn_if_near_chance(graph: Graph, outputs: Array, labels: Array) -> None:
    """Takes the float model's first output. Each class counts alike, however rare it is."""
    predicted, classes = predicted_classes(graph, outputs), class_count(graph)
    present = np.unique(labels)
    if predicted is None or len(present) < 2 or (classes and present[-1] >= classes):
        return
    recall = np.mean([np.mean(predicted[labels == label] == label) for label in present])
    chance = 1 / len(present)
    if recall < chance + 0.2 * (1 - chance):
        warn(
            f"the float model scores near chance on the labelled calibration data "
            f"({recall:.0%} a class, and guessing gives {chance:.0%}): is the data prepared as in "
            "training? If that divided pixels by 255, do so too, or pass --std 255"
        )


def warn_if_outside_range(graph: Graph, batches: Batches) -> None:
    """Takes a quantized graph and real data by value name, as `ports.to_chip` gives it."""
    for port in graph.inputs:
        kind = graph.types[port.value]
        if kind.dtype not in QUANTIZED_DTYPES:
            continue
        low, high = float(batches[port.value].min()), float(batches[port.value].max())
        if seen := graph.statistics.get(port.value):
            first, last, origin = seen.low, seen.high, "its calibrated range"
            is_tiny = 0 < max(-low, high) * _FAR_BELOW < max(-first, last)
        else:
            first, last = (end * 2.0**kind.exponent for end in integer_range(kind.dtype))
            origin, is_tiny = "the range of its type", False
        if is_tiny or max(first - low, high - last) > _FAR_BEYOND * (last - first):
            warn(
                f"the data for '{port.name}' spans {low:.4g}..{high:.4g}, far "
                f"{'below' if is_tiny else 'outside'} {origin}, {first:.4g}..{last:.4g}: "
                f"{_remedy(port)}"
            )


def _remedy(port: Port) -> str:
    if port.std:
        return "this model has its normalisation folded in, and takes raw data"
    return "scale it as the calibration data was scaled"
