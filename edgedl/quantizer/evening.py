"""Finds the values whose features are in unlike units, so that one exponent fails them.

Inputs and outputs among them get a scale and an offset for each feature. All others stay
`real = element * 2^exponent`, which firmware can use without floating point.
"""

from collections.abc import Collection, Container
from dataclasses import replace
from functools import partial

import numpy as np

from edgedl.core.batches import in_model_units
from edgedl.core.graph import Graph, Node, Port, TensorType
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.arithmetic import Div, Mul, Sum
from edgedl.ops.conversion import Concat
from edgedl.passes.editor import editable_copy
from edgedl.passes.powers import logarithms, spell_out_layer_norms
from edgedl.quantizer.activations import makes_feature_map
from edgedl.quantizer.carrying import change_units
from edgedl.quantizer.columns import Columns, probabilities
from edgedl.quantizer.folding import find_regions
from edgedl.quantizer.headroom import USUAL_HEADROOM
from edgedl.quantizer.options import Options
from edgedl.quantizer.ranges import trace_finite
from edgedl.quantizer.samples import Split, chunks, largest_size, select
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.streams import has_feedback
from edgedl.quantizer.units import Extremes, Units

WIDE_STEPS = 2**15 // USUAL_HEADROOM  # from 0 to a 16-bit value's largest magnitude
# Error over signal at the outputs: of an input that is rounded, and of a value with 16 bits.
_HARMFUL_NOISE, HARMFUL_WIDE_NOISE = 0.01, 3e-4
_INPUT_GAIN = 10  # how many times smaller units have to make that
_UNLIKE_SPANS = 4  # below this ratio, no axis can gain that much
# By a value's bits: its magnitude over its weakest column's deviation.
_HARMFUL_CONTRAST = {8: 32, 16: 128}
_LEAST_GAIN = 4  # in the finest step


def even_out(
    graph: Graph, split: Split, options: Options, fixed: Container[str], pictures: Container[str]
) -> tuple[Graph, Split]:
    """The new graph, and the samples in its units. What is `fixed` or a picture keeps its own."""
    trials = Sensitivity(graph, graph.types, split.for_quick_trials(graph))
    steps = WIDE_STEPS if has_feedback(graph) and options.io_bits != 8 else 127
    inputs: dict[str, tuple[int, Units]] = {}
    for port in () if options.plain_io else graph.inputs:
        value = port.value
        if value in fixed or value in pictures or graph.is_output(value) or port.scale:
            continue
        seen = Extremes(*split.extremes(value))
        found = _input_features(value, seen, trials, steps)
        if not found and (events := split.for_rare_events(graph, value)):
            found = _input_features(value, seen, Sensitivity(graph, graph.types, events), steps)
        if found:
            inputs[value] = found
    if norms := _layer_norms_after(graph, inputs):
        spell_out_layer_norms(graph := editable_copy(graph), norms)
        return even_out(graph, split, options, fixed, pictures)
    barred = {*graph.sources, *graph.constants, *graph.results, *logarithms(graph)}
    barred.update(name for name in graph.types if name in fixed)
    outputs = [] if options.plain_io else _uneven_outputs(graph, split, fixed, options.io_bits)
    inner = _uneven_inner_values(graph, trials, barred)
    if not (inputs or outputs or inner):
        return graph, split

    uneven = _with_their_parts(graph, outputs + inner, barred)
    extremes = _extremes(graph, split, uneven)
    result = editable_copy(graph)
    changed = change_units(result, {v: units for v, (_, units) in inputs.items()}, uneven, extremes)
    for index, port in enumerate(result.inputs):
        if port.value in inputs:
            result.inputs[index] = _scaled(port, result.types[port.value], *inputs[port.value])
    for index, port in enumerate(result.outputs):
        if units := changed.get(port.value):
            kind = result.types[port.value]
            axis = units.axes[0] if units.axes else int(np.argmin(kind.shape))
            result.outputs[index] = _scaled(port, kind, axis, units)
    batches = in_model_units(result, split.batches)
    for name in changed.keys() & {state.input for state in result.states}:
        batches[name] = changed[name].taken_off(batches[name])
    return result, replace(split, batches=batches)


def rounded(units: Units, steps: int, batch: Array) -> Array:
    """To this many steps on either side of the offset."""
    step = units.scale / steps
    return (np.rint((batch - units.offset) / step) * step + units.offset).astype(np.float32)


def _one_exponent(extremes: Extremes) -> Units:
    return Units(np.array(extremes.magnitude or 1), np.array(0))


def _input_features(
    value: str, extremes: Extremes, trials: Sensitivity, steps: int
) -> tuple[int, Units] | None:
    """The axis along which units would help the most, if any are needed."""

    def noise(units: Units) -> float:
        return trials.noise_of({value: partial(rounded, units, steps)})

    # The last axis comes first, since weights absorb its units, and wins among equals.
    by_axis = {axis: extremes.along(axis).centred() for axis in reversed(range(extremes.low.ndim))}
    candidates = {a: u for a, u in by_axis.items() if extremes.contrast(u) > _UNLIKE_SPANS}
    if not candidates or (plain := noise(_one_exponent(extremes))) < _HARMFUL_NOISE:
        return None
    noises = {axis: noise(units) for axis, units in candidates.items()}
    axis = next(axis for axis in noises if noises[axis] <= 2 * min(noises.values()))
    return (axis, candidates[axis]) if noises[axis] * _INPUT_GAIN < min(plain, 1) else None


