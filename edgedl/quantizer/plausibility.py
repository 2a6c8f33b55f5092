"""Warnings and refusals, for data and results that are probably not what the user meant."""

import warnings

import numpy as np

from edgedl.core.batches import in_model_units
from edgedl.core.graph import Graph, Port
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, integer_range
from edgedl.errors import AccuracyWarning, require
from edgedl.ops.reference import Batches
from edgedl.ops.stray_indices import stray_indices

ENOUGH_SAMPLES = 16
_NAMED_OUTLIERS = 10
_FAR_BEYOND = 0.75  # of the calibrated span
_DARKEST_STEPS = 3
_FAR_BELOW = 32  # times smaller than the calibrated magnitude


def warn(message: str) -> None:
    warnings.warn(message, AccuracyWarning, stacklevel=3)


def warn_if_few(samples: int) -> None:
    if samples < ENOUGH_SAMPLES:
        warn(
            f"too few calibration samples ({samples}): unseen data will leave their ranges and "
            "saturate. Give 100 or more, from all the conditions that the chip will meet"
        )


def warn_of_outliers(outliers: dict[int, str]) -> None:
    if outliers:
        named = [f"sample {number}, in which {problem}" for number, problem in outliers.items()]
        rest = len(named) - _NAMED_OUTLIERS
        listed = "; ".join(named[:_NAMED_OUTLIERS] + [f"and {rest} more"] * (rest > 0))
        warn(f"left out of the calibration: {listed}. If such data is real, pass --keep-outliers")


def check_range(graph: Graph, batches: Batches, saturate: bool = False) -> None:
    """Refuses data on another scale than calibration's, or with `saturate` only warns of it.

    Takes a quantized graph, and real data by value name as `to_chip` gives it.
    """
    converted = in_model_units(graph, batches)
    for problem in stray_indices(graph, converted):
        require(saturate, f"{problem}: pass --saturate to run it as the chip would")
        warn(problem)
    for port in graph.inputs:
        kind, seen = graph.types[port.value], graph.statistics.get(port.value)
        if not seen and kind.dtype not in QUANTIZED_DTYPES:
            continue
        batch = converted[port.value]
        low, high = float(batch.min()), float(batch.max())
        lowest, highest = _limits(graph, port)
        first, last = (seen.low, seen.high) if seen else (lowest, highest)
        is_far = max(first - low, high - last) > _FAR_BEYOND * (last - first)
        is_far |= kind.dtype == "float32" and low < lowest
        is_tiny = bool(seen) and 0 < max(-low, high) * _FAR_BELOW < max(-first, last)
        if not is_far and (port.scale or not is_tiny):
            continue
        subject, ends = f"'{port.name}'", np.array([low, high, first, last])
        if port.scale:
            subject, ends = _furthest_feature(port, batch, first, last)
        problem = (
            f"the data for {subject} spans {ends[0]:.6g}..{ends[1]:.6g}, far "
            f"{'outside' if is_far else 'below'} "
            f"{'its calibrated range' if seen else 'the range of its type'}, "
            f"{ends[2]:.6g}..{ends[3]:.6g}: {_remedy(port)}"
        )
        # Headroom may hold what is far, and a signal may be quiet, but no picture is all but black.
        is_black = kind.dtype == "uint8" and high < _DARKEST_STEPS * 2.0**kind.exponent
        is_lost = (low < lowest or high > highest) if is_far else is_black
        require(
            saturate or not is_lost, f"{problem}, or pass --saturate to run it as the chip would"
        )
        warn(problem)


def _limits(graph: Graph, port: Port) -> tuple[float, float]:
    """Beyond which an input's data is lost."""
    kind = graph.types[port.value]
    if kind.dtype != "float32":
        low, high = integer_range(kind.dtype)
        return low * 2.0**kind.exponent, high * 2.0**kind.exponent
    # A power may be far larger than any that was seen, but below 0 it counts as 0.
    seen = graph.statistics[port.value]
    is_power = seen.low >= 0 and any(node.attrs.get("reads") == "floats" for node in graph.nodes)
    return 0 if is_power else -np.inf, np.inf


def _furthest_feature(port: Port, batch: Array, first: float, last: float) -> tuple[str, Array]:
    """Its name, and in real units the ends of its data and then of its calibrated range."""
    assert port.scale and port.offset and port.feature_axis is not None
    rows = np.moveaxis(batch, port.feature_axis + 1, 0).reshape(len(port.scale), -1)
    index = int(np.abs(rows).max(1).argmax())
    ends = np.array([rows[index].min(), rows[index].max(), first, last], np.float64)
    name = (
        f"'{port.columns[index]}'"
        if len(port.columns or ()) == len(rows) and port.columns
        else index
    )
    return f"feature {name} of '{port.name}'", ends * port.scale[index] + port.offset[index]


def _remedy(port: Port) -> str:
    if port.std:
        return "this model has its normalisation folded in, and takes raw data"
    return "scale it as the calibration data was scaled"
