"""Changes the units of a float graph's inputs and outputs, and leaves its function as it was.

A change is carried through the graph until weights can absorb it, so that no value on the way has
to hold numbers of unlike size.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Graph, Node, Shape
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder, unused_name
from edgedl.passes.editor import Editor, apply_rules, drop_unused
from edgedl.passes.operands import affine_of, bounds_of
from edgedl.quantizer.weighted import along_weights, has_weights


@dataclass(frozen=True)
class Units:
    """The source model's value is the new one times `scale`, plus `offset`.

    Both have the value's rank, and an axis of 1 wherever neither varies.
    """

    scale: Array
    offset: Array

    @classmethod
    def of(cls, scale: ArrayLike, offset: ArrayLike, shape: Shape) -> Units:
        pair = np.array([np.broadcast_to(array, shape) for array in (scale, offset)], np.float64)
        for axis in range(1, pair.ndim):
            first = pair.take([0], axis)
            pair = first if np.all(pair == first) else pair
        return cls(*pair)

    @property
    def axes(self) -> list[int]:
        """Those along which they vary."""
        return [axis for axis, size in enumerate(self.scale.shape) if size > 1]

    def along(self, axis: int, shape: Shape) -> Array | None:
        """The scale and the offset for each index of an axis, if they vary along no other."""
        if self.axes not in ([], [axis % len(shape)]):
            return None
        return np.array([np.resize(array, shape[axis]) for array in (self.scale, self.offset)])


def change_input_units(graph: Graph, inputs: Mapping[str, Units]) -> None:
    carried = dict(inputs)
    restored: dict[str, str] = {}

    def carry(editor: Editor, node: Node) -> bool:
        if carried.keys().isdisjoint(node.inputs):
            return False
        is_open = len(node.outputs) == 1 and not graph.is_output(node.outputs[0])
        if is_open and (units := _carried_through(editor, node, carried)):
            carried[node.outputs[0]] = units
            return False
        absorbs = has_weights(node) and _absorb(editor, node, carried.get(node.inputs[0]))
        operands = list(node.inputs)
        for index, value in list(enumerate(operands))[absorbs:]:
            if value in carried:
                restored[value] = restored.get(value) or _restore(editor, value, carried[value])
                operands[index] = restored[value]
        editor.rewrite(node, node.op, operands, node.attrs, node.params)
        return False

    for index, port in enumerate(graph.outputs):
        if port.value in inputs:
            copy = Builder(graph).add("convert", f"{port.name}/copy", [port.value])
            graph.outputs[index] = replace(port, value=copy)
    for index, state in enumerate(graph.states):
        if state.output in inputs:
            copy = Builder(graph).add("convert", f"{state.name}/copy", [state.output])
            graph.states[index] = replace(state, output=copy)
    if inputs:
        apply_rules(graph, [carry])
        rename_changed(graph, carried.keys() - inputs.keys())


def rename_changed(graph: Graph, values: set[str]) -> None:
    """They no longer hold what the source model has under their names, by which `eval` goes."""
    names = {}
    for value in sorted(values):
        names[value] = unused_name(f"{value}/scaled", graph.types)
        graph.types[names[value]] = graph.types.pop(value)
    for node in graph.nodes:
        node.inputs = [names.get(value, value) for value in node.inputs]
        node.outputs = [names.get(value, value) for value in node.outputs]
    drop_unused(graph)


def _carried_through(editor: Editor, node: Node, carried: Mapping[str, Units]) -> Units | None:
    """The units that the node's output has if it reads the changed values, where any do."""
    shape = editor.shape(node.outputs[0])
    if bounds_of(node):
        return None
    if affine := affine_of(editor, node):
        before = carried[affine.source]
        editor.rewrite(node, "reshape", [affine.source], {"shape": list(shape)})
        offset = before.offset * affine.scale + affine.offset
        return Units.of(before.scale * affine.scale, offset, shape)
    return _found_by_trial(editor, node, carried) if operator_of(node).homogeneous else None


def _found_by_trial(editor: Editor, node: Node, carried: Mapping[str, Units]) -> Units | None:
    """A mean keeps its input's units and a slice moves them: random inputs show which it is."""
    rng, shape = np.random.default_rng(0), editor.shape(node.outputs[0])
    units = [carried.get(name) or Units.of(1, 0, editor.shape(name)) for name in node.inputs]
    probes = [rng.normal(size=(4, *editor.shape(name))) for name in node.inputs]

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


def _stretches(array: Array, shape: Shape) -> bool:
    pairs = zip(array.shape, shape, strict=False)
    return array.ndim == len(shape) and all(size in (1, wanted) for size, wanted in pairs)


def _absorb(editor: Editor, node: Node, units: Units | None) -> bool:
    """Makes the weights take their input in these units, if they can."""
    by_channel = units.along(-1, editor.shape(node.inputs[0])) if units else None
    if by_channel is None:
        return False
    (scale, offset), weights = by_channel, node.params["weights"]
    bias = node.params["bias"] + (weights * along_weights(node, offset)).reshape(
        len(weights), -1
    ).sum(1)
    params = {"weights": weights * along_weights(node, scale), "bias": bias}
    # Padding holds what the source's does, which is rarely zero in the new units.
    fill = (node.params.get("fill", 0) - offset) / scale
    if any(node.attrs.get("pads", ())) and np.abs(fill).max() > 1e-6:
        params["fill"] = fill
    node.params = {key: array.astype(np.float32) for key, array in params.items()}
    return True


def _restore(editor: Editor, value: str, units: Units) -> str:
    """Adds layers that give the value in the source's units."""
    shape = editor.shape(value)
    by_channel = units.along(-1, shape)
    if by_channel is None:
        for op, array in (("mul", units.scale), ("add", units.offset)):
            constant = editor.constant(f"{value}/{op}/constant", array)
            value = editor.insert(op, f"{value}/{op}", [value, constant], {})
        return value
    scale, offset = by_channel.astype(np.float32)
    params = {"weights": scale.reshape(-1, 1, 1, 1), "bias": offset}
    window = {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4, "groups": shape[-1]}
    pixels = editor.reshaped(value, (1, 1, int(np.prod(shape[:-1])), shape[-1]))
    return editor.reshaped(editor.insert("conv", f"{value}/units", [pixels], window, params), shape)
