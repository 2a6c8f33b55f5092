"""Gives each value its 8-bit and its 16-bit type."""

import numpy as np

from edgedl.core.graph import Graph, Shape, TensorType
from edgedl.core.limits import MAX_EXPONENT
from edgedl.core.numerics import Array, covering_exponent, integer_range
from edgedl.ops import operator_of
from edgedl.ops.functions import OCTAVES
from edgedl.passes.powers import logarithms
from edgedl.quantizer.headroom import USUAL_HEADROOM, reaches
from edgedl.quantizer.ranges import Range
from edgedl.quantizer.streams import has_feedback

# Unseen samples go further than calibration did, and what saturates hurts more than its squared
# error says: it is the strongest features, and always to one side.
GROWTH = 1.1
_SATURATION_WEIGHT = 4
LEAST_HEADROOM = 1.4  # of a 16-bit value
_MANY_PER_CHANNEL = 4096


Groups = dict[str, list[str]]  # values that share a type, by the first of them


def narrow_types(
    graph: Graph,
    ranges: dict[str, Range],
    groups: Groups,
    unsigned_inputs: set[str],
    covered: dict[str, float],
) -> dict[str, TensorType]:
    """`covered` has the magnitudes that some values must hold, whatever that does to the error."""
    unsigned, bounds = _never_negative(graph, unsigned_inputs), _bounds(graph)
    inputs = {port.value for port in graph.inputs}
    types = {}
    for root, values in groups.items():
        padding = padding_of(graph, values)
        dtype = "uint8" if unsigned.issuperset(values) and padding.min() >= 0 else "int8"
        least = max(float(np.abs(padding).max()), covered.get(root, 0))
        bound = bounds.get(root, np.inf)
        magnitude = max(ranges[root].magnitude, least) or 1.0
        coarsest = _holding(max(min(2 * magnitude, bound), least), dtype)
        candidates = range(coarsest, max(coarsest - 4, _holding(least, dtype)) - 1, -1)
        # Inputs often lie on a grid with hard ends, such as pixels.
        growth = 1 if root in inputs else GROWTH
        errors = [_error(ranges[root], dtype, exponent, growth, bound) for exponent in candidates]
        exponent = candidates[int(np.argmin(errors))]  # the coarsest among equals
        if dtype == "uint8" and is_raw_bytes(graph, root, ranges[root]):
            exponent = 0  # however dark the calibration pictures were
        types[root] = TensorType(graph.types[root].shape, dtype, exponent)
    return types


def wide_types(
    graph: Graph, ranges: dict[str, Range], groups: Groups, precise: bool
) -> dict[str, TensorType]:
    """They hold some multiple of what was seen, unless that cannot occur."""
    is_all_wide = has_feedback(graph)
    bounds, reach, types = _bounds(graph), reaches(graph, ranges, not is_all_wide, precise), {}
    inputs, of_powers = {port.value for port in graph.inputs}, logarithms(graph)
    for root, values in groups.items():
        # Among 8-bit values, a 16-bit one has precision to spare.
        seen = ranges[root]
        usual = _affordable(seen) if is_all_wide else USUAL_HEADROOM * seen.magnitude
        magnitude = _held(seen, root in inputs) if precise else usual
        magnitude = min(max(magnitude, reach.get(root, 0)), bounds.get(root, np.inf))
        magnitude = 1.0 if root in inputs and seen.is_sound else magnitude
        magnitude = magnitude if of_powers.isdisjoint(values) else OCTAVES
        magnitude = max(magnitude, float(np.abs(padding_of(graph, values)).max())) or 1.0
        types[root] = TensorType(graph.types[root].shape, "int16", _holding(magnitude, "int16"))
    return types


def _affordable(seen: Range) -> float:
    """Where all has 16 bits: headroom, as far as a typical element keeps 9 of them.

    A spectrum's quiet bins leave little, and deeper layers, which unseen sound surprises, much.
    """
    typical = np.median(np.abs(seen.draws[seen.draws != 0])) if seen.draws.any() else 0
    return float(np.clip(typical * 2**6, 2 * seen.magnitude, 16 * seen.magnitude))


