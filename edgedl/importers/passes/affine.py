"""Arithmetic with constants (biases, batch norms, input scaling) goes into weights."""

import math

import numpy as np

from edgedl.graph import Node
from edgedl.importers.passes.editor import Editor
from edgedl.importers.passes.operands import Affine, affine_of, bounds_of, uniform
from edgedl.numerics import Array

_WEIGHTED = ("conv", "dense")


def _float32(**params: Array) -> dict[str, Array]:
    return {key: np.ascontiguousarray(array, np.float32) for key, array in params.items()}


def fold_into_producer(editor: Editor, node: Node) -> bool:
    """A scale and an offset for each output channel."""
    affine = affine_of(editor, node)
    layer = editor.private_producer(affine.source) if affine else None
    if not affine or not layer or layer.op not in _WEIGHTED or not affine.per_channel:
        return False
    attrs = _attrs_after(layer, node, affine)
    has_residual = len(layer.inputs) > 1
    if attrs is None or (has_residual and uniform(affine.scale) != 1):
        return False
    scale, offset = affine.scale.ravel(), affine.offset.ravel()
    weights, bias = layer.params["weights"], layer.params["bias"]
    params = _float32(weights=(weights.T * scale).T, bias=bias * scale + offset)
    editor.rewrite(node, layer.op, layer.inputs, attrs, params)
    return True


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
    before = editor.private_producer(node.inputs[0]) if node.op in _WEIGHTED else None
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
