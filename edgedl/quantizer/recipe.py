"""The quantizer's steps, in order."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.batches import Data, to_chip
from edgedl.core.graph import Graph
from edgedl.errors import InputError, require
from edgedl.ops.reference import Batches
from edgedl.ops.stray_indices import stray_indices
from edgedl.quantizer import plausibility, ranges, samples, streams
from edgedl.quantizer.accuracy import Accuracy
from edgedl.quantizer.chance import warn_if_near_chance
from edgedl.quantizer.classes import are_classes
from edgedl.quantizer.conversions import insert_conversions
from edgedl.quantizer.evening import even_out
from edgedl.quantizer.fitting import Fit, fit, round_without_data
from edgedl.quantizer.normalisation import fold_normalisation, with_normalisation
from edgedl.quantizer.options import Options
from edgedl.quantizer.outliers import find_outliers
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.source import Source
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.tightening import tune_ranges
from edgedl.quantizer.wide_inputs import take_wide_inputs
from edgedl.quantizer.widening import SOUND_SQNR, Widening
from edgedl.quantizer.widths import add_cheap_widths, requested
from edgedl.support.progress import Progress


@dataclass
class Quantized:
    graph: Graph
    accuracy: Accuracy | None = None  # None without samples enough to hold some out
    samples: int = 0  # of calibration
    left_out: list[int] = field(default_factory=list)  # the numbers of outlying samples
    # The layers that accuracy took 16 bits for, and a model of the size that it had before.
    widened: list[str] = field(default_factory=list)
    unwidened: Graph | None = None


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
    imported = with_normalisation(graph, options.mean, options.std)
    graph = fold_normalisation(graph, options.mean, options.std)
    graph.rounding = options.rounding
    if calibration is None:
        return _from_recorded_ranges(graph, options, progress)

    batches = _checked(graph, calibration, labels)
    outliers = {} if options.keep_outliers else find_outliers(graph, batches)
    if graph.states:
        outliers = streams.accidents(outliers)
        split = streams.split_steps(graph, batches, outliers, progress)
    else:
        split = samples.Split.of(batches, outliers)
    plausibility.warn_of_outliers(outliers)
    ranges.require_finite(graph, split)
    is_labelled = labels is not None and are_classes(graph, np.ravel(labels))
    if is_labelled:
        warn_if_near_chance(graph, split, np.ravel(np.asarray(labels)))
    result, fitted = _from_samples(graph, split, Source(imported, graph, split), options, progress)
    result.samples, result.left_out = samples.count(batches), list(outliers)
    if result.accuracy and is_labelled:
        result.accuracy = result.accuracy.of_classifier()
    _require_sound(fitted, options)
    return result


def _from_recorded_ranges(graph: Graph, options: Options, progress: Progress | None) -> Quantized:
    study = _recorded_study(graph, options)
    require(options.min_sqnr is None, "a minimum SQNR needs calibration data to measure on")
    wide = add_cheap_widths(study, *requested(study, options), None, progress)
    return Quantized(round_without_data(study, wide))


def _recorded_study(graph: Graph, options: Options) -> Study:
    graph, fixed = insert_conversions(graph)
    seen = ranges.recorded(graph)
    unsigned = {port.value for port in graph.inputs if seen[port.value].low.min() >= 0}
    return Study(graph, fixed, seen, seen, unsigned, options.is_precise)


def _from_samples(
    graph: Graph, split: samples.Split, source: Source, options: Options, progress: Progress | None
) -> tuple[Quantized, Fit]:
    keeps_ranges = streams.keeps_its_ranges(graph)
    if keeps_ranges:
        study = _recorded_study(graph, options)
    else:
        study, split = _studied(graph, split, options, progress)
    graph, narrow_types = study.folded, study.types(Widths())
    wide, narrow = requested(study, options)
    quick = Sensitivity(graph, narrow_types, split.for_quick_trials(graph))
    wide = add_cheap_widths(study, wide, narrow, quick, progress)
    if not (options.is_precise or keeps_ranges):
        thorough = Sensitivity(graph, narrow_types, split.for_thorough_trials(graph))
        study = tune_ranges(study, wide, quick, thorough, progress)
        del thorough  # it holds every value of many samples
        # Widening has to see the ranges as they now are.
        quick = Sensitivity(study.folded, study.types(Widths()), split.for_quick_trials(graph))
    if not len(split.held_out):
        require(options.min_sqnr is None, "a minimum SQNR needs more samples to measure on")
        fitted = fit(study, wide, split, source, progress)
        return Quantized(fitted.graph), fitted

    widening = Widening(study, wide, narrow, split, source, quick, progress)
    unwidened = widening.fit.graph
    if not (keeps_ranges and widening.is_sound):  # its file rounds just as coarsely
        widening.make_sound()
    if options.min_sqnr is not None:
        widening.reach(options.min_sqnr)
    fitted = widening.fit
    result = Quantized(fitted.graph, fitted.accuracy, widened=widening.layers, unwidened=unwidened)
    return result, fitted


def _studied(
    graph: Graph, split: samples.Split, options: Options, progress: Progress | None
) -> tuple[Study, samples.Split]:
    """Brings the graph into the form that is quantized, and observes it. Samples change with it."""
    pictures = {port.value for port in graph.inputs if split.holds_pictures(port)}
    if not (options.plain_io or options.io_bits):
        graph = take_wide_inputs(graph, split, pictures)
    graph, fixed = insert_conversions(graph)
    graph, split = even_out(graph, split, options, fixed, pictures)
    seen = ranges.observe(graph, split.batches, split.fitted, progress)
    reached = ranges.observe(graph, split.batches, split.held_out, progress, seen)
    return Study(graph, fixed, seen, reached, pictures, options.is_precise), split


def _checked(graph: Graph, calibration: Data, labels: ArrayLike | None) -> Batches:
    batches = to_chip(graph, calibration)
    total = samples.count(batches)
    samples.check_finite(graph, batches, "calibration")
    for problem in stray_indices(graph, batches):
        raise InputError(f"in the calibration data, {problem}")
    samples.check_varied(graph, batches, insert_conversions(graph)[1])
    if labels is not None:
        require(np.size(labels) == total, f"{total} samples came with {np.size(labels)} labels")
    plausibility.warn_if_few(total)
    return batches


def _require_sound(fitted: Fit, options: Options) -> None:
    if fitted.accuracy is None or fitted.accuracy.reaches(SOUND_SQNR):
        return
    is_fixed = options.io_bits == 8 or 8 in options.layers.values()
    remedy = (
        "let more layers have 16 bits than --io-bits and --layer do"
        if is_fixed
        else "16 bits do not mend it: calibrate with more samples, or change those layers"
    )
    problem = (
        f"the quantized model is not sound: on {fitted.accuracy.samples} held-out samples it has "
        f"{fitted.accuracy}, and it takes {SOUND_SQNR:g} dB and the float model's clear decisions. "
        f"The most is lost at {', '.join(fitted.lossiest())}; {remedy}"
    )
    if not options.force:
        raise InputError(f"{problem}. --force (force=True) gives the model anyway")
    plausibility.warn(problem)
