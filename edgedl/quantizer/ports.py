"""Gives an input or an output a scale and an offset for each feature, where one exponent fails.

All others stay `real = element * 2^exponent`, which firmware can use without floating point.
"""

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from edgedl.core.batches import in_model_units
from edgedl.core.graph import Graph, Port, TensorType
from edgedl.core.numerics import Array
from edgedl.ops.reference import Batches
from edgedl.passes.editor import editable_copy
from edgedl.quantizer.columns import Columns
from edgedl.quantizer.headroom import USUAL_HEADROOM
from edgedl.quantizer.output_units import even_out
from edgedl.quantizer.ranges import Range, float_values, spread_of
from edgedl.quantizer.samples import Split
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.units import Units, change_input_units

# Of an input that is rounded: error over signal at the outputs, and how many times
# smaller a scale for each feature has to make that.
_HARMFUL_NOISE, _INPUT_GAIN = 0.01, 10
_STEPS = {8: 127, 16: 2**15 // USUAL_HEADROOM}  # by its bits, up to the largest value seen
_UNLIKE_SPANS = 4  # below this ratio, no axis can gain that much
# Of an output, by its bits: its magnitude over its weakest column's deviation.
_HARMFUL_CONTRAST = {8: 32, 16: 128}
_OUTPUT_GAIN = 4


def scale_inputs(
    graph: Graph, split: Split, plain: Container[str], bits: int
) -> tuple[Graph, Split]:
    """The new graph, and the samples in its units. The values in `plain` keep theirs."""
    graph, changes = editable_copy(graph), {}
    trials = Sensitivity(graph, graph.types, split.for_quick_trials(graph))
    for index, port in enumerate(graph.inputs):
        if port.value in plain or graph.is_output(port.value) or port.scale:
            continue
        if found := _input_features(port.value, split, trials, _STEPS[bits]):
            changes[port.value] = found[1]
            graph.inputs[index] = _scaled(port, graph.types[port.value], *found)
    if not changes:
        return graph, split
    change_input_units(graph, changes)
    return graph, replace(split, batches=in_model_units(graph, split.batches))


def _input_features(
    value: str, split: Split, trials: Sensitivity, steps: int
) -> tuple[int, Units] | None:
    """The axis along which units would help the most, if any are needed."""
    low, high = split.extremes(value)
    magnitude = max(-low.min(), high.max())

    def noise(units: Units) -> float:
        step, middle = units.scale / steps, units.offset
        return trials.noise_of({value: lambda x: np.rint((x - middle) / step) * step + middle})

    candidates = {}
    # The last axis comes first, since weights absorb its units, and wins among equals.
    for axis in reversed(range(low.ndim)):
        others = tuple(other for other in range(low.ndim) if other != axis)
        scale, offset = spread_of(low.min(others, keepdims=True), high.max(others, keepdims=True))
        if scale.min() * _UNLIKE_SPANS < magnitude:
            candidates[axis] = Units.of(scale.astype("f4"), offset.astype("f4"), low.shape)
    if not candidates or (plain := noise(Units.of(magnitude, 0, low.shape))) < _HARMFUL_NOISE:
        return None
    noises = {axis: noise(units) for axis, units in candidates.items()}
    axis = next(axis for axis in noises if noises[axis] <= 2 * min(noises.values()))
    return (axis, candidates[axis]) if noises[axis] * _INPUT_GAIN < min(plain, 1) else None


def scale_outputs(
    graph: Graph, samples: Batches, seen: Mapping[str, Range], plain: Container[str], bits: int
) -> Graph | None:
    """The new graph, or None if no output needs it."""
    result, outputs = None, [port.value for port in graph.outputs if port.value not in plain]
    values = float_values(graph, samples, [*samples, *outputs])
    for index, port in enumerate(graph.outputs):
        if port.value not in outputs or port.scale:
            continue
        columns, kind = Columns.of(graph, port.value, values), graph.types[port.value]
        deviation = np.sqrt(columns.signal[columns.part])
        contrast = seen[port.value].magnitude / deviation.min()
        if contrast < _HARMFUL_CONTRAST[bits]:
            continue
        changed = editable_copy(result or graph)
        units = even_out(changed, port.value, seen)
        if len(units.axes) > 1 or not units.scale.all():
            continue
        evened: Array = (values[port.value] - units.offset) / units.scale
        if np.abs(evened).max() * (np.abs(units.scale) / deviation).max() * _OUTPUT_GAIN < contrast:
            axis = units.axes[0] if units.axes else int(np.argmin(kind.shape))
            changed.outputs[index], result = _scaled(port, kind, axis, units), changed
    return result


def _scaled(port: Port, kind: TensorType, axis: int, units: Units) -> Port:
    features = units.along(axis, kind.shape)
    assert features is not None
    scale, offset = map(tuple, features.astype(np.float32).tolist())
    return replace(port, scale=scale, offset=offset, feature_axis=axis)
