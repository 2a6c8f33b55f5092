"""Changes the units of some of a float graph's values, and leaves its function as it was.

A change is carried through the graph until weights or a table absorb it, or a port reports it. So
no value on the way has to hold numbers of unlike size.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from edgedl.core.graph import Graph, Node, Origin, Shape
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.arithmetic import Div, Extreme, Mul, Sum
from edgedl.ops.conversion import Concat
from edgedl.ops.log_sum import LogSum
from edgedl.ops.slide import Slide
from edgedl.ops.table import Table, with_units
from edgedl.passes.builder import Builder, unused_name
from edgedl.passes.editor import Editor, apply_rules, drop_unused
from edgedl.passes.operands import affine_of, bounds_of, constant_operand
from edgedl.quantizer.units import Extremes, Units, converted
from edgedl.quantizer.weighted import along_weights, has_weights

_MOST_ROWS = 32  # of a table
_RELU_HEADROOM = 8  # times a channel's spread
_FURTHEST_LIMIT = 1024  # in new units: one further out would leave the others too few bits


def change_units(
    graph: Graph,
    inputs: Mapping[str, Units],
    uneven: Collection[str] = (),
    extremes: Mapping[str, Extremes] | None = None,
) -> dict[str, Units]:
    """Takes the inputs in these units, and brings the `uneven` values within 1 or so.

    Those need `extremes`, and so do their operands. It returns the units of the outputs among them,
    and of the states that have taken new ones.
    """
    for index, port in enumerate(graph.outputs):
        if port.value in inputs:
            copy = Builder(graph).add("convert", f"{port.name}/copy", [port.value])
            graph.outputs[index] = replace(port, value=copy)
    for index, state in enumerate(graph.states):
        if state.output in inputs:
            copy = Builder(graph).add("convert", f"{state.name}/copy", [state.output])
            graph.states[index] = replace(state, output=copy)
    if not (inputs or uneven):
        return {}
    carrier = _Carrier(graph, dict(inputs), uneven, extremes or {})
    apply_rules(graph, [carrier.rewrite])
    outputs = carrier.finish_outputs()
    states = {s.input: carrier.units[s.input] for s in graph.states if s.input in carrier.units}
    for value, units in carrier.units.items():
        old = graph.origin(value)
        scale, offset = old.scale * units.scale, old.scale * units.offset + old.offset
        graph.origins[value] = Origin(old.value, scale, offset)
    _rename(graph, carrier.units.keys() - {*graph.sources, *outputs})
    return outputs | states


def _rename(graph: Graph, values: set[str]) -> None:
    """They no longer hold what the source model has under their names, by which `eval` goes."""
    names = {}
    for value in sorted(values):
        names[value] = unused_name(f"{value}/scaled", graph.types)
        graph.types[names[value]] = graph.types.pop(value)
        graph.origins[names[value]] = graph.origins.pop(value)
    for node in graph.nodes:
        node.inputs = [names.get(value, value) for value in node.inputs]
        node.outputs = [names.get(value, value) for value in node.outputs]
    graph.states = [replace(s, output=names.get(s.output, s.output)) for s in graph.states]
    drop_unused(graph)


class _Carrier:
    """Each `_through` method rewrites a node and gives its output's units, or declines: None."""

    def __init__(
        self,
        graph: Graph,
        units: dict[str, Units],
        uneven: Collection[str],
        extremes: Mapping[str, Extremes],
    ) -> None:
        self.units = units
        self._graph, self._uneven, self._extremes = graph, uneven, extremes
        self._editor = Editor(graph)
        self._restored: dict[str, str] = {}

    def rewrite(self, editor: Editor, node: Node) -> bool:
        self._editor, output = editor, node.outputs[0]
        if self.units.keys().isdisjoint(node.inputs) and output not in self._uneven:
            return False
        is_open = len(node.outputs) == 1 and not self._graph.is_output(output)
        units: Units | None = None
        if has_weights(node):
            is_free = is_open or output in self._uneven
            units = (self._past_weights(node) if is_free else None) or self._through_weights(node)
        elif isinstance(operator_of(node), Table):
            units = self._through_table(node)
        elif isinstance(operator_of(node), Slide):
            units = self._through_window(node)
        elif is_open and (limits := _limits_of(editor, node)):
            units = self._through_limits(node, *limits)
        elif (is_open or output in self._uneven) and not bounds_of(node):
            units = self._through_arithmetic(node)
        if units is None:
            self._read(node, [self._restore(value) for value in node.inputs])
        elif not units.are_plain:
            self.units[output] = units
        return False

    def finish_outputs(self) -> dict[str, Units]:
        """A port's units vary along one axis at most."""
        self._editor, outputs = Editor(self._graph), {}
        for index, port in enumerate(self._graph.outputs):
            value, units = port.value, self.units.get(port.value)
            if units and len(units.axes) > 1:
                units = self._extremes[value].evened()
                value = self._in_units(value, units)
                self._graph.outputs[index] = replace(port, value=value)
            if units:
                outputs[value] = units
        return outputs

    def _units_of(self, value: str) -> Units:
        return self.units.get(value) or self._plain(value)

    def _plain(self, value: str) -> Units:
        return Units.of(1, 0, (1,) * len(self._editor.shape(value)))

    def _in_units(self, value: str, wanted: Units) -> str:
        return converted(self._editor, value, self._units_of(value), wanted)

    def _restore(self, value: str) -> str:
        if value not in self._restored:
            self._restored[value] = self._in_units(value, self._plain(value))
            self._graph.origins[self._restored[value]] = self._graph.origin(value)
        return self._restored[value]

    def _without_offset(self, value: str) -> tuple[str, Array]:
        """And its scale then, which changes by a power of two, so that no weight is rounded."""
        units = self._units_of(value)
        if not units.offset.any():
            return value, units.scale
        scale = units.scale * 2 ** np.round(np.log2(1 + np.abs(units.offset / units.scale)))
        return self._in_units(value, Units(scale, 0 * scale)), scale

    def _within_one(self, value: str) -> Units:
        """Its units, times a power of two if it is stored far from 1. That loses nothing."""
        units, seen = self._units_of(value), self._extremes[value]
        stored = np.abs((np.array([seen.low, seen.high]) - units.offset) / units.scale).max()
        octaves = np.round(np.log2(stored or 1))
        return Units(units.scale * 2.0**octaves, units.offset) if abs(octaves) > 1 else units

    def _read(self, node: Node, operands: list[str]) -> None:
        self._editor.rewrite(node, node.op, operands, node.attrs, node.params)

    def _past_weights(self, node: Node) -> Units | None:
        """A dense layer treats all rows alike, so those keep their units."""
        units, weights = self._units_of(node.inputs[0]), node.params["weights"]
        is_linear = weights.ndim == 2 and len(node.inputs) == 1 and not bounds_of(node)
        if not is_linear or not units.axes or units.scale.shape[-1] > 1:
            return None
        offset = units.offset * weights.sum(1, dtype=np.float64) + node.params["bias"]
        node.params = node.params | {"bias": np.zeros(len(weights), np.float32)}
        return Units.of(units.scale, offset, self._editor.shape(node.outputs[0]))

    def _through_weights(self, node: Node) -> Units:
        (x, *residuals), (output,) = node.inputs, node.outputs
        if x in self.units and not _absorb(node, self.units[x].along(-1, self._editor.shape(x))):
            x = self._restore(x)
        units, shape = self._plain(output), self._editor.shape(output)
        if output in self._uneven and bounds_of(node) in ({}, {"min": 0}):
            extremes = self._extremes[output].by_channel()
            units = _above_zero(extremes) if bounds_of(node) else extremes.fitted()
        bias = node.params["bias"] - units.offset.ravel()
        for index, residual in enumerate(residuals):
            # Its offset goes into the bias, where it may cancel the layer's own.
            own = self._units_of(residual).along(-1, shape)
            offset = 0 if own is None else own[1]
            residuals[index] = self._in_units(residual, Units.of(units.scale, offset, shape))
            bias = bias + offset
        weights, bias = (
            (node.params["weights"].T / units.scale.ravel()).T,
            bias / units.scale.ravel(),
        )
        node.params = node.params | {"weights": weights.astype("f4"), "bias": bias.astype("f4")}
        self._read(node, [x, *residuals])
        return units

    def _through_table(self, node: Node) -> Units | None:
        (x,), (output,) = node.inputs, node.outputs
        shape, before, after = self._editor.shape(x), self._units_of(x), self._plain(output)
        if "rows" in node.params:
            return None
        # Rows go by the last axis, which any axis is once those of size 1 after it are dropped.
        axis = max((axis for axis, size in enumerate(shape) if size > 1), default=0)
        has_few_channels = shape[axis] <= _MOST_ROWS
        if before.axes and (before.axes != [axis] or not has_few_channels):
            x, before = self._restore(x), self._plain(x)
        if output in self._uneven:
            after = self._extremes[output].along(axis if has_few_channels else None).fitted()
        if before.axes or after.axes:
            sides = [
                np.resize(a, shape[axis]) for u in (before, after) for a in (u.scale, u.offset)
            ]
            rows, x = with_units(node, *sides), self._editor.reshaped(x, shape[: axis + 1])
            if axis + 1 == len(shape):
                self._editor.rewrite(node, node.op, [x], rows.attrs, rows.params)
            else:
                x = self._editor.insert(node.op, f"{output}/rows", [x], rows.attrs, rows.params)
                self._editor.rewrite(node, "reshape", [x], {"shape": list(shape)})
            return after
        first = [["affine", before.scale.item(), before.offset.item()]] * (not before.are_plain)
        last = [["affine", 1 / after.scale.item(), -(after.offset / after.scale).item()]]
        steps = [*first, *node.attrs["steps"], *last * (not after.are_plain)]
        self._editor.rewrite(node, node.op, [x], {"steps": steps})
        return after

    def _through_window(self, node: Node) -> Units | None:
        """A history takes the units of what slides into it, unless it was read or is an output."""
        graph, (window, fresh), (output,) = self._graph, node.inputs, node.outputs
        units = self._units_of(fresh)
        own = [i for i, s in enumerate(graph.states) if (s.input, s.output) == (window, output)]
        # The graph holds only the nodes before this one, which took the window to be plain.
        was_read = bool(graph.consumers(window))
        if not own or was_read or sum(v in (window, output) for v in graph.results) > 1:
            return None
        if (axis := node.attrs["axis"]) in units.axes:  # whole steps lie one after another
            shape = self._editor.shape(window)
            steps, rest = divmod(shape[axis], self._editor.shape(fresh)[axis])
            if rest:
                return None
            scale, offset = (np.concatenate([a] * steps, axis) for a in (units.scale, units.offset))
            units = Units.of(scale, offset, shape)
        state = graph.states[own[0]]
        graph.states[own[0]] = replace(state, initial=units.taken_off(state.initial))
        self.units[window] = units
        return units

    def _through_limits(self, node: Node, x: str, limits: list[tuple[str, Array]]) -> Units | None:
        """Each feature is cut off at the same place, stated in its own units."""
        units, output = self._units_of(x), node.outputs[0]
        if not units.axes or units.scale.min() <= 0:
            return None
        with np.errstate(over="ignore"):
            limits = [(op, units.taken_off(limit)) for op, limit in limits]
        if any(np.abs(limit).max() > _FURTHEST_LIMIT for _, limit in limits):
            return None
        for op, limit in limits:
            constant = self._editor.constant(f"{output}/limit", limit)
            x = self._editor.insert(op, f"{output}/{op}", [x, constant], {})
        self._editor.rewrite(node, "reshape", [x], {"shape": list(self._editor.shape(output))})
        return units

    def _through_arithmetic(self, node: Node) -> Units | None:
        operator, is_uneven = operator_of(node), node.outputs[0] in self._uneven
        if affine_of(self._editor, node):
            return self._through_affine(node)
        if isinstance(operator, LogSum):
            return self._through_log_sum(node)
        if is_uneven and isinstance(operator, Concat):
            return self._through_join(node)
        if isinstance(operator, Mul | Div):
            (a, of_a), (b, of_b) = map(self._without_offset, node.inputs)
            self._read(node, [a, b])
            return Units.of(operator.function(of_a, of_b), 0, self._editor.shape(node.outputs[0]))
        units = self._found_by_trial(node) if operator.homogeneous else None
        return self._through_sum(node) if not units and isinstance(operator, Sum) else units

    def _through_affine(self, node: Node) -> Units | None:
        affine, shape = affine_of(self._editor, node), self._editor.shape(node.outputs[0])
        assert affine
        before = self._units_of(affine.source)
        offset = before.offset * affine.scale + affine.offset
        units = Units.of(before.scale * affine.scale, offset, shape)
        # A grid of anchors is no unit, and neither is a mask.
        is_unit = affine.source in self.units or len(units.axes) <= 1
        if not (is_unit and units.scale.all()):
            return None
        self._editor.rewrite(node, "reshape", [affine.source], {"shape": list(shape)})
        return units

    def _through_join(self, node: Node) -> Units:
        operands, pairs = [], []
        for value in node.inputs:
            units = self._within_one(value)
            operands.append(self._in_units(value, units))
            shape = self._editor.shape(value)
            pairs.append(np.array([np.broadcast_to(a, shape) for a in (units.scale, units.offset)]))
        self._read(node, operands)
        scale, offset = np.concatenate(pairs, node.attrs["axis"] + 1)
        return Units.of(scale, offset, scale.shape)

    def _through_sum(self, node: Node) -> Units | None:
        """Both operands take the coarser one's scales, and keep their offsets."""
        operator, shape = operator_of(node), self._editor.shape(node.outputs[0])
        if node.outputs[0] not in self._uneven:
            return None
        a, b = (
            self._within_one(value) if value in self.units else self._extremes[value].evened()
            for value in node.inputs
        )
        scale = Units.of(np.maximum(np.abs(a.scale), np.abs(b.scale)), 0, shape).scale
        for value in node.inputs:
            stretched = np.flatnonzero(np.equal(self._editor.shape(value), 1))
            scale = scale.max(tuple(stretched.tolist()), keepdims=True)
        pairs = zip(node.inputs, (a, b), strict=True)
        self._read(node, [self._in_units(value, Units(scale, u.offset)) for value, u in pairs])
        assert isinstance(operator, Sum)
        return Units.of(scale, operator.function(a.offset, b.offset), shape)

    def _through_log_sum(self, node: Node) -> Units | None:
        """A scale of what is squared is an offset of the logarithm."""
        if node.attrs["reads"] != "squares":
            return None
        values, scales = zip(*map(self._without_offset, node.inputs), strict=True)
        if any(not np.array_equal(scale, scales[0]) for scale in scales):
            return None
        axis, shape = node.attrs["axis"], self._editor.shape(node.outputs[0])
        squares = np.square(scales[0])
        if squares.shape[axis] > 1:
            if squares.size > squares.shape[axis]:
                return None
            factors = node.params["factors"]
            places = np.add.outer(node.attrs["starts"], np.arange(factors.shape[1]))
            node.params = {"factors": (factors * squares.ravel()[places]).astype(np.float32)}
            squares = np.ones(())
        self._read(node, list(values))
        return Units.of(1, np.log2(squares), shape)

    def _found_by_trial(self, node: Node) -> Units | None:
        """A mean keeps its input's units and a slice moves them: random inputs show which it is."""
        rng, shape = np.random.default_rng(0), self._editor.shape(node.outputs[0])
        units = [self._units_of(value) for value in node.inputs]
        probes = [rng.normal(size=(4, *self._editor.shape(name))) for name in node.inputs]

        def run(arrays: list[Array]) -> Array:
            batches = [np.broadcast_to(a, p.shape) for a, p in zip(arrays, probes, strict=True)]
            return operator_of(node).real(node, batches)[0].astype(np.float64)

        wanted = run([p * u.scale + u.offset for p, u in zip(probes, units, strict=True)])
        scales = units[0].scale, run([u.scale for u in units])[0]
        offsets = units[0].offset, run([u.offset for u in units])[0]
        for scale, offset in product(scales, offsets):
            if _stretches(scale, shape) and _stretches(offset, shape) and scale.all():
                tolerance = 1e-4 * np.abs(scale) + 1e-6 * np.abs(offset)
                if np.all(np.abs(run(probes) * scale + offset - wanted) <= tolerance):
                    return Units.of(scale, offset, shape)
        return None