def _layer_norms_after(graph: Graph, inputs: Collection[str]) -> set[str]:
    """Those that the inputs' units reach. Their one epsilon would not suit every row."""
    reached = set(inputs)
    for node in graph.nodes:
        if operator_of(node).homogeneous and not reached.isdisjoint(node.inputs):
            reached.update(node.outputs)
    return {n.name for n in graph.nodes if n.op == "layer_norm" and n.inputs[0] in reached}


def _seen_by(trials: Sensitivity, value: str) -> Extremes:
    batch = trials.values(value)
    return Extremes(batch.min(0), batch.max(0))


def _uneven_outputs(
    graph: Graph, split: Split, fixed: Container[str], bits: int | None
) -> list[str]:
    trials = Sensitivity(graph, graph.types, split.for_thorough_trials(graph))  # some seldom move
    found, inputs = [], {port.value: trials.values(port.value) for port in graph.inputs}
    for port in graph.outputs:
        value = port.value
        if value in fixed or port.scale or graph.results.count(value) > 1 or value in inputs:
            continue
        columns = Columns.of(graph, value, inputs | {value: trials.values(value)}, strays=True)
        extremes = _plausible(graph, value, _seen_by(trials, value))
        is_harmed = extremes.magnitude > _HARMFUL_CONTRAST[bits or 16] * columns.signal.min() ** 0.5
        if is_harmed and extremes.contrast(extremes.evened()) > _LEAST_GAIN:
            found.append(value)
    return found


def _uneven_inner_values(graph: Graph, trials: Sensitivity, barred: Container[str]) -> list[str]:
    """Those that even 16 bits fail. Feature maps are left to the scales that `folding` finds."""
    maps = {n.outputs[0] for n in graph.nodes if makes_feature_map(graph, n)}
    folded = {value for region in find_regions(graph) if maps & {*region} for value in region}
    changes = {}
    for value in (node.outputs[0] for node in graph.nodes):
        if value not in barred and value not in folded:
            extremes = _plausible(graph, value, _seen_by(trials, value))
            if extremes.contrast(extremes.evened()) > _HARMFUL_CONTRAST[16] / _LEAST_GAIN:
                changes[value] = partial(rounded, _one_exponent(extremes), WIDE_STEPS)

    def harmful(values: list[str]) -> list[str]:
        if not values or trials.noise_of({v: changes[v] for v in values}) < HARMFUL_WIDE_NOISE:
            return []
        half = len(values) // 2
        return harmful(values[:half]) + harmful(values[half:]) if half else values

    return harmful(list(changes))


def _with_their_parts(graph: Graph, values: list[str], barred: Container[str]) -> set[str]:
    """And all that they are put together from, back to the layers that can change units."""
    found = {value for value in values if not probabilities(graph, value).all()}
    for node in reversed(graph.nodes):
        if node.outputs[0] in found:
            parts = (value for value in _parts(node) if value not in barred)
            found.update(value for value in parts if not probabilities(graph, value).all())
    return found


def _parts(node: Node) -> list[str]:
    operator = operator_of(node)
    if isinstance(operator, Concat | Sum | Mul | Div):
        return node.inputs
    if operator.weighted:
        return node.inputs[1:]
    return node.inputs[:1] if operator.picks or operator.averages else []


def _extremes(graph: Graph, split: Split, uneven: Collection[str]) -> dict[str, Extremes]:
    """Of the values and their operands, over all the samples."""
    names = {x for n in graph.nodes if n.outputs[0] in uneven for x in n.inputs + n.outputs}
    found = {name: Extremes(array, array) for name, array in graph.constants.items()}
    used = np.concatenate([split.fitted, split.held_out])
    for chunk in chunks(len(used), largest_size(graph)) if names else ():
        which = used[chunk]
        for name, batch in trace_finite(graph, select(graph, split.batches, which), which):
            if name in names:
                low, high = batch.min(0).astype(np.float64), batch.max(0).astype(np.float64)
                known = found.get(name) or Extremes(low, high)
                found[name] = Extremes(np.minimum(known.low, low), np.maximum(known.high, high))
    return {name: _plausible(graph, name, found[name]) for name in names}


def _plausible(graph: Graph, value: str, seen: Extremes) -> Extremes:
    """A probability may reach 1, and a ReLU that slept may go as far as its weights suggest."""
    node, mask, high = graph.producer(value), probabilities(graph, value), seen.high
    if node and operator_of(node).weighted and node.attrs.get("min") == 0:
        weights = node.params["weights"]
        lengths = np.linalg.norm(weights.reshape(len(weights), -1), axis=1)
        gain = np.max(high / lengths.clip(1e-30), where=(seen.low == 0) & (lengths > 0), initial=0)
        high = np.where(seen.low == 0, np.maximum(high, lengths * gain / 2), high)
    return Extremes(np.where(mask, 0, seen.low), np.where(mask, 1, high))


def _scaled(port: Port, kind: TensorType, axis: int, units: Units) -> Port:
    features = units.along(axis, kind.shape)
    assert features is not None
    scale, offset = map(tuple, features.astype(np.float32).tolist())
    return replace(port, scale=scale, offset=offset, feature_axis=axis)
