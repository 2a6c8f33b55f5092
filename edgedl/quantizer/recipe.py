"""The quantizer's steps, in order."""

import numpy as np
from numpy.typing import ArrayLike

from edgedl.graph import Graph
from edgedl.ops.base import require
from edgedl.ports import Data, to_chip
from edgedl.quantizer import plausibility, ranges, samples
from edgedl.quantizer.conversions import insert_conversions
from edgedl.quantizer.fitting import fit, round_without_data
from edgedl.quantizer.normalisation import fold_normalisation
from edgedl.quantizer.options import Options
from edgedl.quantizer.progress import Progress
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.study import Study
from edgedl.quantizer.tightening import tune_scales
from edgedl.quantizer.widening import widen_until, worst_sqnr
from edgedl.quantizer.widths import add_cheap_widths, requested
from edgedl.reference import Batches

_BEYOND_8_BITS = 40  # dB


def quantize_graph(
    graph: Graph,
    calibration: Data | None,
    options: Options | None = None,
    labels: ArrayLike | None = None,
    progress: Progress | None = None,
) -> Graph:
    """Without calibration data, the graph has to bring its ranges in `statistics`."""
    options = options or Options()
    graph, fixed = insert_conversions(fold_normalisation(graph, options.mean, options.std))
    graph.rounding = options.rounding
    precise = options.bits == 16 or (options.min_sqnr or 0) > _BEYOND_8_BITS
    if calibration is None:
        study = Study(graph, fixed, ranges.recorded(graph), precise)
        require(options.min_sqnr is None, "a minimum SQNR needs calibration data to measure on")
        wide, narrow = requested(study, options)
        return round_without_data(study, add_cheap_widths(study, wide, narrow, None, progress))

    batches = to_chip(graph, calibration)
    total, size = samples.count(batches), samples.largest_size(graph)
    samples.check_finite(graph, batches, "calibration")
    samples.check_varied(graph, batches)
    if labels is not None:
        labels = np.ravel(labels)
        require(len(labels) == total, f"there are {total} samples, but {len(labels)} labels")
    plausibility.warn_if_few(total)

    study = Study(graph, fixed, ranges.observe(graph, batches, progress), precise)
    wide, narrow = requested(study, options)
    order = samples.shuffled(total)

    def portion(elements: int, fewest: int, most: int) -> Batches:
        """Ranges come from all samples, but what holds whole activations takes only so many."""
        return samples.select(graph, batches, order[: np.clip(elements // size, fewest, most)])

    few, more, most = portion(1 << 19, 2, 32), portion(1 << 21, 8, 128), portion(1 << 22, 16, 512)
    quick = Sensitivity(study, few)
    wide = add_cheap_widths(study, wide, narrow, quick, progress)
    if not precise:
        study = tune_scales(study, wide, quick, Sensitivity(study, more), progress)
    if options.min_sqnr is None:
        result = fit(study, wide, most, 0, progress)
    else:
        ranking = Sensitivity(study, few)
        result = widen_until(options.min_sqnr, study, wide, narrow, most, ranking, progress)

    if labels is not None:
        plausibility.warn_if_near_chance(
            graph, result.expected[graph.outputs[0].value], labels[order[: samples.count(most)]]
        )
    plausibility.warn_if_poor(worst_sqnr(result))
    return result.graph
