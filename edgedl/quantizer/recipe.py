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
from edgedl.quantizer.widening import widen_until, worst_sqnr
from edgedl.quantizer.widths import add_cheap_widths, requested

# Ranges come from all samples. The steps that hold whole activations take only as many as fit.
_FITTED_ELEMENTS, _FITTED_SAMPLES = 1 << 22, (16, 512)
_PROBED_ELEMENTS, _PROBED_SAMPLES = 1 << 19, (4, 64)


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
    if calibration is None:
        study = Study(graph, fixed, ranges.recorded(graph), options.bits)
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

    study = Study(graph, fixed, ranges.observe(graph, batches, progress), options.bits)
    wide, narrow = requested(study, options)
    order = samples.shuffled(total)[: np.clip(_FITTED_ELEMENTS // size, *_FITTED_SAMPLES)]
    probed = order[: np.clip(_PROBED_ELEMENTS // size, *_PROBED_SAMPLES)]
    sensitivity = Sensitivity(study, samples.select(graph, batches, probed))
    wide = add_cheap_widths(study, wide, narrow, sensitivity, progress)
    batches = samples.select(graph, batches, order)
    if options.min_sqnr is None:
        result = fit(study, wide, batches, 0, progress)
    else:
        result = widen_until(options.min_sqnr, study, wide, narrow, batches, sensitivity, progress)

    if labels is not None:
        plausibility.warn_if_near_chance(
            graph, result.expected[graph.outputs[0].value], labels[order]
        )
    plausibility.warn_if_poor(worst_sqnr(result))
    return result.graph
