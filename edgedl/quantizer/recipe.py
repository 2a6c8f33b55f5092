"""The quantizer's steps, in order."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.batches import Data, to_chip
from edgedl.core.graph import Graph
from edgedl.errors import require
from edgedl.ops.reference import Batches
from edgedl.quantizer import plausibility, ranges, samples
from edgedl.quantizer.conversions import insert_conversions
from edgedl.quantizer.fitting import fit, round_without_data
from edgedl.quantizer.normalisation import fold_normalisation
from edgedl.quantizer.options import Options
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.study import Study
from edgedl.quantizer.tightening import tune_ranges
from edgedl.quantizer.widening import widen_until
from edgedl.quantizer.widths import add_cheap_widths, requested
from edgedl.support.progress import Progress

_BEYOND_8_BITS = 40  # dB


@dataclass
class Quantized:
    graph: Graph
    sqnr: float | None = None  # on calibration samples
    # For a minimum SQNR: the layers that it took, and a model of the size that it started from.
    widened: list[str] = field(default_factory=list)
    unwidened: Graph | None = None
    samples: int = 0  # of calibration


def quantize_graph(
    graph: Graph,
    calibration: Data | None,
    options: Options | None = None,
    labels: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Without calibration data, the graph has to bring its ranges in `statistics`."""
    return quantize(graph, calibration, options or Options(), labels, progress).graph


def quantize(
    graph: Graph,
    calibration: Data | None,
    options: Options,
    labels: ArrayLike | None,
    progress: Progress | None,
) -> Quantized:
    graph, fixed = insert_conversions(fold_normalisation(graph, options.mean, options.std))
    graph.rounding = options.rounding
    precise = options.bits == 16 or (options.min_sqnr or 0) > _BEYOND_8_BITS
    if calibration is None:
        study = Study(graph, fixed, ranges.recorded(graph), precise)
        require(options.min_sqnr is None, "a minimum SQNR needs calibration data to measure on")
        wide = add_cheap_widths(study, *requested(study, options), None, progress)
        return Quantized(round_without_data(study, wide))

    batches = _checked(graph, calibration, labels, fixed)
    study = Study(graph, fixed, ranges.observe(graph, batches, progress), precise)
    # Ranges come from all samples, but steps that hold whole activations take only as many as fit.
    order, every_value = samples.shuffled(samples.count(batches)), samples.total_size(graph)
    picks = (
        order[: np.clip(2**22 // every_value, 2, 32)],
        order[: np.clip(2**24 // every_value, 4, 128)],
        order[: np.clip(2**22 // samples.largest_size(graph), 16, 512)],
    )
    few, more, most = (samples.select(graph, batches, pick) for pick in picks)

    wide, narrow = requested(study, options)
    quick = Sensitivity(study, few)
    wide = add_cheap_widths(study, wide, narrow, quick, progress)
    if not precise:
        study = tune_ranges(study, wide, quick, Sensitivity(study, more), progress)
    widened: list[str] = []
    if options.min_sqnr is None:
        fitted, unwidened = fit(study, wide, most, 0, progress), None
    else:
        ranking, unwidened = Sensitivity(study, few), round_without_data(study, wide)
        target = options.min_sqnr
        fitted, widened = widen_until(target, study, wide, narrow, most, ranking, progress)

    if labels is not None:
        scores = fitted.expected[graph.outputs[0].value]
        plausibility.warn_if_near_chance(graph, scores, np.ravel(labels)[picks[-1]])
    plausibility.warn_if_poor(fitted.sqnr())
    return Quantized(fitted.graph, fitted.sqnr(), widened, unwidened, samples.count(batches))


def _checked(
    graph: Graph, calibration: Data, labels: ArrayLike | None, fixed: dict[str, str]
) -> Batches:
    batches = to_chip(graph, calibration)
    total = samples.count(batches)
    samples.check_finite(graph, batches, "calibration")
    samples.check_varied(graph, batches, fixed)
    if labels is not None:
        require(np.size(labels) == total, f"{total} samples came with {np.size(labels)} labels")
    plausibility.warn_if_few(total)
    return batches