def _limits_of(editor: Editor, node: Node) -> tuple[str, list[tuple[str, Array]]] | None:
    """If the node only cuts a value off: that, and the operators and constants that would do it."""
    bounds = bounds_of(node).items()
    limits = [("max" if side == "min" else "min", np.array(bound)) for side, bound in bounds]
    if isinstance(operator_of(node), Extreme) and (operands := constant_operand(editor, node)):
        return operands[0], [(node.op, operands[1]), *limits]
    return (node.inputs[0], limits) if node.op == "convert" and limits else None


def _stretches(array: Array, shape: Shape) -> bool:
    pairs = zip(array.shape, shape, strict=False)
    return array.ndim == len(shape) and all(size in (1, wanted) for size, wanted in pairs)


def _above_zero(extremes: Extremes) -> Units:
    """For a ReLU, which will cut off at the offset. So that lies far below all that was seen."""
    lowest = (extremes.low - _RELU_HEADROOM * (extremes.high - extremes.low)).clip(0)
    scale = Extremes(0 * lowest, extremes.high - lowest).fitted().scale
    return Units.of(scale, lowest.astype(np.float32), lowest.shape)


def _absorb(node: Node, by_channel: Array | None) -> bool:
    """Makes the weights take their input with these scales and offsets."""
    if by_channel is None:
        return False
    (scale, offset), weights = by_channel, node.params["weights"]
    shifts = (weights * along_weights(node, offset)).reshape(len(weights), -1).sum(1)
    params = {"weights": weights * along_weights(node, scale), "bias": node.params["bias"] + shifts}
    # Padding holds what the source's does, which is rarely zero in the new units.
    fill = (node.params.get("fill", 0) - offset) / scale
    if any(node.attrs.get("pads", ())) and np.abs(fill).max() > 1e-6:
        params["fill"] = fill.astype(np.float32)
    node.params = params
    return True
