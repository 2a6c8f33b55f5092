"""Arithmetic with constants (biases, batch norms, input scaling) goes into weights."""

import math

import numpy as np

from edgedl.core.graph import Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor
from edgedl.passes.operands import (
    MAX_PROBE_ELEMENTS,
    Affine,
    affine_of,
    bounds_of,
    uniform,
)


def _float32(**params: Array) -> dict[str, Array]:
    return {key: np.ascontiguousarray(array, np.float32) for key, array in params.items()}


def fold_into_producer(editor: Editor, node: Node) -> bool:
    """A scale and an offset for each output channel."""
    affine = affine_of(editor, node)
    if not affine:
        return False
    # Moves may lie between, as after a transposed convolution.
    chain = editor.private_chain(affine.source, lambda operator: operator.moves and operator.picks)
    if not chain or not operator_of(layer := chain[-1]).weighted:
        return False
    attrs = _attrs_after(layer, node, affine)
    has_residual = len(layer.inputs) > 1
    if attrs is None or (has_residual and uniform(affine.scale) != 1):
        return False
    scale, offset = (_by_channel(editor, chain, array) for array in (affine.scale, affine.offset))
    if scale is None or offset is None:
        return False
    weights, bias = layer.params["weights"], layer.params["bias"]
    layer.attrs = attrs
    layer.params = _float32(weights=(weights.T * scale).T, bias=bias * scale + offset)
    editor.bypass(node, chain)
    return True


def _by_channel(editor: Editor, chain: list[Node], array: Array) -> Array | None:
    """The number that each of the layer's channels meets after the chain, if it meets only one."""
    *moves, layer = chain
    shape = editor.shape(layer.outputs[0])
    if not moves and array.size == array.shape[-1]:
        return array.ravel()
    if math.prod(shape) > MAX_PROBE_ELEMENTS:
        return None
    channels = np.broadcast_to(np.arange(shape[-1], dtype=np.float32), (1, *shape))
    for move in reversed(moves):
        (channels,) = operator_of(move).real(move, [channels])
    indices, numbers = channels.astype(int), np.zeros(shape[-1])
    numbers[indices] = array
    return numbers if np.all(numbers[indices] == array) else None


def _attrs_after(layer: Node, node: Node, affine: Affine) -> dict[str, float] | None:
    """The layer's attributes with the bounds of the two fused, or None if no bounds do that."""
    if not bounds_of(layer):
        return layer.attrs | bounds_of(node)
    scale, offset = uniform(affine.scale), uniform(affine.offset)
    if scale is None or offset is None or scale <= 0 or bounds_of(node):
        return None
    return layer.attrs | {key: bound * scale + offset for key, bound in bounds_of(layer).items()}


def fold_into_reader(editor: Editor, node: Node) -> bool:
    """One scale, and an offset for each input channel.

    Scales that differ by channel stay out: the weights of one output share an exponent.
    """
    before = editor.private_producer(node.inputs[0]) if operator_of(node).weighted else None
    affine = affine_of(editor, before) if before and not bounds_of(before) else None
    if not affine or not affine.per_channel or (scale := uniform(affine.scale)) is None:
        return False
    if affine.offset.any() and any(node.attrs.get("pads", ())):
        return False
    weights, groups = node.params["weights"].astype(np.float64), node.attrs.get("groups", 1)
    depth = weights.shape[-1]
    offset = np.broadcast_to(affine.offset.ravel(), groups * depth).reshape(groups, depth)
    grouped = weights.reshape(groups, len(weights) // groups, -1, depth)
    bias = node.params["bias"] + np.einsum("gokc,gc->go", grouped, offset).ravel()
    params = _float32(weights=weights * scale, bias=bias)
    editor.rewrite(node, node.op, [affine.source, *node.inputs[1:]], node.attrs, params)
    return True


def fold_into_table(editor: Editor, node: Node) -> bool:
    """What scales an embedding's rows is done to its table."""
    affine = affine_of(editor, node)
    take = editor.private_producer(affine.source) if affine and affine.per_channel else None
    if not affine or not take or take.op != "take" or bounds_of(node):
        return False
    name, indices = take.inputs
    table = editor.graph.constants.get(name)
    if (
        table is None
        or take.attrs["axis"] == table.ndim - 1
        or len(editor.graph.consumers(name)) > 1
    ):
        return False
    scaled = editor.constant(name, table * affine.scale.ravel() + affine.offset.ravel())
    editor.rewrite(node, "take", [scaled, indices], take.attrs)
    return True


def divide_as_multiply(editor: Editor, node: Node) -> bool:
    affine = affine_of(editor, node) if node.op == "div" else None
    if not affine or not np.isfinite(affine.scale.astype(np.float32)).all():
        return False
    reciprocal = editor.constant(f"{node.inputs[1]}/reciprocal", affine.scale)
    editor.rewrite(node, "mul", [affine.source, reciprocal], node.attrs)
    return True


def scale_as_depthwise(editor: Editor, node: Node) -> bool:
    """A lone batch norm: as weights, each channel's scale has an exponent of its own."""
    affine = affine_of(editor, node) if node.op == "mul" else None
    if not affine or not affine.per_channel or uniform(affine.scale) is not None:
        return False
    shape = editor.shape(affine.source)
    channels = shape[-1]
    image = shape if len(shape) == 4 else (1, 1, math.prod(shape[:-1]), channels)
    params = _float32(weights=affine.scale.reshape(-1, 1, 1, 1), bias=np.zeros(channels))
    window = {"strides": [1, 1], "dilations": [1, 1], "pads": [0, 0, 0, 0], "groups": channels}
    inputs, attrs = [editor.reshaped(affine.source, image)], window | node.attrs
    if image == shape:
        editor.rewrite(node, "conv", inputs, attrs, params)
    else:
        scaled = editor.insert("conv", f"{node.outputs[0]}/scale", inputs, attrs, params)
        editor.rewrite(node, "reshape", [scaled], {"shape": list(shape)})
    return True
