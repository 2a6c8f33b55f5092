"""Recognises activations and layer norms that an exporter wrote out as arithmetic.

Exporters spell each of them in many ways. So no spelling is matched: the nodes that lead from one
value to another are run on probe inputs, and replaced if they compute what the one operator does.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.functions import COMBINATIONS, Steps, stays_non_negative
from edgedl.passes.editor import Editor
from edgedl.passes.operands import MAX_PROBE_ELEMENTS, bounds_of, uniform
from edgedl.passes.tables import as_table, clip_of, steps_of

Region = tuple[str, list[Node]]  # a value, and nodes in order that read no other

_MAX_NODES = 24
_MAX_STEPS = 128  # a value that is read twice is written out twice
_LEAST_LOG = -87.0  # of a float32
_NORMALISING = ("add", "sub", "mul", "div", "table", "convert", "reduce_mean", "layer_norm")
_ACTIVATIONS = ("silu", "hard_swish", "gelu", "gelu_tanh")
_FAR = np.geomspace(8, 1e9, 60)
_PROBES = np.concatenate([-_FAR, np.linspace(-8, 8, 1025), _FAR]).astype(np.float32)


def recognise_activation(editor: Editor, node: Node) -> bool:
    """Such as x * sigmoid(x), times any number."""
    region = _pointwise_region(editor, node)
    if not region:
        return False
    source, members = region
    curve = _run(members, {source: _PROBES[None]} | _numbers(editor, members)).ravel()
    factor = float(curve[-1]) / float(_PROBES[-1])  # each of them tends to x
    for function in _ACTIVATIONS:
        table = Node("table", function, ["x"], ["y"], {"steps": [[function]]})
        expected = factor * _run([table], {"x": _PROBES[None]}).ravel()
        if factor and np.allclose(curve, expected, rtol=1e-5, atol=1e-5 * abs(factor)):
            as_table(editor, node, source, [[function], ["affine", factor, 0.0]])
            return True
    return False


def tabulate(editor: Editor, node: Node) -> bool:
    """Any other function of one value, such as a choice between two, is one table too."""
    region = _pointwise_region(editor, node)
    if not region:
        return False
    source, members = region
    functions: dict[str, Steps] = {source: []}
    sizes = {source: 0}
    for member in members:
        (value,) = member.outputs
        if single := steps_of(editor, member):
            functions[value] = functions[single[0]] + single[1]
            sizes[value] = sizes[single[0]] + len(single[1])
        else:
            operands = [functions[name] for name in member.inputs]
            functions[value] = [["combine", member.op, *operands], *clip_of(member)]
            sizes[value] = sum(sizes[name] for name in member.inputs) + 2
    if sizes[value] > _MAX_STEPS:
        return False
    as_table(editor, node, source, functions[value])
    return True


def skip_index_arithmetic(editor: Editor, node: Node) -> bool:
    """`take` counts a negative index from the end by itself, which Keras spells out."""
    size = editor.shape(node.inputs[0])[node.attrs["axis"]] if node.op == "take" else 0
    if not 0 < size <= MAX_PROBE_ELEMENTS or node.inputs[0] not in editor.graph.constants:
        return False

    def belongs(member: Node) -> bool:
        constants = [editor.graph.constants.get(name) for name in member.inputs]
        are_numbers = all(uniform(array) is not None for array in constants if array is not None)
        return member is node or (member.op == "integer" and are_numbers)

    # Arithmetic that brings larger numbers into the table, as a hash does, has to stay.
    probes = np.r_[-size : size + 1, 1 << np.arange(31)][None]
    wrapped = np.where(probes < 0, probes + size, probes)
    for source, (*members, _) in _regions(editor, node, belongs):
        found = _run(members, {source: probes} | _numbers(editor, members))
        alike = np.all((found == probes) | (found == wrapped))
        if alike and editor.shape(source) == editor.shape(node.inputs[1]):
            editor.rewrite(node, "take", [node.inputs[0], source], node.attrs)
            return True
    return False


def recognise_shares(editor: Editor, node: Node) -> bool:
    """Sigmoids over their sum are a softmax of their logarithms, which holds when all are tiny."""

    def belongs(member: Node) -> bool:
        computed = editor.graph.constants.keys().isdisjoint(member.inputs)
        return computed and member.op in ("add", "div", "table", "reduce_sum")

    for source, members in _regions(editor, node, belongs) if node.op == "div" else ():
        table, shape = editor.producer(source), editor.shape(source)
        steps = table.attrs["steps"] if table and table.op == "table" else []
        is_exponential = any(step[0] in ("sigmoid", "exp") for step in steps)
        if not table or not is_exponential or math.prod(shape) > MAX_PROBE_ELEMENTS:
            continue
        if shape != editor.shape(node.outputs[0]) or not stays_non_negative(steps, False):
            return False
        probes = np.random.default_rng(0).uniform(0.1, 1, (*shape, 3)) * [1e-20, 1, 1e6]
        probes = np.moveaxis(probes, -1, 0).astype(np.float32)
        if not np.allclose(_run(members, {source: probes}), probes / probes.sum(-1, keepdims=True)):
            return False
        attrs = {"steps": [*steps, ["log"], ["clip", _LEAST_LOG, None]]}
        logs = editor.insert("table", f"{source}/log", table.inputs, attrs)
        editor.rewrite(node, "softmax", [logs], {"axis": len(shape) - 1})
        return True
    return False


def recognise_layer_norm(editor: Editor, node: Node) -> bool:
    """A normalisation over the last axes, with any scale and bias along them."""

    def belongs(member: Node) -> bool:
        return member.op in _NORMALISING and (member is not node or not bounds_of(member))

    for source, members in _regions(editor, node, belongs) if operator_of(node).broadcasts else ():
        if source in editor.graph.statistics and all(m.op != "layer_norm" for m in members):
            members = [_unsaturated(member) for member in members]
        elif any(map(bounds_of, members)):
            return False
        if settings := _layer_norm_settings(editor, members):
            same_shape = editor.shape(source) == editor.shape(node.outputs[0])
            params = (
                _layer_norm_params(editor, (source, members), *settings) if same_shape else None
            )
            if params:
                attrs = dict(zip(("axis", "epsilon"), settings, strict=True))
                editor.rewrite(node, "layer_norm", [source], attrs, params)
            return bool(params)
    return False


def _unsaturated(node: Node) -> Node:
    """In a quantized file, each step of a norm saturates. That is no part of what it means."""
    attrs = {key: value for key, value in node.attrs.items() if key not in ("min", "max")}
    if node.attrs.get("min") == 0:  # which may be a ReLU
        attrs["min"] = 0.0
    if "steps" in attrs:
        attrs["steps"] = [
            ["clip", 0.0, None] if step[0] == "clip" else step
            for step in attrs["steps"]
            if step[0] != "clip" or step[1] == 0
        ] or [["affine", 1.0, 0.0]]
    return replace(node, attrs=attrs)


def _layer_norm_params(
    editor: Editor, region: Region, axis: int, epsilon: float
) -> dict[str, Array] | None:
    """The scale and bias with which a layer norm computes what the region does, if any."""
    source, members = region
    shape, constants = editor.shape(source), editor.graph.constants
    operands = {x: constants[x][None] for n in members for x in n.inputs if x in constants}
    by_row = any(size > 1 for array in operands.values() for size in array.shape[1 : 1 + axis])
    if by_row or math.prod(shape[axis:]) > MAX_PROBE_ELEMENTS:
        return None

    # Rows are independent, so one stands for all: zeros show the bias, and a zigzag the scale.
    row = (1,) * axis + shape[axis:]
    noise = np.random.default_rng(0).normal(0.5, 1, (4, *row))
    zigzag = np.resize([1.0, -1.0], row)
    spreads = np.sqrt([epsilon, 1, 1e4, 1e8])
    probes = np.stack([0 * zigzag, 100 * zigzag, *(noise.T * spreads).T]).astype(np.float32)
    results = _run(members, {source: probes} | operands)
    if results.shape != probes.shape:
        return None
    axes = tuple(range(1 + axis, probes.ndim))
    centred = probes - probes.mean(axes, np.float64, keepdims=True)
    normal = centred / np.sqrt(np.square(centred).mean(axes, keepdims=True) + epsilon)
    bias, scale = results[0], (results[1] - results[0]) / normal[1]
    tolerance = 1e-4 * np.abs(scale).max()
    if not np.allclose(results, normal * scale + bias, rtol=1e-5, atol=tolerance):
        return None
    params = {"scale": scale, "bias": bias}
    return {key: array.reshape(shape[axis:]).astype(np.float32) for key, array in params.items()}


def _layer_norm_settings(editor: Editor, members: list[Node]) -> tuple[int, float] | None:
    """The axis and epsilon that the nodes would have, if they were a layer norm."""
    means = [member for member in members if member.op == "reduce_mean"]
    norms = [member for member in members if member.op == "layer_norm"]
    if len(norms) == 1 and not means:
        return norms[0].attrs["axis"], norms[0].attrs["epsilon"]
    if norms or len(means) < 2:
        return None
    axis = min(means[0].attrs["axes"])
    for mean in means:
        if mean.attrs["axes"] != list(range(axis, len(editor.shape(mean.inputs[0])))):
            return None
    steps = [step for member in members for step in member.attrs.get("steps", ())]
    offsets = [step[2] for step in steps if step[0] == "affine" and step[2] > 0]
    return (axis, offsets[0]) if offsets else None


def _pointwise_region(editor: Editor, node: Node) -> Region | None:
    """The nodes by which one that joins two values is a function of a single value."""

    def is_pointwise(member: Node) -> bool:
        joins = _joins_values(editor, member) and member.op in COMBINATIONS
        return joins or steps_of(editor, member) is not None

    return next(_regions(editor, node, is_pointwise), None) if _joins_values(editor, node) else None


def _joins_values(editor: Editor, node: Node) -> bool:
    return operator_of(node).broadcasts and not any(
        x in editor.graph.constants for x in node.inputs
    )


def _regions(editor: Editor, last: Node, belongs: Callable[[Node], bool]) -> Iterator[Region]:
    """The values that all of `last`'s operands come from, nearest first, with the nodes between."""
    members: list[Node] = []
    sources: set[str] = set()
    node: Node | None = last
    while node and belongs(node) and len(members) < _MAX_NODES:
        members = [node, *members]
        sources = {x for x in (*sources, *node.inputs) if x not in editor.graph.constants}
        sources -= {*node.outputs}
        if not sources:
            return
        latest = max(sources, key=editor.position)
        if len(sources) == 1 and len(members) > 1:
            yield latest, members
        node = editor.producer(latest)


def _numbers(editor: Editor, members: list[Node]) -> dict[str, Array]:
    """The one number in each of the nodes' constants."""
    constants = editor.graph.constants
    return {
        x: constants[x].reshape(1, -1)[:, :1] for n in members for x in n.inputs if x in constants
    }


def _run(members: list[Node], values: dict[str, Array]) -> Array:
    for node in members:
        (result,) = operator_of(node).real(node, [values[name] for name in node.inputs])
        values[node.outputs[0]] = result
    return result