def long_type(shape: Shape, seen: Range) -> TensorType:
    """Of a running sum: 14 bits below its usual size, and all the rest for it to grow."""
    usual = float(np.median(np.abs(seen.draws)))
    magnitude = max(usual * 2**17, 16 * seen.magnitude) or 1.0
    return TensorType(shape, "int32", _holding(magnitude, "int32"))


def _held(seen: Range, is_input: bool) -> float:
    """What 16 bits should hold where their precision counts."""
    if seen.elements < _MANY_PER_CHANNEL * len(seen.high):
        return 2 * LEAST_HEADROOM * seen.magnitude
    usual = LEAST_HEADROOM * seen.magnitude
    # Where many samples reach the same peak, the input has a hard end, as a sensor's range does.
    return min(usual, float(seen.beyond_peaks(4).max())) if is_input else usual


def is_raw_bytes(graph: Graph, value: str, seen: Range) -> bool:
    """Whether firmware can hand over a camera's buffer as it is."""
    return any(port.value == value and port.std for port in graph.inputs) and seen.is_bytes


def _holding(magnitude: float, dtype: str) -> int:
    """The covering exponent, except that a power of two, such as 1.0, may lose its last step."""
    top = integer_range(dtype)[1]
    exponent = covering_exponent(magnitude * top / (top + 1), dtype)
    return int(np.clip(exponent, -MAX_EXPONENT, MAX_EXPONENT))


def _error(seen: Range, dtype: str, exponent: int, growth: float, bound: float) -> float:
    step = 2.0**exponent
    low, high = (end * step for end in integer_range(dtype))

    def saturation(values: Array) -> Array:
        grown = np.clip(values * growth, -bound, bound)
        return (grown - np.clip(grown, low, high)) ** 2

    draws = seen.draws.astype(np.float64)
    rounding = np.mean((draws - np.round(draws / step) * step) ** 2)
    # The draws may miss the rare extremes, which therefore count by themselves.
    extremes = np.sum(saturation(np.concatenate([seen.low, seen.high]))) / seen.elements
    return float(rounding + _SATURATION_WEIGHT * max(np.mean(saturation(draws)), extremes))


def padding_of(graph: Graph, values: list[str]) -> Array:
    """What the values are padded with, or start from, which their type has to hold as well."""
    readers = [node for name in values for node in graph.consumers(name) if node.inputs[0] == name]
    fills = [node.params["fill"] for node in readers if "fill" in node.params]
    constants = [node.attrs.get("value", 0) for node in readers if node.op == "pad"]
    starts = [state.initial.ravel() for state in graph.states if state.input in values]
    return np.concatenate([[0.0], constants, *fills, *starts])


def _never_negative(graph: Graph, unsigned_inputs: set[str]) -> set[str]:
    """That calibration saw nothing negative is no proof: the operators have to give one."""
    given = unsigned_inputs | {name for name, a in graph.constants.items() if a.min() >= 0}
    states = [state for state in graph.states if state.initial.min() >= 0]
    while True:  # a state counts until a step is found that could make it negative
        unsigned = given | {state.input for state in states}
        for node in graph.nodes:
            if operator_of(node).never_negative(node, [name in unsigned for name in node.inputs]):
                unsigned.update(node.outputs)
        if all(state.output in unsigned for state in states):
            return unsigned
        states = [state for state in states if state.output in unsigned]


def _bounds(graph: Graph) -> dict[str, float]:
    """Magnitudes that no input can make a value pass, so that it needs no headroom."""
    bounds = {name: float(np.abs(array).max()) or 1.0 for name, array in graph.constants.items()}
    for node in graph.nodes:
        first = bounds.get(node.inputs[0], np.inf)
        bounds[node.outputs[0]] = operator_of(node).bound(node, first)
    return bounds
